"""Several models that answer as one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import UInt8

from leafjax.data.decoding import Photo
from leafjax.errors import LeafjaxError
from leafjax.evaluation.classes import find_class
from leafjax.inference.doubt import Answers
from leafjax.inference.prediction import Prediction, predictions

if TYPE_CHECKING:
    from leafjax.inference.model import Model


class Ensemble:
    """The mean of its members' calibrated probabilities, under the first one's class names. One member will do."""

    def __init__(self, members: Sequence["Model"]):
        if not members:
            raise LeafjaxError("an ensemble needs at least one run.")
        self.members = tuple(members)
        self.classes = members[0].classes
        # Where each of those classes is among each member's own.
        self.columns = [_columns(self.classes, member.classes, n) for n, member in enumerate(members, 1)]
        self.sizes = sorted({member.preprocessing.image_size for member in members})

    def predict(self, photos: Photo | Iterable[Photo]) -> list[Prediction]:
        """A prediction for each photo: paths, folders, arrays or PIL images, one or many."""
        return list(predictions(self, photos))

    def answers(self, images: Mapping[int, UInt8[np.ndarray, "n size size 3"]]) -> Answers:
        """For the same decoded photos at each of `sizes`."""
        each = [member.answers(images[member.preprocessing.image_size]) for member in self.members]
        chances = [own.probabilities[:, columns] for own, columns in zip(each, self.columns, strict=True)]
        judges = sum(member.reference is not None for member in self.members)
        return Answers(
            np.mean(chances, axis=0), np.sum([own.novelty for own in each], axis=0) / max(judges, 1)
        )


def _columns(classes: Sequence[str], own: Sequence[str], member: int) -> list[int]:
    matches = [find_class(name, own) for name in classes]
    strays = [
        name for name, match in zip(classes, matches, strict=True) if not match or matches.count(match) > 1
    ]
    if strays := strays + [name for name in own if name not in matches]:
        raise LeafjaxError(
            f"an ensemble's runs must have the same classes, but run {member} and the first differ in "
            f"{', '.join(map(repr, strays))}."
        )
    return [own.index(match) for match in matches]
