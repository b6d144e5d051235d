"""Means over seeds, and differences between arms, with 95% intervals.

A score moves in steps of one test photo, so a few seeds can agree exactly by chance. Each function therefore takes
a `least_spread`, the size of that step, and computes its interval as if the seeds had differed by at least that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

ALPHA = 0.05


class Estimate(NamedTuple):
    mean: float
    spread: float | None = None  # the standard deviation over seeds, as measured
    low: float | None = None
    high: float | None = None
    p: float | None = None  # of the mean being zero, two-sided


def over_seeds(values: Sequence[float], least_spread: float) -> Estimate:
    """Student's t interval. Given seed-by-seed differences, this is the paired t test. One seed gives no interval."""
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return Estimate(mean)
    spread = float(np.std(values, ddof=1))
    return Estimate(mean, spread, *_student(mean, max(spread, least_spread) / count**0.5, count - 1))


def unpaired(values: Sequence[float], baseline: Sequence[float], least_spread: float) -> Estimate:
    """Welch's t test, for arms that are scored on different photos."""
    mean, counts = float(np.mean(values) - np.mean(baseline)), np.array([len(values), len(baseline)])
    if counts.min() < 2:
        return Estimate(mean)
    variances = np.maximum([np.var(values, ddof=1), np.var(baseline, ddof=1)], least_spread**2) / counts
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return Estimate(mean, None, *_student(mean, variances.sum() ** 0.5, freedom))


def _student(mean: float, error: float, freedom: float) -> tuple[float, float, float]:
    margin = float(stdtrit(freedom, 1 - ALPHA / 2) * error)
    return mean - margin, mean + margin, float(2 * stdtr(freedom, -abs(mean) / error))


def over_resamples(difference: float, resampled: np.ndarray) -> Estimate:
    """A bootstrap interval from one seed. It has no p, as it cannot see what another training run would give."""
    low, high = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return Estimate(difference, None, low, high) if low < high else Estimate(difference)


def holm(chances: Sequence[float | None]) -> list[float | None]:
    """Holm's correction of p values for their number. A comparison without one does not count."""
    ranked = sorted((p, place) for place, p in enumerate(chances) if p is not None)
    corrected: list[float | None] = [None] * len(chances)
    highest = 0.0
    for rank, (p, place) in enumerate(ranked):
        corrected[place] = highest = min(1.0, max(highest, p * (len(ranked) - rank)))
    return corrected


def verdict(difference: Estimate, corrected: float | None) -> str:
    if difference.p is None or corrected is None:
        return "no verdict from one seed"
    if corrected < ALPHA:
        return "higher" if difference.mean > 0 else "lower"
    return "no detectable difference" + " after correction" * (difference.p < ALPHA)
