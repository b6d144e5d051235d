"""Whether confidence means what it says, and the temperature that makes it so (Guo et al. 2017)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import log_softmax

Column = Float[np.ndarray, " photos"]

_BINS = 15
_LOG_TEMPERATURES = (-3.0, 5.0)


def fit_temperature(
    logits: Float[np.ndarray, "photos classes"],
    labels: Int[np.ndarray, " photos"],
    weights: Column | None = None,
) -> float:
    """The divisor of the logits that makes the labels likeliest.

    Without a mistake among the photos that would be 0, and every answer certain. So, after Platt (1999), each label
    counts as wrong with the chance that Laplace's rule leaves after so many photos: 1 in their number plus 2.
    """
    from scipy.optimize import minimize_scalar  # slow to import, and reports do without it

    photos, classes = logits.shape
    slip = 1 / (photos + 2)
    targets = np.where(labels[:, None] == np.arange(classes), 1 - slip, slip / (classes - 1))

    def loss(log_temperature: float) -> float:
        chances = log_softmax(logits.astype(float) / np.exp(log_temperature), axis=1)
        return -np.average(np.sum(targets * chances, axis=1), weights=weights)

    return float(np.exp(minimize_scalar(loss, bounds=_LOG_TEMPERATURES, options={"xatol": 1e-7}).x))


class Reliability(NamedTuple):
    """Photos in bins of equal width by confidence. Empty bins are left out."""

    photos: Int[np.ndarray, " bins"]
    confidence: Float[np.ndarray, " bins"]
    accuracy: Float[np.ndarray, " bins"]

    @property
    def error(self) -> float:
        """The expected calibration error (ECE): how far, for the average photo, confidence is from accuracy."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.photos))


def reliability(confidence: Column, right: Bool[np.ndarray, " photos"]) -> Reliability:
    places = np.digitize(confidence, np.linspace(0, 1, _BINS + 1)[1:-1], right=True)
    _, bins, photos = np.unique(places, return_inverse=True, return_counts=True)
    return Reliability(photos, np.bincount(bins, confidence) / photos, np.bincount(bins, right) / photos)


def accuracy_by_coverage(
    confidence: Column, right: Bool[np.ndarray, " photos"]
) -> tuple[np.ndarray, np.ndarray]:
    """For each threshold on confidence, from the highest: the share of photos that reach it, and their accuracy."""
    _, steps, photos = np.unique(-confidence, return_inverse=True, return_counts=True)
    return photos.cumsum() / len(right), np.bincount(steps, right).cumsum() / photos.cumsum()
