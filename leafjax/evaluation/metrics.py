"""Classification metrics, all from the confusion matrix. They follow scikit-learn where a class is absent."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from leafjax.evaluation.classes import is_healthy

Counts = Float[Array, " classes"]


@partial(jax.jit, static_argnames="classes")
def confusion_matrix(labels: ArrayLike, predicted: ArrayLike, classes: int) -> Int[Array, "classes classes"]:
    """Rows are true classes, columns predicted ones."""
    return jnp.zeros((classes, classes), int).at[labels, predicted].add(1)


def _ratio(part: Array, whole: Array) -> Array:
    return jnp.where(whole > 0, part / whole, 0)


@jax.jit
def scores(
    hits: Counts, actual: Counts, called: Counts, averaged: ArrayLike = True
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Overall and per-class scores, from a confusion matrix's diagonal, row sums and column sums.

    Averages are over the `averaged` classes that occur or are predicted; balanced accuracy's, over those that occur.
    """
    total = actual.sum()
    others = total - actual
    per_class = {
        "sensitivity": _ratio(hits, actual),
        "specificity": _ratio(others - (called - hits), others),
        "precision": _ratio(hits, called),
        "f1": _ratio(2 * hits, actual + called),
    }
    means = {name: values.mean(where=(actual + called > 0) & averaged) for name, values in per_class.items()}
    spread = jnp.sqrt(actual @ others) * jnp.sqrt(called @ (total - called))
    overall = {
        "accuracy": _ratio(hits.sum(), total),
        "balanced_accuracy": per_class["sensitivity"].mean(where=actual > 0),
        **means,
        "f1_of_means": _ratio(
            2 * means["precision"] * means["sensitivity"], means["precision"] + means["sensitivity"]
        ),
        "mcc": _ratio(hits.sum() * total - actual @ called, spread),
    }
    return overall, per_class


def summarise(labels: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Every metric, as plain numbers."""
    with jax.enable_x64():
        matrix = np.asarray(confusion_matrix(labels, predicted, len(classes)))
        counts = np.array([matrix.diagonal(), matrix.sum(1), matrix.sum(0)], float)
        overall, per_class = jax.device_get(scores(*counts))
    healthy = np.array([is_healthy(name) for name in classes])
    diseased = matrix[~healthy]
    return {
        **{name: float(value) for name, value in overall.items()},
        "missed_disease": diseased[:, healthy].sum() / diseased.sum()
        if healthy.any() and diseased.any()
        else None,
        "photos": int(matrix.sum()),
        "per_class": {
            name: {"photos": int(matrix[i].sum())} | {key: float(row[i]) for key, row in per_class.items()}
            for i, name in enumerate(classes)
        },
        "confusion": matrix.tolist(),
    }
