"""Training: from a config to a run folder."""

import os
import platform
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict

from leafjax.config import checked, is_extendable
from leafjax.data.dataset import Dataset, load_dataset
from leafjax.data.splits import describe_split, split
from leafjax.errors import LeafjaxError, unknown
from leafjax.models.precision import resolve_precision
from leafjax.models.registry import architecture, check_image_size
from leafjax.progress import log
from leafjax.reports.run import write_run_report
from leafjax.runs.folder import RunFolder
from leafjax.training.mesh import is_leader, leaders_word, make_mesh
from leafjax.training.outputs import write_split
from leafjax.training.start import starting_model
from leafjax.training.trainer import Trainer
from leafjax.workflows.finish import finish
from leafjax.workflows.interrupts import no_interrupt_lost

_PACKAGES = ("leafjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy", "pillow")


@no_interrupt_lost()
def train(config: ConfigDict, workdir: str | os.PathLike) -> dict[str, Any]:
    """Train, or go on training, in `workdir`. Returns the contents of its metrics.json."""
    config, run = check_run(config), RunFolder(workdir)
    mesh = make_mesh(config.train.devices)
    check_workdir(config, run.path)
    if is_leader():
        run.check(config)

    data, dataset = config.data, dataset_of(config)
    subsets = split(dataset, data.split, data.fractions, data.split_seed)
    if config.train.keep == "best" and "validation" not in subsets:
        raise LeafjaxError("train.keep is 'best', which needs validation photos: see data.fractions.")
    facts = {"data": _describe_data(dataset, subsets, config), **_describe_machine(mesh, config)}

    with run.locked() if is_leader() else nullcontext():
        if is_leader():
            run.check(config, facts["data"])
        if leaders_word(is_leader() and run.is_finished(config)):
            log.info(f"{run.path} is finished already.")
            results = run.results()
        else:
            log.info(_announcement(facts))
            results = _train(config, run, dataset, subsets, mesh, facts)
        if is_leader() and not run.report.exists():
            write_run_report(run)
    return results


def check_run(config: ConfigDict) -> ConfigDict:
    """The checked config, once its keys are known to fit each other and the network."""
    config = checked(config)
    network = architecture(config.model.name)
    check_image_size(config.model.name, config.data.image_size or network.image_size)
    if config.model.freeze not in (choices := ("none", "trunk", *network.stage_names)):
        raise unknown(f"model.freeze for {config.model.name}", config.model.freeze, choices)
    if epochs := config.train.score_epochs:
        if max(epochs) > config.train.epochs:
            raise LeafjaxError(
                f"train.score_epochs has {max(epochs)}, but train.epochs is {config.train.epochs}."
            )
        if config.train.keep != "last" or not is_extendable(config):
            raise LeafjaxError(
                "train.score_epochs needs a constant rate, one image size and train.keep='last'."
            )
    return config


def check_workdir(config: ConfigDict, workdir: Path) -> None:
    source = Path(config.data.source).expanduser()
    if source.is_dir() and workdir.resolve().is_relative_to(source.resolve()):
        raise LeafjaxError(f"the workdir {workdir} lies inside the data folder {source}. Choose another.")


def dataset_of(config: ConfigDict) -> Dataset:
    data = config.data
    size = data.image_size or architecture(config.model.name).image_size
    return load_dataset(
        data.source, size, classes=data.classes, max_per_class=data.max_per_class, class_caps=data.class_caps
    )


def _train(
    config: ConfigDict,
    run: RunFolder,
    dataset: Dataset,
    subsets: np.ndarray,
    mesh: Mesh,
    facts: dict[str, Any],
) -> dict[str, Any]:
    from leafjax.training.loop import fit  # not before it is needed: importing Orbax sets up `logging`

    model = starting_model(config, dataset, subsets)
    if is_leader():
        run.begin(config, **facts)
        write_split(run, dataset, subsets)
    trainer = Trainer(config, model, dataset, subsets, mesh)
    weights, progress = fit(trainer, run)
    known = {"kept_epoch": progress.kept_epoch, "epochs": progress.scores, "data": facts["data"]}
    return finish(run, trainer, model, weights, known)


def _describe_data(dataset: Dataset, subsets: np.ndarray, config: ConfigDict) -> dict[str, Any]:
    return {
        "fingerprint": dataset.fingerprint,
        "synthetic": dataset.synthetic,
        "classes": list(dataset.classes),
        "photos": len(dataset.paths),
        "unreadable": len(dataset.unreadable),
        "subsets": {name: int(np.sum(subsets == name)) for name in ("train", "validation", "test", "unused")},
        "split": describe_split(dataset, config.data.split),
        "rules": dataset.rules,
    }


def _describe_machine(mesh: Mesh, config: ConfigDict) -> dict[str, Any]:
    return {
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "devices": [device.device_kind for device in mesh.devices.flat],
        "precision": resolve_precision(config.precision),
    }


def _announcement(facts: dict[str, Any]) -> str:
    data, devices = facts["data"], facts["devices"]
    counts = ", ".join(f"{count:,} {name}" for name, count in data["subsets"].items() if count)
    return (
        f"{data['photos']:,} {'synthetic ' * data['synthetic']}photos in {len(data['classes'])} classes: {counts}.\n"
        f"{data['split']}\nTraining on {len(devices)} x {devices[0]} in {facts['precision']}."
    )
