"""Paper A's figures 4 to 6: HSV planes, their histograms with the thresholds, and the mask around its filling."""

import threading
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, UInt8
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from leafjax.evaluation.masks import BINS, Histogram
from leafjax.imaging.canvas import on_canvas
from leafjax.imaging.colour import Thresholds, rgb_to_hsv, within
from leafjax.imaging.masks import find_leaves

_LONGEST_SIDE = 512  # more would not show in a panel
_drawing = threading.Lock()  # Matplotlib is not safe across threads


@partial(jax.jit, static_argnames="thresholds")
def _steps(canvas: Array, extent: tuple[int, int], thresholds: Thresholds) -> tuple[Array, Array, Array]:
    return (
        rgb_to_hsv(canvas),
        within(canvas, thresholds),
        find_leaves(canvas, "paper", thresholds, extent).masks,
    )


def steps_figure(
    photo: UInt8[np.ndarray, "h w 3"], thresholds: Thresholds, auto: UInt8[np.ndarray, "h w 3"] | None = None
) -> Image.Image:
    """Each step of the `paper` method on one photo, and, for comparison, `auto`'s cut-out if it is given."""
    h, w, _ = photo.shape
    step = -(-max(h, w) // _LONGEST_SIDE)
    hsv, kept, filled = (
        np.asarray(plane)[:h:step, :w:step] for plane in _steps(on_canvas(photo), (h, w), thresholds)
    )
    photo = photo[::step, ::step]
    pictures = {
        "Photo": photo,
        **{name.capitalize(): hsv[..., channel] for channel, name in enumerate(Thresholds._fields)},
        "Within the thresholds": kept,
        "Holes filled": filled,
        "Cut-out: paper": photo * filled[..., None],
        **({} if auto is None else {"Cut-out: auto": auto[::step, ::step]}),
    }
    with _drawing:
        figure = Figure(figsize=(10, 7.2))
        top, middle, bottom = figure.subplots(3, 4)
        figure.subplots_adjust(0.02, 0.02, 0.98, 0.95, wspace=0.12, hspace=0.3)
        for axes in (*top, middle[0], *bottom):
            axes.set_axis_off()
        for axes, (title, picture) in zip((*top, *bottom), pictures.items(), strict=False):
            axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
            axes.set_title(title)
        for channel, axes in enumerate(middle[1:]):
            # Value has 256 levels, which 64 bins share evenly.
            axes.stairs(*np.histogram(hsv[..., channel], 64, (0, 1)), fill=True, color="grey")
            _mark_bounds(axes, thresholds, channel)
        return _picture(figure)


def histograms_figure(histogram: Histogram, thresholds: Thresholds) -> Image.Image:
    """Many photos' leaf and background pixels, with the thresholds between them."""
    with _drawing:
        figure = Figure(figsize=(10, 3), layout="constrained")
        for channel, axes in enumerate(figure.subplots(1, 3)):
            counts = histogram.sum(tuple(axis + 1 for axis in range(3) if axis != channel))
            for part, label, colour in zip(counts, ("background", "leaf"), ("grey", "green"), strict=True):
                axes.stairs(
                    part, np.linspace(0, 1, BINS + 1), fill=True, alpha=0.55, color=colour, label=label
                )
            _mark_bounds(axes, thresholds, channel)
        figure.axes[0].legend()
        return _picture(figure)


def _mark_bounds(axes: Axes, thresholds: Thresholds, channel: int) -> None:
    lower, upper = thresholds[channel]
    for bound in (lower, upper):
        axes.axvline(bound, color="red", linestyle="--")
    axes.set(
        title=f"{Thresholds._fields[channel].capitalize()}: {lower:g} to {upper:g}",
        xlim=(-0.02, 1.02),
        yticks=[],
    )


def _picture(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
