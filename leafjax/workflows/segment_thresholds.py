"""Paper A's step 2: HSV thresholds from a folder's histograms, with `auto` telling leaf from background."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leafjax.data.decoding import network_input
from leafjax.errors import LeafjaxError
from leafjax.evaluation.masks import BINS, Histogram, best_thresholds, hsv_histogram
from leafjax.imaging.colour import Thresholds
from leafjax.imaging.masks import find_leaves
from leafjax.progress import log
from leafjax.workflows.segment_outputs import Input, OutputFolder, encode_png, find_inputs, write_bytes
from leafjax.workflows.segment_photo import each

MOST_PHOTOS = 300
SIZE = 224


class Suggestion(NamedTuple):
    thresholds: Thresholds
    failed: int  # unreadable photos


def suggest_thresholds(paths: Sequence[Path], out: Path | None = None) -> Suggestion:
    """Thresholds for the `paper` method, from photos spread evenly over `paths`. Draws histograms into `out`."""
    inputs = find_inputs(paths)

    def work(photo: Input) -> Histogram:
        image = network_input(photo.path, SIZE)
        mask, found = map(np.asarray, find_leaves(image))
        return hsv_histogram(image, mask) * found

    total, used, failed = np.zeros((2, BINS, BINS, BINS), int), 0, 0
    for _, histogram in each(work, inputs[:: -(-len(inputs) // MOST_PHOTOS)], "Counting colours"):
        if histogram is None:
            failed += 1
        elif histogram.any():
            total += histogram
            used += 1
    if not used:
        raise LeafjaxError("cannot suggest thresholds: no photo shows a leaf on a plain background.")
    log.info("Thresholds from %d of %d photos.", used, len(inputs))
    thresholds = best_thresholds(total)
    if out:
        from leafjax.reports.segmentation_figures import histograms_figure

        [path] = OutputFolder(out, inputs).pictures(Path("histograms"), [".png"], "histograms")
        write_bytes(path, encode_png(histograms_figure(total, thresholds), "histograms"))
        log.info("Histograms: %s", out / path.name)
    return Suggestion(thresholds, failed)
