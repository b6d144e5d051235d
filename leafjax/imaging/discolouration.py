"""How much of a leaf is yellow, brown or purple."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt8

from leafjax.imaging import morphology
from leafjax.imaging.colour import rgb_to_hsv


@jax.jit
def discoloured_share(image: UInt8[Array, "h w 3"], mask: Bool[Array, "h w"]) -> Float[Array, ""]:
    """Healthy green differs from leaf to leaf, so the line is drawn a little below this leaf's mean green hue."""
    hue = rgb_to_hsv(image[::4, ::4])[..., 0]
    green = mask[::4, ::4] & (hue > 0.13) & (hue < 0.5)
    line = jnp.clip((hue * green).sum() / jnp.maximum(green.sum(), 1) - 0.045, 0.13, 0.18)
    hue = rgb_to_hsv(image)[..., 0]
    off_colour = morphology.pack(((hue < line) | (hue > 0.75))[None])

    # The leaf's rim is left out, since its pixels blend with the background and the shadow.
    leaf = morphology.pack(mask[None])
    rim = jnp.round(jnp.sqrt(morphology.area(leaf)[0]) / 120).astype(jnp.int32)
    body = morphology.erode(leaf, rim, morphology.frame(mask.shape, *mask.shape))
    return morphology.area(body & off_colour)[0] / jnp.maximum(morphology.area(body)[0], 1)
