"""Recognising by its name a file made from another: Kaggle's `_90deg` and `_flipLR`, and the like."""

import re
from collections.abc import Hashable, Sequence

from leafjax.data.folders import has_photo_suffix
from leafjax.data.index import Item

PLANTVILLAGE_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}___", re.IGNORECASE)
# A bare number, as in `leaf_1` or `image (2)`, marks another photo far more often than a copy.
_MARK = re.compile(
    r"""(?: [_-] (?:new)? (?: \d{1,3}deg (?:flip(?:lr|tb))? | flip(?:lr|tb|ped)? | [hv]flip | mirror(?:ed)?
                            | rot(?:ated?)?_?\d{1,3} | aug(?:mented)?_?\d* )
          | _new (?: [rgb]{3} | pixel\d+ )
          | _final_masked
          | (?:_(?:jpe?g|png))? \.rf\.[0-9a-f]{32}     # Roboflow
          | (?:\ -)? \ copy (?:\ \d+|\ \(\d+\))?       # Finder and Explorer
        )$""",
    re.IGNORECASE | re.VERBOSE,
)


def original_stem(path: str) -> tuple[str, bool]:
    """A file's name without its extension and any marks of a copy, and whether it had such marks."""
    name = path.rpartition("/")[2]
    stem = whole = name.rpartition(".")[0] if has_photo_suffix(name) else name
    while (mark := _MARK.search(stem)) and mark.start():
        stem = stem[: mark.start()]
    return stem, stem != whole


def copy_keys(items: Sequence[Item]) -> list[Hashable]:
    """A key for each photo, which it shares with its original and that one's other copies.

    A name such as `1.jpg` recurs, so a copy goes with the original in its own folder, or else with the only
    one of that name in its class.
    """
    stems = [original_stem(item.path) for item in items]
    in_folder: dict[tuple[str, str, str], int] = {}
    in_class: dict[tuple[str, str], int | None] = {}
    for i, (item, (stem, marked)) in enumerate(zip(items, stems, strict=True)):
        if not marked:
            in_folder.setdefault((item.name, item.path.rpartition("/")[0], stem), i)
            in_class[item.name, stem] = None if (item.name, stem) in in_class else i

    def key(i: int, item: Item, stem: str, marked: bool) -> Hashable:
        if unique := PLANTVILLAGE_ID.match(stem):
            return unique[0].lower()
        if not marked:
            return i
        original = in_folder.get(
            (item.name, item.path.rpartition("/")[0], stem), in_class.get((item.name, stem))
        )
        return (item.name, stem) if original is None else original

    return [key(i, item, *stem) for i, (item, stem) in enumerate(zip(items, stems, strict=True))]
