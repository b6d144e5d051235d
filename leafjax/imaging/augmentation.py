"""Random changes to training photos. Each photo has its own key, so its batch-mates do not affect it."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key, Shaped

Photo = Float[Array, "side side 3"]  # 0 to 255


class Augmentation(NamedTuple):
    method: str = "none"
    scale: tuple[float, float] = (0.9, 1.1)  # paper: zoom about the centre
    shift: float = 30.0  # paper: the most pixels
    area: tuple[float, float] = (0.5, 1.0)  # crops: the share of the photo that is kept
    colour: float = 0.0  # the most by which brightness, contrast and saturation change


def _taps(side: int, size: int, zoom: Array, shift: Array, fill: bool) -> Float[Array, "size side"]:
    """Bilinear weights along one axis, widened when shrinking so that fine detail does not alias."""
    step = side / size / zoom
    centres = (jnp.arange(size) - (size - 1) / 2) * step - shift / zoom + (side - 1) / 2
    reach = jnp.maximum(jnp.abs(step), 1) if size < side or not fill else 1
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
    planes = photo.transpose(2, 0, 1)
    return jnp.einsum("yi,cij,xj->yxc", rows, planes, columns, precision="highest")


def _paper(photo: Photo, key: Key[Array, ""], settings: Augmentation, size: int) -> Photo:
    """Paper B: zoom and shift drawn apart for x and y, a left-right flip, black fill."""
    draws = jax.random.uniform(key, (5,))
    low, high = settings.scale
    zoom = (low + (high - low) * draws[:2]) * jnp.array([1, jnp.where(draws[2] < 0.5, -1, 1)])
    return warp(photo, zoom, settings.shift * (2 * draws[3:] - 1), size)


def _crops(photo: Photo, key: Key[Array, ""], settings: Augmentation, size: int) -> Photo:
    """A random crop, in any of the eight flips and quarter turns."""
    draws = jax.random.uniform(key, (7,))
    low, high = settings.area
    stretch = (4 / 3) ** (draws[1] - 0.5)
    kept = jnp.minimum(jnp.sqrt(low + (high - low) * draws[0]) * jnp.array([stretch, 1 / stretch]), 1)
    zoom = jnp.where(draws[2:4] < 0.5, -1, 1) / kept
    shift = (2 * draws[4:6] - 1) * len(photo) * (1 - kept) / 2 / kept
    photo = warp(photo, zoom, shift, size, fill=False)
    return jnp.where(draws[6] < 0.5, photo, photo.swapaxes(0, 1))


def recolour(photo: Photo, key: Key[Array, ""], strength: float) -> Photo:
    """Change brightness, contrast and saturation. Black stays black, so a masked background does too."""
    brightness, contrast, saturation = 1 + strength * jax.random.uniform(key, (3,), minval=-1)
    grey = (0.299 * photo[..., 0] + 0.587 * photo[..., 1] + 0.114 * photo[..., 2])[..., None]
    gain = brightness * (1 + (contrast - 1) * (grey / 128 - 1))
    return jnp.clip(gain * (grey + saturation * (photo - grey)), 0, 255)


@partial(jax.jit, static_argnames=("settings", "size"))
def augment(
    images: Shaped[Array, "batch side side 3"], keys: Key[Array, " batch"], settings: Augmentation, size: int
) -> Float[Array, "batch size size 3"]:
    """Augmented photos at `size`, from 0 to 255."""

    def one(photo: Photo, key: Key[Array, ""]) -> Photo:
        place_key, colour_key = jax.random.split(key)
        if settings.method != "none":
            photo = {"paper": _paper, "crops": _crops}[settings.method](photo, place_key, settings, size)
        elif size != len(photo):
            photo = warp(photo, jnp.ones(2), jnp.zeros(2), size, fill=False)
        return (
            recolour(photo, colour_key, settings.colour)
            if settings.colour and settings.method != "none"
            else photo
        )

    return jax.vmap(one)(images.astype(jnp.float32), keys)
