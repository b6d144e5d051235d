"""From what the user typed as a source to its list of photos, and the choice of classes among them."""

import difflib
import hashlib
import os
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from zipfile import is_zipfile

from leafjax.data.archives import zipped_photos
from leafjax.data.folders import has_photo_suffix, photo_names
from leafjax.data.index import Item, composed, file_content
from leafjax.data.layout import label_by_folder
from leafjax.data.manifests import read_manifest
from leafjax.errors import LeafjaxError, unknown
from leafjax.progress import log

KEYWORDS = ("plantvillage", "synthetic")
_KINDS = "a folder of class folders, a zip of one, a CSV of path,class, tfds:NAME, plantvillage or synthetic"


def list_source(source: str) -> list[Item]:
    """Every photo of a source, sorted by path."""
    return sorted(_list(source), key=lambda item: item.path)


def _list(source: str) -> list[Item]:
    # The readers with heavy imports are loaded only when they are asked for.
    if source in KEYWORDS and Path(source).exists():
        log.warning("Using the built-in source %s. For the folder of that name, write ./%s", source, source)
    if source == "synthetic":
        from leafjax.data.synthetic import synthetic_photos

        return synthetic_photos()
    if source == "plantvillage":
        from leafjax.data.plantvillage import tomato_folder

        return _list_folder(tomato_folder())
    if source.startswith("tfds:"):
        from leafjax.data.tfds_sets import prepared_photos

        return prepared_photos(source.removeprefix("tfds:"))
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on an unknown user)
    if not source or not path.exists():
        nearest = difflib.get_close_matches(source.lower(), KEYWORDS, n=1, cutoff=0.75)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"A source is {_KINDS}."
        raise LeafjaxError(f"the data source {source!r} does not exist. {hint}")
    if path.is_dir():
        return _list_folder(path)
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".numbers"):
        raise LeafjaxError(f'{source} is a workbook. Save it as "CSV UTF-8", and give that.')
    if suffix in (".csv", ".tsv", ".txt"):
        return read_manifest(path)
    if suffix == ".zip" or (path.is_file() and not has_photo_suffix(source) and is_zipfile(path)):
        return label_by_folder(zipped_photos(path), source)
    raise LeafjaxError(f"{source} is not a data source. A source is {_KINDS}.")


def _list_folder(folder: Path) -> list[Item]:
    return label_by_folder(
        {name: file_content(f"{folder}/{name}") for name in photo_names(folder)}, str(folder)
    )


def select(
    items: list[Item], patterns: tuple[str, ...], max_per_class: int, caps: tuple[tuple[str, int], ...]
) -> list[Item]:
    """The photos of the classes that match a pattern (all, if there is none), each class cut to its cap."""
    if max_per_class < 0:
        raise LeafjaxError(f"data.max_per_class must be 0 (all) or more, not {max_per_class}.")
    by_class = defaultdict(list)
    for item in items:
        by_class[item.name].append(item)
    names = sorted(by_class)
    limits = dict.fromkeys(names, max_per_class or len(items))
    for pattern, cap in caps:
        if cap < 1:
            raise LeafjaxError(f"data.class_caps must keep at least one photo of {pattern!r}, not {cap}.")
        limits |= {name: min(cap, limits[name]) for name in _matching(pattern, names)}
    wanted = set() if patterns else set(names)
    for pattern in patterns:
        if not (found := _matching(pattern, names)):
            raise unknown("class in data.classes", pattern, names)
        wanted.update(found)
    return sorted(
        (item for name in wanted for item in _draw(by_class[name], limits[name])), key=lambda i: i.path
    )


def _matching(pattern: str, names: list[str]) -> list[str]:
    pattern = composed(pattern)
    if pattern in names:  # a name may have brackets, which a pattern would read as a set of letters
        return [pattern]
    pattern = pattern.casefold()
    return [name for name in names if name.casefold() == pattern or fnmatchcase(name.casefold(), pattern)]


def _draw(items: list[Item], count: int) -> list[Item]:
    """A random choice that depends on the paths alone, and keeps the shares of the source's own subsets."""
    if count >= len(items):
        return items
    by_subset = defaultdict(list)
    for item in sorted(items, key=lambda item: hashlib.sha256(ascii(item.path).encode()).digest()):
        by_subset[item.subset].append(item)
    ranked = [(rank / len(part), item) for part in by_subset.values() for rank, item in enumerate(part)]
    return [item for _, item in sorted(ranked, key=lambda pair: (pair[0], pair[1].subset != "train"))[:count]]
