"""Random changes to training photos. Each photo has its own key, so its batch-mates do not affect it."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key, Shaped

Photo = Shaped[Array, "side side 3"]  # 0 to 255


class Augmentation(NamedTuple):
    method: str = "none"
    scale: tuple[float, float] = (0.9, 1.1)  # paper: zoom about the centre; scenes: a pasted photo's size
    shift: float = 30.0  # paper: the most pixels
    crop: float = 0.8  # crops and scenes: the share of the side that is kept
    colour: float = 0.0  # the most by which brightness, contrast and saturation change
    blur: float = 0.0  # scenes: the widest blur or sharpening, in pixels
    pasted: float = 0.7  # scenes: the share of photos whose leaf is cut out
    tint: float = 0.0  # scenes: how far a leaf's own green gives way to a random one
    layers: int = 3  # scenes: layers of further leaves


def _taps(side: int, size: int, zoom: Array, shift: Array, fill: bool) -> Float[Array, "size side"]:
    """Bilinear weights along one axis, widened when shrinking so that fine detail does not alias."""
    step = side / size / zoom
    centres = (jnp.arange(size) - (size - 1) / 2) * step - shift / zoom + (side - 1) / 2
    reach = jnp.maximum(jnp.abs(step), 1) if size < side else 1
    taps = jnp.maximum(1 - jnp.abs(centres[:, None] - jnp.arange(side)) / reach, 0)
    return taps / (reach if fill else taps.sum(1, keepdims=True))


def warp(
    photo: Photo, zoom: Float[Array, "2"], shift: Float[Array, "2"], size: int, *, fill: bool = True
) -> Float[Array, "size size 3"]:
    """Zoom about the centre (a negative zoom mirrors), shift by pixels, and resample to `size`.

    Both are (y, x). With `fill`, what comes from outside the photo is black. The axes are separable, so this is
    two matrix products, which are quicker than a gather on every backend.
    """
    rows, columns = (_taps(len(photo), size, zoom[axis], shift[axis], fill) for axis in (0, 1))
    planes = photo.astype(jnp.float32).transpose(2, 0, 1)
    return jnp.einsum("yi,cij,xj->yxc", rows, planes, columns, precision="highest")


def _paper(photo: Photo, key: Key[Array, ""], settings: Augmentation, size: int) -> Photo:
    """Paper B: zoom and shift drawn apart for x and y, a left-right flip, black fill."""
    draws = jax.random.uniform(key, (5,))
    low, high = settings.scale
    zoom = (low + (high - low) * draws[:2]) * jnp.array([1, jnp.where(draws[2] < 0.5, -1, 1)])
    return warp(photo, zoom, settings.shift * (2 * draws[3:] - 1), size)


def _crops(photo: Photo, key: Key[Array, ""], settings: Augmentation, size: int) -> Photo:
    """A random square, in any of the eight flips and quarter turns.

    It is not enlarged again. Resampling would blur the fine texture by which diseases differ, in training photos
    alone, and a smaller square is less work.
    """
    side = round(settings.crop * size)
    draws = jax.random.uniform(key, (5,))
    top, left = (draws[:2] * (size - side + 1)).astype(int)
    photo = jax.lax.dynamic_slice(_shrunk(photo, size), (top, left, 0), (side, side, 3))
    photo = jnp.where(draws[2] < 0.5, photo, photo[::-1])
    photo = jnp.where(draws[3] < 0.5, photo, photo[:, ::-1])
    return jnp.where(draws[4] < 0.5, photo, photo.swapaxes(0, 1))


def _shrunk(photo: Photo, size: int) -> Photo:
    return photo if size == len(photo) else warp(photo, jnp.ones(2), jnp.zeros(2), size, fill=False)


def recolour(photo: Photo, key: Key[Array, ""], strength: float) -> Photo:
    """Change brightness, contrast and saturation. Black stays black, so a masked background does too."""
    brightness, contrast, saturation = 1 + strength * jax.random.uniform(key, (3,), minval=-1)
    grey = (0.299 * photo[..., 0] + 0.587 * photo[..., 1] + 0.114 * photo[..., 2])[..., None]
    gain = brightness * (1 + (contrast - 1) * (grey / 128 - 1))
    return jnp.clip(gain * (grey + saturation * (photo - grey)), 0, 255)


@partial(jax.jit, static_argnames=("settings", "size"))
def augment(
    images: Shaped[Array, "batch side side 3"], keys: Key[Array, " batch"], settings: Augmentation, size: int
) -> Float[Array, "batch kept kept 3"]:
    """Augmented photos at `size`, or squares cut from them, from 0 to 255."""

    def one(photo: Photo, key: Key[Array, ""]) -> Photo:
        place_key, colour_key = jax.random.split(key)
        if settings.method == "none":
            return _shrunk(photo, size)
        photo = {"paper": _paper, "crops": _crops}[settings.method](photo, place_key, settings, size)
        return recolour(photo, colour_key, settings.colour) if settings.colour else photo

    return jax.vmap(one)(images, keys).astype(jnp.float32)
