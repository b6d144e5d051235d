"""Dealing whole groups out to train, validation and test, so that each class comes close to its shares.

The best deal is NP-hard to find, but the best of several greedy deals of shuffled groups comes close. A share is
met once it is within half a typical group. To come closer, a deal would pick the odd-sized groups that fill the gap,
which are the rare photo sessions, and would hold out the same ones under every seed.
"""

from collections import Counter

import numpy as np
from jaxtyping import Float, Int

TRAIN, VALIDATION, TEST, UNUSED = range(4)
_CLOSE_ENOUGH = 0.002  # of a class, in each held-out subset
_MOST_SLACK = 0.3  # of a subset's share, however large the groups are
_AFFORDABLE_MARGIN = 0.05  # of a class, less one photo: the smallest classes have none to spare
_GROUPS_DEALT = 10_000  # in the search for one deal, which sets the number of tries
_EMPTY = 1e9  # the cost of leaving a class out of a subset


def deal(
    labels: Int[np.ndarray, " photos"],
    groups: Int[np.ndarray, " photos"],
    neighbours: Int[np.ndarray, "pairs 2"],
    fractions: Float[np.ndarray, "3"],
    rng: np.random.Generator,
) -> Int[np.ndarray, " photos"]:
    """Each photo's subset. Labels and groups count from 0 without gaps, and groups are in capture order.

    Groups are held out one by one, which spreads them over a class's photo sessions. Where that would lose
    too many neighbours from training, they are held out in ever longer stretches, which have fewer edges.
    """
    sizes = np.bincount(labels)
    wanted = fractions > 0
    targets = np.maximum(np.rint(fractions[:, None] * sizes), wanted[:, None])
    contents: list[list[tuple[int, int]]] = [[] for _ in range(groups.max() + 1)]
    for (group, label), count in Counter(zip(groups.tolist(), labels.tolist(), strict=True)).items():
        contents[group].append((label, count))
    group_sizes = np.bincount(groups)[groups]
    typical = np.array([np.median(group_sizes[labels == label]) for label in range(len(sizes))])
    slack = np.minimum(typical / 2, _MOST_SLACK * targets)

    def attempt(stretch: int) -> tuple[float, bool, np.ndarray]:
        subsets = _deal_in_order(_shuffled(len(contents), stretch, rng), contents, targets, slack)[groups]
        photo, across = neighbours.T
        subsets[photo[(subsets[photo] == TRAIN) & (subsets[across] != TRAIN)]] = UNUSED
        counts = np.bincount(subsets * len(sizes) + labels, minlength=4 * len(sizes)).reshape(4, -1)
        off = (np.abs(counts[:UNUSED] - targets) - np.maximum(slack, _CLOSE_ENOUGH * sizes))[
            VALIDATION:
        ].clip(0)
        lost = (counts[UNUSED] - (_AFFORDABLE_MARGIN * sizes - 1).clip(0)).clip(0)
        cost = ((2 * (off.sum(0) / sizes) + lost / sizes) ** 2).sum()
        empty = (counts[:UNUSED][wanted] == 0).sum()
        return cost + _EMPTY * empty, not lost.any() and not (empty and len(neighbours)), subsets

    best, stretch = attempt(1), 1
    while True:
        for _ in range(np.clip(_GROUPS_DEALT // len(contents), 3, 100)):
            if best[0] > 0:
                best = min(best, attempt(stretch), key=lambda tried: tried[0])
        if best[1] or stretch >= len(contents):
            return best[2]
        stretch *= 3


def _shuffled(count: int, stretch: int, rng: np.random.Generator) -> list[int]:
    """The numbers below `count` in random order, but in unbroken stretches of the given length."""
    turned = np.roll(np.arange(count), rng.integers(count))[:: rng.choice([-1, 1])]
    turn_of_stretch = rng.permutation(-(-count // stretch))
    return turned[np.argsort(turn_of_stretch[np.arange(count) // stretch], kind="stable")].tolist()


def _deal_in_order(
    order: list[int],
    contents: list[list[tuple[int, int]]],
    targets: Float[np.ndarray, "3 classes"],
    slack: Float[np.ndarray, "3 classes"],
) -> Int[np.ndarray, " groups"]:
    """Test takes groups from the front of the order, and validation from the back. The rest train."""
    subset_of: dict[int, int] = {}
    lacking, weights = targets.tolist(), (1 / targets.sum(0) ** 2).tolist()

    def give(group: int, subset: int) -> None:
        subset_of[group] = subset
        for label, count in contents[group]:
            lacking[subset][label] -= count

    # First a group of each class for each subset, beginning with the classes that have least choice.
    holding: list[list[int]] = [[] for _ in weights]
    for group in order:
        for label, _ in contents[group]:
            holding[label].append(group)
    for label in sorted(range(len(holding)), key=lambda label: len(holding[label])):
        free = [group for group in holding[label] if group not in subset_of]
        for subset in (TEST, VALIDATION, TRAIN):
            if free and lacking[subset][label] == targets[subset, label] > 0:
                give(free.pop({TEST: 0, VALIDATION: -1, TRAIN: len(free) // 2}[subset]), subset)

    for subset, queue in ((TEST, order), (VALIDATION, order[::-1])):
        lack, allowed = lacking[subset], slack[subset].tolist()
        for group in queue:
            # Take the group if a class still needs it, and it lowers the squared error of their shares.
            if (
                group not in subset_of
                and any(lack[c] > allowed[c] for c, _ in contents[group])
                and sum(weights[c] * n * (2 * lack[c] - n) for c, n in contents[group]) > 0
            ):
                give(group, subset)
    return np.array([subset_of.get(group, TRAIN) for group in range(len(order))])
