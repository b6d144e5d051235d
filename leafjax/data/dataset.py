"""A source, read: its photos' names, classes and groups, and their pixels at one size."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int, UInt8

from leafjax.cache import digest
from leafjax.data.decoding import RESIZE_RULE
from leafjax.data.groups import NEAR_DUPLICATES, find_groups, near_duplicate_keys
from leafjax.data.index import Item
from leafjax.data.pixel_cache import MAX_UNREADABLE, read_photos
from leafjax.data.sources import list_source, select
from leafjax.errors import LeafjaxError
from leafjax.progress import log

_NAMED_IN_FULL = 10


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Row i of every list and array is photo i, in order of path."""

    paths: list[str]  # relative to the source, below any wrapping folders, with forward slashes
    labels: Int[np.ndarray, " photos"]  # index into `classes`
    classes: tuple[str, ...]
    digests: list[str]  # of each file's bytes
    groups: list[str]  # names that mean something within this data set only
    rules: dict[str, int]  # each grouping rule that applied -> the photos it applied to
    given_subsets: list[str]  # the source's own train, validation or test, or ""
    pixels: UInt8[np.ndarray, "photos size size 3"]  # a read-only memory map
    unreadable: dict[str, str]  # path -> cause; these photos are in none of the rows
    fingerprint: str  # of paths, contents, classes, groups and given subsets; not of the size or the location
    pixel_key: str  # of everything that decides `pixels`
    seconds: float  # what decoding cost, whichever run paid
    synthetic: bool
    # The first of the photos that each is a copy of, identical, near or augmented; None if there are no copies.
    originals: Int[np.ndarray, " photos"] | None = None
    # Likewise the first that is known to show the same leaf: a copy, or one in the manifest's same group.
    leaves: Int[np.ndarray, " photos"] | None = None
    # A photo, and one in another group that was taken just before or after it.
    neighbours: Int[np.ndarray, "pairs 2"] = field(default_factory=lambda: np.empty((0, 2), np.int32))
    signatures: list[str] = field(default_factory=list)  # by which `near_copies` knows a photo


def load_dataset(
    source: str,
    size: int,
    *,
    classes: tuple[str, ...] = (),
    max_per_class: int = 0,
    class_caps: tuple[tuple[str, int], ...] = (),
    without: Sequence[str] = (),
) -> Dataset:
    """Read a source, decoding whatever the cache does not hold.

    `classes` are names or case-blind glob patterns. `max_per_class` (0 for all) and `class_caps`, pairs of a
    pattern and a cap, draw the same photos every time, before any is decoded. The classes named in `without`
    are left out.
    """
    listed = select(list_source(str(source)), classes, max_per_class, class_caps)
    if not (listed := [item for item in listed if item.name not in without]):
        raise LeafjaxError("the class map leaves out every class.")
    dataset = read_dataset(listed, size, synthetic=source == "synthetic")
    for path, cause in list(dataset.unreadable.items())[:_NAMED_IN_FULL]:
        log.warning("Left out %s: %s.", path, cause)
    if len(dataset.unreadable) > _NAMED_IN_FULL:
        log.warning("Left out %d more unreadable photos.", len(dataset.unreadable) - _NAMED_IN_FULL)
    return dataset


def read_dataset(
    listed: Sequence[Item], size: int, *, synthetic: bool, max_unreadable: float = MAX_UNREADABLE
) -> Dataset:
    readings, pixels, seconds = read_photos(listed, size, max_unreadable)
    unreadable = {item.path: r.fault for item, r in zip(listed, readings, strict=True) if r.fault}
    items = [item for item, reading in zip(listed, readings, strict=True) if not reading.fault]
    readings = [reading for reading in readings if not reading.fault]

    label_of = {name: label for label, name in enumerate(sorted({item.name for item in listed}))}
    grouping = find_groups(items, readings)
    # Near duplicates stay out of the fingerprint, so that finding them better never makes the data other data.
    plain_groups = grouping.groups
    if near := near_duplicate_keys(readings):
        grouping = find_groups(items, readings, {NEAR_DUPLICATES: near})
    paths, subsets = [item.path for item in items], [item.subset for item in items]
    digests = [reading.digest for reading in readings]
    return Dataset(
        paths=paths,
        labels=np.array([label_of[item.name] for item in items], np.int32),
        classes=tuple(label_of),
        digests=digests,
        groups=grouping.groups,
        rules=grouping.rules,
        given_subsets=subsets,
        pixels=pixels,
        unreadable=unreadable,
        fingerprint=digest(paths, digests, [item.name for item in items], plain_groups, subsets),
        pixel_key=digest(digests, size, RESIZE_RULE),
        seconds=seconds,
        synthetic=synthetic,
        originals=grouping.originals,
        leaves=grouping.leaves,
        neighbours=grouping.neighbours,
        signatures=[reading.signature for reading in readings],
    )
