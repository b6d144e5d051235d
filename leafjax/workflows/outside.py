"""Outside sets: the sources in `data.outside`, which a run is scored on and never learns from."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from ml_collections import ConfigDict

from leafjax.cache import digest
from leafjax.data.dataset import load_dataset
from leafjax.errors import LeafjaxError
from leafjax.files import remove, write_json
from leafjax.inference.learnt import already_learnt, learnt_from
from leafjax.inference.model import load
from leafjax.inference.scoring import matched_labels, set_exam
from leafjax.runs.folder import RunFolder
from leafjax.training.material import Material, image_size


def check_outside(config: ConfigDict, material: Material) -> None:
    """Refuse, before any training, a set that cannot be read, has a class that matches none, or is all learnt."""
    for source in config.data.outside:
        learnt = learnt_from(material.dataset, material.subsets, config.data.split)
        learnt += material.earlier.learnt if material.earlier else ()
        try:
            dataset = load_dataset(source, image_size(config))
            labels = matched_labels(dataset, material.dataset.classes, config.data.class_map)
            if already_learnt(dataset, learnt)[labels >= 0].all():
                raise LeafjaxError("the model would learn from all its photos, leaving none to score.")
        except LeafjaxError as error:
            raise LeafjaxError(f"data.outside, {source}: {error}") from error


def unscored_outside(run: RunFolder, config: ConfigDict) -> dict[str, dict[str, str]]:
    """By name, the `source` and `fingerprint` of each set that a finished run has not been scored on as it is now."""
    scored, wanted = run.results().get("outside", {}), {}
    for name, source in _named(config.data.outside).items():
        dataset = load_dataset(source, image_size(config))
        pairs = sorted(pair for pair in config.data.class_map if pair[0] in dataset.classes)
        if (fingerprint := digest(dataset.fingerprint, pairs)) != scored.get(name, {}).get("fingerprint"):
            wanted[name] = {"source": source, "fingerprint": fingerprint}
    return wanted


def score_outside(run: RunFolder, config: ConfigDict) -> dict[str, Any]:
    """Add what it lacks to a finished run's metrics.json, and return that. A report that this outdates is removed."""
    results = run.results()
    for name, identity in unscored_outside(run, config).items():
        exam = set_exam(load([run.model]), identity["source"], class_map=config.data.class_map)
        results.setdefault("outside", {})[name] = exam.scores() | identity
        remove(run.report)
        write_json(run.metrics, results)
    return results


def _named(sources: Sequence[str]) -> dict[str, str]:
    """Each under the last part of its path, or all of it where that would not tell two apart."""
    short = {source: PurePath(source).name or source for source in sources}
    return {source if [*short.values()].count(name) > 1 else name: source for source, name in short.items()}
