"""From an experiment and what the command line adds to it, to the list of runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ml_collections import ConfigDict

from leafjax.cache import digest
from leafjax.config import checked, flattened, is_extendable
from leafjax.errors import LeafjaxError, unknown
from leafjax.progress import log
from leafjax.runs.experiment import SEED_KEYS, Experiment, Settings, label, not_on_axis, typed_values
from leafjax.runs.folder import FREE_KEYS

EPOCHS = "train.epochs"
_PHOTO_KEYS = ("data.source", "data.classes", "data.max_per_class", "data.class_caps", "data.mix")
_MOST_RUNS = 10_000
_LONGEST_VALUE, _LONGEST_NAME = 40, 200


@dataclass
class Job:
    """One run. It serves several arms if they differ only in the epoch at which they are scored."""

    arm: str  # the name of its folder, above the seed's
    seed: int
    settings: Settings
    epochs: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.arm}/seed={self.seed}"

    @property
    def photos(self) -> str:
        """The same for runs that read the same photos."""
        return folder_name({key: self.settings[key] for key in _PHOTO_KEYS if key in self.settings})

    def config(self, base: ConfigDict, scored: Sequence[int] = ()) -> ConfigDict:
        """`scored` are the epochs at which the run has been scored before, and which it must keep."""
        settings = self.settings | dict.fromkeys(SEED_KEYS, self.seed)
        if self.epochs:
            epochs = sorted({*self.epochs, *scored, *base.train.score_epochs})
            settings |= {EPOCHS: epochs[-1], "train.score_epochs": epochs}
        return checked(base, settings)


@dataclass
class Plan:
    experiment: Experiment
    base: ConfigDict
    values: dict[str, list[Any]]  # of each varied key, in the experiment's order
    jobs: list[Job]  # seed by seed, so that a half-finished sweep can be compared

    def share(self, index: int, count: int) -> list[Job]:
        """A shard's runs. Each arm's seeds are dealt round, so no shard is left with all the slow network's."""
        dealt = {job.name for job in sorted(self.jobs, key=lambda job: (job.arm, job.seed))[index::count]}
        return [job for job in self.jobs if job.name in dealt]


def make_plan(
    experiment: Experiment, overrides: Mapping[str, Any], seeds: int, only: Mapping[str, Sequence[Any]]
) -> Plan:
    """An override of a varied key replaces its values; `only` picks among them."""
    for key in overrides.keys() & SEED_KEYS:
        raise LeafjaxError(f"a sweep sets {key} itself. Use --seeds=N, or --only=seed=I for one of them.")
    varied = experiment.varied
    base = checked(experiment.config, {key: value for key, value in overrides.items() if key not in varied})
    points: list[Settings] = [{}]
    values = {}
    for key in varied:
        own = [experiment.values(key, checked(base, point)) for point in points]
        used = [typed_values(key, overrides[key])] * len(points) if key in overrides else own
        if key in overrides:
            log.info(f"{key} takes the values given, in place of the experiment's own.")
        values[key] = list(dict.fromkeys(value for row in (*own, *used) for value in row))
        if sum(map(len, used)) * seeds > _MOST_RUNS:
            raise LeafjaxError(f"this sweep would have more than {_MOST_RUNS:,} runs. Split it into several.")
        points = [point | {key: value} for point, row in zip(points, used, strict=True) for value in row]

    chosen = _narrowed([point | {"seed": seed} for seed in range(seeds) for point in points], only)
    folds = {
        tuple(point.values()): EPOCHS in point and _is_foldable(checked(base, point)) for point in points
    }
    jobs: dict[str, Job] = {}
    for settings in chosen:
        seed = settings.pop("seed")
        epochs = [settings.pop(EPOCHS)] if folds[tuple(settings.values())] else []
        job = Job(folder_name(settings) or "epochs", seed, settings)
        jobs.setdefault(job.name, job).epochs += epochs
    return Plan(experiment, base, values, list(jobs.values()))


def _is_foldable(config: ConfigDict) -> bool:
    """Whether a short run is the start of a long one."""
    return is_extendable(config) and config.train.keep == "last"


def _narrowed(points: list[Settings], only: Mapping[str, Sequence[Any]]) -> list[Settings]:
    wanted = {}
    for key, given in only.items():
        if key not in points[0]:
            raise unknown("key in --only", key, points[0])
        known = list(dict.fromkeys(point[key] for point in points))
        # A value that has a comma of its own is not a list.
        wanted[key] = [v for item in given for v in ((item,) if item in known else typed_values(key, item))]
        for value in wanted[key]:
            if value not in known:
                raise not_on_axis(key, value, known)
    if kept := [point for point in points if all(point[key] in wanted[key] for key in wanted)]:
        return kept
    raise LeafjaxError("no run of this experiment has all the values that --only asks for.")


def changes(plan: Plan) -> dict[str, list[str]]:
    """Where overrides have changed the recipe or the data: the experiment's value, and the one used."""
    own, used = flattened(plan.experiment.config), flattened(plan.base)
    keys = [key for key in own if own[key] != used[key] and (key in _PHOTO_KEYS or key not in FREE_KEYS)]
    return {key: [label(own[key]), label(used[key])] for key in keys}


def folder_name(settings: Settings) -> str:
    """Readable, legal everywhere, and different for different settings even where letter case is ignored."""
    name = ",".join(f"{key}={_safe(settings[key])}" for key in sorted(settings))
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}~{digest(name)[:8]}"


def _safe(value: Any) -> str:
    text = label(value)
    if isinstance(value, tuple) and all(isinstance(item, int | float) for item in value):
        return text.replace(", ", "_").replace("()", "none")
    safe = re.sub(r"[^a-z0-9._-]+", "-", text.lower())[-_LONGEST_VALUE:].strip(".")
    is_exact = not isinstance(value, str | tuple) or safe == value
    return safe if is_exact else f"{safe.strip('-')}~{digest(value)[:8]}"
