"""How well a photo's class can be told from its border alone, where there is little or no leaf."""

from typing import Any

import numpy as np
from jaxtyping import Int, UInt8
from sklearn.ensemble import RandomForestClassifier

from leafjax.data.dataset import Dataset
from leafjax.data.dealing import TEST, TRAIN
from leafjax.data.splits import deal_out
from leafjax.evaluation.intervals import group_intervals

_SHARES = np.array([0.8, 0, 0.2])
_MOST_PHOTOS = 20_000  # to fit on, and to score
_VOTES_IN_A_TREE = 100_000  # each of its leaves holds a number for each class


def border_pixels(dataset: Dataset, rows: Int[np.ndarray, " n"]) -> UInt8[np.ndarray, "n 8 3"]:
    """The corners and the middle of each side, clockwise from the top left."""
    middle = dataset.pixels.shape[1] // 2
    down, across = [0, 0, 0, middle, -1, -1, -1, middle], [0, middle, -1, -1, -1, middle, 0, 0]
    return np.asarray(dataset.pixels[rows[:, None], down, across])


def border_score(dataset: Dataset) -> dict[str, Any] | None:
    """A random forest's accuracy on held-out groups. None unless two classes can lie on both sides.

    The split is made afresh, since a source's own may leak.
    """
    labels = dataset.labels
    subsets = deal_out(dataset, np.arange(len(labels)), True, _SHARES, seed=0)
    classes = np.intersect1d(labels[subsets == TRAIN], labels[subsets == TEST])
    if len(classes) < 2:
        return None
    rng = np.random.default_rng(0)
    train, test = (
        np.sort(rng.permutation(np.flatnonzero((subsets == side) & np.isin(labels, classes)))[:_MOST_PHOTOS])
        for side in (TRAIN, TEST)
    )
    forest = RandomForestClassifier(
        max_leaf_nodes=max(2, _VOTES_IN_A_TREE // len(classes)), random_state=0, n_jobs=-1
    )
    forest.fit(border_pixels(dataset, train).reshape(len(train), -1), labels[train])
    predicted = forest.predict(border_pixels(dataset, test).reshape(len(test), -1))
    groups = [dataset.groups[row] for row in test]
    interval = group_intervals(labels[test], predicted, groups, len(dataset.classes)).get("accuracy")
    largest = float(np.bincount(labels[test]).max() / len(test))
    return {
        "accuracy": float(np.mean(predicted == labels[test])),
        "interval": interval,
        "largest_class_share": largest,
        "shortcut": bool(interval and interval[0] > largest),
        "photos": len(test),
        "classes_left_out": [name for label, name in enumerate(dataset.classes) if label not in classes],
    }
