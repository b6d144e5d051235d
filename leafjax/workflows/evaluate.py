"""Scoring a saved model on any labelled photos."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from leafjax.config import checked_classes
from leafjax.data.dataset import Dataset, load_dataset
from leafjax.errors import LeafjaxError
from leafjax.evaluation.classes import match_classes
from leafjax.evaluation.intervals import score_photos
from leafjax.inference.model import Learnt, load
from leafjax.progress import progress_bar

_CHUNK = 64


def evaluate(
    run: str | os.PathLike,
    source: str | os.PathLike,
    *,
    classes: Sequence[str] = (),
    class_map: Mapping[str, str] | str = "",
) -> dict[str, Any]:
    """The metrics of a run's model on those photos of `source` that it has not learnt from."""
    patterns, pairs = checked_classes(classes, class_map)
    model = load(run)
    dataset = load_dataset(str(source), model.preprocessing.image_size, classes=patterns)
    labels = np.array(match_classes(dataset.classes, model.classes, pairs))[dataset.labels]
    rows = np.flatnonzero(~already_learnt(dataset, model.learnt))
    if not len(rows):
        raise LeafjaxError(
            f"the model has learnt from every photo or leaf in {source}: nothing is left to score."
        )
    results = []
    with progress_bar("Scoring", len(rows)) as bar:
        for start in range(0, len(rows), _CHUNK):
            results.append(model.probabilities(dataset.pixels[rows[start : start + _CHUNK]]))
            bar.update(len(results[-1]))
    scores = score_photos(
        labels[rows], np.concatenate(results), [dataset.groups[row] for row in rows], model.classes
    )
    return scores | {
        "left_out": len(labels) - len(rows),
        "unreadable": len(dataset.unreadable),
        "synthetic": dataset.synthetic,
    }


def already_learnt(dataset: Dataset, learnt: Iterable[Learnt]) -> np.ndarray:
    """Which photos the model has learnt from, or, if its split was grouped, are of a leaf that it has."""
    splits: dict[str, set[str]] = {}
    for photo in learnt:
        splits.setdefault(photo.digest, set()).add(photo.split)
    photos = list(zip(dataset.digests, dataset.groups, strict=True))
    leaves = {group for digest, group in photos if "grouped" in splits.get(digest, ())}
    return np.array([digest in splits or group in leaves for digest, group in photos])
