"""Finding the photos in a folder, among whatever else operating systems and editors leave there."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from leafjax.files import first_bytes

_SUFFIX = re.compile(r"\.(jpe?g|jpe|jfif|mpo|png|webp|tiff?|bmp|gif|hei[cf]|hif|avif|p[pg]m)$", re.I)
_JUNK = frozenset(
    {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
)


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden or a system's own, like `.DS_Store`, `._x.jpg` and `__MACOSX`."""
    return name.startswith(".") or name.lower() in _JUNK


def has_photo_suffix(name: str) -> bool:
    return bool(_SUFFIX.search(name))


def starts_like_a_photo(head: bytes) -> bool:
    """Whether a file's first 12 bytes are those of a JPEG, PNG, WebP or HEIC."""
    return head.startswith((b"\xff\xd8\xff", b"\x89PNG")) or head[8:12] == b"WEBP" or head[4:11] == b"ftyphei"


def find_photos(folder: Path) -> list[Path]:
    """Every photo in or below `folder`, sorted. Links are followed, except back into a folder above."""
    return [folder / name for name in photo_names(folder)]


def photo_names(folder: Path) -> list[str]:
    """As `find_photos`, but relative to the folder and with forward slashes."""
    real = folder.resolve()
    return sorted(_walk(str(folder), "", frozenset(map(str, [real, *real.parents]))))


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[str]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not is_junk(entry.name)]
    for entry in entries:
        # A Path, unlike an entry, answers False for a link that leads to itself. It is slower, though.
        target = Path(entry) if entry.is_symlink() else entry
        if target.is_dir():
            if (real := os.path.realpath(entry)) not in above:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
        elif target.is_file():
            if has_photo_suffix(entry.name) or starts_like_a_photo(first_bytes(Path(entry), 12)):
                yield prefix + entry.name
        elif has_photo_suffix(entry.name) and not Path(entry).exists():
            yield prefix + entry.name  # a broken link, which is then named as unreadable
