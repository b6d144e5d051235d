"""Training: from a config to a run folder."""

import os
import platform
from contextlib import nullcontext
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from jax.sharding import Mesh
from ml_collections import ConfigDict

from leafjax.config import checked, is_extendable
from leafjax.data.splits import SUBSETS
from leafjax.errors import LeafjaxError, unknown
from leafjax.files import read_records
from leafjax.models.precision import resolve_precision
from leafjax.models.registry import architecture, check_image_size
from leafjax.progress import log
from leafjax.reports.run import write_run_report
from leafjax.runs.folder import RunFolder
from leafjax.training.material import Material, gather, image_size, source_names
from leafjax.training.mesh import is_leader, leaders_word, make_mesh
from leafjax.training.outputs import write_predictions, write_results, write_split
from leafjax.training.scoring import score
from leafjax.training.start import starting_model
from leafjax.training.trainer import Trainer
from leafjax.workflows.interrupts import no_interrupt_lost
from leafjax.workflows.outside import check_outside, score_outside

_PACKAGES = ("leafjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "grain", "numpy", "pillow")


@no_interrupt_lost()
def train(config: ConfigDict, workdir: str | os.PathLike) -> dict[str, Any]:
    """Train, or go on training, in `workdir`. Returns the contents of its metrics.json."""
    config, run = check_run(config), RunFolder(workdir)
    mesh = make_mesh(config.train.devices)
    check_workdir(config, run.path)
    if is_leader():
        run.check(config)

    material = _as_split_before(gather(config), run)
    if config.train.keep == "best" and "validation" not in material.subsets:
        raise LeafjaxError("train.keep is 'best', which needs validation photos: see data.fractions.")
    check_outside(config, material)
    facts = {"data": _describe_data(material), **_describe_machine(mesh, config)}

    with run.locked() if is_leader() else nullcontext():
        if is_leader():
            run.check(config, facts["data"])
        if leaders_word(is_leader() and run.is_finished(config)):
            log.info(f"{run.path} is finished already.")
            results = run.results()
        else:
            log.info(_announcement(facts))
            results = _train(config, run, material, mesh, facts)
        if is_leader():
            results = score_outside(run, config)
            if not run.report.exists():
                write_run_report(run)
    return results


def check_run(config: ConfigDict) -> ConfigDict:
    """The checked config, once its keys are known to fit each other and the network."""
    config = checked(config)
    network = architecture(config.model.name)
    check_image_size(config.model.name, image_size(config))
    if config.model.freeze not in (choices := ("none", "trunk", *network.stage_names)):
        raise unknown(f"model.freeze for {config.model.name}", config.model.freeze, choices)
    if len(set(names := source_names(config))) < len(names):
        raise LeafjaxError("data.mix names a source twice, or names data.source, whose weight is always 1.")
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
    for source in (Path(name).expanduser() for name in (*source_names(config), *config.data.outside)):
        if source.is_dir() and workdir.resolve().is_relative_to(source.resolve()):
            raise LeafjaxError(f"the workdir {workdir} lies inside the data folder {source}. Choose another.")


def _train(
    config: ConfigDict, run: RunFolder, material: Material, mesh: Mesh, facts: dict[str, Any]
) -> dict[str, Any]:
    from leafjax.training.loop import fit  # not before it is needed: importing Orbax sets up `logging`

    dataset, subsets = material.dataset, material.subsets
    model = starting_model(config, dataset, subsets, material.earlier)
    if is_leader():
        run.begin(config, **facts)
        write_split(run, dataset, subsets)
    trainer = Trainer(config, model, dataset, subsets, mesh, material.sources)
    weights, progress = fit(trainer, run)
    known = {"kept_epoch": progress.kept_epoch, "epochs": progress.scores, "data": facts["data"]}
    scored = score(trainer, weights)
    model.temperature, model.reference = scored.temperature, scored.reference
    results = scored.results | known
    if is_leader():
        write_predictions(run, dataset, scored.rows, scored.answers.probabilities)
        write_results(run, model, weights, results)
    return results


def _as_split_before(material: Material, run: RunFolder) -> Material:
    """A run that has learnt something keeps its split, even if this release would group its photos otherwise."""
    begun = run.split.exists() and run.has_checkpoint()
    if not begun or run.record()["data"]["fingerprint"] != material.dataset.fingerprint:
        return material
    subsets = np.array([row["subset"] for row in read_records(run.split)], material.subsets.dtype)
    if len(subsets) != len(material.subsets):
        raise LeafjaxError(
            f"{run.split} is damaged: it has {len(subsets)} photos, not {len(material.subsets)}."
        )
    return replace(material, subsets=subsets)


def _describe_data(material: Material) -> dict[str, Any]:
    dataset = material.dataset
    return {
        "fingerprint": dataset.fingerprint,
        "sources_fingerprint": material.sources_fingerprint,
        "synthetic": dataset.synthetic,
        "classes": list(dataset.classes),
        "photos": len(dataset.paths),
        "unreadable": len(dataset.unreadable),
        "subsets": {name: int(np.sum(material.subsets == name)) for name in SUBSETS},
        "left_out": material.left_out,
        "split": material.description,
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
