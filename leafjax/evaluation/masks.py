"""Scoring leaf masks against references, and finding the HSV thresholds that best match given masks."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt8
from scipy import ndimage

from leafjax.imaging.canvas import on_canvas
from leafjax.imaging.colour import Thresholds, rgb_to_hsv
from leafjax.imaging.masks import apply_mask
from leafjax.imaging.ssim import whole_image_ssim, windowed_ssim

Photo = UInt8[np.ndarray, "h w 3"]
Mask = Bool[np.ndarray, "h w"]
Histogram = Int[np.ndarray, "2 bins bins bins"]  # background, then leaf, over hue, saturation and value

BINS = 50
_BLACK = 12  # JPEG leaves a cut-out's background up to this bright


class Reference(NamedTuple):
    leaf: Mask
    lesion: Mask
    cut_out: Photo | None  # if the reference was one


class Score(NamedTuple):
    """One photo's agreement with its reference."""

    iou: float
    leaf_kept: float
    # These two compare the photo under our mask with the same photo under the reference's, so only masks count.
    ssim_whole: float
    ssim_windowed: float
    ssim_to_file: float | None  # windowed, against a cut-out's own pixels, which may have been retouched
    lesion_share: float  # of the reference's leaf
    lesion_pixels: int
    lesion_pixels_kept: int
    discoloured_share: float


def as_reference(picture: Photo) -> Reference:
    """Read a picture as a mask, if it is drawn in greys or pure colours (red is lesion), or else as a cut-out."""
    r, g, b = picture.transpose(2, 0, 1)
    top = np.maximum(np.maximum(r, g), b)
    drawn = top > top.max() // 3  # a mask's level may be 1, 128 or 255
    low, middle, high = np.sort(picture[::3, ::3][drawn[::3, ::3]], axis=-1).T
    pure = (middle < 0.15 * high) | (low > 0.95 * high)
    if pure.sum() >= 0.9 * pure.size:
        leaf = drawn if top.max() > _BLACK else top > 0
        return Reference(leaf, leaf & (r // 2 > g), None)
    leaf = ndimage.binary_fill_holes(ndimage.binary_opening(top > _BLACK))
    return Reference(leaf, np.zeros_like(leaf), picture)


def score_mask(photo: Photo, mask: Mask, discoloured_share: float, reference: Reference) -> Score:
    canvas = on_canvas(photo)
    ours, theirs = (apply_mask(canvas, on_canvas(leaf)) for leaf in (mask, reference.leaf))
    file = None if reference.cut_out is None else on_canvas(reference.cut_out)
    both, leaf, lesion = _count(mask & reference.leaf), _count(reference.leaf), _count(reference.lesion)
    return Score(
        iou=both / _count(mask | reference.leaf),
        leaf_kept=both / leaf,
        ssim_whole=float(whole_image_ssim(ours, theirs, mask.shape)),
        ssim_windowed=float(windowed_ssim(ours, theirs, mask.shape)),
        ssim_to_file=None if file is None else float(windowed_ssim(ours, file, mask.shape)),
        lesion_share=lesion / leaf,
        lesion_pixels=lesion,
        lesion_pixels_kept=_count(mask & reference.lesion),
        discoloured_share=discoloured_share,
    )


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def summarise(classes: dict[str, list[Score]]) -> list[dict[str, Any]]:
    """A record per class, then one for the mean of the classes, whose lesion figures pool all the photos."""
    records = [
        {
            "class": name,
            "photos": len(scores),
            **_means(map(Score._asdict, scores)),
            **_lesion_figures(scores),
        }
        for name, scores in sorted(classes.items())
    ]
    pooled = [score for scores in classes.values() for score in scores]
    return [*records, {"class": "mean", "photos": len(pooled), **_means(records), **_lesion_figures(pooled)}]


def _means(records: Iterable[dict[str, Any]]) -> dict[str, float | None]:
    records = list(records)
    keys = ("iou", "leaf_kept", "ssim_whole", "ssim_windowed", "ssim_to_file")
    known = {key: [record[key] for record in records if record[key] is not None] for key in keys}
    return {key: fmean(values) if values else None for key, values in known.items()}


def _lesion_figures(scores: Sequence[Score]) -> dict[str, float | None]:
    marked = sum(score.lesion_pixels for score in scores)
    shares = np.array([(score.lesion_share, score.discoloured_share) for score in scores]).T
    varied = len(scores) > 2 and np.ptp(shares, axis=1).all()
    return {
        "lesion_kept": sum(score.lesion_pixels_kept for score in scores) / marked if marked else None,
        "lesion_correlation": float(np.corrcoef(shares)[0, 1]) if varied else None,
    }


def hsv_histogram(photo: Photo, mask: Mask) -> Histogram:
    bins = np.minimum(np.asarray(rgb_to_hsv(photo)) * BINS, BINS - 1).astype(int)
    shape = (2, BINS, BINS, BINS)
    cells = np.ravel_multi_index((mask.astype(int), *bins.transpose(2, 0, 1)), shape)
    return np.bincount(cells.ravel(), minlength=2 * BINS**3).reshape(shape)


def best_thresholds(histogram: Histogram) -> Thresholds:
    """The box in HSV space with the best IoU with the leaf pixels, improving one channel's bounds at a time."""
    box = [slice(0, BINS)] * 3
    for channel in (0, 1, 2) * 4:
        box[channel] = slice(0, BINS)
        counts = histogram[:, *box].sum(tuple(axis + 1 for axis in range(3) if axis != channel))
        below = np.pad(counts.cumsum(1), ((0, 0), (1, 0)))
        background, leaf = np.triu(below[:, None, :] - below[:, :, None])  # for each [lower, upper]
        iou = leaf / (histogram[1].sum() + background)
        # Of bounds that do about equally well, the widest will suit other photos best.
        lower, upper = np.nonzero(iou >= iou.max() - 1e-3)
        widest = (upper - lower).argmax()
        box[channel] = slice(int(lower[widest]), int(upper[widest]))
    return Thresholds(*((bounds.start / BINS, bounds.stop / BINS) for bounds in box))
