"""A sweep folder: its files, and the rule that it belongs to one experiment and one data set.

sweep.json lists every run that was ever asked for. What has become of each is read from that run's own folder,
so shards have nothing to share but this list and the report, which they write under one lock.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from leafjax.config import checked, flattened
from leafjax.errors import LeafjaxError
from leafjax.files import write_json
from leafjax.runs.experiment import SEED_KEYS, label, plain, read_published
from leafjax.runs.folder import FREE_KEYS, RunFolder
from leafjax.runs.format import FORMAT_VERSION, read_versioned
from leafjax.runs.sweep_plan import Job, Plan, changes

# For each `Job.photos`: its `fingerprint`, the number of `photos`, their `source`, and whether they are `synthetic`.
Data = Mapping[str, Mapping[str, Any]]


class SweepFolder:
    def __init__(self, path: str | os.PathLike):
        self.path = Path(path).expanduser()
        self.index = self.path / "sweep.json"
        self.runs = self.path / "runs"
        self.tables = self.path / "tables"
        self.report = self.path / "report.html"

    def run(self, job: Job) -> RunFolder:
        return RunFolder(self.runs / job.name)

    def failure(self, job: Job) -> Path:
        """The file that says why the run's last try failed."""
        return self.runs / job.name / "failure.txt"

    def cause(self, job: Job) -> str:
        """Why the run's last try failed, if it did."""
        with suppress(FileNotFoundError):
            return self.failure(job).read_text(encoding="utf-8").partition("\n")[0]
        return ""

    def record(self) -> dict[str, Any]:
        """The contents of sweep.json, with values in their plain form and `runs` as jobs."""
        record = read_versioned(self.index)
        try:
            record["values"] = {key: [plain(key, v) for v in row] for key, row in record["values"].items()}
            record["runs"] = [Job(**job) for job in record["runs"]]
            for settings in (record["baseline"], *(job.settings for job in record["runs"])):
                settings |= {key: plain(key, value) for key, value in settings.items()}
        except (KeyError, TypeError, AttributeError):
            raise LeafjaxError(f"{self.index} is damaged, or was not written by leafjax.") from None
        return record

    def outcome(self, job: Job) -> tuple[str, dict[str, Any]]:
        """`finished`, `failed`, `begun` or `waiting`; and the run's metrics.json, which may have some of its epochs."""
        run, results = self.run(job), {}
        with suppress(FileNotFoundError):
            results = run.results()
        if results and all(str(epoch) in results["epochs"] for epoch in job.epochs):
            return "finished", results
        if self.failure(job).exists():
            return "failed", results
        return "begun" if run.config.exists() else "waiting", results

    def scored_epochs(self, job: Job) -> tuple[int, ...]:
        """The epochs at which the run is, or is on its way to being, scored. A run is never cut short."""
        run = self.run(job)
        return run.saved_config().train.score_epochs if job.epochs and run.has_work() else ()

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".sweep.lock"):
            yield

    def check(self, plan: Plan, data: Data | None = None) -> dict[str, Any] | None:
        """The record that the plan adds to, if there is one. Refuses a folder that holds anything else."""
        # Another shard writes sweep.json before the rest, so they are looked for in the other order.
        found = [
            path for path in (self.runs, self.tables, self.report, self.path / "split.csv") if path.exists()
        ]
        if not self.index.exists():
            if found:
                raise LeafjaxError(
                    f"{found[0]} is in the way, and is not part of a sweep. Choose another workdir."
                )
            return None
        record = self.record()
        if not (differences := _differences(record, plan, data or {})):
            return record
        if all(self.failure(job).exists() and not self.run(job).has_work() for job in record["runs"]):
            return None  # the earlier attempt left nothing to lose
        raise LeafjaxError(
            f"{self.path} holds another sweep ({record['title']}): {'; '.join(differences)}. Choose another workdir."
        )

    def enrol(self, plan: Plan, data: Data) -> None:
        """Add the plan's runs to those that the folder lists."""
        experiment, published = plan.experiment, read_published(plan.experiment)
        with self.locked():
            earlier = self.check(plan, data) or {"values": {}, "runs": [], "data": {}}
            jobs: dict[str, Job] = {}
            for job in (*earlier["runs"], *plan.jobs):
                epochs = {*job.epochs, *jobs.get(job.name, job).epochs}
                jobs[job.name] = Job(job.arm, job.seed, job.settings, sorted(epochs))
            record = {
                "format_version": FORMAT_VERSION,
                "title": experiment.title or self.path.resolve().name,
                "task": experiment.task,
                "metric": experiment.metric,
                "values": {
                    key: list(dict.fromkeys([*values, *earlier["values"].get(key, ())]))
                    for key, values in plan.values.items()
                },
                "tuned": list(experiment.tune),
                "baseline": experiment.baseline,
                "config": json.loads(plan.base.to_json()),
                "changes": changes(plan),
                "data": {**earlier["data"], **data},
                "published": published,
                "runs": [vars(job) for job in jobs.values()],
            }
            write_json(self.index, record)


def _differences(record: dict[str, Any], plan: Plan, data: Data) -> list[str]:
    there, here = sorted(record["values"]), sorted(plan.values)
    old, new = flattened(checked(record["config"])), flattened(plan.base)
    found = [
        f"{key} is {label(old[key])} there and {label(new[key])} here"
        for key in new
        if old[key] != new[key] and key not in (*FREE_KEYS, *SEED_KEYS, *there, *here)
    ]
    if there != here:
        found.insert(0, f"it varies {', '.join(there)}, and this one {', '.join(here)}")
    if record["task"] != plan.experiment.task:
        found.insert(0, f"its task is {record['task']}, and this one's {plan.experiment.task}")
    for name, now in data.items():
        if (then := record["data"].get(name, now))["fingerprint"] != now["fingerprint"]:
            return [*found, other_photos(then, now)]
    return found


def other_photos(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    return (
        f"the data is not the same ({then['photos']:,} photos from {then['source']} before, "
        f"{now['photos']:,} from {now['source']} now; a changed photo, name or class counts)"
    )
