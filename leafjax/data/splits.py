"""Stratified, seeded splits into train, validation and test."""

import re
from collections import defaultdict

import numpy as np
from jaxtyping import Bool, Float, Int

from leafjax.cache import digest
from leafjax.data.captures import MARGIN_PLACES
from leafjax.data.dataset import Dataset
from leafjax.data.dealing import TEST, TRAIN, UNUSED, VALIDATION, deal
from leafjax.data.groups import join
from leafjax.errors import LeafjaxError, unknown

METHODS = ("grouped", "random")
SUBSETS = ("train", "validation", "test", "unused")
# What a model has learnt from when it meets a subset. Validation photos choose its epoch, so they count.
LEARNT_BEFORE = {"validation": ("train",), "test": ("train", "validation")}


def split(
    dataset: Dataset, method: str, fractions: tuple[float, float, float], seed: int, *, lenient: bool = False
) -> np.ndarray:
    """Each photo's subset, one of `SUBSETS`. Photos left `unused` come out of the training share.

    A class that is too small to split is refused or, if `lenient`, trained on.
    """
    if method not in METHODS:
        raise unknown("data.split", method, METHODS)
    shares = np.array(fractions, float)
    if shares.shape != (3,) or not (shares.min() >= 0 and shares[TRAIN] > 0 and abs(shares.sum() - 1) < 1e-6):
        raise LeafjaxError(
            f"data.fractions must be shares for train, validation and test that add up to 1, not {fractions}."
        )

    subsets = _given(dataset)
    if (subsets == TEST).any():
        _check_training_classes(dataset, subsets)
        shares[TEST] = 0
        if (subsets == VALIDATION).any():
            shares[VALIDATION] = 0
        shares /= shares.sum()
    free = np.flatnonzero(subsets == TRAIN)
    if shares[TRAIN] < 1 and len(free):
        subsets[free] = deal_out(dataset, free, method == "grouped", shares, seed)
    if lenient:
        groups = np.array(dataset.groups)
        starved = ~np.isin(dataset.labels, dataset.labels[subsets == TRAIN])
        subsets[np.isin(groups, groups[starved]) & (_given(dataset) == TRAIN)] = TRAIN
    else:
        _check_every_class(dataset, subsets, shares, method)
    return np.array(SUBSETS)[subsets]


def own_subsets(dataset: Dataset) -> np.ndarray:
    """Each photo's subset before any dealing: all are `train` if the source has no split of its own."""
    return np.array(SUBSETS)[_given(dataset)]


def leaked(dataset: Dataset, subsets: np.ndarray) -> Bool[np.ndarray, " photos"]:
    """Which of the source's own held-out photos are copies of a learnt photo, or of its leaf by the manifest.

    Capture blocks and shots seconds apart do not count: they hold several leaves, so they prove no leak.
    """
    subsets, found = np.asarray(subsets), np.zeros(len(subsets), bool)
    if dataset.leaves is not None:
        for subset, learnt in LEARNT_BEFORE.items():
            found |= (subsets == subset) & np.isin(dataset.leaves, dataset.leaves[np.isin(subsets, learnt)])
    return found & (_given(dataset) != TRAIN)


def describe_split(dataset: Dataset, method: str) -> str:
    """One sentence on how `split` treats this data."""
    if method == "random":
        how = "split at random within each class, so photos of one leaf may lie on both sides"
    elif dataset.rules:
        rules = ", ".join(f"{rule} ({count:,} photos)" for rule, count in dataset.rules.items())
        how = f"split by group within each class, keeping together {rules}"
        if len(dataset.neighbours):
            how += f"; training photos within {MARGIN_PLACES} places of a held-out block are unused"
    else:
        how = "split photo by photo within each class, as no grouping rule found photos that belong together"
    given = _given(dataset)
    if not (given == TEST).any():
        return f"The photos are {how}."
    if (given == VALIDATION).any():
        sentence = "The source's own train, validation and test subsets are kept"
    else:
        sentence = f"The source's own held-out photos are the test set; the rest are {how}"
    groups = np.array(dataset.groups)
    if shared := np.isin(groups[given == TEST], groups[given == TRAIN]).sum():
        sentence += f"; {shared:,} test photos share a group with its training photos"
    if leaked(dataset, own_subsets(dataset))[given == TEST].any():
        sentence += "; the score leaves out any test photo whose copy or leaf is learnt from"
    return f"{sentence}."


