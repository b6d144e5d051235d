"""From a study's finished folder to its small CSV files."""

import platform
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from leafjax.files import read_json, read_records, write_records
from leafjax.models.precision import resolve_precision
from leafjax.reports.summary import scored_sets
from leafjax.runs.experiment import METRICS
from leafjax.runs.folder import RunFolder
from leafjax.runs.sweep_folder import SweepFolder
from leafjax.threads import cores

RESULTS = Path(__file__).parents[2] / "experiments/results"
_SCORES = ("photos", *METRICS, "ece", "uncertain", "wrong_and_ok")
Row = dict[str, Any]


def keep(name: str, workdir: Path) -> None:
    """Write NAME.csv; and of a sweep's further tables, NAME.differences.csv and the like."""
    run, sweep = RunFolder(workdir), SweepFolder(workdir)
    if run.metrics.exists():
        rows = _run_rows(run)
    elif sweep.index.exists():
        rows = read_records(sweep.tables / "scores.csv")
        for table in ("differences", "times", "published"):
            if (path := sweep.tables / f"{table}.csv").exists():
                _write(f"{name}.{table}", read_records(path))
    else:
        rows = read_records(workdir / "scores.csv")
    hardware = _hardware(read_json(next(workdir.rglob("config.json")))["devices"])
    _write(name, [{"seeds": 1} | row | {"hardware": hardware} for row in rows])


def _run_rows(run: RunFolder) -> list[Row]:
    results = run.results()
    sets = {name: results[name] for name in ("validation",) if name in results} | scored_sets(results)
    return [
        {"scored_on": label}
        | {key: scores[key] for key in _SCORES}
        | dict(zip(("accuracy_low", "accuracy_high"), scores["intervals"]["accuracy"], strict=True))
        | {"run_seconds": results["seconds"]["total"] + results["seconds"]["compile"]}
        for label, scores in sets.items()
    ]


def _hardware(devices: list[str]) -> str:
    if devices[0] != "cpu":
        return f"{len(devices)} x {devices[0]}"
    processor = platform.machine()
    with suppress(OSError, IndexError):  # only Linux names it
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    processor += " with bfloat16" * (resolve_precision("auto") == "bfloat16")
    return f"{processor}, {cores()} core{'s' * (cores() != 1)}"


def _write(name: str, rows: list[Row]) -> None:
    write_records(RESULTS / f"{name}.csv", [{key: _rounded(v) for key, v in row.items()} for row in rows])


def _rounded(cell: Any) -> Any:
    with suppress(ValueError):
        return float(f"{float(cell):.5g}") if "." in str(cell) else cell
    return cell
