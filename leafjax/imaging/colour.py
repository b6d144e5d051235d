"""RGB to HSV by paper A's equations 1 to 3, and its thresholds."""

from fractions import Fraction
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt8, UInt16


class Thresholds(NamedTuple):
    """Inclusive (lower, upper) bounds between 0 and 1. The defaults are paper A's."""

    hue: tuple[float, float] = (0.18, 0.5)
    saturation: tuple[float, float] = (0.1, 1.0)
    value: tuple[float, float] = (0.0, 0.8)


PAPER_THRESHOLDS = Thresholds()


class _Ratio(NamedTuple):
    """The exact number `above / (below * parts)`, between 0 and 1, where `below` is from 1 to 255."""

    above: UInt16[Array, "..."]
    below: UInt16[Array, "..."]
    parts: int

    def cross_multiply(self, bound: float) -> tuple[Array, Array]:
        """Two whole numbers that compare as this ratio and `bound` do."""
        # 0.18 is read as 9/50. With denominators up to a million, the products fit in 32 bits.
        top, bottom = (Fraction(bound).limit_denominator(10**6) * self.parts).as_integer_ratio()
        kind = jnp.uint16 if 255 * self.parts * bottom < 2**16 else jnp.int32  # narrow is twice as fast
        return self.above.astype(kind) * bottom, self.below.astype(kind) * top


def _hsv(images: UInt8[Array, "... 3"]) -> tuple[_Ratio, _Ratio, _Ratio]:
    r, g, b = (images[..., channel].astype(jnp.uint16) for channel in range(3))
    top = jnp.maximum(jnp.maximum(r, g), b)
    delta = top - jnp.minimum(jnp.minimum(r, g), b)
    reds = jnp.where(g < b, 6 * delta + g - b, g - b)
    hue = jnp.where(top == r, reds, jnp.where(top == g, 2 * delta + b - r, 4 * delta + r - g))
    return (
        _Ratio(hue, jnp.maximum(delta, 1), 6),
        _Ratio(delta, jnp.maximum(top, 1), 1),
        _Ratio(top, jnp.uint16(255), 1),
    )


@jax.jit
def rgb_to_hsv(images: UInt8[Array, "... 3"]) -> Float[Array, "... 3"]:
    """Hue, saturation and value, each between 0 and 1."""
    return jnp.stack([above / (below * parts) for above, below, parts in _hsv(images)], axis=-1)


def within(images: UInt8[Array, "... 3"], thresholds: Thresholds) -> Bool[Array, "..."]:
    """Which pixels lie within the thresholds. Many colours lie exactly on one, so nothing is rounded."""
    kept = jnp.ones(images.shape[:-1], bool)
    for ratio, (lower, upper) in zip(_hsv(images), thresholds, strict=True):
        if lower > 0:
            kept &= jnp.greater_equal(*ratio.cross_multiply(lower))
        if upper < 1:
            kept &= jnp.less_equal(*ratio.cross_multiply(upper))
    return kept
