"""An experiment: a base config, the axes along which it varies, and the seeds."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from leafjax.config import KEYS, checked, run_file
from leafjax.errors import LeafjaxError, unknown

Settings = dict[str, Any]  # a value for each axis
Values = Iterable[Any] | Callable[[ConfigDict], Iterable[Any]]

# One seed sets both, so that arms meet on the same splits.
SEED_KEYS = ("seed", "data.split_seed")
METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
    "f1": "F1",
    "f1_of_means": "F1 of means",
    "mcc": "MCC",
}
_TIMES = ("train_seconds", "test_seconds", "total_seconds")


@dataclass(kw_only=True)
class Experiment:
    """Each combination of the axes' values is an arm, which is run once for each seed.

    An axis is a config key with its values, or with a function from the config to its values.
    """

    config: ConfigDict
    axes: Mapping[str, Values]
    seeds: int = 5  # how many, from 0
    title: str = ""
    tune: Mapping[str, Values] = field(default_factory=dict)  # chosen in each arm on validation data
    baseline: Mapping[str, Any] = field(default_factory=dict)  # an axis's first value, unless given here
    metric: str = "accuracy"  # by which arms are compared and tuned
    published: str | os.PathLike | None = None  # a TOML file of figures to show beside the results
    task: str = "train"  # or "masks": score segmentation against references, and train nothing

    def __post_init__(self) -> None:
        if not isinstance(self.config, ConfigDict | Mapping):
            raise LeafjaxError('config must be a config, such as leafjax.get_config("fast").')
        self.config = checked(self.config)
        if not (isinstance(self.axes, Mapping) and isinstance(self.tune, Mapping) and self.axes):
            raise LeafjaxError('axes and tune are keys with their values, such as {"train.epochs": (5, 10)}.')
        for key in (*self.axes, *self.tune):
            checked({}, {key: KEYS.get(key, [None])[0]})  # refuses an unknown key
            if key in SEED_KEYS:
                raise LeafjaxError(f"{key} cannot be an axis: seeds sets it.")
            if key in self.axes and key in self.tune:
                raise LeafjaxError(f"{key} is in both axes and tune.")
        self.axes = {key: _listed(key, values) for key, values in self.axes.items()}
        self.tune = {key: _listed(key, values) for key, values in self.tune.items()}
        for key, value in self.baseline.items():
            if key not in self.axes:
                raise unknown("axis in baseline", key, self.axes)
            if plain(key, value) not in (values := self.values(key, self.config)):
                raise not_on_axis(key, plain(key, value), values)
        self.baseline = {key: plain(key, value) for key, value in self.baseline.items()}
        self.seeds = seed_count(self.seeds)
        if self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        if self.task not in ("train", "masks"):
            raise unknown("task", self.task, ("train", "masks"))

    @property
    def varied(self) -> list[str]:
        return [*self.axes, *self.tune]

    def values(self, key: str, config: ConfigDict) -> tuple:
        """The values of an axis, or of a tuned key, under this config."""
        values = {**self.axes, **self.tune}[key]
        if not callable(values):
            return tuple(values)
        try:
            return _distinct(key, values(config))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise LeafjaxError(f"the function that gives the values of {key} failed: {error!r}") from error


def load_experiment(name: str | os.PathLike) -> Experiment:
    """A shipped experiment by name, or the one that a file's `get_experiment()` returns."""
    experiment = run_file("experiment", name, "get_experiment")
    if not isinstance(experiment, Experiment):
        raise LeafjaxError(f"{name}: get_experiment() must return a leafjax.Experiment.")
    experiment.title = experiment.title or Path(name).stem
    return experiment


def seed_count(seeds: Any) -> int:
    if not isinstance(seeds, int) or not 1 <= seeds <= 1000:
        raise LeafjaxError(f"seeds must be how many to run, from 1 to 1000, not {seeds!r}.")
    return seeds


def plain(key: str, value: Any) -> Any:
    """A value in its one form, whether it was typed, written in Python or read from JSON."""
    return KEYS[key][1](key, value)


def typed_values(key: str, given: Any) -> tuple:
    """The values in `a,b`. Where one value is itself several things, as data.fractions is, commas do not part it."""
    if isinstance(KEYS[key][0], tuple):
        return (plain(key, given),)
    if isinstance(given, str):
        given = [part.strip(" '\"") for part in given.strip("()[] ,").split(",")] if "," in given else given
    return _distinct(key, given if isinstance(given, list | tuple) else [given])


def label(value: Any) -> str:
    """A value as it would be typed."""
    if isinstance(value, tuple | list):
        items = (
            "=".join(map(label, item)) if isinstance(item, tuple | list) else label(item) for item in value
        )
        return ", ".join(items) or "()"
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def describe(settings: Settings) -> str:
    return " ".join(f"{key}={label(value)}" for key, value in settings.items())


def not_on_axis(key: str, value: Any, values: Sequence[Any]) -> LeafjaxError:
    if all(isinstance(item, int | float) for item in (value, *values)):
        nearest = min(values, key=lambda item: abs(item - value))
        return LeafjaxError(
            f"{key} is never {label(value)} in this experiment. Did you mean {label(nearest)}? "
            f"Its values are {', '.join(map(label, values))}."
        )
    return unknown(f"value of {key}", label(value), map(label, values))


def _listed(key: str, values: Values) -> Values:
    return values if callable(values) else _distinct(key, values)


def _distinct(key: str, values: Any) -> tuple:
    if isinstance(values, str) or not isinstance(values, Iterable) or not (items := list(values)):
        raise LeafjaxError(f"{key} needs a list of values, not {values!r}.")
    return tuple(dict.fromkeys(plain(key, item) for item in items))


def read_published(experiment: Experiment) -> dict[str, Any] | None:
    """The published figures: `source`, `photos`, `notes`, `columns` and `rows`, with numbers as they were printed."""
    if experiment.published is None:
        return None
    path = Path(experiment.published)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=str)
        rows = [dict(zip(content["columns"], row, strict=True)) for row in content["rows"]]
        for row in rows:
            row |= {key: plain(key, row[key]) for key in experiment.axes}
        for name in content["columns"] if experiment.task == "train" else ():
            if name not in (known := (*experiment.axes, *METRICS, *_TIMES)):
                raise unknown(f"column in {path}", name, known)
        return {"photos": None, "notes": []} | content | {"source": content["source"], "rows": rows}
    except (KeyError, ValueError, TypeError) as error:
        raise LeafjaxError(
            f"{path} must be TOML with a source, columns that include the axes, and rows as long as those: {error!r}"
        ) from error
