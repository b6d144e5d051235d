"""What every source comes down to: a list of labelled photos that have not been read yet."""

import errno
import os
import time
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from leafjax.data.decoding import UnreadablePhoto

MAX_FILE_BYTES = 500_000_000
_SUBSETS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
# Any other error, such as a network drive's, may pass, and so must not be cached as the photo's fault.
_LASTING_ERRORS = (errno.ENOENT, errno.EACCES, errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_CLOCK_TICK = 0.02


@dataclass(frozen=True, slots=True)
class Content:
    """A photo's bytes, wherever they lie."""

    read: Callable[[], bytes]
    stamp: Callable[[], str]  # cheap, and different once the bytes have changed


@dataclass(frozen=True, slots=True)
class Item:
    path: str  # as shown to users
    name: str  # of its class
    content: Content
    subset: str = ""  # the source's own, if it has any
    group: str = ""  # the manifest's, if it gives one


def subset_named(name: str) -> str:
    """The subset that a folder or a cell stands for, or ""."""
    return _SUBSETS.get(name.lower(), "")


def composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", name)


def file_content(file: str) -> Content:
    return Content(partial(_read_file, file), partial(file_stamp, file))


def file_stamp(file: str | Path) -> str:
    """Includes the inode's change time, which moves with each write and, unlike mtime, cannot be reset."""
    try:
        status = os.stat(file)  # noqa: PTH116 (making a Path takes longer than the call)
    except OSError as error:
        return str(error.errno)
    # File times move in ticks. Let this one pass, or an edit within it would not change the stamp.
    if 0 <= (age := time.time() - status.st_ctime) < _CLOCK_TICK:
        time.sleep(_CLOCK_TICK - age)
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _read_file(file: str) -> bytes:
    path = Path(file)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UnreadablePhoto(file, f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB")
        if not path.is_file():
            raise UnreadablePhoto(file, "it is not a file")
        return path.read_bytes()
    except OSError as error:
        if error.errno not in _LASTING_ERRORS:
            raise
        raise UnreadablePhoto(file, str(error.strerror)) from error
