"""A sweep's report.html and tables, from whatever runs have finished."""

from collections import Counter

from leafjax.config import flattened
from leafjax.reports.page import embedded_figure, write_page
from leafjax.reports.sweep_differences import differences_table
from leafjax.reports.sweep_plots import ranges_figure, time_figure
from leafjax.reports.sweep_published import departures, masks_table, published_table
from leafjax.reports.sweep_results import SweepResults
from leafjax.reports.sweep_tables import classes_table, runs_table, scores_table, times_table
from leafjax.reports.tables import Table, as_text, write_table
from leafjax.runs.experiment import METRICS, SEED_KEYS, label
from leafjax.runs.sweep_folder import SweepFolder


def write_sweep_report(folder: SweepFolder) -> str:
    """Write the page and the tables. Returns the main tables as text, and where the rest are."""
    # Reading is under the lock too, so the shard that writes last has seen the most.
    with folder.locked():
        sweep = SweepResults(folder)
        record, tables = sweep.record, dict[str, Table]()
        for table in _tables(sweep):
            write_table(folder.tables, table)
            tables |= {table.name: table} if table.rows else {}
        drawn = {"ranges": ranges_figure, "time": time_figure} if "times" in tables else {}
        settings = {
            key: v for key, v in flattened(record["config"]).items() if key not in (*sweep.values, *SEED_KEYS)
        }
        warnings = _warnings(sweep)
        write_page(
            folder.report,
            "sweep.html",
            record=record,
            progress=_progress(sweep),
            warnings=warnings,
            failures={trial.name: trial.cause for trial in sweep.trials if trial.state == "failed"},
            metric=METRICS[sweep.metric],
            tables=tables,
            figures={name: embedded_figure(draw(sweep)) for name, draw in drawn.items()},
            machines=_machines(sweep) if drawn else [],
            settings={key: label(value) for key, value in settings.items()},
        )
    shown = [tables[name] for name in ("masks", "scores", "differences") if name in tables]
    ending = [_progress(sweep), *warnings, f"Report: {folder.report}", f"Tables: {folder.tables}"]
    return "\n\n".join([record["title"], *map(as_text, shown), "\n".join(ending)])


def _tables(sweep: SweepResults) -> list[Table]:
    if sweep.record["task"] == "masks":
        return [masks_table(sweep)]
    makers = [scores_table, differences_table, classes_table, times_table, runs_table]
    return [make(sweep) for make in makers + [published_table] * bool(sweep.record["published"])]


def _progress(sweep: SweepResults) -> str:
    counts = Counter(sweep.states.values())
    rest = "".join(f", {counts[state]} {state}" for state in ("failed", "begun", "waiting") if counts[state])
    return f"{counts['finished']} of {counts.total()} runs finished{rest}."


def _warnings(sweep: SweepResults) -> list[str]:
    found = departures(sweep)
    if any(data["synthetic"] for data in sweep.record["data"].values()):
        found.append(
            "These leaves are synthetic, with drawn symptoms. The scores say nothing about real leaves."
        )
    if unreadable := max((trial.results.get("unreadable", 0) for trial in sweep.trials), default=0):
        found.append(f"Photos that could not be read or scored, and are left out: {unreadable:,}.")
    return found


def _machines(sweep: SweepResults) -> list[str]:
    records = (trial.run.record() for arm in sweep.scored for trial in arm.trials.values())
    return sorted({f"{len(run['devices'])} x {run['devices'][0]} in {run['precision']}" for run in records})
