"""Padding photos to a few shapes, so that many sizes do not mean many compilations."""

import numpy as np


def canvas_shape(height: int, width: int) -> tuple[int, int]:
    """A square of 256 or 1024 if the photo fits in one. Larger sides grow to a multiple of 2048."""
    longest = max(height, width)
    if longest <= 256:
        return 256, 256
    if longest > 16384:  # a strip, which would be nearly all padding
        return height, width
    rows, columns = (1024 if side <= 1024 else side + -side % 2048 for side in (height, width))
    return rows, columns


def on_canvas(array: np.ndarray) -> np.ndarray:
    """An image or a mask, with zeros added below and to the right."""
    height, width = array.shape[:2]
    canvas = np.zeros(canvas_shape(height, width) + array.shape[2:], array.dtype)
    canvas[:height, :width] = array
    return canvas
