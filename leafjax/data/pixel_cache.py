"""Reading each photo once: its hash, when it was shot, and its pixels, which go into a mapped file."""

import hashlib
import json
import os
import time
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from leafjax.cache import cached
from leafjax.data.decoding import RESIZE_RULE, UnreadablePhoto, exif_of, network_input, opened
from leafjax.data.index import Item
from leafjax.errors import LeafjaxError
from leafjax.files import remove
from leafjax.progress import progress_bar

MAX_UNREADABLE = 0.05
_VERSION = 1  # of the decoder and the files below
_PIXELS, _JOURNAL = "pixels.u8", "readings.jsonl"
_MAX_THREADS = 8  # each may hold a photo at full size
_READ_AHEAD = 64


class Reading(NamedTuple):
    """What reading one photo told us."""

    digest: str = ""
    shot_at: int | None = None  # seconds, by the camera's clock
    camera: str = ""
    fault: str = ""  # why it is unreadable
    elapsed: float = 0.0  # seconds spent on the whole source so far


def photo_digest(content: bytes) -> str:
    """The hash by which a file is recognised, whatever its name."""
    return hashlib.sha256(content).hexdigest()[:32]


def read_photos(items: Sequence[Item], size: int) -> tuple[list[Reading], np.ndarray, float]:
    """A reading for each item, a read-only map with a row for each readable one, and the seconds spent."""
    key = (_VERSION, RESIZE_RULE, size, [(item.path, item.content.stamp()) for item in items])
    entry = cached("pixels", key, partial(_fill, items, size), size=len(items) * size * size * 3)
    readings, _ = _written(entry.folder, size)
    if len(readings) < len(items):  # cut short after it was finished, as by a power failure
        remove(entry.folder)
        return read_photos(items, size)
    shape = (sum(not reading.fault for reading in readings), size, size, 3)
    return readings, np.memmap(entry.folder / _PIXELS, np.uint8, "r", shape=shape), entry.seconds


def _written(folder: Path, size: int) -> tuple[list[Reading], int]:
    """The readings whose journal line and pixels are both whole, and the length of those lines."""
    readings, length = [], 0
    with suppress(FileNotFoundError, ValueError), (folder / _JOURNAL).open("rb") as journal:
        rows = (folder / _PIXELS).stat().st_size // (size * size * 3)
        for line in journal:
            reading = Reading(*json.loads(line))
            rows -= not reading.fault
            if rows < 0 or not line.endswith(b"\n"):
                break
            readings.append(reading)
            length += len(line)
    return readings, length


def _fill(items: Sequence[Item], size: int, folder: Path) -> float:
    """Go on from whatever a killed run wrote. These are plain writes, so a full disk is an OSError."""
    done, length = _written(folder, size)
    faults = [f"{item.path} ({r.fault})" for item, r in zip(items, done, strict=False) if r.fault]
    start = time.perf_counter() - (done[-1].elapsed if done else 0)
    with (
        (folder / _PIXELS).open("ab") as pixels,
        (folder / _JOURNAL).open("ab") as journal,
        progress_bar("Decoding", len(items), done=len(done)) as bar,
        closing(_read_in_order(items[len(done) :], size)) as results,
    ):
        pixels.truncate((len(done) - len(faults)) * size * size * 3)
        journal.truncate(length)
        for item, (reading, row) in zip(items[len(done) :], results, strict=True):
            if reading.fault:
                faults.append(f"{item.path} ({reading.fault})")
                _check_faults(faults, len(items))
            pixels.write(row)
            journal.write(
                json.dumps(reading._replace(elapsed=round(time.perf_counter() - start, 3))).encode() + b"\n"
            )
            bar.update()
    return time.perf_counter() - start


def _check_faults(faults: list[str], total: int) -> None:
    if len(faults) > MAX_UNREADABLE * total:
        raise LeafjaxError(
            f"more than {MAX_UNREADABLE:.0%} of the {total:,} photos cannot be read: "
            f"{'; '.join(faults[:5])}{'; and more' if len(faults) > 5 else ''}."
        )


def _read_in_order(items: Sequence[Item], size: int) -> Generator[tuple[Reading, bytes], None, None]:
    """Threads are enough, since hashing, decoding and resizing all release the interpreter's lock."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    pending: deque[Future] = deque()
    try:
        for item in items:
            pending.append(pool.submit(_read, item, size))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _read(item: Item, size: int) -> tuple[Reading, bytes]:
    try:
        content = item.content.read()
        with opened(content) as image:
            row = network_input(image, size).tobytes()  # first, or the search for EXIF may hide a fault
            return Reading(photo_digest(content), *_shot(image)), row
    except UnreadablePhoto as error:
        return Reading(fault=error.cause), b""


def _shot(image: Image.Image) -> tuple[int | None, str]:
    """When the photo was taken and with what, if its EXIF says."""
    if exif := exif_of(image):
        with suppress(Exception):  # absent, blank ("0000:00:00 00:00:00") or damaged
            tags, tag = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}, ExifTags.Base
            text = tags.get(tag.DateTimeOriginal) or tags[tag.DateTime]
            moment = datetime.fromisoformat(text[:19].replace(":", "-", 2))
            camera = " ".join(str(tags.get(part, "")) for part in (tag.Model, tag.BodySerialNumber))
            return int((moment - datetime(1970, 1, 1)).total_seconds()), camera.strip()
    return None, ""
