"""Convolutions and matrix products, in the fastest form for the backend and the shape."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

from leafjax.models.compiling import cpu_forms, stored
from leafjax.models.depthwise import convolve_depthwise
from leafjax.models.patches import patches
from leafjax.models.windows import Slide
from leafjax.models.winograd import best_tiles, convolve_winograd


def matmul(x: Array, kernel: Array, *, precision: str) -> Array:
    if not cpu_forms():
        return jnp.matmul(x.astype(precision), kernel.astype(precision), precision="highest")
    rows = stored(x).reshape(-1, x.shape[-1]).astype(jnp.float32)
    return (rows @ kernel).reshape(*x.shape[:-1], kernel.shape[1])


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
                return convolve_winograd(x, kernel, *tiles)[:, : down.count, : across.count]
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
