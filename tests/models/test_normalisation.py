from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from leafjax.models.compiling import compiler_options, plain_forms
from leafjax.models.normalisation import normalise


def outcome(function, x, dy):
    scale, bias = np.linspace([-1, 0.5], [4, -0.3], x.shape[3], dtype=np.float32).T

    @jax.jit(compiler_options=compiler_options())
    def run(*arguments):
        y, backward, statistics = jax.vjp(function, *arguments, has_aux=True)
        return y, *statistics, *backward(dy)

    return run(x, scale, bias)


@pytest.mark.parametrize(
    ("form", "shape", "rows", "activation"),
    [
        (nullcontext, (3, 16, 5, 9), None, jax.nn.relu6),
        (nullcontext, (8, 3, 3, 4), 5, jax.nn.relu),
        (nullcontext, (3, 1, 1, 4), 3, None),
        (plain_forms, (4, 3, 3, 4), 3, jax.nn.leaky_relu),
    ],
)
def test_value_and_gradient_follow_the_definition(form, shape, rows, activation):
    x, dy = np.random.default_rng(0).standard_normal((2, *shape), np.float32)

    def ours(x, scale, bias):
        y, *statistics = normalise(x, scale, bias, 1e-3, rows, activation)
        return y, statistics

    def definition(x, scale, bias):
        mean, var = x[:rows].mean((0, 1, 2)), x[:rows].var((0, 1, 2))
        y = (x - mean) / jnp.sqrt(var + 1e-3) * scale + bias
        return activation(y) if activation else y, (mean, var)

    with form():
        found = outcome(ours, x, dy)
    for a, b in zip(found, outcome(definition, x, dy), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5 * abs(b).max())


def test_a_large_mean_does_not_spoil_the_variance():
    x = 1000 + np.random.default_rng(0).standard_normal((8, 16, 16, 4), np.float32)
    _, _, var = normalise(x, np.ones(4), np.zeros(4), 1e-5, None, None)
    np.testing.assert_allclose(var, x.astype(np.float64).var((0, 1, 2)), rtol=1e-4)
