"""Several sources as one data set, under one list of classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from leafjax.cache import cached, digest
from leafjax.data.dataset import Dataset
from leafjax.evaluation.classes import find_class


def under_shared_classes(
    datasets: Sequence[Dataset], known: Sequence[str], class_map: Iterable[tuple[str, str]]
) -> list[Dataset]:
    """Each data set with the `known` classes first, then every class whose name matches no earlier one."""
    meant, classes, positions = dict(class_map), list(known), []
    for dataset in datasets:
        # A source's own classes stay apart, however alike their names are.
        earlier = tuple(classes)
        names = [meant.get(name, name) for name in dataset.classes]
        names = [find_class(name, earlier) or name for name in names]
        classes += [name for name in dict.fromkeys(names) if name not in earlier]
        positions.append(np.array([classes.index(name) for name in names], np.int32))
    return [
        dataset
        if dataset.classes == tuple(classes) and (np.diff(position) > 0).all()
        else replace(
            dataset,
            classes=tuple(classes),
            labels=position[dataset.labels],
            fingerprint=digest(dataset.fingerprint, classes, position.tolist()),
        )
        for dataset, position in zip(datasets, positions, strict=True)
    ]


def joined(datasets: Mapping[str, Dataset]) -> Dataset:
    """The sources' photos one after another. Paths and groups of all but the first begin with their source."""
    first, *others = parts = list(datasets.values())
    if not others:
        return first
    prefixes = ["", *(f"{name.rstrip('/')}/" for name in list(datasets)[1:])]
    starts = np.cumsum([0, *(len(part.paths) for part in parts)])[:-1]

    def listed(field: str, prefixed: bool = False) -> list[str]:
        return [
            prefix * prefixed + item
            for prefix, part in zip(prefixes, parts, strict=True)
            for item in getattr(part, field)
        ]

    def renumbered(field: str) -> np.ndarray:
        return np.concatenate(
            [getattr(part, field) + start for part, start in zip(parts, starts, strict=True)]
        )

    pixel_key = digest([part.pixel_key for part in parts])
    return Dataset(
        paths=listed("paths", prefixed=True),
        labels=np.concatenate([part.labels for part in parts]),
        classes=first.classes,
        digests=listed("digests"),
        signatures=listed("signatures"),
        groups=listed("groups", prefixed=True),
        rules={rule: sum(part.rules.get(rule, 0) for part in parts) for one in parts for rule in one.rules},
        given_subsets=[name for part in parts for name in _given(part)],
        pixels=_stacked([part.pixels for part in parts], pixel_key),
        unreadable={
            prefix + path: cause
            for prefix, part in zip(prefixes, parts, strict=True)
            for path, cause in part.unreadable.items()
        },
        fingerprint=digest([part.fingerprint for part in parts]),
        pixel_key=pixel_key,
        seconds=sum(part.seconds for part in parts),
        synthetic=all(part.synthetic for part in parts),
        originals=renumbered("originals"),
        neighbours=renumbered("neighbours"),
        leaves=renumbered("leaves"),
    )


def _given(dataset: Dataset) -> list[str]:
    """One subset alone is no split."""
    return dataset.given_subsets if len(set(dataset.given_subsets)) > 1 else [""] * len(dataset.paths)


def _stacked(parts: Sequence[np.ndarray], key: str) -> np.ndarray:
    """One mapped file, so that memory does not grow with the photos."""

    def build(folder: Path) -> None:
        with (folder / "pixels.u8").open("wb") as file:
            for part in parts:
                file.write(part.data)

    folder = cached("mixed", key, build, size=sum(part.nbytes for part in parts)).folder
    return np.memmap(folder / "pixels.u8", np.uint8, "r").reshape(-1, *parts[0].shape[1:])
