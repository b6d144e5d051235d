"""Leaf masks: paper A's fixed thresholds, or thresholds set from each photo's own colours."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, UInt8

from leafjax.errors import LeafjaxError, unknown
from leafjax.imaging import adaptive, morphology
from leafjax.imaging.colour import PAPER_THRESHOLDS, Thresholds, within
from leafjax.imaging.morphology import Length

Images = UInt8[Array | np.ndarray, "*batch h w 3"]
Masks = Bool[Array, "*batch h w"]

MASK_VERSION = 3  # part of cache keys, and saved with models: raise it whenever any mask changes
METHODS = ("auto", "paper")


class Segmentation(NamedTuple):
    masks: Masks
    found: Bool[Array, "*batch"]  # False where `auto` could not tell leaf from background, and kept it all


def leaf_mask(images: Images, method: str = "auto", thresholds: Thresholds = PAPER_THRESHOLDS) -> Masks:
    """Which pixels of uint8 RGB photos, `[..., H, W, 3]`, are leaf. Works under `jit` and `vmap`.

    `auto` sets its thresholds from each photo's colours, and keeps the whole photo if it cannot tell leaf
    from background. `paper` keeps what lies within `thresholds` in HSV, and fills the holes.
    """
    return find_leaves(images, method, thresholds).masks


def find_leaves(
    images: Images,
    method: str = "auto",
    thresholds: Thresholds = PAPER_THRESHOLDS,
    extent: tuple[Length, Length] | None = None,
) -> Segmentation:
    """`leaf_mask`, and whether each photo showed a leaf. Beyond `extent`, (height, width), is padding."""
    thresholds = checked_settings(method, thresholds)
    if not isinstance(images, np.ndarray | jax.Array):
        raise LeafjaxError(f"images must be a NumPy or JAX array, not {type(images).__name__}.")
    if images.dtype != np.uint8:
        raise LeafjaxError(f"images must be uint8, from 0 to 255, not {images.dtype}.")
    if images.ndim < 3 or images.shape[-1] != 3 or 0 in images.shape[-3:]:
        raise LeafjaxError(f"images must be RGB, of shape [..., height, width, 3], not {list(images.shape)}.")
    if isinstance(images, np.ndarray) and images.ndim > 3 and len(images) > morphology.GROUP:
        # Copying a large batch to the device in one piece takes longer than segmenting it, in page faults.
        pieces = np.array_split(images, -(-len(images) // morphology.GROUP))
        parts = [_find_leaves(piece, method, thresholds, extent) for piece in pieces]
        return Segmentation(*map(jnp.concatenate, zip(*parts, strict=True)))
    return _find_leaves(images, method, thresholds, extent)


def checked_settings(method: str, thresholds: Thresholds) -> Thresholds:
    """Refuse a wrong method or wrong thresholds; return the thresholds as plain, hashable numbers."""
    if method not in METHODS:
        raise unknown("segmentation method", method, METHODS)
    try:
        plain = Thresholds(*((float(lower), float(upper)) for lower, upper in thresholds))
    except (TypeError, ValueError):
        raise LeafjaxError(
            "thresholds must be (lower, upper) constants for hue, saturation and value."
        ) from None
    for name, (lower, upper) in plain._asdict().items():
        if not 0 <= lower <= upper <= 1:
            raise LeafjaxError(f"{name} bounds must rise from 0 to 1 at most, not {lower:g} to {upper:g}.")
    return plain


@partial(jax.jit, static_argnames=("method", "thresholds"))
def _find_leaves(
    images: Array, method: str, thresholds: Thresholds, extent: tuple[Length, Length] | None
) -> Segmentation:
    *batch, h, w, _ = images.shape
    if not images.size:
        return Segmentation(jnp.zeros((*batch, h, w), bool), jnp.zeros(batch, bool))
    images = images.reshape(-1, h, w, 3)
    height, width = extent or (h, w)
    inside = morphology.frame((h, w), height, width)
    if method == "paper":
        bits = morphology.fill(morphology.pack(within(images, thresholds)), inside)
        found = jnp.ones(len(images), bool)
    else:
        surveys = jax.vmap(adaptive.survey)(adaptive.sample(images, height, width))
        bits = adaptive.tidy(
            morphology.pack(jax.vmap(adaptive.tissue)(images, surveys)), inside, height, width
        )
        area = morphology.area(bits)
        found = surveys.plain & (area > adaptive.SMALLEST_LEAF * height * width) & (area < height * width)
        bits = jnp.where(found, bits, inside)
    return Segmentation(morphology.unpack(bits, h).reshape(*batch, h, w), found.reshape(batch))


@jax.jit
def apply_mask(images: Images, masks: Masks) -> UInt8[Array, "*batch h w 3"]:
    """The leaf on black."""
    return jnp.where(masks[..., None], images, 0)
