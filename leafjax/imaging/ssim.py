"""Structural similarity (Wang et al. 2004) of two uint8 images. Beyond `extent`, (height, width), is padding."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from leafjax.imaging.morphology import Length

Image = UInt8[Array, "h w channels"]
Extent = tuple[Length, Length] | None

WINDOW = 7
C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def _similarity(mean_x: Array, mean_y: Array, variances: Array, covariance: Array) -> Array:
    """Paper A's equation 13. `variances` is the sum of the two."""
    return (
        (2 * mean_x * mean_y + C1) * (2 * covariance + C2) / ((mean_x**2 + mean_y**2 + C1) * (variances + C2))
    )


def _mean(values: Array, height: Length, width: Length) -> Array:
    h, w, channels = values.shape
    inside = (jnp.arange(h) < height)[:, None, None] & (jnp.arange(w) < width)[:, None]
    # A row at a time, since one float32 sum of millions of pixels loses digits.
    return (jnp.where(inside, values, 0).sum((1, 2)) / (width * channels)).sum() / height


@jax.jit
def whole_image_ssim(x: Image, y: Image, extent: Extent = None) -> Float[Array, ""]:
    """Paper A's form: one window, which holds every channel of every pixel."""
    height, width = extent or x.shape[:2]
    mean_x, mean_y = (_mean(image.astype(jnp.float32), height, width) for image in (x, y))
    dx, dy = x - mean_x, y - mean_y
    count = jnp.float32(height) * width * x.shape[2]
    variances, covariance = (
        _mean(product, height, width) * count / jnp.maximum(count - 1, 1)
        for product in (dx**2 + dy**2, dx * dy)
    )
    return _similarity(mean_x, mean_y, variances, covariance)


def _window_sums(values: Array) -> Array:
    for axis in (0, 1):
        window = tuple(WINDOW if a == axis else 1 for a in range(values.ndim))
        values = jax.lax.reduce_window(values, 0, jax.lax.add, window, (1,) * values.ndim, "VALID")
    return values


@jax.jit
def windowed_ssim(x: Image, y: Image, extent: Extent = None) -> Float[Array, ""]:
    """The usual form, with scikit-image's defaults: the mean over channels and whole 7x7 windows."""
    height, width = extent or x.shape[:2]
    x, y, n = x.astype(jnp.int32), y.astype(jnp.int32), WINDOW**2
    # In whole numbers, the variances suffer no cancellation.
    sum_x, sum_y, squares, products = map(_window_sums, (x, y, x * x + y * y, x * y))
    variances = (n * squares - sum_x * sum_x - sum_y * sum_y) / (n * (n - 1))
    covariance = (n * products - sum_x * sum_y) / (n * (n - 1))
    local = _similarity(sum_x / n, sum_y / n, variances, covariance)
    return _mean(local, height - WINDOW + 1, width - WINDOW + 1)
