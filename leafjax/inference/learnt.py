"""Which photos have shaped a model, and so may not score it."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from leafjax.data.dataset import Dataset
from leafjax.data.near_copies import same_picture
from leafjax.data.splits import own_subsets
from leafjax.inference.model import Learnt


def learnt_from(dataset: Dataset, subsets: np.ndarray, split: str) -> list[Learnt]:
    """Validation photos count too, as they calibrate the model and choose between epochs and runs."""
    given = dataset.given_subsets if len(set(dataset.given_subsets)) > 1 else None
    return [
        Learnt(
            dataset.digests[row],
            dataset.groups[row],
            "given" if given and given[row] and split == "grouped" else split,
            str(subsets[row]),
            dataset.signatures[row],
        )
        for row in np.flatnonzero(np.isin(subsets, ("train", "validation")))
    ]


def already_learnt(dataset: Dataset, learnt: Sequence[Learnt]) -> Bool[np.ndarray, " photos"]:
    """Which photos are among the `learnt`, or copies of them, or, if their split was grouped, of the same leaf."""
    pictures = same_picture([*(photo.signature for photo in learnt), *dataset.signatures]).tolist()
    splits: dict[str | int, set[str]] = {}
    for photo, picture in zip(learnt, pictures, strict=False):
        for key in (photo.digest, picture):
            splits.setdefault(key, set()).add(photo.split)
    found = [
        splits.get(digest, set()) | splits.get(picture, set())
        for digest, picture in zip(dataset.digests, pictures[len(learnt) :], strict=True)
    ]
    groups = np.array(dataset.groups)
    grouped, given = (np.array([split in how for how in found]) for split in ("grouped", "given"))
    near = np.isin(groups, groups[given])
    if dataset.leaves is not None:
        # As in that run's own score, a source's own held-out photo counts unless its very leaf has been learnt.
        held_out = np.isin(own_subsets(dataset), ("validation", "test"))
        near[held_out] = np.isin(dataset.leaves, dataset.leaves[given])[held_out]
    return np.array([bool(how) for how in found]) | np.isin(groups, groups[grouped]) | near
