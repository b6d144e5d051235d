"""Convolutions and matrix products, in the fastest form for the backend and the shape."""

from collections.abc import Callable
from functools import partial
from math import prod

import jax
import jax.numpy as jnp
from jaxtyping import Array

from leafjax.models.bfloat16 import rounded_product, worth_rounding
from leafjax.models.compiling import cpu_forms, reshaped
from leafjax.models.depthwise import convolve_depthwise
from leafjax.models.patches import patches
from leafjax.models.windows import Slide
from leafjax.models.winograd import best_tiles, convolve_winograd


def matmul(x: Array, kernel: Array, *, precision: str) -> Array:
    """A product over the last axis. On the CPU the result is float32 whatever the precision."""
    if not cpu_forms():
        return jnp.matmul(x.astype(precision), kernel.astype(precision), precision="highest")
    return _product(lambda x: x, x.astype(jnp.float32), kernel.astype(jnp.float32), precision)


def _product(lay_out: Callable[[Array], Array], x: Array, kernel: Array, precision: str) -> Array:
    """`lay_out(x) @ kernel`, as one product of two matrices."""

    def as_rows(x: Array) -> Array:
        return reshaped(lay_out(x), -1, len(kernel))

    leading = jax.eval_shape(lay_out, x).shape[:-1]
    rounded = precision == "bfloat16" and worth_rounding(prod(leading), *kernel.shape)
    y = rounded_product(as_rows, x, kernel) if rounded else as_rows(x) @ kernel
    return reshaped(y, *leading, kernel.shape[1])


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
            return _product(
                lambda x: patches(x, down, across), x, kernel.reshape(-1, kernel.shape[3]), precision
            )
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
