"""RGB to HSV by paper A's equations 1 to 3, and its thresholds, compared without rounding."""

from fractions import Fraction
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt8


class Thresholds(NamedTuple):
    """Inclusive (lower, upper) bounds between 0 and 1. The defaults are paper A's."""

    hue: tuple[float, float] = (0.18, 0.5)
    saturation: tuple[float, float] = (0.1, 1.0)
    value: tuple[float, float] = (0.0, 0.8)


PAPER_THRESHOLDS = Thresholds()


def hsv_fractions(images: UInt8[Array, "... 3"]) -> list[tuple[Int[Array, "..."], Int[Array, "..."]]]:
    """Hue, saturation and value, each as a whole numerator and a positive denominator."""
    r, g, b = (images[..., channel].astype(jnp.int32) for channel in range(3))
    top = jnp.maximum(jnp.maximum(r, g), b)
    delta = top - jnp.minimum(jnp.minimum(r, g), b)
    reds = jnp.where(g < b, g - b + 6 * delta, g - b)
    hue = jnp.where(top == r, reds, jnp.where(top == g, b - r + 2 * delta, r - g + 4 * delta))
    return [(hue, 6 * jnp.maximum(delta, 1)), (delta, jnp.maximum(top, 1)), (top, jnp.int32(255))]


@jax.jit
def rgb_to_hsv(images: UInt8[Array, "... 3"]) -> Float[Array, "... 3"]:
    """Hue, saturation and value, each between 0 and 1."""
    return jnp.stack([above / below for above, below in hsv_fractions(images)], axis=-1)


def within(images: UInt8[Array, "... 3"], thresholds: Thresholds) -> Bool[Array, "..."]:
    """Which pixels lie within the thresholds. Many colours lie exactly on one, so this cross-multiplies."""
    kept = jnp.ones(images.shape[:-1], bool)
    for (above, below), bounds in zip(hsv_fractions(images), thresholds, strict=True):
        # 0.18 is read as 9/50. With denominators up to a million, the products fit in 32 bits.
        lower, upper = (Fraction(bound).limit_denominator(10**6) for bound in bounds)
        if lower > 0:
            kept &= above * lower.denominator >= below * lower.numerator
        if upper < 1:
            kept &= above * upper.denominator <= below * upper.numerator
    return kept
