"""Pooling, with PyTorch's padding and rounding."""

from collections.abc import Callable
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from leafjax.models.compiling import cpu_forms, stored
from leafjax.models.windows import Slide, overlap_add, pad, taps, total


def max_pool(x: Array, kernel: int, stride: int, padding: int = 0, *, ceil: bool = False) -> Array:
    """Among equal values, the gradient goes to the first."""
    down, across = (_slide(side, kernel, stride, padding, ceil) for side in x.shape[1:3])
    if cpu_forms():
        return _largest(x, down, across)
    return _reduce_window(x, -np.inf, jax.lax.max, down, across)


def average_pool(x: Array, kernel: int, stride: int, padding: int = 0) -> Array:
    """Padding counts as zeros."""
    down, across = (Slide.along(side, kernel, stride, padding) for side in x.shape[1:3])
    if cpu_forms():
        return _sum(x, down, across) / kernel**2
    return (_reduce_window(x.astype(jnp.float32), 0.0, jax.lax.add, down, across) / kernel**2).astype(x.dtype)


def _slide(length: int, size: int, stride: int, padding: int, ceil: bool) -> Slide:
    slide = Slide.along(length, size, stride, padding)
    # Rounding up adds a last, partial window, provided that it starts inside the map.
    if ceil and (length + 2 * padding - size) % stride and slide.windows * stride < length + padding:
        return slide._replace(windows=slide.windows + 1)
    return slide


def _reduce_window(x: Array, start: float, operation: Callable, down: Slide, across: Slide) -> Array:
    margins = [(0, 0), down.margins, across.margins, (0, 0)]
    window, strides = (1, down.size, across.size, 1), (1, down.stride, across.stride, 1)
    return jax.lax.reduce_window(x, start, operation, window, strides, margins)


def _taps(x: Array, down: Slide, across: Slide, padding: float) -> list[Array]:
    # Where windows hardly overlap, an activation is cheaper worked out inside them than stored first.
    unstored = down.stride > 1 and not any(down.margins + across.margins)
    return taps(x if unstored else pad(x, down, across, padding), down, across)


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _largest(x: Array, down: Slide, across: Slide) -> Array:
    return stored(reduce(jnp.maximum, _taps(x, down, across, -np.inf)))


def _largest_forward(x: Array, down: Slide, across: Slide) -> tuple[Array, Array]:
    # Not by equality with the result: XLA may work a tap out twice, and round it differently.
    y, *later = _taps(x, down, across, -np.inf)
    winner = jnp.zeros(y.shape, jnp.int32)
    for place, tap in enumerate(later, 1):
        winner, y = jnp.where(tap > y, place, winner), jnp.maximum(y, tap)
    return stored((y, winner))


def _largest_backward(down: Slide, across: Slide, winner: Array, dy: Array) -> tuple[Array]:
    dy = stored(dy)
    return (
        overlap_add(
            [jnp.where(winner == place, dy, 0) for place in range(down.size * across.size)], down, across
        ),
    )


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _sum(x: Array, down: Slide, across: Slide) -> Array:
    return total(_taps(x, down, across, 0.0))


def _sum_backward(down: Slide, across: Slide, _: None, dy: Array) -> tuple[Array]:
    dy = stored(dy)
    return (overlap_add([dy] * (down.size * across.size), down, across),)


_largest.defvjp(_largest_forward, _largest_backward)
_sum.defvjp(lambda *arguments: (_sum(*arguments), None), _sum_backward)
