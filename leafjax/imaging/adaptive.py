"""The `auto` method: thresholds set from each photo's own colours.

Shade and sheen move a plain background along one ray from black. Leaf tissue lies off that ray, on its green,
yellow or brown side. A grid of samples gives the ray and how far the leaf lies from it; the result is
four planes in RGB space, and a pixel beyond any of them is tissue.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from leafjax.imaging import morphology
from leafjax.imaging.morphology import Bits, Length

GRID = 32
# How many rows of samples lie between each sample and the frame.
_DEPTH = np.minimum.outer(*[np.minimum(np.arange(GRID), np.arange(GRID)[::-1])] * 2).ravel()
BORDER = np.flatnonzero(_DEPTH == 0)
OUTSKIRTS = np.where(_DEPTH < 3, 1, 0.25).astype(np.float32)

# Chroma is (green - red, yellow - blue). The columns of the tables below are green, yellow and brown tissue.
CHROMA = np.array([[-1, 1, 0], [0.5, 0.5, -1]], np.float32)
DIRECTIONS = np.array([[0.984, 0.667, -0.714], [0.178, 0.745, 0.700]], np.float32)
# A threshold clears a floor, a multiple of the background's noise, and a share of the leaf's contrast.
FLOOR = np.array([0.02, 0.018, 0.13], np.float32)
DEVIATIONS = np.array([2.5, 2.5, 5], np.float32)
CONTRAST_SHARE = np.array([0.235, 0.135, 0.34], np.float32)
# Chroma is taken relative to brightness plus a pedestal, or the noise in deep shadow would pass for colour.
PEDESTAL = 80
PEDESTALS = np.array([115, 210, 80], np.float32)

SMALLEST_LEAF = 0.005  # as a share of the photo
# Radii, in a 256-pixel photo, of the specks removed, the gaps closed, and the disc that a part must hold to stay.
LENGTHS = (0.7, 3, 5)


class Survey(NamedTuple):
    """What one photo's samples say. A pixel is tissue if `pixel @ normals > offsets` for any plane."""

    normals: Float[Array, "3 4"]
    offsets: Float[Array, "4"]
    plain: Bool[Array, ""]


