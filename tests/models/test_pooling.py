from contextlib import nullcontext
from math import ceil, floor

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from leafjax.models.compiling import compiler_options, plain_forms
from leafjax.models.pooling import average_pool, max_pool

quick = settings(deadline=None, derandomize=True, database=None, max_examples=4)
forms = pytest.mark.parametrize("form", [nullcontext, plain_forms])
sides = st.tuples(st.integers(3, 9), st.integers(3, 9))
windows = st.sampled_from([(3, 2, 1), (3, 2, 0), (2, 2, 0), (3, 1, 1), (2, 3, 1)])


def by_hand(x, kernel, stride, padding, *, largest, rounding=floor):
    """PyTorch's rules, window by window: the value, a gradient for it, and the input's gradient."""

    def spans(side):
        starts = np.arange(rounding((side + 2 * padding - kernel) / stride) + 1) * stride - padding
        return [slice(max(start, 0), start + kernel) for start in starts if start < side]

    rows, columns = spans(x.shape[1]), spans(x.shape[2])
    y = np.zeros((len(x), len(rows), len(columns), x.shape[3]), np.float32)
    dy, dx = np.random.default_rng(1).standard_normal(y.shape, np.float32), np.zeros_like(x)
    for n, i, j, c in np.ndindex(y.shape):
        window = x[n, rows[i], columns[j], c]
        weights = np.eye(window.size)[window.argmax()].reshape(window.shape) if largest else 1 / kernel**2
        y[n, i, j, c] = (window * weights).sum()
        dx[n, rows[i], columns[j], c] += weights * dy[n, i, j, c]
    return y, dy, dx


def check(pool, x, y, dy, dx):
    options = compiler_options() | {"xla_backend_optimization_level": 0}
    found = jax.jit(lambda x: (pool(x), *jax.vjp(pool, x)[1](dy)), compiler_options=options)(x)
    np.testing.assert_allclose(found[0], y, atol=1e-5)
    np.testing.assert_allclose(found[1], dx, atol=1e-5)


def with_many_ties(sides):
    return np.random.default_rng(0).integers(-3, 1, (2, *sides, 3)).astype(np.float32)


@forms
@quick
@given(sides=sides, window=windows, up=st.booleans())
@example(sides=(8, 7), window=(3, 2, 0), up=True)
@example(sides=(5, 4), window=(2, 3, 1), up=True)
@example(sides=(2, 2), window=(3, 2, 0), up=True)
@example(sides=(1, 2), window=(3, 1, 1), up=False)
def test_max_pool_gives_ties_to_the_first(form, sides, window, up):
    x = with_many_ties(sides)
    expected = by_hand(x, *window, largest=True, rounding=ceil if up else floor)
    with form():
        check(lambda x: max_pool(x, *window, ceil=up), x, *expected)


@forms
@quick
@given(sides=sides, window=windows)
@example(sides=(5, 4), window=(3, 1, 1))
@example(sides=(7, 6), window=(2, 2, 0))
def test_average_pool_counts_padding(form, sides, window):
    x = with_many_ties(sides)
    with form():
        check(lambda x: average_pool(x, *window), x, *by_hand(x, *window, largest=False))
