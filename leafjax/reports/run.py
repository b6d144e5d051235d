"""A run's report.html."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from leafjax.config import flattened
from leafjax.errors import LeafjaxError
from leafjax.evaluation.calibration import Reliability, accuracy_by_coverage, reliability
from leafjax.files import read_records, read_rows
from leafjax.reports.page import embedded, embedded_figure, write_page
from leafjax.reports.summary import scored_sets
from leafjax.runs.folder import RunFolder


def write_run_report(run: RunFolder) -> Path:
    if not run.config.exists():
        raise LeafjaxError(f"{run.path} is not a run folder: it has no config.json.")
    if not run.metrics.exists():
        raise LeafjaxError(f"{run.path} has not finished: repeat the command that began it.")
    # By position, since a class's own column may be called `path` or `confidence`.
    results, rows = run.results(), read_rows(run.predictions)[1:]
    confidence, right = (
        np.array([float(row[3]) for row in rows]),
        np.array([row[1] == row[2] for row in rows]),
    )
    bins = reliability(confidence, right)
    return write_page(
        run.report,
        "run.html",
        name=run.path.resolve().name,
        record=run.record(),
        config=flattened(run.saved_config()),
        results=results,
        sets=scored_sets(results),
        ece=bins.error,
        doubt=embedded_figure(_doubt(bins, *accuracy_by_coverage(confidence, right), results["test"])),
        curves=embedded_figure(_curves(read_records(run.history))),
        mistakes=_mistakes(run, rows),
    )


def _curves(history: list[dict[str, str]]) -> Figure:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    epochs = [int(row["epoch"]) for row in history]
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for subset in ("train", "validation"):
            if history[0][f"{subset}_{measure}"]:
                values = [float(row[f"{subset}_{measure}"]) for row in history]
                axes.plot(epochs, values, marker="o" if len(epochs) <= 30 else "", label=subset)
        axes.set(xlabel="epoch", ylabel=measure)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _tidy(axes)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _doubt(bins: Reliability, coverage: np.ndarray, accuracy: np.ndarray, test: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot([0, 1], [0, 1], "--", color="grey", linewidth=1, label="perfect calibration")
    areas = 12 + 250 * bins.photos / bins.photos.sum()
    left.scatter(bins.confidence, bins.accuracy, areas, clip_on=False, zorder=3)
    for photos, *place in zip(*bins, strict=True):
        left.annotate(
            f"{photos:,}", tuple(place), (0, 9), textcoords="offset points", ha="center", fontsize=7
        )
    left.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1.04), ylim=(-0.04, 1.1))
    right.plot(np.r_[0, coverage], np.r_[accuracy[0], accuracy], label="the most confident photos")
    if test.get("accuracy_when_ok") is not None:
        right.plot(1 - test["uncertain"], test["accuracy_when_ok"], "o", label="those marked ok")
    right.set(xlabel="coverage: the share of photos answered", ylabel="accuracy", xlim=(0, 1.04))
    for axes in (left, right):
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _tidy(axes)
    return figure


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)


def _mistakes(run: RunFolder, rows: list[list[str]]) -> list[dict[str, Any]]:
    """The pictured mistakes, the most confident first."""
    shown = []
    for picture in run.mistakes.glob("[0-9]*.jpg"):
        path, actual, predicted, confidence, *_ = rows[int(picture.stem)]
        source = embedded(picture.read_bytes(), "jpeg")
        shown.append(
            {
                "path": path,
                "actual": actual,
                "predicted": predicted,
                "confidence": float(confidence),
                "picture": source,
            }
        )
    return sorted(shown, key=lambda mistake: (-mistake["confidence"], mistake["path"]))
