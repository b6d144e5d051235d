"""The cache folder: entries keyed by all that affects their content, built once, and capped in size.

An entry is a folder. Its builder holds a lock, so processes that share the cache build it once, and it counts
only when its record has been written, so a half-built entry is never taken for a whole one.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout

from leafjax.errors import LeafjaxError
from leafjax.files import read_json, remove, write_json, writing_to

DEFAULT_CAP_GB = 20
_RECORD = "entry.json"
# Entries used this lately may be about to be opened by another process.
_GRACE_SECONDS = 60


@dataclass(frozen=True)
class Entry:
    folder: Path
    seconds: float  # what building it cost, whichever run paid


def cache_folder() -> Path:
    return (
        Path(os.environ.get("LEAFJAX_CACHE") or platformdirs.user_cache_dir("leafjax"))
        .expanduser()
        .absolute()
    )


def cache_cap() -> int:
    """The most bytes that the cache keeps."""
    text = os.environ.get("LEAFJAX_CACHE_GB") or str(DEFAULT_CAP_GB)
    try:
        return int(float(text) * 1e9)
    except (ValueError, OverflowError):
        raise LeafjaxError(f"LEAFJAX_CACHE_GB must be a number of gigabytes, not {text!r}.") from None


def digest(*parts: Any) -> str:
    """A short, stable name for any JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def cached(kind: str, key: Any, build: Callable[[Path], float | None], *, size: int = 0) -> Entry:
    """The entry for `key`, which `build` fills if it is not there.

    `build` may find what a killed builder left in the folder, and either goes on from it or overwrites it. One
    that goes on returns its total seconds. `size` is the expected number of bytes, for which room is made first.
    """
    folder = cache_folder() / "entries" / f"{kind}-{digest(key)}"
    record = folder / _RECORD
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _lock(folder), writing_to(folder):
        if not record.exists():
            _make_room(size, sparing=folder)
            folder.mkdir(exist_ok=True)
            start = time.perf_counter()
            seconds = build(folder)
            write_json(record, {"seconds": seconds or time.perf_counter() - start})
        folder.touch()
        return Entry(folder, read_json(record)["seconds"])


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"))


def _make_room(size: int, *, sparing: Path) -> None:
    """Drop the least recently used entries until `size` more bytes fit under the cap."""
    entries = []
    for folder in sparing.parent.iterdir():
        with suppress(FileNotFoundError):  # another process may be dropping it
            if folder.is_dir() and folder != sparing:
                held = sum(file.stat().st_size for file in folder.rglob("*"))
                entries.append((folder.stat().st_mtime, held, folder))
    excess = size + sum(held for _, held, _ in entries) - cache_cap()
    for used, held, folder in sorted(entries):
        if excess <= 0 or time.time() - used < _GRACE_SECONDS:
            break
        with suppress(Timeout), _lock(folder).acquire(blocking=False):
            remove(folder / _RECORD)
            remove(folder)
            excess -= held
