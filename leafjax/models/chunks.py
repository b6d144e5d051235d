"""Evaluation a few images at a time, so that feature maps stay in the processor's cache."""

from collections.abc import Callable
from math import prod
from typing import TypeVar

import jax
from jaxtyping import Array

from leafjax.models.compiling import cpu_forms

Result = TypeVar("Result")

# With fewer pixels than this, handing each operation to the threads costs more than the cache saves.
_LEAST_PIXELS = 4 * 224 * 224
# Every chunk reads, transforms and packs all the weights again, so a heavy network needs larger chunks.
_WEIGHTS_PER_PIXEL = 16


def in_chunks(function: Callable[[Array], Result], images: Array) -> Result:
    """`function(images)`, for a function that treats each image on its own and changes no state."""
    batch, pixels = len(images), prod(images.shape[1:3])
    if not cpu_forms() or jax.device_count() > 1 or batch * pixels < 2 * _LEAST_PIXELS:
        return function(images)
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(images)
    least = max(_LEAST_PIXELS, sum(weight.size for weight in traced.consts) / _WEIGHTS_PER_PIXEL)
    # Only a divisor will do: a remainder would have the network compiled twice.
    size = next((size for size in range(1, batch) if batch % size == 0 and size * pixels >= least), None)
    if size is None:
        return function(images)
    results = jax.lax.map(function, images.reshape(-1, size, *images.shape[1:]))
    return jax.tree.map(lambda result, whole: result.reshape(whole.shape), results, shapes)
