"""Which photos must stay on one side of a split. Each rule gives photos keys, and a shared key joins them."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from leafjax.data.captures import Blocks, add_number_blocks, add_time_blocks, capture_number
from leafjax.data.copies import copy_keys
from leafjax.data.index import Item
from leafjax.data.near_copies import same_picture
from leafjax.data.pixel_cache import Reading

IDENTICAL = "identical files"
COPIES = "augmented copies"
NEAR_DUPLICATES = "near duplicates"
MANIFEST = "the manifest's groups"
SHOT_TOGETHER = "shots seconds apart"
CAPTURE_BLOCKS = "blocks of PlantVillage capture numbers"

Keys = Mapping[int, Hashable]  # photo -> key, for the photos that a rule has something to say about


@dataclass(frozen=True)
class Grouping:
    groups: list[str]
    rules: dict[str, int]
    originals: Int[np.ndarray, " photos"]
    leaves: Int[np.ndarray, " photos"]
    neighbours: Int[np.ndarray, "pairs 2"]


def find_groups(
    items: Sequence[Item], readings: Sequence[Reading], more_rules: Mapping[str, Keys] | None = None
) -> Grouping:
    """Apply every rule. The manifest's group tells a photo's leaf; failing that, its number or its time.

    `more_rules` are further ways to tell copies.
    """
    given = {i: item.group for i, item in enumerate(items) if item.group}
    numbers: dict[str, dict[int, tuple[str, int]]] = defaultdict(dict)
    shots: dict[str, dict[int, tuple[str, int]]] = defaultdict(dict)
    for i, (item, reading) in enumerate(zip(items, readings, strict=True)):
        if i in given:
            continue
        if number := capture_number(item.path):
            numbers[item.name][i] = number
        elif reading.shot_at is not None:
            shots[item.name][i] = (reading.camera, reading.shot_at)
    by_number, by_time = Blocks(), Blocks()
    for name, photos in numbers.items():
        add_number_blocks(by_number, name, photos)
    class_sizes = Counter(item.name for item in items)
    for name, photos in shots.items():
        add_time_blocks(by_time, name, photos, class_sizes[name])

    copies = {
        IDENTICAL: _shared([reading.digest for reading in readings]),
        COPIES: _shared(copy_keys(items)),
        **(more_rules or {}),
    }
    rules: dict[str, Keys] = {MANIFEST: given, CAPTURE_BLOCKS: by_number.names, SHOT_TOGETHER: by_time.names}
    rules |= copies
    first = join(len(items), list(rules.values())).tolist()
    names: dict[int, str] = {}
    for named in (given, by_number.names, by_time.names):
        for photo, name in named.items():
            names.setdefault(first[photo], name)
    return Grouping(
        groups=[names.get(i, items[i].path) for i in first],
        rules={rule: len(keys) for rule, keys in rules.items() if keys},
        originals=join(len(items), list(copies.values())),
        leaves=join(len(items), [given, *copies.values()]),
        neighbours=np.array(by_number.neighbours + by_time.neighbours, np.int32).reshape(-1, 2),
    )


def near_duplicate_keys(readings: Sequence[Reading]) -> Keys:
    """The photos that show the same picture as a file with other bytes."""
    pictures = same_picture([reading.signature for reading in readings]).tolist()
    files = Counter(picture for picture, _ in set(zip(pictures, (r.digest for r in readings), strict=True)))
    return {photo: picture for photo, picture in enumerate(pictures) if files[picture] > 1}


def _shared(keys: Sequence[Hashable]) -> Keys:
    counts = Counter(keys)
    return {photo: key for photo, key in enumerate(keys) if counts[key] > 1}


def join(count: int, rules: Sequence[Keys]) -> Int[np.ndarray, " count"]:
    """For each of `count` things, the first that a chain of shared keys links it to (union-find)."""
    parent = list(range(count))

    def root(i: int) -> int:
        while parent[i] != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    for keys in rules:
        holders: dict[Hashable, int] = {}
        for i, key in keys.items():
            low, high = sorted((root(i), root(holders.setdefault(key, i))))
            parent[high] = low
    return np.array([root(i) for i in range(count)], np.int32)
