"""A sweep: an experiment's runs, one after another, then its report."""

import os
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from leafjax.errors import LeafjaxError
from leafjax.files import remove, write_text
from leafjax.progress import log
from leafjax.runs.experiment import Experiment, load_experiment, read_published, seed_count
from leafjax.runs.folder import RunFolder
from leafjax.runs.sweep_folder import Data, SweepFolder, other_photos
from leafjax.runs.sweep_plan import Job, Plan, make_plan
from leafjax.workflows.interrupts import no_interrupt_lost
from leafjax.workflows.sweep_shard import parse_shard, take_one_gpu


class Outcome(NamedTuple):
    text: str  # the main tables; or, of a dry run, the runs and the disk they need
    failures: dict[str, str]  # the runs that failed this time, and why


class Task(Protocol):
    """What each run of a sweep does."""

    def check(self, config: ConfigDict, workdir: Path) -> None: ...
    def photos(self, config: ConfigDict) -> dict[str, Any]: ...
    def is_finished(self, config: ConfigDict, run: RunFolder) -> bool: ...
    def run(self, config: ConfigDict, run: RunFolder) -> dict[str, Any]: ...


def sweep(
    experiment: Experiment | str | os.PathLike,
    workdir: str | os.PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: int | None = None,
    only: Mapping[str, Any] | None = None,
    shard: str | None = None,
    dry_run: bool = False,
    references: str | os.PathLike | None = None,
) -> Outcome:
    """Do whichever of an experiment's runs `workdir` lacks, and write its report. A failed run stops no other.

    `only` gives axes, or "seed", a value or a list of values each. `shard` is "I/N".
    """
    index, count = parse_shard("0/1" if shard is None else shard)
    if shard and not dry_run:
        take_one_gpu(index, count)
    if not isinstance(experiment, Experiment):
        experiment = load_experiment(experiment)
    wanted = {key: given if isinstance(given, list) else [given] for key, given in (only or {}).items()}
    plan = make_plan(
        experiment, overrides or {}, experiment.seeds if seeds is None else seed_count(seeds), wanted
    )
    folder, task, jobs = SweepFolder(workdir), _task(plan, references, bool(shard)), plan.share(index, count)
    read_published(experiment)  # so that a bad file is refused before any work
    for job in {job.arm: job for job in plan.jobs}.values():
        try:
            task.check(job.config(plan.base), folder.path)
        except LeafjaxError as error:
            raise LeafjaxError(f"{job.arm}: {error}") from error
    folder.check(plan)
    if dry_run:
        from leafjax.workflows.sweep_preview import preview

        return Outcome(preview(plan, jobs, folder), {})

    readers = {job.photos: job for job in plan.jobs}
    data = {name: task.photos(job.config(plan.base)) for name, job in readers.items()}
    folder.enrol(plan, data)
    with no_interrupt_lost():
        failures = _work_through(jobs, plan, folder, task, data)

    from leafjax.reports.sweep import write_sweep_report

    return Outcome(write_sweep_report(folder), failures)


def _task(plan: Plan, references: str | os.PathLike | None, one_device: bool) -> Task:
    if plan.experiment.task == "masks":
        from leafjax.workflows.sweep_masks import MaskScoring

        return MaskScoring(plan, references)
    if references is not None:
        raise LeafjaxError("--references is for experiments that score masks, such as paper_a_table3.")
    from leafjax.workflows.sweep_training import Training

    return Training(plan, one_device)


def _work_through(jobs: list[Job], plan: Plan, folder: SweepFolder, task: Task, data: Data) -> dict[str, str]:
    failures, skipped = {}, 0
    for number, job in enumerate(jobs, 1):
        run = folder.run(job)
        run.path.mkdir(parents=True, exist_ok=True)
        try:
            claim = FileLock(run.path / ".claim").acquire(blocking=False)
        except Timeout:
            log.warning(f"Leaving {job.name} to the process that is working on it.")
            continue
        with claim:
            try:
                config, results = job.config(plan.base, folder.scored_epochs(job)), None
                remove(folder.failure(job))
                if task.is_finished(config, run):
                    skipped += 1
                else:
                    log.info(f"Run {number} of {len(jobs)}: {job.name}")
                    results = task.run(config, run)
            except Exception as error:
                failures[job.name] = _record_failure(folder.failure(job), error)
                log.error(f"{job.name} failed: {failures[job.name]}")
                continue
            remove(run.checkpoints)
            now = results["data"] | {"source": config.data.source} if results else data[job.photos]
            if now.get("sources_fingerprint", now["fingerprint"]) != data[job.photos]["fingerprint"]:
                remove(run.metrics)
                remove(run.model)
                raise LeafjaxError(f"stopped at {job.name}: {other_photos(data[job.photos], now)}.")
    if skipped:
        log.info(f"{skipped} of {len(jobs)} runs were finished already.")
    return failures


def _record_failure(path: Path, error: Exception) -> str:
    """The cause goes on the file's first line; an error that is not the user's is followed by its traceback."""
    expected = isinstance(error, LeafjaxError | OSError)
    cause = " ".join((str(error) if expected else f"{type(error).__name__}: {error}").split())
    write_text(path, f"{cause}\n" + ("" if expected else "\n" + "".join(traceback.format_exception(error))))
    return cause
