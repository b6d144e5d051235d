"""Photos in; cut-outs, masks, a table of areas and a contact sheet out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from leafjax.data.decoding import decode
from leafjax.files import write_csv
from leafjax.imaging.colour import PAPER_THRESHOLDS, Thresholds
from leafjax.imaging.masks import checked_settings
from leafjax.progress import log
from leafjax.reports.segmentation_sheet import ContactSheet, thumbnail
from leafjax.workflows.segment_outputs import Input, OutputFolder, encode_png, find_inputs, write_bytes
from leafjax.workflows.segment_photo import each, segment_photo

COLUMNS = (
    "path",
    "status",
    "width",
    "height",
    "leaf_pixels",
    "leaf_share",
    "discoloured_share",
    "cut_out",
    "mask",
)
_ENDINGS = (".png", ".mask.png", ".figure.png")
_NOTES = {
    "whole_photo": "cannot tell leaf from background, so the whole photo is kept",
    "empty": "no pixel lies within the thresholds",
}


class Outcome(NamedTuple):
    statuses: Counter[str]
    table: Path
    sheet: Path | None


class _Job(NamedTuple):
    number: int
    photo: Input
    mark: str
    outputs: list[Path]


class _Done(NamedTuple):
    status: str
    measures: list[Any]
    files: list[bytes]
    thumbnail: Image.Image | None


def segment(
    paths: Sequence[Path],
    out: Path,
    method: str = "auto",
    thresholds: Thresholds = PAPER_THRESHOLDS,
    *,
    figures: bool = False,
) -> Outcome:
    """Segment photos and folders into `out`. An unreadable photo is named and counted, and the rest go on."""
    thresholds = checked_settings(method, thresholds)
    inputs = find_inputs(paths)
    folder = OutputFolder(out, inputs)
    jobs = []
    for number, photo in enumerate(inputs):
        mark = folder.mark(photo.path)
        jobs.append(_Job(number, photo, mark, folder.pictures(photo.name.with_suffix(""), _ENDINGS, mark)))
    sheet, statuses = ContactSheet(len(jobs)), Counter[str]()

    def work(job: _Job) -> _Done:
        photo = decode(job.photo.path)
        leaf = segment_photo(photo, method, thresholds)
        pictures = [Image.fromarray(leaf.cut_out), Image.fromarray(leaf.mask * np.uint8(255))]
        if figures:
            from leafjax.reports.segmentation_figures import steps_figure

            pictures.append(steps_figure(photo, thresholds, leaf.cut_out if method == "auto" else None))
        areas = [leaf.pixels, round(leaf.pixels / leaf.mask.size, 5), round(leaf.discoloured_share, 5)]
        return _Done(
            leaf.status,
            # The area of a leaf that was not found is unknown, and must not slip into a mean.
            [*pictures[0].size, *(areas if leaf.status == "ok" else [None] * 3)],
            [encode_png(picture, job.mark) for picture in pictures],
            thumbnail(photo, leaf.mask) if sheet.wants(job.number, leaf.status) else None,
        )

    def rows() -> Iterator[list[Any]]:
        for job, done in each(work, jobs, "Segmenting"):
            statuses[done.status if done else "unreadable"] += 1
            if not done:
                yield [str(job.photo.path), "unreadable", *[None] * (len(COLUMNS) - 2)]
                continue
            for path, content in zip(job.outputs, done.files, strict=False):
                write_bytes(path, content)
            if done.status in _NOTES:
                log.warning("%s: %s.", job.photo.path, _NOTES[done.status])
            if done.thumbnail:
                sheet.add(job.number, done.status, job.photo.name.as_posix(), done.thumbnail)
            written = [path.relative_to(folder.folder).as_posix() for path in job.outputs[:2]]
            yield [str(job.photo.path), done.status, *done.measures, *written]

    table = folder.table("leaves", COLUMNS)
    write_csv(table, COLUMNS, rows())
    if not sheet.tiles:
        return Outcome(statuses, out / table.name, None)
    [picture] = folder.pictures(Path("contact_sheet"), [".png"], "sheet")
    write_bytes(picture, encode_png(sheet.draw(statuses), "sheet"))
    return Outcome(statuses, out / table.name, out / picture.name)
