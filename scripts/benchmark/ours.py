"""leafjax's side of the benchmark, through the classes that `leafjax train` and `predict` use."""

import itertools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from leafjax.cli.process import prepare_process
from scripts.benchmark.timing import CLASSES, images_per_second

prepare_process()

import jax

import leafjax
from leafjax.data.dataset import Dataset
from leafjax.inference.model import Model
from leafjax.training.material import gather
from leafjax.training.mesh import make_mesh, replicate
from leafjax.training.start import starting_model
from leafjax.training.trainer import Trainer

ON_CPU = jax.default_backend() == "cpu"


def noise(count: int, size: int) -> Dataset:
    names = [str(number) for number in range(count)]
    return Dataset(
        paths=names,
        labels=np.arange(count, dtype=np.int32) % CLASSES,
        classes=tuple("abcdefghij"),
        digests=names,
        groups=names,
        signatures=[""] * count,
        rules={},
        given_subsets=[],
        pixels=np.random.default_rng(0).integers(256, size=(count, size, size, 3), dtype=np.uint8),
        unreadable={},
        fingerprint="noise",
        pixel_key="noise",
        seconds=0.0,
        synthetic=False,
    )


def prepare(task: dict[str, Any], photos: int, changes: dict[str, Any]) -> tuple[Model, Trainer]:
    settings = {"model.name": task["network"], "model.weights": "none", "train.batch_size": task["batch"]}
    # Random weights must not diverge, as arithmetic on NaN has a speed of its own.
    settings |= {"train.epochs": 1, "train.min_epoch_steps": 400, "optimizer.learning_rate": 1e-6}
    config = leafjax.get_config(task["recipe"], settings | changes)
    dataset, subsets = noise(photos, task["size"]), np.full(photos, "validation")
    model = starting_model(config, dataset, subsets)
    trainer = Trainer(config, model, dataset, np.where(np.arange(photos) % 2, subsets, "train"), make_mesh(1))
    trainer.rows["validation"] = np.arange(photos)
    return model, trainer


def steps_of(trainer: Trainer) -> Callable[[], int]:
    state = replicate(trainer.first_state(), trainer.mesh)
    blocks = itertools.chain.from_iterable(map(trainer.blocks, itertools.repeat(0)))

    def block() -> int:
        nonlocal state
        steps, batches = next(blocks)
        state, figures = trainer.train(state, steps, batches)
        figures.block_until_ready()
        return len(steps) * trainer.order.batch_size

    return block


def fine_tuning(task: dict[str, Any]) -> dict[str, float]:
    model, trainer = prepare(task, 2 * task["batch"], {})
    steps = steps_of(trainer)
    figures = {"start": time.time() - task["started"]}
    figures["train"], figures["compile"] = images_per_second(steps)
    figures["inference"], _ = images_per_second(lambda: len(model.probabilities(trainer.dataset.pixels)))
    return figures


def frozen(task: dict[str, Any]) -> dict[str, float]:
    photos = 32 if ON_CPU else 1024
    _, trainer = prepare(task, photos, {"model.freeze": "trunk", "augmentation.method": "none"})
    figures = {part: photos / seconds for part, seconds in trainer.inputs.seconds.items() if seconds}
    figures["head"], _ = images_per_second(steps_of(trainer))
    weights = replicate(trainer.first_state().weights, trainer.mesh)
    figures["head_forward"], _ = images_per_second(
        lambda: len(trainer.outputs(weights, trainer.rows["validation"], "Validation").logits)
    )
    return figures


def on_photos(task: dict[str, Any]) -> dict[str, float]:
    """The seconds before a run's first step, and its mean rate from then on, which shows any waits for the disk."""
    config, start = leafjax.get_config(task["recipe"], {"data.source": task["source"]}), time.perf_counter()
    material = gather(config)
    figures = {"reading": time.perf_counter() - start}
    model = starting_model(config, material.dataset, material.subsets)
    steps = steps_of(Trainer(config, model, material.dataset, material.subsets, make_mesh(1)))
    steps()
    images, start = 0, time.perf_counter()
    while (seconds := time.perf_counter() - start) < task["seconds"]:
        images += steps()
    return figures | {"train": images / seconds}


def main(task: dict[str, Any]) -> dict[str, float]:
    if "source" in task:
        return on_photos(task)
    return (fine_tuning(task) if task["recipe"] == "transfer" else {}) | frozen(task)


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
