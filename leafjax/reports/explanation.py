"""A heatmap drawn over its photo."""

import numpy as np
from jaxtyping import Float, UInt8
from matplotlib import colormaps
from PIL import Image

# The hottest place still shows its lesions.
_OPACITY = 0.4


def overlay(photo: UInt8[np.ndarray, "h w 3"], heatmap: Float[np.ndarray, "size size"]) -> Image.Image:
    """The photo at its own size, tinted from blue, where the heatmap is 0, to red, where it is 1.

    The network saw the whole photo stretched to a square, so the heatmap is stretched back.
    """
    image = Image.fromarray(photo)
    tint = Image.fromarray(colormaps["turbo"](0.05 + 0.85 * heatmap, bytes=True)[..., :3])
    return Image.blend(image, tint.resize(image.size, Image.Resampling.BILINEAR), _OPACITY)
