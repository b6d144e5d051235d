"""Each arm against its baseline, one axis at a time."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from leafjax.evaluation.comparison import Estimate, holm, over_resamples, over_seeds, unpaired, verdict
from leafjax.files import read_records, read_rows
from leafjax.reports.sweep_results import TEST, Arm, SweepResults, Trial
from leafjax.reports.sweep_tables import arm_cells, arm_record, interval, number, unit
from leafjax.reports.tables import Table
from leafjax.runs.experiment import METRICS, label

PAIRED, UNPAIRED, LEAVES = "paired", "unpaired", "test leaves"
_NOTES = {
    PAIRED: "Paired: both arms had the same split at each seed; Student's t on the seeds that both have finished.",
    UNPAIRED: "Unpaired: the arms cannot share a split, so they were scored on different photos; Welch's t.",
    LEAVES: "Test leaves: with one seed, the interval resamples the groups of test photos that both arms share. "
    "It leaves out how training varies from seed to seed, so it gives no verdict.",
}


class Difference(NamedTuple):
    arm: Arm
    axis: str
    baseline: Arm
    on: str  # the set of photos
    seeds: tuple[int, int]  # that it rests on: the arm's and the baseline's
    method: str
    estimate: Estimate


def differences(sweep: SweepResults) -> Iterator[Difference]:
    metric, arms = sweep.metric, {tuple(arm.settings.values()): arm for arm in sweep.scored}
    trials = {trial.name: trial for trial in sweep.trials}
    resampled = cache(lambda name: _resampled(trials[name], metric))
    for axis in sweep.axes:
        present = [arm.settings[axis] for arm in sweep.scored]
        order = [sweep.record["baseline"].get(axis, sweep.values[axis][0]), *sweep.values[axis]]
        anchor = next((value for value in order if value in present), None)
        for arm in sweep.scored:
            baseline = arms.get(tuple((arm.settings | {axis: anchor}).values()), arm)
            if baseline is not arm:
                for on in (TEST, *sweep.other_sets):
                    if found := _compare(arm, axis, baseline, on, metric, resampled):
                        yield Difference(arm, axis, baseline, on, *found)


def _compare(
    arm: Arm, axis: str, baseline: Arm, on: str, metric: str, resampled: Callable[[str], np.ndarray]
) -> tuple[tuple[int, int], str, Estimate] | None:
    """The seeds, the method and the estimate; or nothing, where the arms have no scores to compare."""
    ours, theirs = (
        {s: t.sets[on][metric] for s, t in a.trials.items() if on in t.sets} for a in (arm, baseline)
    )
    if not (ours and theirs):
        return None
    least = max(arm.one_photo(metric, on), baseline.one_photo(metric, on))
    if axis.startswith("data.") and axis != "data.image_size":
        return (len(ours), len(theirs)), UNPAIRED, unpaired([*ours.values()], [*theirs.values()], least)
    if not (seeds := [seed for seed in ours if seed in theirs]):
        return None
    gaps, pair = (
        [ours[seed] - theirs[seed] for seed in seeds],
        (arm.trials[seeds[0]], baseline.trials[seeds[0]]),
    )
    # Predictions are kept of the test photos only, and of the last epoch at which a run was scored.
    if len(seeds) == 1 and on == TEST and all("kept_epoch" in trial.results for trial in pair):
        return (1, 1), LEAVES, over_resamples(gaps[0], resampled(pair[0].name) - resampled(pair[1].name))
    return (len(seeds), len(seeds)), PAIRED, over_seeds(gaps, least)


def _resampled(trial: Trial, metric: str) -> np.ndarray:
    from leafjax.evaluation.intervals import resampled_scores  # which needs JAX

    groups = {row["path"]: row["group"] for row in read_records(trial.run.split)}
    rows = read_rows(trial.run.predictions)[1:]
    classes = {name: number for number, name in enumerate(trial.results["data"]["classes"])}
    labels, predicted = (np.array([classes[row[column]] for row in rows]) for column in (1, 2))
    scores = resampled_scores(labels, predicted, [groups[row[0]] for row in rows], len(classes))
    return scores.get(metric, np.zeros(1))


def differences_table(sweep: SweepResults) -> Table:
    found, metric = list(differences(sweep)), sweep.metric
    # Each set by itself, so that adding an outside set changes no verdict on the others.
    by_set = {on: iter(holm([d.estimate.p for d in found if d.on == on])) for on in (TEST, *sweep.other_sets)}
    corrected, several = [next(by_set[difference.on]) for difference in found], bool(sweep.other_sets)
    everywhere = [label(value) for axis in sweep.axes for value in sweep.values[axis]]
    rows, records = [], []
    for (arm, axis, baseline, on, seeds, method, estimate), p in zip(found, corrected, strict=True):
        against, judged = label(baseline.settings[axis]), verdict(estimate, p)
        rows.append(
            [
                *arm_cells(arm),
                f"{axis}={against}" if everywhere.count(against) > 1 else against,
                *[on] * several,
                " and ".join(map(str, dict.fromkeys(seeds))),
                number(metric, estimate.mean, "+"),
                interval(metric, estimate, "+"),
                "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
                method,
                judged,
            ]
        )
        records.append(
            arm_record(arm)
            | {"axis": axis, "baseline": against, "seeds": seeds[0], "baseline_seeds": seeds[1]}
            | {
                "scored_on": on,
                "metric": metric,
                "difference": estimate.mean,
                "low": estimate.low,
                "high": estimate.high,
            }
            | {"p": estimate.p, "p_holm": p, "method": method, "verdict": judged}
        )
    notes = [note for method, note in _NOTES.items() if any(item.method == method for item in found)]
    if tests := sum(item.estimate.p is not None for item in found if item.on == TEST):
        notes.append(
            f"The intervals are not corrected for several comparisons. The p values and the verdicts are, by Holm's "
            f"method over these {tests}, at 5%."
            if tests > 1
            else "There is one comparison, so nothing is corrected. The verdict is at 5%."
        )
        notes.append(
            '"No detectable difference" does not mean none: the interval says how large it could be.'
        )
        notes += ["Each set of photos is corrected by itself."] * several
    header = [*sweep.axes, "Against", *["Scored on"] * several]
    header += ["Seeds", "Difference", "95% interval", "p (Holm)", "Method", "Verdict"]
    title = f"Differences in {'test ' * (not several)}{METRICS[metric]}{', in percentage points' * bool(unit(metric))}"
    return Table(
        "differences",
        title,
        header,
        rows,
        {*sweep.axes, "Against", "Scored on", "Method", "Verdict"},
        notes,
        records,
    )
