"""Convolutions and matrix products, in the fastest form for the backend and the shape."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

from leafjax.models.compiling import cpu_forms, reshaped, stored
from leafjax.models.depthwise import convolve_depthwise
from leafjax.models.patches import patches
from leafjax.models.windows import Slide
from leafjax.models.winograd import best_tiles, convolve_winograd

# In a product with a side shorter than this, rounding the operands takes longer than bfloat16 saves.
_BFLOAT16_SIDE = 64


def matmul(x: Array, kernel: Array, *, precision: str) -> Array:
    """A product over the last axis. On the CPU the result is float32 whatever the precision."""
    if not cpu_forms():
        return jnp.matmul(x.astype(precision), kernel.astype(precision), precision="highest")
    rows, kernel = reshaped(x.astype(jnp.float32), -1, x.shape[-1]), kernel.astype(jnp.float32)
    rounded = precision == "bfloat16" and min(len(rows), *kernel.shape) >= _BFLOAT16_SIDE
    y = _bfloat16_product(rows, kernel) if rounded else rows @ kernel
    return reshaped(y, *x.shape[:-1], kernel.shape[1])


@jax.custom_vjp
def _bfloat16_product(rows: Array, kernel: Array) -> Array:
    return jnp.dot(
        *stored((rows.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16))), preferred_element_type=jnp.float32
    )


def _bfloat16_backward(saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    rows, kernel = saved
    # XLA has no bfloat16 kernel for a transposed left operand, so rounding that one would gain nothing.
    return _bfloat16_product(dy, kernel.T), rows.T @ dy


_bfloat16_product.defvjp(lambda *operands: (_bfloat16_product(*operands), operands), _bfloat16_backward)


# Layers of one shape are traced once.
@partial(jax.jit, static_argnames=("stride", "padding", "groups", "precision"))
def convolve(
    x: Array, kernel: Array, *, stride: int, padding: tuple[int, int], groups: int, precision: str
) -> Array:
    down, across = (Slide.along(x.shape[1 + i], kernel.shape[i], stride, padding[i]) for i in range(2))
    if cpu_forms():
        x, kernel = x.astype(jnp.float32), kernel.astype(jnp.float32)
        if groups == x.shape[3] == kernel.shape[3]:
            return convolve_depthwise(x, kernel, down, across)
        if groups == 1:
            if kernel.shape[:2] == (1, 1) and stride == 1 and padding == (0, 0):
                return matmul(x, kernel[0, 0], precision=precision)
            if stride == 1 and (tiles := best_tiles(len(x), kernel.shape, down, across)):
                return convolve_winograd(x, kernel, *tiles)[:, : down.windows, : across.windows]
            return matmul(patches(x, down, across), kernel.reshape(-1, kernel.shape[3]), precision=precision)
        precision = "float32"
    return jax.lax.conv_general_dilated(
        x.astype(precision),
        kernel.astype(precision),
        (stride, stride),
        [(side, side) for side in padding],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
        precision="highest",
    )
