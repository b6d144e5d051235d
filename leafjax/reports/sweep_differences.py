"""Each arm against its baseline, one axis at a time."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from leafjax.evaluation.comparison import Estimate, holm, over_resamples, over_seeds, unpaired, verdict
from leafjax.files import read_records, read_rows
from leafjax.reports.sweep_results import Arm, SweepResults, Trial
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
            if baseline is arm:
                continue
            least = max(arm.one_photo(metric), baseline.one_photo(metric))
            if axis.startswith("data.") and axis != "data.image_size":
                estimate = unpaired(arm.scores(metric), baseline.scores(metric), least)
                yield Difference(
                    arm, axis, baseline, (len(arm.trials), len(baseline.trials)), UNPAIRED, estimate
                )
            elif pairs := [(arm.trials[s], baseline.trials[s]) for s in arm.trials if s in baseline.trials]:
                gaps = [
                    ours.results["test"][metric] - theirs.results["test"][metric] for ours, theirs in pairs
                ]
                method, estimate = PAIRED, over_seeds(gaps, least)
                # Of a run that was scored at several epochs, only the last one's predictions are kept.
                if len(pairs) == 1 and all("kept_epoch" in trial.results for trial in pairs[0]):
                    ours, theirs = (resampled(trial.name) for trial in pairs[0])
                    method, estimate = LEAVES, over_resamples(gaps[0], ours - theirs)
                yield Difference(arm, axis, baseline, (len(pairs), len(pairs)), method, estimate)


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
    corrected = holm([difference.estimate.p for difference in found])
    everywhere = [label(value) for axis in sweep.axes for value in sweep.values[axis]]
    rows, records = [], []
    for (arm, axis, baseline, seeds, method, estimate), p in zip(found, corrected, strict=True):
        against, judged = label(baseline.settings[axis]), verdict(estimate, p)
        rows.append(
            [
                *arm_cells(arm),
                f"{axis}={against}" if everywhere.count(against) > 1 else against,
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
            | {"metric": metric, "difference": estimate.mean, "low": estimate.low, "high": estimate.high}
            | {"p": estimate.p, "p_holm": p, "method": method, "verdict": judged}
        )
    notes = [note for method, note in _NOTES.items() if any(item.method == method for item in found)]
    if tests := sum(p is not None for p in corrected):
        notes.append(
            f"The intervals are not corrected for several comparisons. The p values and the verdicts are, by Holm's "
            f"method over these {tests}, at 5%."
            if tests > 1
            else "There is one comparison, so nothing is corrected. The verdict is at 5%."
        )
        notes.append(
            '"No detectable difference" does not mean none: the interval says how large it could be.'
        )
    header = [*sweep.axes, "Against", "Seeds", "Difference", "95% interval", "p (Holm)", "Method", "Verdict"]
    title = f"Differences in test {METRICS[metric]}{', in percentage points' * bool(unit(metric))}"
    return Table(
        "differences", title, header, rows, {*sweep.axes, "Against", "Method", "Verdict"}, notes, records
    )
