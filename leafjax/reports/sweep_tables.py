"""A sweep's tables of scores, classes, times and runs."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from leafjax.evaluation.comparison import Estimate, over_seeds
from leafjax.reports.sweep_results import TEST, Arm, SweepResults
from leafjax.reports.tables import Table
from leafjax.runs.experiment import METRICS, label

_HEADLINE = ("accuracy", "balanced_accuracy", "f1", "mcc")
_DOUBT = ("ece", "uncertain", "wrong_and_ok")
_PARTS = ("decode", "mask", "trunk", "head", "train", "validation", "test", "total")
_MOST_COLUMNS = 8


def unit(metric: str) -> str:
    return "" if metric == "mcc" else " (%)"


def heading(metric: str) -> str:
    return METRICS[metric][0].upper() + METRICS[metric][1:] + unit(metric)


def number(metric: str, value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{100 * value:{sign}z.2f}" if unit(metric) else f"{value:{sign}z.3f}"


def interval(metric: str, estimate: Estimate, sign: str = "") -> str:
    ends = (number(metric, end, sign) for end in (estimate.low, estimate.high))
    return "" if estimate.low is None else " to ".join(ends)


def arm_cells(arm: Arm) -> list[str]:
    return [label(value) for value in arm.settings.values()]


def arm_record(arm: Arm) -> dict[str, Any]:
    return dict(zip(arm.settings, arm_cells(arm), strict=True))


def _estimate(arm: Arm, metric: str, on: str = TEST) -> Estimate:
    """Over seeds, within the score's own range. A lone run gives the interval over its test leaves."""
    found = over_seeds(arm.scores(metric, on), arm.one_photo(metric, on))
    if found.low is None or found.high is None:
        low, high = arm.scores("intervals", on)[0].get(metric, (None, None))
        return found._replace(low=low, high=high) if low != high else found
    return found._replace(low=max(found.low, -1.0 if metric == "mcc" else 0.0), high=min(found.high, 1.0))


def _with_spread(mean: str, spread: str) -> str:
    return f"{mean} ± {spread}" if spread else mean


def _beside(arm: Arm, metric: str, on: str) -> tuple[str, dict[str, Any]]:
    """An arm's cell, and its columns in the CSV, for a set of photos other than the test set."""
    found = [trial.sets[on] for trial in arm.trials.values() if on in trial.sets]
    if not found:
        return "", {}
    mean, spread, low, high, _ = _estimate(arm, metric, on)
    record = {
        "seeds": len(found),
        metric: mean,
        f"{metric}_sd": spread,
        f"{metric}_low": low,
        f"{metric}_high": high,
    }
    for name in (*METRICS, *_DOUBT):
        if all(name in scores for scores in found):
            record.setdefault(name, fmean(scores[name] for scores in found))
    cell = _with_spread(number(metric, mean), number(metric, spread))
    cell += f" ({len(found)} of {len(arm.trials)})" * (len(found) < len(arm.trials))
    return cell, {f"{on}: {key}": value for key, value in record.items()}


def _choices(arm: Arm, key: str) -> str:
    counts = Counter(label(trial.settings[key]) for trial in arm.trials.values())
    return ", ".join(value + f" ({count})" * (len(counts) > 1) for value, count in counts.most_common())


def scores_table(sweep: SweepResults) -> Table:
    metric, rows, records = sweep.metric, [], []
    others = [name for name in _HEADLINE if name != metric]
    chosen = [f"Chosen {key.rpartition('.')[2].replace('_', ' ')}" for key in sweep.tuned]
    header = [*sweep.axes, *chosen, "Seeds", heading(metric), "95% interval"]
    header += [*(f"{heading(metric)}, {on}" for on in sweep.other_sets), *map(heading, others)]
    for arm in sweep.arms:
        seeds, choices = len(arm.trials), {key: _choices(arm, key) for key in sweep.tuned}
        row = [*arm_cells(arm), *choices.values(), f"{seeds}" + f" of {arm.planned}" * (seeds < arm.planned)]
        record = (
            arm_record(arm)
            | choices
            | {"seeds": seeds, "interval_over": ("", "test leaves", "seeds")[min(seeds, 2)]}
        )
        if seeds:
            found = {name: _estimate(arm, name) for name in METRICS}
            cells = {n: _with_spread(number(n, e.mean), number(n, e.spread)) for n, e in found.items()}
            ends = interval(metric, found[metric])
            row += [cells[metric], ends + " †" * bool(ends and seeds == 1)]
            beside = [_beside(arm, metric, on) for on in sweep.other_sets]
            row += [*(cell for cell, _ in beside), *(cells[name] for name in others)]
            for name, (mean, spread, low, high, _) in found.items():
                record |= {name: mean, f"{name}_sd": spread, f"{name}_low": low, f"{name}_high": high}
                record |= {f"{name}_min": min(arm.scores(name)), f"{name}_max": max(arm.scores(name))}
            missed = arm.scores("missed_disease")
            record["missed_disease"] = None if None in missed else fmean(missed)
            record |= {key: value for _, columns in beside for key, value in columns.items()}
        rows.append(row + [""] * (len(header) - len(row)))
        records.append(record)
    notes = [
        "Mean ± standard deviation over seeds; each seed has its own split and its own training run. The interval "
        "is Student's t for the mean, on this set of photos. Intervals take a spread of less than one test photo "
        "as one photo."
    ]
    if any(len(arm.trials) == 1 for arm in sweep.arms):
        notes.append(
            "† One seed: the interval resamples its test leaves (groups), and leaves out how training varies."
        )
    if any(on not in t.sets for arm in sweep.arms for t in arm.trials.values() for on in sweep.other_sets):
        notes.append(
            "Not every run was scored on every set; brackets say how many were. A run that is scored at several "
            "epochs has outside scores at its last one only."
        )
    for key in sweep.tuned:
        tried = dict.fromkeys(label(trial.settings[key]) for trial in sweep.trials)
        notes.append(
            f"In each arm, each seed chose {key} from {', '.join(tried)} by its own validation {METRICS[metric]}, "
            "once all had finished or failed. In brackets: how many seeds chose that value."
        )
    return Table("scores", "Test scores", header, rows, {*sweep.axes, *chosen}, notes, records)


