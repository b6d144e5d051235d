"""Masks and frozen features: computed once, and shared by every run that would compute the same."""

import hashlib
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from leafjax.cache import cache_cap, cached
from leafjax.data.dataset import Dataset
from leafjax.data.loader import Table
from leafjax.files import read_json, write_json
from leafjax.progress import Stopwatch, log
from leafjax.training.feed import Feed
from leafjax.training.mesh import local_mesh, replicate
from leafjax.training.passes import compile_on_first_call, over_rows, pass_size
from leafjax.training.step import Recipe, Weights, frozen_features, packed_masks


class Inputs(NamedTuple):
    columns: Table  # images, with any masks to apply and cut-outs to paste; or features
    seconds: dict[str, float]  # what they cost to make, whichever run paid


def stored_inputs(
    dataset: Dataset, recipe: Recipe, weights: Weights, network: str, *, varied: bool, cutouts: bool
) -> Inputs:
    """What the step reads. `recipe` is the one for scoring; photos that are `varied` in training have no features."""
    recipe = recipe._replace(mesh=local_mesh(recipe.mesh))
    preprocessing = recipe.preprocessing
    table = {"images": dataset.pixels, "rows": np.arange(len(dataset.pixels), dtype=np.int32)}
    seconds = {"decode": dataset.seconds, "mask": 0.0, "trunk": 0.0}
    for column, method in {
        "masks": preprocessing.segmentation,
        "cutouts": "auto" if cutouts else "none",
    }.items():
        if method != "none":
            key: Any = (dataset.pixel_key, method, preprocessing.thresholds, preprocessing.mask_version)
            masking = preprocessing._replace(segmentation=method)
            table[column], cost = _store("masks", key, table, recipe, packed_masks, masking)
            seconds["mask"] += cost
    if recipe.frozen and not varied:
        size = _result(table, frozen_features, recipe, weights).nbytes
        if size + dataset.pixels.nbytes > cache_cap():
            log.info(
                f"The frozen features ({size / 1e9:.1f} GB) would pass the cache's cap: they are not stored."
            )
        else:
            key = (dataset.pixel_key, preprocessing, network, recipe.frozen, _digest(weights, recipe.frozen))
            arguments = (recipe, replicate(weights, recipe.mesh))
            features, seconds["trunk"] = _store("features", key, table, recipe, frozen_features, *arguments)
            table = {"features": features, "rows": table["rows"]}
    return Inputs(table, seconds)


def _digest(weights: Weights, frozen: tuple[str, ...]) -> str:
    hasher = hashlib.sha256()
    for leaf in weights.of_stages(frozen):
        hasher.update(np.ascontiguousarray(leaf).data)
    return hasher.hexdigest()


class _Column(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _result(table: Table, function: Any, *arguments: Any) -> _Column:
    """The shape and type of `function`'s results over the whole table."""
    block = {
        name: jax.ShapeDtypeStruct((1, 1, *column.shape[1:]), column.dtype) for name, column in table.items()
    }
    row = function.eval_shape(*arguments, block)
    return _Column((len(table["rows"]), *row.shape[1:]), np.dtype(row.dtype))


def _store(
    kind: str,
    key: Any,
    table: Table,
    recipe: Recipe,
    function: Callable[..., Any],
    static: Any,
    *arguments: Any,
) -> tuple[np.ndarray, float]:
    """`function` of every row of the table, mapped from the cache, and its cost. A killed build goes on."""
    column = _result(table, function, static, *arguments)
    rows = table["rows"]

    def build(folder: Path) -> float:
        mark, watch = folder / "progress.json", Stopwatch()
        done, watch.seconds[kind] = read_json(mark) if mark.exists() else (0, 0.0)
        feed = Feed(table, recipe.mesh)
        compute = partial(compile_on_first_call(function, static, watch), *arguments)
        batches = over_rows(compute, feed, rows[done:], kind.capitalize())
        with (folder / "rows.bin").open("ab") as file:
            file.truncate(done * column.nbytes // len(rows))
            for _ in range(done, len(rows), pass_size(feed)):
                with watch.part(kind):
                    batch = next(batches)
                    file.write(np.ascontiguousarray(batch).data)
                    file.flush()
                done += len(batch)
                write_json(mark, (done, watch.seconds[kind]))
        return watch.seconds[kind]

    entry = cached(kind, key, build, size=column.nbytes)
    return np.memmap(entry.folder / "rows.bin", column.dtype, "r", shape=column.shape), entry.seconds
