"""The copies in a data set, and the harm that they do: clashing labels, and leaks across its own subsets."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from leafjax.data.dataset import Dataset
from leafjax.data.splits import LEARNT_BEFORE, leaked, own_subsets


def list_duplicates(dataset: Dataset) -> dict[str, Any]:
    """Sets of photos, by path. A photo may be in a set of each kind."""
    copies = _sets(() if dataset.originals is None else dataset.originals.tolist())
    near = [rows for rows in copies if len({dataset.digests[row] for row in rows}) > 1]

    def labelled(rows: list[int]) -> dict[str, str]:
        """A photo of each class comes first, as a large set is shown in part."""
        firsts = np.array(rows)[np.unique(dataset.labels[rows], return_index=True)[1]]
        return {dataset.paths[row]: dataset.classes[dataset.labels[row]] for row in (*firsts, *rows)}

    return {
        "identical": [[dataset.paths[row] for row in rows] for rows in _sets(dataset.digests)],
        "near_duplicates": [[dataset.paths[row] for row in rows] for rows in near],
        "label_conflicts": [labelled(rows) for rows in copies if len(set(dataset.labels[rows])) > 1],
    }


def list_leaks(dataset: Dataset) -> list[dict[str, str]]:
    """Each held-out photo of the source's that leaks, with the closest of those that give it away."""
    if dataset.originals is None or dataset.leaves is None:
        return []
    subsets = own_subsets(dataset)
    kinds: dict[str, list] = {
        "identical": dataset.digests,
        "near duplicate": dataset.originals.tolist(),
        "same leaf": dataset.leaves.tolist(),
    }
    first: dict[tuple[str, Hashable, str], int] = {}
    for kind, keys in kinds.items():
        for row, (key, subset) in enumerate(zip(keys, subsets.tolist(), strict=True)):
            first.setdefault((kind, key, subset), row)

    def describe(row: int) -> dict[str, str]:
        places = [(kind, keys[row], s) for kind, keys in kinds.items() for s in LEARNT_BEFORE[subsets[row]]]
        place = next(place for place in places if place in first)
        return {
            "path": dataset.paths[row],
            "subset": dataset.given_subsets[row],
            "kind": place[0],
            "other_path": dataset.paths[first[place]],
            "other_subset": dataset.given_subsets[first[place]] or "train",
        }

    return [describe(row) for row in np.flatnonzero(leaked(dataset, subsets)).tolist()]


def _sets(keys: Iterable[Hashable]) -> list[list[int]]:
    """The rows of each key that occurs more than once."""
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return [found for found in rows.values() if len(found) > 1]
