"""Reading each photo once: its hash, its signature, when it was shot, and its pixels, which go into a mapped file."""

import hashlib
import json
import time
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from leafjax.cache import cached, digest
from leafjax.data.decoding import RESIZE_RULE, UnreadablePhoto, as_seen, exif_of, opened, stretched
from leafjax.data.index import Item
from leafjax.data.signatures import signature
from leafjax.errors import LeafjaxError
from leafjax.files import read_json, remove, write_json
from leafjax.progress import progress_bar
from leafjax.threads import in_order

MAX_UNREADABLE = 0.05
_VERSION = 2  # of the decoder and the files below
_PIXELS, _JOURNAL, _STAMPS = "pixels.u8", "readings.jsonl", "stamps.json"
_READ_AHEAD = 64


class Reading(NamedTuple):
    """What reading one photo told us."""

    digest: str = ""
    shot_at: int | None = None  # seconds, by the camera's clock
    camera: str = ""
    signature: str = ""
    fault: str = ""  # why it is unreadable
    elapsed: float = 0.0  # seconds spent on the whole source so far


def photo_digest(content: bytes) -> str:
    """The hash by which a file is recognised, whatever its name."""
    return hashlib.sha256(content).hexdigest()[:32]


def read_photos(
    items: Sequence[Item], size: int, max_unreadable: float = MAX_UNREADABLE
) -> tuple[list[Reading], np.ndarray, float]:
    """A reading for each item, a read-only map with a row for each readable one, and the seconds spent."""
    kind = f"pixels-{digest(_VERSION, RESIZE_RULE, size)[:8]}"
    stamps = [f"{item.content.stamp()}\n{item.path}" for item in items]
    fill = partial(_fill, items, size, max_unreadable, kind, stamps)
    entry = cached(kind, stamps, fill, size=len(items) * size * size * 3)
    readings, _ = _written(entry.folder, size)
    if len(readings) < len(items):  # cut short after it was finished, as by a power failure
        remove(entry.folder)
        return read_photos(items, size, max_unreadable)
    _check_faults(_faults(items, readings), len(items), max_unreadable)  # whoever filled it may allow more
    return readings, _mapped(entry.folder, readings, size), entry.seconds


def _mapped(folder: Path, readings: Sequence[Reading], size: int) -> np.ndarray:
    shape = (sum(not reading.fault for reading in readings), size, size, 3)
    return np.memmap(folder / _PIXELS, np.uint8, "r", shape=shape) if shape[0] else np.empty(shape, np.uint8)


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


def _fill(
    items: Sequence[Item], size: int, max_unreadable: float, kind: str, stamps: list[str], folder: Path
) -> float:
    """Go on from whatever a killed run wrote. These are plain writes, so a full disk is an OSError."""
    done, length = _written(folder, size)
    faults = _faults(items, done)
    start = time.perf_counter() - (done[-1].elapsed if done else 0)
    left = list(zip(items, stamps, strict=True))[len(done) :]
    known = _decoded_before(kind, {stamp for _, stamp in left}, size, folder)
    write_json(folder / _STAMPS, stamps)
    with (
        (folder / _PIXELS).open("ab") as pixels,
        (folder / _JOURNAL).open("ab") as journal,
        progress_bar("Decoding", len(items), done=len(done)) as bar,
        closing(_read_in_order([item for item, stamp in left if stamp not in known], size)) as results,
    ):
        pixels.truncate((len(done) - len(faults)) * size * size * 3)
        journal.truncate(length)
        for item, stamp in left:
            reading, row = known.get(stamp) or next(results)
            start -= reading.elapsed  # what an earlier run paid for it
            if reading.fault:
                faults += _faults([item], [reading])
                _check_faults(faults, len(items), max_unreadable)
            pixels.write(row)
            journal.write(
                json.dumps(reading._replace(elapsed=round(time.perf_counter() - start, 3))).encode() + b"\n"
            )
            bar.update()
    return time.perf_counter() - start


def _decoded_before(
    kind: str, wanted: set[str], size: int, folder: Path
) -> dict[str, tuple[Reading, memoryview]]:
    """By stamp, the photos in the entry that has most of those wanted, each with its share of the seconds."""
    # It may be dropped meanwhile, or cut short by a power failure.
    with suppress(FileNotFoundError, ValueError):
        others = [file for file in folder.parent.glob(f"{kind}-*/{_STAMPS}") if file.parent != folder]
        shared, best = max(
            ((len(wanted.intersection(read_json(file))), file) for file in others), default=(0, folder)
        )
        if shared and (readings := _written(best.parent, size)[0]):
            rows, seconds = iter(np.asarray(_mapped(best.parent, readings, size))), readings[-1].elapsed
            return {
                stamp: (reading._replace(elapsed=seconds / len(readings)), next(rows).data)
                for stamp, reading in zip(read_json(best), readings, strict=False)
                if not reading.fault
            }
    return {}


def _faults(items: Sequence[Item], readings: Sequence[Reading]) -> list[str]:
    return [f"{item.path} ({r.fault})" for item, r in zip(items, readings, strict=False) if r.fault]


def _check_faults(faults: list[str], total: int, max_unreadable: float) -> None:
    if len(faults) > max_unreadable * total:
        raise LeafjaxError(
            f"more than {max_unreadable:.0%} of the {total:,} photos cannot be read: "
            f"{'; '.join(faults[:5])}{'; and more' if len(faults) > 5 else ''}. `leafjax audit` lists them all."
        )


def _read_in_order(items: Sequence[Item], size: int) -> Generator[tuple[Reading, bytes], None, None]:
    return in_order(partial(_read, size=size), items, ahead=_READ_AHEAD)


def _read(item: Item, size: int) -> tuple[Reading, bytes]:
    try:
        content = item.content.read()
        with opened(content) as image:
            seen = as_seen(image)  # first, or the search for EXIF may hide a fault
            reading = Reading(photo_digest(content), *_shot(image), signature(seen))
            return reading, stretched(seen, size).tobytes()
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