def classes_table(sweep: SweepResults) -> Table:
    """A column for each arm, so it has rows only where the arms are few."""
    arms = {" ".join(arm_cells(arm)): arm for arm in sweep.scored}
    title = f"Each class's sensitivity (%), by {' and '.join(sweep.axes)}"
    table = Table("classes", title, ["Class", *arms], [], {"Class"})
    if len(arms) > _MOST_COLUMNS:
        return table
    for name in dict.fromkeys(name for arm in arms.values() for name in arm.scores("per_class")[0]):
        means = {}
        for column, arm in arms.items():
            found = [
                run[name]["sensitivity"] for run in arm.scores("per_class") if run.get(name, {}).get("photos")
            ]
            means[column] = fmean(found) if found else None
        table.rows.append([name, *(number("sensitivity", mean) for mean in means.values())])
        table.records.append({"class": name} | means)
    return table


def _seconds(values: Sequence[float], *, spread: bool) -> str:
    digits = 0 if fmean(values) >= 1000 else 1 if fmean(values) >= 10 else 2
    return _with_spread(f"{fmean(values):,.{digits}f}", f"{stdev(values):,.{digits}f}" if spread else "")


def times_table(sweep: SweepResults) -> Table:
    rows, records = [], []
    for arm in sweep.scored:
        times, several = {part: arm.seconds(part) for part in _PARTS}, len(arm.trials) > 1
        cells = [_seconds(times[part], spread=several and part in ("train", "test")) for part in _PARTS]
        rows.append([*arm_cells(arm), *cells])
        records.append(arm_record(arm))
        for part, values in times.items():
            records[-1] |= {part: fmean(values), f"{part}_sd": stdev(values) if several else None}
    note = (
        "Means over seeds. Trunk is the stored features of frozen stages, head the training steps, and train those "
        "two and mask together. Cached work counts at what it first cost, and compilation not at all, so the order "
        "of the runs does not matter." + " Only the chosen runs count." * bool(sweep.tuned)
    )
    header = [*sweep.axes, *map(str.capitalize, _PARTS)]
    return Table("times", "Seconds for a run", header, rows, set(sweep.axes), [note], records)


def runs_table(sweep: SweepResults) -> Table:
    metric, rows, records = sweep.metric, [], []
    counted = {id(trial) for arm in sweep.arms for trial in arm.trials.values()}
    for trial in sweep.trials:
        settings = {key: label(value) for key, value in trial.settings.items()}
        test, validation = (trial.results.get(subset, {}) for subset in ("test", "validation"))
        state = "chosen" if sweep.tuned and id(trial) in counted else trial.state
        beside = {on: trial.sets.get(on, {}) for on in sweep.other_sets}
        scores = (number(metric, subset.get(metric)) for subset in (validation, test, *beside.values()))
        rows.append([*settings.values(), str(trial.seed), state, *scores])
        records.append(
            settings
            | {"seed": trial.seed, "state": trial.state, "counted": id(trial) in counted}
            | {f"validation_{metric}": validation.get(metric)}
            | {name: test.get(name) for name in (*METRICS, "missed_disease", "photos", *_DOUBT)}
            | {
                f"{on}: {name}": found.get(name)
                for on, found in beside.items()
                for name in (*METRICS, *_DOUBT)
            }
            | {f"{part}_seconds": trial.results.get("seconds", {}).get(part) for part in _PARTS}
            | {"folder": f"runs/{trial.name}", "failure": trial.cause}
        )
    header = [
        *sweep.values,
        "Seed",
        "State",
        "Validation",
        "Test",
        *(on[0].upper() + on[1:] for on in sweep.other_sets),
    ]
    title = f"Every run's {METRICS[metric]}{unit(metric)}"
    return Table("runs", title, header, rows, {*sweep.values, "State"}, [], records)
