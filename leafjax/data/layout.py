"""Reading classes and subsets off the paths in a folder or a zip."""

from collections import defaultdict
from collections.abc import Mapping

from leafjax.data.index import Content, Item, composed, subset_named
from leafjax.errors import LeafjaxError
from leafjax.progress import log

_Parts = tuple[str, ...]


def label_by_folder(files: Mapping[str, Content], source: str) -> list[Item]:
    """Label photos laid out as `[subset/]class/...` or `class/subset/...`, below any wrapping folders."""
    if not files:
        raise LeafjaxError(f"there are no photos in {source}.")
    parts = {path: tuple(composed(path).split("/")) for path in files}
    depth = _wrapping_depth(list(parts.values()))
    inner = {path: _undoubled(whole[depth:]) for path, whole in parts.items() if len(whole) > depth + 1}
    class_at, subset_at = _levels(list(inner.values()), source)
    items = {
        path: Item(
            "/".join(p), p[class_at], files[path], "" if subset_at is None else subset_named(p[subset_at])
        )
        for path, p in inner.items()
        if len(p) > class_at + 1
    }
    if not items:
        raise LeafjaxError(
            f"the photos in {source} are not in class folders. Put each class in a folder of its own."
        )
    if loose := [path for path in files if path not in items]:
        log.warning("Left out %d photos that are in no class folder, such as %s.", len(loose), loose[0])
    if subset_at is None:
        _warn_of_classes_below(list(inner.values()))
    return list(items.values())


def _wrapping_depth(paths: list[_Parts]) -> int:
    """How many folders lie around the data, each alone in its parent but for stray pictures."""
    depth = 0
    while True:
        inside = [p for p in paths if len(p) > depth + 1]
        folders = {p[depth] for p in inside}
        deeper = sum(len(p) > depth + 2 for p in inside)
        if len(folders) != 1 or 2 * deeper <= len(inside):
            return depth
        below = {p[depth + 1] for p in inside if len(p) > depth + 2}
        if subset_named(*folders) and not any(map(subset_named, below)):
            return depth
        depth += 1


def _undoubled(parts: _Parts) -> _Parts:
    """Unpacking `train.zip` often makes `train/train/`."""
    return parts[1:] if len(parts) > 2 and parts[0] == parts[1] and subset_named(parts[0]) else parts


def _levels(paths: list[_Parts], source: str) -> tuple[int, int | None]:
    """Which part of a path names the class, and which the subset."""
    tops = {p[0] for p in paths}
    others = sorted(top for top in tops if not subset_named(top))
    if not others:
        return 1, 0
    if subset := next((p[0] for p in paths if len(p) > 2 and subset_named(p[0])), None):
        raise LeafjaxError(
            f"{source} has {subset}/ beside {others[0]}/, so it is unclear which folders are classes. "
            "Give a folder that holds only class folders, or only train, val and test."
        )
    return 0, 1 if all(len(p) > 2 and subset_named(p[1]) for p in paths) else None


def _warn_of_classes_below(paths: list[_Parts]) -> None:
    """PlantVillage's `raw/` is like this: the same classes in `color/`, `grayscale/` and `segmented/`."""
    below = defaultdict(set)
    for p in paths:
        below[p[0]].add(p[1] if len(p) > 2 else "")
    shared = set.intersection(*below.values()) - {""}
    if len(below) > 1 and len(shared) > 1:
        log.warning(
            "Taking %s as the classes. If %s is a class, give the folder that it is in.",
            ", ".join(sorted(below)),
            f"{min(below)}/{min(shared)}",
        )
