"""Leaf masks: paper A's fixed thresholds, or thresholds set from each photo's own colours."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, UInt8

from leafjax.errors import LeafjaxError, unknown
from leafjax.imaging import morphology
from leafjax.imaging.colour import PAPER_THRESHOLDS, Thresholds, within

Images = UInt8[Array | np.ndarray, "*batch h w 3"]
Masks = Bool[Array, "*batch h w"]

MASK_VERSION = 1
METHODS = ("auto", "paper")


def leaf_mask(images: Images, method: str = "auto", thresholds: Thresholds = PAPER_THRESHOLDS) -> Masks:
    """Which pixels are leaf."""
    if method not in METHODS:
        raise unknown("segmentation method", method, METHODS)
    if getattr(images, "dtype", None) != np.uint8 or images.ndim < 3 or images.shape[-1] != 3:
        raise LeafjaxError("images must be a uint8 array of shape [..., height, width, 3].")
    return _leaf_mask(images, method, Thresholds(*(tuple(map(float, pair)) for pair in thresholds)))


@partial(jax.jit, static_argnums=(1, 2))
def _leaf_mask(images: Images, method: str, thresholds: Thresholds) -> Masks:
    if method == "paper":
        return morphology.fill_holes(within(images, thresholds))
    logs = jnp.log(images + 20.0)
    chroma = logs[..., 1:2] - logs[..., ::2]
    border = jnp.concatenate([chroma[..., 0, ::8, :], chroma[..., -1, ::8, :]], axis=-2)
    away = chroma - jnp.median(border, axis=-2)[..., None, None, :]
    masks = morphology.fill_holes(away.sum(-1) > 0.15)
    return masks | (masks.mean((-2, -1), keepdims=True) < 0.01)


@jax.jit
def apply_mask(images: Images, masks: Masks) -> UInt8[Array, "*batch h w 3"]:
    """The leaf on black."""
    return jnp.where(masks[..., None], images, 0)
