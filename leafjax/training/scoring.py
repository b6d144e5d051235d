"""A run's scores on its held-out photos, with what each part of the work cost."""

from typing import Any

import numpy as np
from jaxtyping import Float

from leafjax.evaluation.intervals import score_photos
from leafjax.training.step import Weights
from leafjax.training.trainer import Trainer


def score(trainer: Trainer, weights: Weights) -> tuple[dict[str, Any], Float[np.ndarray, "photos classes"]]:
    """The `test`, `validation` and `seconds` of metrics.json, and the test photos' probabilities."""
    dataset, results, probabilities = trainer.dataset, {}, {}
    before = dict(trainer.watch.seconds)
    for subset in ("test", "validation"):
        if len(rows := trainer.rows[subset]):
            probabilities[subset] = np.exp(trainer.log_probabilities(weights, subset))
            groups = [dataset.groups[row] for row in rows]
            results[subset] = score_photos(
                dataset.labels[rows], probabilities[subset], groups, dataset.classes
            )
    testing = trainer.watch.seconds["test"] - before.get("test", 0)
    return results | {"seconds": _seconds(trainer, testing)}, probabilities["test"]


def _seconds(trainer: Trainer, testing: float) -> dict[str, float]:
    """Cached work counts at its recorded cost and compilation stands apart, so the order of runs does not matter."""
    stored, spent = trainer.inputs.seconds, trainer.watch.seconds
    tested = len(trainer.rows["test"]) / len(trainer.dataset.labels)
    parts = {
        "decode": stored["decode"],
        "mask": stored["mask"] * (1 - tested),
        "trunk": stored["trunk"] * (1 - tested),
        "head": spent["head"],
        "validation": spent["validation"],
        "test": testing + (stored["mask"] + stored["trunk"]) * tested,
    }
    training = parts["mask"] + parts["trunk"] + parts["head"]
    return parts | {"train": training, "total": sum(parts.values()), "compile": spent["compile"]}
