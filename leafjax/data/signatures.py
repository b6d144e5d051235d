"""A photo's signature: a tiny thumbnail, as text, which its flipped, turned, resized and re-saved copies share.

Saved models hold signatures, so what `signature` gives for a photo must never change.
"""

import base64
from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8
from PIL import Image

SIDE = 16  # cells of brightness
_TINT_SIDE = 2  # cells of colour
_CELLS = SIDE**2 + 2 * _TINT_SIDE**2


def signature(image: Image.Image) -> str:
    """Of an RGB photo at its full size."""
    small = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=16)
    grey, *tints = small.convert("YCbCr").split()
    planes = [grey, *(tint.reduce(SIDE // _TINT_SIDE) for tint in tints)]
    return base64.b64encode(b"".join(plane.tobytes() for plane in planes)).decode()


def thumbnails(
    signatures: Sequence[str],
) -> tuple[UInt8[np.ndarray, "n 16 16"], UInt8[np.ndarray, "n 2 2 2"]]:
    """The brightness, and the two planes of colour, that signatures hold."""
    cells = np.frombuffer(b"".join(map(base64.b64decode, signatures)), np.uint8).reshape(-1, _CELLS)
    return cells[:, : SIDE**2].reshape(-1, SIDE, SIDE), cells[:, SIDE**2 :].reshape(
        -1, 2, _TINT_SIDE, _TINT_SIDE
    )
