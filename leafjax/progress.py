"""Progress bars and notes, on standard error, and the time that each part of a job takes."""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

log = logging.getLogger("leafjax")


class _Lines(tqdm):
    """A bar for a log file or a notebook: a line each half minute, never redrawn."""

    def __init__(self, **settings: Any):
        self._shown = time.monotonic()
        super().__init__(**settings)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if time.monotonic() - self._shown > 30 and not self.disable:
            self._shown = time.monotonic()
            print(self, file=sys.stderr, flush=True)

    def clear(self, nolock: bool = False) -> None:
        """There is nothing to rub out."""


def progress_bar(description: str, total: int, *, done: int = 0, unit: str = "photos") -> tqdm:
    """A bar with rate and time left. Quick work shows none."""
    kind = tqdm if sys.stderr.isatty() else _Lines
    shape = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}, {remaining} left, {rate_noinv_fmt}]"
    return kind(
        desc=description, total=total, initial=done, unit=f" {unit}", bar_format=shape, delay=1, leave=False
    )


class Stopwatch:
    """Seconds by part. Time in a part within another counts for the inner one alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._counted = 0.0

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        start, counted = time.perf_counter(), self._counted
        yield
        own = time.perf_counter() - start - (self._counted - counted)
        self.seconds[name] += own
        self._counted += own


class _AboveTheBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


def show_notes() -> None:
    """Print leafjax's notes on standard error. The command does; a program sets up `logging` as it likes."""
    log.addHandler(_AboveTheBars())
    log.setLevel(logging.INFO)
    log.propagate = False
