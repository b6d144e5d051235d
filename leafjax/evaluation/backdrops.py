"""A photo's background without its leaf, and a leaf on another background."""

import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy import ndimage

Picture = UInt8[np.ndarray, "size size 3"]
Mask = Bool[np.ndarray, "size size"]

_TILES_ACROSS = 16
_LEAST_CLEAR_TILES = 4


def background_tiles(photo: Picture, mask: Mask) -> Float[np.ndarray, "tiles side side 3"]:
    """Small squares of plain background, each shifted to its median colour; none if too little of it shows.

    They keep clear of the leaf's edge. The half that is least like the median is dropped too: that is where
    shadows are, and any tissue that the mask has missed.
    """
    side = max(len(photo) // _TILES_ACROSS, 2)
    across = len(photo) // side

    def cut(array: np.ndarray) -> np.ndarray:
        grid = array[: across * side, : across * side].reshape(across, side, across, side, -1)
        return grid.swapaxes(1, 2).reshape(across**2, side, side, -1)

    tiles = cut(photo)[~cut(ndimage.maximum_filter(mask, side + 1)).any((1, 2, 3))].astype(np.float32)
    if len(tiles) < _LEAST_CLEAR_TILES:
        return tiles[:0]
    colour = np.median(tiles.mean((1, 2)), axis=0)
    tiles = tiles[np.abs(tiles - colour).mean((1, 2, 3)).argsort()[: len(tiles) // 2]]
    return tiles - tiles.mean((1, 2), keepdims=True) + colour


def backdrop(
    tiles: Float[np.ndarray, "tiles side side 3"], size: int, random: np.random.Generator
) -> Picture:
    """A whole frame of tiles drawn at random: the background's colour and grain, with no hole in the leaf's shape."""
    side = tiles.shape[1]
    across = -(-size // side)
    frame = random.choice(tiles, (across, across)).swapaxes(1, 2).reshape(across * side, across * side, 3)
    return frame[:size, :size].round().clip(0, 255).astype(np.uint8)


def pasted(photo: Picture, mask: Mask, background: Picture) -> Picture:
    """The leaf on a backdrop. Its edge fades inwards, so that none of its own background comes along."""
    cover = (ndimage.uniform_filter(mask.astype(np.float32), 3) * mask)[..., None]
    return np.rint(cover * photo + (1 - cover) * background).astype(np.uint8)
