"""Orbax checkpoints by step. They hold plain arrays, so a run resumes on any number of devices."""

import logging
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import orbax.checkpoint as ocp

from leafjax.errors import LeafjaxError
from leafjax.files import writing_to
from leafjax.training.mesh import leaders_word

Tree = TypeVar("Tree")

# Saving waits this many times its own duration, which holds its cost to 2%, within these bounds in seconds.
_PATIENCE, _SHORTEST_WAIT, _LONGEST_WAIT = 50, 10, 180


def _is_news(record: logging.LogRecord) -> bool:
    """Without OCDBT, Orbax warns at each save that it has no OCDBT files to merge."""
    return "Skipping merge of OCDBT" not in str(record.msg)


class Checkpoints:
    def __init__(self, folder: Path, every: int):
        """`every` is the number of steps between checkpoints; with 0 they are saved by the clock."""
        self._folder = folder
        self._every = every
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        # TensorStore would take a backslash for a slash, and write somewhere else.
        if re.search(r"[\\\ud800-\udfff]", folder.resolve().as_posix()):
            raise LeafjaxError(
                f"checkpoints cannot be kept in {folder.resolve()}, as the path has a backslash or is not UTF-8. "
                "Choose another workdir."
            )
        handlers = ocp.handlers.DefaultCheckpointHandlerRegistry()
        logging.getLogger("absl").addFilter(_is_news)
        # Orbax's OCDBT format is still read, but cannot be written below a folder with brackets in its name.
        arrays, progress = ocp.StandardCheckpointHandler(use_ocdbt=False), ocp.JsonCheckpointHandler()
        for kind in (ocp.args.StandardSave, ocp.args.StandardRestore):
            handlers.add("arrays", kind, arrays)
        for kind in (ocp.args.JsonSave, ocp.args.JsonRestore):
            handlers.add("progress", kind, progress)
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options, handler_registry=handlers)
        self._next_time = time.monotonic() + _SHORTEST_WAIT

    def progress(self) -> dict[str, Any] | None:
        """What was saved beside the latest checkpoint's arrays."""
        return None if self._manager.latest_step() is None else self._restore(progress=ocp.args.JsonRestore())

    def arrays(self, like: Tree) -> Tree:
        leaves, structure = jax.tree.flatten(like)
        sizes = np.cumsum([np.size(leaf) for leaf in leaves])
        packed = self._restore(arrays=ocp.args.StandardRestore({"packed": np.zeros(sizes[-1], np.uint32)}))[
            "packed"
        ]
        parts = zip(np.split(packed, sizes[:-1]), leaves, strict=True)
        return jax.tree.unflatten(
            structure, [part.view(leaf.dtype).reshape(leaf.shape) for part, leaf in parts]
        )

    def _restore(self, **item: ocp.args.CheckpointArgs) -> Any:
        try:
            return self._manager.restore(self._manager.latest_step(), args=ocp.args.Composite(**item))[
                next(iter(item))
            ]
        except (ValueError, OSError, KeyError) as error:
            raise LeafjaxError(
                f"the checkpoint in {self._folder} cannot be read. Delete that folder to train from the start."
            ) from error

    def discard(self) -> None:
        for step in self._manager.all_steps():
            self._manager.delete(step)

    def is_due(self, steps: range) -> bool:
        """Whether to save after these steps."""
        if self._every:
            return steps.stop // self._every > steps.start // self._every
        return leaders_word(time.monotonic() > self._next_time)

    def save(self, step: int, arrays: Any, progress: dict[str, Any]) -> None:
        start = time.monotonic()
        # One array, as Orbax spends milliseconds on each, and a network with its optimizer has thousands.
        packed = np.concatenate([np.ravel(leaf).view(np.uint32) for leaf in jax.tree.leaves(arrays)])
        items = {"arrays": ocp.args.StandardSave({"packed": packed}), "progress": ocp.args.JsonSave(progress)}
        try:
            # On another thread, so that Ctrl-C waits for the checkpoint and does not land in Orbax's event loop.
            with writing_to(self._folder), ThreadPoolExecutor(1) as pool:
                pool.submit(self._manager.save, step, args=ocp.args.Composite(**items)).result()
        except ValueError as error:  # how TensorStore reports a full disk
            cause = str(error).partition(" [source locations")[0].rpartition(": ")[2].partition(" [")[0]
            raise LeafjaxError(f"cannot save a checkpoint in {self._folder}: {cause}.") from error
        end = time.monotonic()
        self._next_time = end + float(np.clip(_PATIENCE * (end - start), _SHORTEST_WAIT, _LONGEST_WAIT))
