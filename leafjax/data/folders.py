"""Finding the photos in a folder, among whatever else operating systems and editors leave there."""

import os
from collections.abc import Iterator
from pathlib import Path

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .tif .tiff .bmp .gif .heic .heif .hif .avif .ppm .pgm".split()  # noqa: SIM905
)
_JUNK = frozenset(
    {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
)


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden or a system's own: `.DS_Store`, `._x.jpg`, `__MACOSX` and the like."""
    return name.startswith(".") or name.lower() in _JUNK


def has_photo_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in PHOTO_SUFFIXES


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
        # os.path's tests, unlike the entry's own, answer False for a link that leads to itself.
        kind = os.path if entry.is_symlink() else None
        if kind.isdir(entry) if kind else entry.is_dir():
            if (real := os.path.realpath(entry)) not in above:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
        elif kind.isfile(entry) if kind else entry.is_file():
            if has_photo_suffix(entry.name) or starts_like_a_photo(_head(entry.path)):
                yield prefix + entry.name
        elif kind and has_photo_suffix(entry.name) and not kind.exists(entry):
            yield prefix + entry.name  # a broken link, which is then named as unreadable


def _head(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(12)
    except OSError:
        return b""
