"""Writing files whole or not at all, and CSV whose text stays text in a spreadsheet."""

import csv
import errno
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Leading apostrophes count too, so that the guard can be taken off again without ambiguity.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """A failed write names no file. Name `path`, so that the user knows which disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM and not error.filename:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a folder, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        with writing_to(path):
            yield scratch
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    except OSError as error:
        if error.filename == str(scratch):  # a name that the user has never seen
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):  # on a read-only disk, even removing nothing fails
            remove(scratch)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def first_bytes(path: Path, count: int) -> bytes:
    """Empty if the file cannot be read."""
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError:
        return b""


def guard_cell(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str | os.PathLike) and _FORMULA.match(str(cell)) else cell


def unguard_cell(cell: str) -> str:
    """The inverse of `guard_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def stream_csv(file: IO[str], header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write rows as they come. Pass numbers as numbers: a negative one given as text would be guarded."""
    writer = csv.writer(file)
    writer.writerow(map(guard_cell, header))
    writer.writerows(map(guard_cell, row) for row in rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file,
    ):
        stream_csv(file, header, rows)


def write_records(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    """Write a CSV whose columns are the records' keys, in order of first appearance."""
    header = list(dict.fromkeys(key for record in records for key in record))
    write_csv(path, header, ([record.get(key) for key in header] for record in records))


def read_rows(path: Path) -> list[list[str]]:
    """Read back, header first, a CSV that leafjax wrote."""
    with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as file:
        return [[unguard_cell(cell) for cell in row] for row in csv.reader(file)]


def read_records(path: Path) -> list[dict[str, str]]:
    header, *rows = read_rows(path)
    return [dict(zip(header, row, strict=True)) for row in rows]
