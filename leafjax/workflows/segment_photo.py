"""Segmenting photos one at a time, each at its own size, on several threads."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Bool, UInt8

from leafjax.errors import LeafjaxError
from leafjax.imaging.canvas import on_canvas
from leafjax.imaging.colour import Thresholds
from leafjax.imaging.discolouration import discoloured_share
from leafjax.imaging.masks import apply_mask, find_leaves
from leafjax.progress import log, progress_bar
from leafjax.threads import in_order

Job = TypeVar("Job")
Result = TypeVar("Result")


class Leaf(NamedTuple):
    cut_out: UInt8[np.ndarray, "h w 3"]
    mask: Bool[np.ndarray, "h w"]
    status: str  # "ok", or, if no leaf was found, "whole_photo" from `auto` and "empty" from `paper`
    pixels: int
    discoloured_share: float


@partial(jax.jit, static_argnames=("method", "thresholds"))
def _measure(
    canvas: Array, extent: tuple[int, int], method: str, thresholds: Thresholds
) -> tuple[Array, ...]:
    mask, found = find_leaves(canvas, method, thresholds, extent)
    return apply_mask(canvas, mask), mask, found, discoloured_share(canvas, mask)


def segment_photo(photo: UInt8[np.ndarray, "h w 3"], method: str, thresholds: Thresholds) -> Leaf:
    h, w, _ = photo.shape
    cut_out, mask, found, off_colour = map(np.asarray, _measure(on_canvas(photo), (h, w), method, thresholds))
    pixels = int(np.count_nonzero(mask))
    status = "whole_photo" if not found else "ok" if pixels else "empty"
    return Leaf(cut_out[:h, :w], mask[:h, :w], status, pixels, float(off_colour))


def each(
    work: Callable[[Job], Result], jobs: Sequence[Job], description: str
) -> Iterator[tuple[Job, Result | None]]:
    """Each job with its result, in order, only a few ahead of the reader. A bad file is named, and gives None."""

    def attempt(job: Job) -> Result | LeafjaxError:
        try:
            return work(job)
        except LeafjaxError as error:
            return error

    with progress_bar(description, len(jobs)) as bar, closing(in_order(attempt, jobs)) as results:
        for job, result in zip(jobs, results, strict=True):
            bar.update()
            if isinstance(result, LeafjaxError):
                log.warning("%s", result)
                yield job, None
            else:
                yield job, result
