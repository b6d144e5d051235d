"""An audit's page, with pictures of what it found."""

import io
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from leafjax.data.dataset import Dataset
from leafjax.data.decoding import decode
from leafjax.data.index import Item
from leafjax.evaluation.border import border_pixels
from leafjax.reports.audit import SET_TITLES, class_counts, findings, named
from leafjax.reports.page import embedded, write_page

_SIDE = 200  # of a picture
_SETS_PICTURED = 24  # of each kind
_PHOTOS_PICTURED = 4  # of one set, or of one class
_CLASSES_PICTURED = 40
_BORDERS_PICTURED = 120  # of one class


def write_audit_page(path: Path, results: dict[str, Any], dataset: Dataset, items: Sequence[Item]) -> Path:
    by_path = {item.path: item for item in items}

    @cache
    def picture(name: str) -> str:
        image = Image.fromarray(decode(by_path[name].content.read()))
        image.thumbnail((_SIDE, _SIDE))
        return _embedded(image, "jpeg")

    examples, borders = {}, {}
    for label in np.unique(dataset.labels)[:_CLASSES_PICTURED]:
        name, rows = dataset.classes[label], np.flatnonzero(dataset.labels == label)
        examples[name] = [dataset.paths[row] for row in _spread(rows, _PHOTOS_PICTURED)]
        colours = border_pixels(dataset, _spread(rows, _BORDERS_PICTURED))
        borders[name] = _embedded(Image.fromarray(colours.swapaxes(0, 1)), "png")
    return write_page(
        path,
        "audit.html",
        results=results,
        said=findings(results),
        counts=class_counts(results),
        titles=SET_TITLES,
        items=by_path,
        picture=picture,
        named=named,
        examples=examples,
        borders=borders,
        most_sets=_SETS_PICTURED,
        most_photos=_PHOTOS_PICTURED,
    )


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def _embedded(image: Image.Image, kind: str) -> str:
    file = io.BytesIO()
    image.save(file, kind)
    return embedded(file.getvalue(), kind)