def sample(images: UInt8[Array, "n h w 3"], height: Length, width: Length) -> Float[Array, "n 3 samples"]:
    """A grid of colours, each the mean of four pixels, so that a sensor's noise does not pass for clutter."""
    rows, columns = ((2 * jnp.arange(GRID) + 1) * side // (2 * GRID) for side in (height, width))
    grid = sum(
        images[:, jnp.maximum(rows - up, 0)[:, None], jnp.maximum(columns - left, 0)].astype(jnp.float32)
        for up, left in ((0, 0), (0, 1), (1, 0), (1, 1))
    )
    return jnp.reshape(grid / 4, (len(images), -1, 3)).transpose(0, 2, 1)


def _mean(values: Array, weights: Array) -> Array:
    return (values * weights).sum(-1) / (weights.sum(-1) + 1e-6)


def _times(matrix: Array | np.ndarray, vectors: Array) -> Array:
    """A small matrix product, written out: a GPU would round a real one to ten bits."""
    return sum(matrix[:, i, None] * vectors[i] for i in range(len(vectors)))  # type: ignore[return-value]


def _greenness(chroma: Array) -> Array:
    """Positive for the greens and yellow-greens of foliage; negative for grey, blue and wood."""
    return jnp.minimum(chroma[0] + 0.1, chroma[0] / 2 + chroma[1])


def _ray(chroma: Array, brightness: Array, weights: Array) -> Array:
    """Chroma per unit of brightness, by least squares. That of a black background shrinks to none."""
    return _mean(chroma * brightness, weights) / (_mean(brightness**2, weights) + 100)


def _commonest_ray(chroma: Array, brightness: Array) -> Array:
    """The ray of the border's commonest colour. Green counts for little: a leaf may cover most of it."""
    tint = chroma / (brightness + 40)

    def likeness(other: Array) -> Array:
        return (1 + ((tint[0] - other[0]) ** 2 + (tint[1] - other[1]) ** 2) / 0.04**2) ** -2

    prior = (0.01 + 1 / (1 + (jnp.maximum(_greenness(tint), 0) / 0.05) ** 4)) * jnp.sqrt(brightness + 30)
    votes = likeness(tint[:, ::2, None]).sum(-1) * prior[::2]
    return _ray(chroma, brightness, likeness(tint[:, 2 * votes.argmax()]))


def survey(samples: Float[Array, "3 samples"]) -> Survey:
    brightness = (samples[0] + samples[1] + samples[2]) / 3
    gain = 100 / jnp.clip(_mean(brightness, brightness**2), 30, 100)  # brightens an underexposed photo
    chroma, brightness = _times(CHROMA, samples) * gain, brightness * gain

    def off(ray: Array) -> tuple[Array, Array]:
        offset = (chroma - ray[:, None] * brightness) / (brightness + PEDESTAL)
        return offset, jnp.sqrt(offset[0] ** 2 + offset[1] ** 2)

    ray = _commonest_ray(chroma[:, BORDER], brightness[BORDER])
    reach = 0.046 + 0.14 * jnp.linalg.norm(ray)  # strong colours, such as wood's, vary more
    background = jnp.maximum(1 - (off(ray)[1] / reach) ** 2, 0) ** 2 * OUTSKIRTS
    ray = _ray(chroma, brightness, background)
    offset, distance = off(ray)

    # Against a warm background, such as wood or card, green tissue is bluer rather than yellower.
    directions = jnp.asarray(DIRECTIONS).at[1, 0].add(-2 * jnp.clip(ray[1], 0, 0.18))
    evidence = _times(directions.T, offset)
    noise = jnp.sqrt(FLOOR**2 + DEVIATIONS**2 * _mean(evidence**2, background))
    contrast = _mean(distance, (evidence > noise[:, None]).any(0))
    thresholds = jnp.sqrt(noise**2 + (CONTRAST_SHARE * contrast) ** 2)

    # Each test, multiplied out, is linear in RGB. The fourth, far brighter, is for dark backgrounds.
    normals = _times(CHROMA.T, directions) - ((ray[:, None] * directions).sum(0) + thresholds) / 3
    normals = jnp.column_stack([normals, jnp.full(3, 1 / 3, jnp.float32)]) * gain
    offsets = jnp.append(thresholds * PEDESTALS, 2.3 * _mean(brightness, background) + 12)

    # The more of the border looks like leaf, the more even the rest must be to pass for a backdrop.
    leaf = (_times(normals.T, samples) > offsets[:, None]).any(0)
    unevenness = _mean(distance, ~leaf) / (contrast + 0.01)
    plain = (leaf[BORDER].mean() + 2 * unevenness < 0.86) & (_greenness(ray) < 0.12)
    return Survey(normals, offsets, plain)


def tissue(image: UInt8[Array, "h w 3"], found: Survey) -> Bool[Array, "h w"]:
    r, g, b = (image[..., channel].astype(jnp.float32) for channel in range(3))
    green, yellow, brown, bright = (
        r * normal[0] + g * normal[1] + b * normal[2] > offset
        for normal, offset in zip(found.normals.T, found.offsets, strict=True)
    )
    return green | yellow | brown | bright


def tidy(bits: Bits, inside: Bits, height: Length, width: Length) -> Bits:
    """From tissue pixels to whole leaves."""
    scale = jnp.sqrt(jnp.float32(height) * width) / 256
    speck, gap, core = (jnp.round(length * scale).astype(jnp.int32) for length in LENGTHS)
    bits = morphology.despeckle(bits, inside)
    bits = morphology.dilate(morphology.erode(bits, speck, inside), speck, inside)
    # Filling between the halves of a closing recovers lesions that are open to the leaf's margin by a gap.
    bits = morphology.erode(morphology.fill(morphology.dilate(bits, gap, inside), inside), gap, inside)
    return morphology.flood(morphology.erode(bits, core, inside), bits)
