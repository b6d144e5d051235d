"""Normalisation by the batch's own statistics, with a gradient that reads the feature map only twice."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

from leafjax.models.compiling import cpu_forms, stored
from leafjax.models.sums import channel_sums

Activation = Callable[[Array], Array]


@partial(jax.jit, static_argnums=(3, 4, 5))
def normalise(
    x: Array, scale: Array, bias: Array, epsilon: float, rows: int | None, activation: Activation | None
) -> tuple[Array, Array, Array]:
    """The normalised and activated map, and the mean and variance (without gradient) of its first `rows` images."""
    form = _with_short_gradient if cpu_forms() else _normalise
    y, mean, var = form(x.astype(jnp.float32), scale, bias, epsilon, rows, activation or _identity)
    return y.astype(x.dtype), *jax.lax.stop_gradient((mean, var))


def _identity(x: Array) -> Array:
    return x


def _real(x: Array, rows: int | None) -> Array:
    return x if rows in (None, len(x)) else jnp.where((jnp.arange(len(x)) < rows)[:, None, None, None], x, 0)


def _count(x: Array, rows: int | None) -> int:
    return (rows or len(x)) * x.shape[1] * x.shape[2]


def _statistics(x: Array, rows: int | None) -> tuple[Array, Array]:
    mean = _real(x, rows).sum((0, 1, 2)) / _count(x, rows)
    return mean, jnp.square(_real(x - mean, rows)).sum((0, 1, 2)) / _count(x, rows)


def _normalise(
    x: Array, scale: Array, bias: Array, epsilon: float, rows: int | None, activation: Activation
) -> tuple[Array, Array, Array]:
    mean, var = _statistics(x, rows)
    return activation((x - mean) * (scale * jax.lax.rsqrt(var + epsilon)) + bias), mean, var


def _forward(
    x: Array, scale: Array, bias: Array, epsilon: float, rows: int | None, activation: Activation
) -> tuple[tuple, tuple]:
    x = stored(x)
    mean, var = _statistics(x, rows)
    inverse = jax.lax.rsqrt(var + epsilon)
    mean, gain = stored((mean, scale * inverse))
    return (activation((x - mean) * gain + bias), mean, var), (x, mean, inverse, gain, bias)


def _backward(
    epsilon: float, rows: int | None, activation: Activation, saved: tuple, cotangents: tuple
) -> tuple[Array, Array, Array]:
    x, mean, inverse, gain, bias = saved

    def before_activation(dy: Array, mean: Array) -> Array:
        return jax.vjp(activation, (x - mean) * gain + bias)[1](dy)[0]

    dy, mean = stored((cotangents[0], mean))
    dz = before_activation(dy, mean)
    dbias, moment = channel_sums([dz, dz * (x - mean)])
    share = gain / _count(x, rows)
    slope, offset, mean = stored((share * inverse**2 * moment, share * dbias, mean))
    dx = before_activation(dy, mean) * gain - _real((x - mean) * slope + offset, rows)
    return dx, moment * inverse, dbias


_with_short_gradient = jax.custom_vjp(_normalise, nondiff_argnums=(3, 4, 5))
_with_short_gradient.defvjp(_forward, _backward)
