"""A sweep's plots. The first axis gives the rows or the colours; the other axes, the panels or the markers."""

from itertools import cycle
from statistics import fmean

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from leafjax.reports.sweep_results import Arm, SweepResults
from leafjax.reports.sweep_tables import heading, unit
from leafjax.runs.experiment import describe, label

_PANELS_ACROSS = 3
_GREEN = "#23784a"


def _plain(text: str) -> str:
    """Short enough for a plot, and not read as mathematics."""
    return (text if len(text) <= 50 else f"{text[:20]}…{text[-29:]}").replace("$", r"\$")


def _place(arm: Arm) -> tuple[str, str]:
    (_, first), *others = arm.settings.items()
    return label(first), describe(dict(others))


def _scores(arm: Arm, metric: str) -> list[float]:
    return [score * (100 if unit(metric) else 1) for score in arm.scores(metric)]


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def ranges_figure(sweep: SweepResults) -> Figure:
    """Paper B's plot: each arm's least, mean and greatest score over the seeds."""
    rows, panels = (list(dict.fromkeys(names)) for names in zip(*map(_place, sweep.scored), strict=True))
    across = min(len(panels), _PANELS_ACROSS)
    down = -(-len(panels) // across)
    figure = Figure(figsize=(10, 0.3 + down * (1 + 0.3 * len(rows))), layout="constrained")
    grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for arm in sweep.scored:
        (row, panel), scores = _place(arm), _scores(arm, sweep.metric)
        axes, height = grid[panels.index(panel)], [rows.index(row)]
        axes.plot([min(scores), max(scores)], height * 2, "|-", color=_GREEN, markersize=9)
        axes.plot([fmean(scores)], height, "o", color=_GREEN)
    for axes, panel in zip(grid, panels, strict=False):
        axes.set_title(_plain(panel), fontsize=10)
        axes.set_yticks(range(len(rows)), list(map(_plain, rows)))
        axes.set(xlabel=heading(sweep.metric), ylim=(len(rows) - 0.5, -0.5))
        axes.tick_params(labelbottom=True)
        _tidy(axes)
    figure.suptitle(f"By {sweep.axes[0]}", x=0.005, ha="left", fontsize=10)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    return figure


def time_figure(sweep: SweepResults) -> Figure:
    """Each arm's mean score against its mean training time."""
    firsts, others = (list(dict.fromkeys(names)) for names in zip(*map(_place, sweep.scored), strict=True))
    shades = [*colormaps["tab20"](range(0, 20, 2)), "black", *colormaps["tab20"](range(1, 20, 2))]
    colours, markers = dict(zip(firsts, cycle(shades))), dict(zip(others, cycle("os^DvP*X")))
    figure = Figure(figsize=(10, max(3.6, 0.24 * (len(firsts) + len(others)))), layout="constrained")
    axes = figure.subplots()
    times = [fmean(arm.seconds("train")) for arm in sweep.scored]
    for arm, time in zip(sweep.scored, times, strict=True):
        (first, rest), scores = _place(arm), _scores(arm, sweep.metric)
        axes.plot([time, time], [min(scores), max(scores)], color=colours[first], alpha=0.4)
        axes.plot(time, fmean(scores), marker=markers[rest], color=colours[first])
    axes.set(xlabel="Training time (s)", ylabel=heading(sweep.metric))
    if max(times) > 8 * min(times) > 0:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    else:
        axes.set_xlim(0, 1.05 * max(times) or 1)
    keys = [(name, Line2D([], [], color=colour, linewidth=6)) for name, colour in colours.items()]
    keys += [
        (name, Line2D([], [], color="grey", marker=m, linestyle="")) for name, m in markers.items() if name
    ]
    lines, names = [line for _, line in keys], [_plain(name) for name, _ in keys]
    figure.legend(lines, names, title=sweep.axes[0], loc="outside right upper", frameon=False, fontsize=9)
    _tidy(axes)
    return figure
