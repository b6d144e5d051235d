"""A model's answers, and the rule by which one is `uncertain`."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Shaped

UNLIKE, CLOSE = "unlike the training photos", "too close to call"
LEAST_CONFIDENCE = 0.6


class Answers(NamedTuple):
    probabilities: Float[np.ndarray, "photos classes"]
    novelty: Float[np.ndarray, " photos"]  # above 1 is unlike the training photos; 0 if the model cannot tell

    @property
    def doubts(self) -> Shaped[np.ndarray, " photos"]:
        """Why each answer is uncertain, or "" if it is not."""
        sure = self.probabilities.max(1) >= LEAST_CONFIDENCE
        return np.select([self.novelty > 1, ~sure], [UNLIKE, CLOSE], "")

    def of(self, photos: np.ndarray) -> "Answers":
        return Answers(self.probabilities[photos], self.novelty[photos])


def joined(parts: list[Answers]) -> Answers:
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))
