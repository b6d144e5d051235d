"""Pooling, with PyTorch's padding and rounding."""

import jax
import jax.numpy as jnp
from jaxtyping import Array


def max_pool(x: Array, kernel: int, stride: int, padding: int = 0, *, ceil: bool = False) -> Array:
    spare = [-(side + 2 * padding - kernel) % stride if ceil else 0 for side in x.shape[1:3]]
    pads = [(0, 0), *((padding, padding + extra) for extra in spare), (0, 0)]
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, kernel, kernel, 1), (1, stride, stride, 1), pads)


def average_pool(x: Array, kernel: int, stride: int, padding: int = 0) -> Array:
    """Padding counts as zeros."""
    pads = [(0, 0), (padding, padding), (padding, padding), (0, 0)]
    total = jax.lax.reduce_window(x, 0.0, jax.lax.add, (1, kernel, kernel, 1), (1, stride, stride, 1), pads)
    return total / kernel**2
