"""Convolutions and matrix products, in the fastest form for the backend and the shape."""

import jax
import jax.numpy as jnp
from jaxtyping import Array


def matmul(x: Array, kernel: Array, *, precision: str) -> Array:
    return jnp.matmul(x.astype(precision), kernel.astype(precision), precision="highest")


def convolve(x: Array, kernel: Array, *, stride: int, padding: tuple[int, int], groups: int, precision: str) -> Array:
    return jax.lax.conv_general_dilated(
        x.astype(precision),
        kernel.astype(precision),
        (stride, stride),
        [(side, side) for side in padding],
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
        precision="highest",
    )
