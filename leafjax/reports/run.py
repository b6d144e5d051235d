"""A run's report.html."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from leafjax.config import flattened
from leafjax.errors import LeafjaxError
from leafjax.files import read_records, read_rows
from leafjax.reports.page import embedded, embedded_figure, write_page
from leafjax.runs.folder import RunFolder


def write_run_report(run: RunFolder) -> Path:
    if not run.config.exists():
        raise LeafjaxError(f"{run.path} is not a run folder: it has no config.json.")
    if not run.metrics.exists():
        raise LeafjaxError(f"{run.path} has not finished: repeat the command that began it.")
    return write_page(
        run.report,
        "run.html",
        name=run.path.resolve().name,
        record=run.record(),
        config=flattened(run.saved_config()),
        results=run.results(),
        curves=embedded_figure(_curves(read_records(run.history))),
        mistakes=_mistakes(run),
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
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _mistakes(run: RunFolder) -> list[dict[str, Any]]:
    """The pictured mistakes, the most confident first."""
    # By position, since a class's own column may be called `path` or `confidence`.
    rows = read_rows(run.predictions)[1:]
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
