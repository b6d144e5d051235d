"""How far a run's scores would move on other leaves."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from scipy.special import betaincinv

from leafjax.evaluation.metrics import scores, summarise

_RESAMPLES = 1000
_many_scores = jax.jit(jax.vmap(scores))


def group_intervals(
    labels: np.ndarray, predicted: np.ndarray, groups: Sequence[str], classes: int
) -> dict[str, list[float]]:
    """95% bootstrap intervals. Whole groups are resampled, as photos of one leaf are right or wrong together.

    With few mistakes to resample, the bootstrap is too sure. So no interval that it leaves without width is given,
    and accuracy's is widened to the exact binomial one of independent photos.
    """
    resampled = resampled_scores(labels, predicted, groups, classes)
    ends = {name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in resampled.items()}
    if ends:
        right, wrong = np.sum(labels == predicted), np.sum(labels != predicted)
        low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
        high = float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0
        ends["accuracy"] = [min(low, ends["accuracy"][0]), max(high, ends["accuracy"][1])]
    return {name: [low, high] for name, (low, high) in ends.items() if high - low > 1e-6}


def resampled_scores(
    labels: np.ndarray, predicted: np.ndarray, groups: Sequence[str], classes: int
) -> dict[str, np.ndarray]:
    """Each score in each resample. The same groups give the same resamples, so two runs' can be subtracted."""
    names, membership = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        return {}
    random = np.random.default_rng(0)
    right = labels == predicted
    counts = np.empty((3, _RESAMPLES, classes), np.float32)
    for resample in range(_RESAMPLES):
        times = np.bincount(random.integers(len(names), size=len(names)), minlength=len(names))[membership]
        for row, (index, weights) in enumerate(
            [(labels, times * right), (labels, times), (predicted, times)]
        ):
            counts[row, resample] = np.bincount(index, weights, classes)
    # A class of few groups is often missing from a resample. There it has no score, rather than a score of zero.
    lost = (counts[1] == 0) & (np.bincount(labels, minlength=classes) > 0)
    overall, _ = _many_scores(*counts, ~lost)
    return jax.device_get(overall)


def score_photos(
    labels: np.ndarray, probabilities: np.ndarray, groups: Sequence[str], classes: Sequence[str]
) -> dict[str, Any]:
    """What is reported of any set of scored photos."""
    predicted = probabilities.argmax(1)
    return summarise(labels, predicted, classes) | {
        "groups": len(set(groups)),
        "intervals": group_intervals(labels, predicted, groups, len(classes)),
    }
