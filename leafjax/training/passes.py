"""Running compiled functions, with their compilation timed apart from their work."""

import threading
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from leafjax.models.compiling import compiler_options, side_by_side
from leafjax.progress import Stopwatch, progress_bar
from leafjax.training.feed import Feed, is_cpu


def compile_on_first_call(function: Any, static: Any, watch: Stopwatch) -> Callable[..., Any]:
    """A jitted `function` with its one static argument given, for other arguments of unchanging shape."""
    executable, lock = None, threading.Lock()

    def call(*args: Any) -> Any:
        nonlocal executable
        with lock:
            if executable is None:
                with watch.part("compile"):
                    executable = function.lower(static, *args).compile(compiler_options())
        return executable(*args)

    return call


def pass_size(feed: Feed) -> int:
    """Photos in each batch when nothing is being learnt."""
    return feed.mesh.size * (32 if is_cpu(feed.mesh) else 128)


def over_rows(function: Callable[..., Any], feed: Feed, rows: np.ndarray, description: str) -> Iterator[Any]:
    """`function` of these rows of the table, batch by batch. It returns an array, or a tuple of them."""
    size = pass_size(feed)
    selections = [
        rows[np.arange(start, start + size).clip(max=len(rows) - 1)][None]
        for start in range(0, len(rows), size)
    ]
    with progress_bar(description, len(rows)) as bar:
        for number, result in enumerate(
            side_by_side(function, feed.blocks(selections, 1) if selections else ())
        ):
            count = min(size, len(rows) - number * size)
            bar.update(count)
            yield jax.tree.map(itemgetter(slice(count)), result)
