import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from leafjax.models.compiling import compiler_options
from leafjax.models.convolution import convolve, matmul
from leafjax.models.precision import resolve_precision
from tests.models.test_convolution import reference

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="about the CPU's forms")
product = partial(matmul, precision="bfloat16")
strided = partial(convolve, stride=2, padding=(1, 1), groups=1, precision="bfloat16")
xlas_strided = partial(reference, stride=2, padding=(1, 1))


def both_ways(function):
    def outcome(x, kernel, dy):
        y, backward = jax.vjp(function, x, kernel)
        return y, *backward(dy)

    return jax.jit(outcome, compiler_options=compiler_options())


def operands(function, *shapes):
    random = np.random.default_rng(0)
    x, kernel = (random.standard_normal(shape, np.float32) for shape in shapes)
    return x, kernel, random.standard_normal(jax.eval_shape(function, x, kernel).shape, np.float32)


@pytest.mark.parametrize(
    ("ours", "theirs", "shapes", "rounded"),
    [
        (product, jnp.matmul, [(4, 64, 64), (64, 71)], True),
        (product, jnp.matmul, [(257, 99), (99, 64)], True),
        (lambda x, k: product(x, k).T, lambda x, k: (x @ k).T, [(256, 64), (64, 80)], True),
        (lambda x, k: product(x.T, k.T), lambda x, k: x.T @ k.T, [(80, 256), (64, 80)], True),
        (strided, xlas_strided, [(4, 17, 16, 8), (3, 3, 8, 64)], True),
        (strided, xlas_strided, [(4, 17, 16, 3), (7, 7, 3, 64)], False),
        (strided, xlas_strided, [(4, 23, 22, 3), (7, 7, 3, 64)], True),
        (product, jnp.matmul, [(60, 256), (256, 256)], False),
        (product, jnp.matmul, [(512, 24), (24, 144)], False),
    ],
)
def test_large_products_round_their_operands_and_nothing_else(ours, theirs, shapes, rounded):
    given = operands(theirs, *shapes)
    exact = [array.astype(jnp.bfloat16).astype(np.float32) for array in given] if rounded else given
    for found, expected in zip(both_ways(ours)(*given), both_ways(theirs)(*exact), strict=True):
        assert found.dtype == "float32"
        np.testing.assert_allclose(found, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.skipif(resolve_precision("auto") != "bfloat16", reason="the processor has no bfloat16")
@pytest.mark.parametrize("kernel", [(64, 128), (128, 64)])
def test_the_gradients_use_the_processors_bfloat16_too(kernel):
    program = both_ways(product).lower(*operands(product, (512, kernel[0]), kernel)).compile().as_text()
    types = dict(re.findall(r"(%\S+) = (\w+)\[", program))
    assert [types[left] for left in re.findall(r" dot\((%[^,]+),", program)] == ["bf16"] * 3
