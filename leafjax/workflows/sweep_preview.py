"""A dry run: a sweep's runs, and the disk they need, worked out from shapes alone."""

import math
import shutil
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from leafjax.cache import cache_cap, cache_folder
from leafjax.data.index import Item, file_content
from leafjax.data.sources import list_source, select
from leafjax.models.create import empty_model
from leafjax.models.registry import Architecture, architecture
from leafjax.models.weights import shapes_of
from leafjax.reports.tables import Table, as_text
from leafjax.runs.experiment import label
from leafjax.runs.sweep_folder import SweepFolder
from leafjax.runs.sweep_plan import Job, Plan
from leafjax.training.material import image_size
from leafjax.training.step import frozen_pass
from leafjax.training.trainer import frozen_stages, varies_photos

# What `plantvillage` will hold, since a dry run does not download it.
_PLANTVILLAGE_BYTES = 290e6
_PLANTVILLAGE = {
    "Bacterial_spot": 2127,
    "Early_blight": 1000,
    "Late_blight": 1909,
    "Leaf_Mold": 952,
    "Septoria_leaf_spot": 1771,
    "Spider_mites Two-spotted_spider_mite": 1676,
    "Target_Spot": 1404,
    "Tomato_Yellow_Leaf_Curl_Virus": 5357,
    "Tomato_mosaic_virus": 373,
    "healthy": 1591,
}
# A run's report and pictures, and a photo's lines in its CSV files.
_RUN_BYTES, _PHOTO_BYTES = 400e3, 250


class Needs(NamedTuple):
    """Of one run, in bytes."""

    kept: float
    checkpoints: float
    cached: dict[tuple, float]  # by kind, then by what decides the entry's content


def preview(plan: Plan, jobs: list[Job], folder: SweepFolder) -> str:
    states = {job.name: folder.outcome(job)[0] for job in jobs}
    rows = [[job.name, states[job.name], label(job.epochs) if job.epochs else ""] for job in jobs]
    header = ["Run", "State", "Scored at epochs" if any(job.epochs for job in jobs) else ""]
    remaining = [job for job in jobs if states[job.name] != "finished"]
    lines = [
        as_text(Table("runs", plan.experiment.title, header, rows, text=set(header))),
        f"\n{len(jobs)} run{'s' * (len(jobs) != 1)}, of which {len(remaining)} to do.",
    ]
    if remaining and plan.experiment.task == "train":
        lines.append(_disk(plan, remaining, folder.path))
    elif remaining:
        lines.append("Disk: under 1 MB, besides the photos.")
    return "\n".join(lines)


def _disk(plan: Plan, jobs: list[Job], workdir: Path) -> str:
    _classes.cache_clear()  # the folder may have changed since an earlier call
    needs = [run_needs(job.config(plan.base)) for job in jobs]
    kept, passing = sum(need.kept for need in needs), max(need.checkpoints for need in needs)
    kinds: dict[str, float] = {}
    for (kind, *_), size in {key: size for need in needs for key, size in need.cached.items()}.items():
        kinds[kind] = kinds.get(kind, 0) + size
    free = shutil.disk_usage(next(p for p in (workdir, *workdir.absolute().parents) if p.exists())).free
    parts = ", ".join(f"{kind} {_size(size)}" for kind, size in kinds.items())
    return (
        f"Disk in {workdir}: about {_size(kept + passing)}, with {_size(free)} free"
        f"{', which is too little' * (kept + passing > free)}.\n"
        f"  models and results {_size(kept)}; checkpoints of a run under way {_size(passing)}\n"
        f"Disk in the cache, {cache_folder()}: about {_size(sum(kinds.values()))} if it is empty now.\n"
        f"  {parts}; beyond its cap of {_size(cache_cap())}, the oldest make way"
    )


def run_needs(config: ConfigDict) -> Needs:
    data, model = config.data, config.model
    selection = (data.source, data.classes, data.max_per_class, data.class_caps)
    classes, entry = _classes(*selection), architecture(model.name)
    mixed_in = sum(_classes(source, (), *selection[2:]).total() for source, _ in data.mix)
    photos, size = classes.total() + mixed_in, image_size(config)
    frozen = frozen_stages(entry.stage_names, model.freeze)
    counts = _weight_counts(entry, len(classes), model.hidden)
    weights = 4 * counts.total()
    trained = weights - 4 * sum(counts[stage] for stage in frozen)
    checkpoint = weights * (1 + (config.train.keep == "best")) + trained * (
        1 + (config.optimizer.name == "adamw")
    )

    pixels = photos * size * size * 3
    # Mixed sources are also stored as one.
    cached: dict[tuple, float] = {("photos", selection, data.mix, size): pixels * (1 + bool(data.mix))}
    masking = str(config.segmentation)
    if config.segmentation.method != "none":
        cached["masks", selection, size, masking] = pixels / 24
    if config.augmentation.method == "scenes":
        cached["masks", selection, size, "cut-outs"] = pixels / 24
    if frozen and not varies_photos(config, size):
        features = 4 * photos * _feature_count(entry, frozen, size)
        start = config.seed if model.weights == "none" else model.weights
        if features + pixels <= cache_cap():
            cached["frozen features", selection, size, masking, model.name, frozen, start] = features
    if model.weights != "none":
        cached["pretrained weights", model.name, model.weights] = 4 * entry.parameters
    if data.source == "plantvillage":
        cached["PlantVillage",] = _PLANTVILLAGE_BYTES
    # A new checkpoint is written before the last one is dropped.
    return Needs(weights + _RUN_BYTES + _PHOTO_BYTES * photos, 2 * checkpoint, cached)


def _listing(source: str) -> list[Item]:
    if source != "plantvillage":
        return list_source(source)
    unread = file_content("")
    return [
        Item(f"{name}/{number}", f"Tomato___{name}", unread)
        for name, count in _PLANTVILLAGE.items()
        for number in range(count)
    ]


@cache
def _classes(source: str, patterns: tuple, most: int, caps: tuple) -> Counter[str]:
    return Counter(item.name for item in select(_listing(source), patterns, most, caps))


@cache
def _weight_counts(entry: Architecture, classes: int, hidden: tuple[int, ...]) -> Counter[str]:
    """By stage, with the head's under "none", which is no stage's name."""
    counts = Counter[str]()
    for path, shape in shapes_of(empty_model(entry.name, classes, hidden=hidden)).items():
        counts[path.split("/")[1] if path.startswith("stages/") else "none"] += math.prod(shape)
    return counts


@cache
def _feature_count(entry: Architecture, frozen: tuple[str, ...], size: int) -> int:
    photo = jax.ShapeDtypeStruct((1, size, size, 3), np.float32)
    return nnx.eval_shape(
        lambda network, x: frozen_pass(network, frozen, x), empty_model(entry.name), photo
    ).size


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"
