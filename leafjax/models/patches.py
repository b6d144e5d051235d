"""Each window of a feature map laid out as a row, which turns a convolution into a matrix product."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

from leafjax.models.compiling import reshaped, stored
from leafjax.models.windows import Slide, overlap_add, pad

# Fewer channels than this do not fill a vector register.
_VECTOR = 8


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def patches(x: Array, down: Slide, across: Slide) -> Array:
    """[batch, height, width, channels] -> [batch, windows down, windows across, a window's values]"""
    batch, height, _, channels = x.shape
    if channels >= _VECTOR:
        padded = reshaped(pad(x, down, across), batch, height + sum(down.margins), -1)
    else:
        left, right = (side * channels for side in across.margins)
        padded = stored(jnp.pad(reshaped(x, batch, height, -1), [(0, 0), down.margins, (left, right)]))
    # A window's row is contiguous in memory, so it is copied in one piece, however few the channels.
    _, top, left = jnp.indices((batch, down.windows, across.windows), jnp.int32)
    corners = jnp.stack([top * down.stride, left * across.stride * channels], -1)
    numbers = jax.lax.GatherDimensionNumbers(
        # An axis of length one that is left in the result costs a second copy.
        offset_dims=(3, 4) if down.size > 1 else (3,),
        collapsed_slice_dims=() if down.size > 1 else (1,),
        start_index_map=(1, 2),
        operand_batching_dims=(0,),
        start_indices_batching_dims=(0,),
    )
    window = (1, down.size, across.size * channels)
    rows = jax.lax.gather(padded, corners, numbers, window, mode="promise_in_bounds")
    return reshaped(rows, batch, down.windows, across.windows, -1)


def _transposed(down: Slide, across: Slide, _: None, rows: Array) -> tuple[Array]:
    return (overlap_add(jnp.split(rows, down.size * across.size, axis=-1), down, across),)


patches.defvjp(lambda *arguments: (patches(*arguments), None), _transposed)
