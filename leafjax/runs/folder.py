"""A run folder: its files, and the rule that it belongs to one config, one data set and one process."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from leafjax.config import checked, flattened, is_extendable
from leafjax.errors import LeafjaxError
from leafjax.files import read_json, remove, write_json
from leafjax.runs.format import FORMAT_VERSION, read_versioned

# These change where or how a run is computed, or what else is reported, but not the model.
FREE_KEYS = (
    "data.source",
    "data.outside",
    "data.class_map",
    "train.devices",
    "train.checkpoint_steps",
    "train.score_epochs",
)


class RunFolder:
    def __init__(self, path: str | os.PathLike):
        self.path = Path(path).expanduser()
        self.config = self.path / "config.json"
        self.split = self.path / "split.csv"
        self.unreadable = self.path / "unreadable.csv"
        self.history = self.path / "history.csv"
        self.predictions = self.path / "predictions.csv"
        self.mistakes = self.path / "mistakes"
        self.model = self.path / "model"
        self.checkpoints = self.path / "checkpoints"
        self.tensorboard = self.path / "tensorboard"
        self.report = self.path / "report.html"
        # Written after the model and the predictions: the run is done.
        self.metrics = self.path / "metrics.json"

    def record(self) -> dict[str, Any]:
        """The contents of config.json."""
        return read_versioned(self.config)

    def saved_config(self) -> ConfigDict:
        return checked(self.record()["config"])

    def results(self) -> dict[str, Any]:
        """The contents of metrics.json."""
        return read_json(self.metrics)

    def has_checkpoint(self) -> bool:
        return any(self.checkpoints.glob("[0-9]*"))

    def has_work(self) -> bool:
        """Whether starting again would lose anything."""
        return self.model.exists() or self.metrics.exists() or self.has_checkpoint()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise LeafjaxError(f"{self.path} is in use by another process.") from None
        with held:
            yield

    def check(self, config: ConfigDict, data: Mapping[str, Any] | None = None) -> None:
        """Refuse to go on if that would overwrite work done with another config, or on other data."""
        if not self.config.exists():
            for path in vars(self).values():
                if path != self.path and path.exists():
                    raise LeafjaxError(
                        f"{path} is in the way, and is not part of a run. Choose another workdir."
                    )
            return
        saved = self.saved_config()
        if not self.has_work():
            return  # the earlier attempt left nothing to lose
        old, new = flattened(saved), flattened(config)
        differing = [key for key in new if new[key] != old[key] and key not in FREE_KEYS]
        if (
            differing == ["train.epochs"]
            and config.train.epochs > saved.train.epochs
            and is_extendable(config)
        ):
            differing = []
        differences = [f"{key} is {old[key]!r} there and {new[key]!r} here" for key in differing]
        if data and data["fingerprint"] != (before := self.record()["data"])["fingerprint"]:
            differences.append(
                f"the photos, their classes or their groups differ ({before['photos']} photos from "
                f"{saved.data.source} there, {data['photos']} from {config.data.source} here)"
            )
        if differences:
            raise LeafjaxError(
                f"{self.path} holds another run: {'; '.join(differences)}. Choose another workdir."
            )

    def is_finished(self, config: ConfigDict) -> bool:
        """Whether all that a config which passed `check` asks for is here already."""
        if not self.metrics.exists():
            return False
        saved = self.saved_config().train
        return saved.epochs == config.train.epochs and set(config.train.score_epochs) <= set(
            saved.score_epochs
        )

    def begin(self, config: ConfigDict, **facts: Any) -> None:
        """Mark the run as under way, and clear what a killed writer left."""
        for stale in (self.metrics, self.report, *self.path.glob(".partial-*")):
            remove(stale)
        settings = json.loads(config.to_json())
        write_json(self.config, {"format_version": FORMAT_VERSION, "config": settings, **facts})
