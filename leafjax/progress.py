"""Progress bars and notes, on standard error."""

import logging
import sys

from tqdm import tqdm

log = logging.getLogger("leafjax")


def progress_bar(description: str, total: int, *, done: int = 0, unit: str = "photos") -> tqdm:
    """A bar with rate and time left. Quick work shows none, and a log file gets a line each half minute."""
    live = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=f" {unit}",
        delay=1 if live else 10,
        mininterval=0.2 if live else 30,
        maxinterval=30,
        leave=not live,
        dynamic_ncols=True,
    )
