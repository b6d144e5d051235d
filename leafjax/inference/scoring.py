"""Scoring a model's answers, on those labelled photos that it has not learnt from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from leafjax.data.dataset import Dataset, load_dataset
from leafjax.errors import LeafjaxError
from leafjax.evaluation.calibration import reliability
from leafjax.evaluation.classes import match_classes
from leafjax.evaluation.intervals import score_photos
from leafjax.inference.doubt import UNLIKE, Answers, joined
from leafjax.inference.ensemble import Ensemble
from leafjax.inference.learnt import already_learnt
from leafjax.progress import progress_bar

CHUNK = 64
ClassMap = Sequence[tuple[str, str]]


def score_answers(
    labels: np.ndarray, answers: Answers, groups: Sequence[str], classes: Sequence[str]
) -> dict[str, Any]:
    """Every metric, with how well the model knows when it is wrong."""
    right, doubts = answers.probabilities.argmax(1) == labels, answers.doubts
    ok = doubts == ""
    return score_photos(labels, answers.probabilities, groups, classes) | {
        # Further digits would depend on the size of the batches.
        "ece": round(reliability(answers.probabilities.max(1), right).error, 4),
        "uncertain": float(np.mean(~ok)),
        "unlike": float(np.mean(doubts == UNLIKE)),
        "wrong_and_ok": float(np.mean(ok & ~right)),
        "accuracy_when_ok": float(right[ok].mean()) if ok.any() else None,
    }


def matched_labels(
    dataset: Dataset, classes: Sequence[str], class_map: ClassMap
) -> Int[np.ndarray, " photos"]:
    """Each photo's place among a model's `classes`, or -1 where the class map pairs its class with nothing."""
    names = [name for name in dataset.classes if dict(class_map).get(name) != ""]
    if not names:
        raise LeafjaxError("the class map leaves out every class.")
    places = dict(zip(names, match_classes(names, classes, class_map), strict=True))
    return np.array([places.get(name, -1) for name in dataset.classes])[dataset.labels]


class Exam(NamedTuple):
    """A source's photos, ready for a model."""

    model: Ensemble
    datasets: dict[int, Dataset]  # the same photos at each of the model's sizes
    labels: Int[np.ndarray, " photos"]  # among the model's classes
    rows: Int[np.ndarray, " scored"]  # the photos that may score it

    @property
    def dataset(self) -> Dataset:
        return self.datasets[max(self.datasets)]

    def mark(self, rows: np.ndarray, answers: Answers) -> dict[str, Any]:
        groups = [self.dataset.groups[row] for row in rows]
        return score_answers(self.labels[rows], answers, groups, self.model.classes)

    def scores(self) -> dict[str, Any]:
        parts = []
        with progress_bar("Scoring", len(self.rows)) as bar:
            for rows in np.split(self.rows, range(CHUNK, len(self.rows), CHUNK)):
                parts.append(self.model.answers({size: d.pixels[rows] for size, d in self.datasets.items()}))
                bar.update(len(rows))
        return self.mark(self.rows, joined(parts)) | {
            "left_out": int(np.sum(self.labels >= 0)) - len(self.rows),
            "unreadable": len(self.dataset.unreadable),
            "synthetic": self.dataset.synthetic,
        }


def set_exam(model: Ensemble, source: str, patterns: tuple[str, ...] = (), class_map: ClassMap = ()) -> Exam:
    datasets = {size: load_dataset(source, size, classes=patterns) for size in model.sizes}
    dataset = datasets[max(datasets)]
    labels = matched_labels(dataset, model.classes, class_map)
    learnt = already_learnt(dataset, [photo for member in model.members for photo in member.learnt])
    if not len(rows := np.flatnonzero((labels >= 0) & ~learnt)):
        raise LeafjaxError(
            f"the model has learnt from every photo or leaf in {source}: nothing is left to score."
        )
    return Exam(model, datasets, labels, rows)