def _given(dataset: Dataset) -> Int[np.ndarray, " photos"]:
    """The source's own subsets, with a lone held-out one as the test set. One subset alone is no split."""
    names = set(dataset.given_subsets)
    if len(names) < 2:
        return np.full(len(dataset.paths), TRAIN)
    codes = {"validation": VALIDATION if "test" in names else TEST, "test": TEST}
    return np.array([codes.get(name, TRAIN) for name in dataset.given_subsets])


def deal_out(
    dataset: Dataset, photos: Int[np.ndarray, " n"], grouped: bool, shares: Float[np.ndarray, "3"], seed: int
) -> Int[np.ndarray, " n"]:
    """Deal out each class alone, so that others do not affect its split, unless they share a group."""
    groups = _in_capture_order(dataset.groups) if grouped else np.arange(len(dataset.paths))
    pairs = dataset.neighbours if grouped else dataset.neighbours[:0]
    pairs = pairs[np.isin(pairs, photos).all(axis=1)]
    keys = [dict(enumerate(key[photos].tolist())) for key in (dataset.labels, groups)]
    lots = defaultdict(list)
    for photo, first in zip(photos.tolist(), join(len(photos), keys).tolist(), strict=True):
        lots[first].append(photo)

    subsets = np.empty(len(dataset.paths), int)
    for lot in map(np.array, lots.values()):
        present, labels = np.unique(dataset.labels[lot], return_inverse=True)
        rng = np.random.default_rng(int(digest(int(seed), dataset.classes[present[0]]), 16))
        neighbours = np.searchsorted(lot, pairs[np.isin(pairs[:, 0], lot)])
        subsets[lot] = deal(labels, np.unique(groups[lot], return_inverse=True)[1], neighbours, shares, rng)
    return subsets[photos]


def _in_capture_order(groups: list[str]) -> Int[np.ndarray, " photos"]:
    """Number the groups by name, 9 before 10, which puts consecutive blocks side by side."""
    names = sorted(
        set(groups), key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(8), name), name)
    )
    number = {name: i for i, name in enumerate(names)}
    return np.array([number[name] for name in groups])


def _check_training_classes(dataset: Dataset, subsets: Int[np.ndarray, " photos"]) -> None:
    trained = {dataset.classes[label] for label in np.unique(dataset.labels[subsets == TRAIN])}
    if not trained:
        raise LeafjaxError("the source has validation and test photos, but none for training.")
    if missing := [name for name in dataset.classes if name not in trained]:
        raise LeafjaxError(
            f"the class {missing[0]!r} has no photos in the source's training subset. "
            "Name its folder the same in every subset, or leave it out with data.classes."
        )


def _check_every_class(
    dataset: Dataset, subsets: Int[np.ndarray, " photos"], shares: Float[np.ndarray, "3"], method: str
) -> None:
    counts = np.zeros((len(dataset.classes), len(SUBSETS)), int)
    np.add.at(counts, (dataset.labels, subsets), 1)
    for label, subset in np.argwhere((counts[:, :UNUSED] == 0) & (shares > 0))[:1]:
        photos = np.flatnonzero(dataset.labels == label)
        has, remedy = f"{len(photos)} readable photo{'s' * (len(photos) != 1)}", ""
        if method == "grouped" and len(photos) >= np.count_nonzero(shares):
            groups = len({dataset.groups[photo] for photo in photos})
            has += f" in {groups} group{'s' * (groups != 1)}"
            if unused := counts[label, UNUSED]:
                has += f", {unused} of them too like held-out ones to train on"
            remedy = (
                " `leafjax audit` shows copies. data.split=random ignores groups, but flatters the scores."
            )
        raise LeafjaxError(
            f"the class {dataset.classes[label]!r} is too small to split: it has {has}, which leaves none "
            f"for the {SUBSETS[subset]} subset. Add photos, or leave it out with data.classes.{remedy}"
        )
