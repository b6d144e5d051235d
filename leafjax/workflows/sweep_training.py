"""A sweep's runs, where each trains a model."""

import gc
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from leafjax.config import checked, flattened
from leafjax.errors import LeafjaxError
from leafjax.progress import log
from leafjax.runs.experiment import METRICS
from leafjax.runs.folder import RunFolder
from leafjax.runs.sweep_plan import Plan
from leafjax.training.material import gather, read_sources, sources_fingerprint
from leafjax.workflows.outside import check_outside, unscored_outside
from leafjax.workflows.train import check_run, check_workdir, train

# Runs that differ only in these use the same compiled steps.
_NOT_COMPILED = ("data.split", "data.fractions", "optimizer.learning_rate", "train.epochs", "train.imbalance")
# JAX keeps every step that it has compiled. Beyond this many kinds of run, they are let go.
_KINDS_KEPT = 4


class Training:
    def __init__(self, plan: Plan, one_device: bool):
        self._experiment = plan.experiment
        self._one_device = one_device
        self._compiled: set[tuple] = set()

    def check(self, config: ConfigDict, workdir: Path) -> None:
        check_workdir(check_run(config), workdir)
        if self._one_device and config.train.devices > 1:
            raise LeafjaxError(f"a shard takes one device, but train.devices is {config.train.devices}.")
        if (self._experiment.tune or config.train.keep == "best") and not config.data.fractions[1]:
            choice = " and ".join(self._experiment.tune) or "the epoch to keep"
            raise LeafjaxError(f"choosing {choice} needs validation photos, and data.fractions leaves none.")

    def photos(self, config: ConfigDict) -> dict[str, Any]:
        parts = read_sources(config)
        if config.data.outside:
            check_outside(config, gather(config))
        return {
            "fingerprint": sources_fingerprint(config, parts),
            "photos": sum(len(part.paths) for part in parts),
            "source": config.data.source,
            "synthetic": all(part.synthetic for part in parts),
        }

    def is_finished(self, config: ConfigDict, run: RunFolder) -> bool:
        run.check(config)
        return run.is_finished(config) and run.report.exists() and not unscored_outside(run, config)

    def run(self, config: ConfigDict, run: RunFolder) -> dict[str, Any]:
        settings = flattened(config)
        kind = tuple(settings[key] for key in self._experiment.varied if key not in _NOT_COMPILED)
        if kind not in self._compiled and len(self._compiled) == _KINDS_KEPT:
            jax.clear_caches()
            self._compiled.clear()
        self._compiled.add(kind)
        # The last run's arrays hang on in reference cycles, and Python's collector does not know their size.
        gc.collect()
        results = train(checked(config, {"train.devices": 1} if self._one_device else {}), run.path)
        metric = self._experiment.metric
        log.info(f"Test {METRICS[metric]}: {results['test'][metric]:.4f}\n")
        return results
