"""What a sweep has found so far: its runs' scores, gathered into arms."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from leafjax.reports.summary import scored_sets
from leafjax.runs.experiment import Settings
from leafjax.runs.folder import RunFolder
from leafjax.runs.sweep_folder import SweepFolder
from leafjax.runs.sweep_plan import EPOCHS

TEST = "test"


class Trial(NamedTuple):
    """One combination of values at one seed: a run, or one of the epochs at which a run is scored."""

    settings: Settings
    seed: int
    name: str
    run: RunFolder
    state: str
    results: dict[str, Any]  # as in metrics.json; empty unless it is finished
    cause: str  # of its failure

    @property
    def sets(self) -> dict[str, dict[str, Any]]:
        """The scores on its test photos, and on whatever else it was scored on."""
        return scored_sets(self.results) if TEST in self.results else {}


@dataclass
class Arm:
    settings: Settings
    trials: dict[int, Trial]  # by seed: those that are finished, and chosen if anything is tuned
    planned: int  # seeds

    def scores(self, metric: str, on: str = TEST) -> list[Any]:
        """An entry of each seed's results on a set of photos, for the seeds that have been scored on it."""
        return [trial.sets[on][metric] for trial in self.trials.values() if on in trial.sets]

    def seconds(self, part: str) -> list[float]:
        return [trial.results["seconds"][part] for trial in self.trials.values()]

    def one_photo(self, metric: str, on: str = TEST) -> float:
        """About what one test photo is worth. In specificity, each is a negative for all the other classes."""
        others = len(self.scores("per_class", on)[0]) - 1 if metric == "specificity" else 1
        return 1 / (min(self.scores("photos", on)) * others)


def _at_epoch(results: dict[str, Any], epoch: int) -> dict[str, Any]:
    """Outside sets are scored with the saved model, so only its epoch has them."""
    found = results.get("epochs", {}).get(str(epoch), {})
    if found and epoch == results.get("kept_epoch"):
        return {key: results[key] for key in ("sources", "outside") if key in results} | found
    return found


class SweepResults:
    def __init__(self, folder: SweepFolder):
        self.record = folder.record()
        self.metric: str = self.record["metric"]
        self.values: dict[str, list[Any]] = self.record["values"]
        self.tuned: list[str] = self.record["tuned"]
        self.axes = [key for key in self.values if key not in self.tuned]
        self.states: dict[str, str] = {}  # of each run
        self.trials: list[Trial] = []
        for job in self.record["runs"]:
            state, results = folder.outcome(job)
            self.states[job.name] = state
            cause = folder.cause(job) if state == "failed" else ""
            points = [(job.settings | {EPOCHS: epoch}, _at_epoch(results, epoch)) for epoch in job.epochs]
            for settings, found in points or [(job.settings, results)]:
                ordered = {key: settings[key] for key in self.values}
                fate = ("finished", found, "") if found else (state, found, cause)
                self.trials.append(Trial(ordered, job.seed, job.name, folder.run(job), *fate))
        self.trials.sort(key=lambda t: ([self.values[key].index(v) for key, v in t.settings.items()], t.seed))
        self.arms = self._gather()
        self.scored = [arm for arm in self.arms if arm.trials]
        # Outside sets, the sources of a mixed run, and the test photos with their leaks.
        self.other_sets = list(dict.fromkeys(on for trial in self.trials for on in trial.sets if on != TEST))

    def _gather(self) -> list[Arm]:
        rivals: dict[tuple, dict[int, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for trial in self.trials:
            rivals[tuple(trial.settings[key] for key in self.axes)][trial.seed].append(trial)
        arms = []
        for values, by_seed in rivals.items():
            chosen = {seed: best for seed in sorted(by_seed) if (best := self._choose(by_seed[seed]))}
            arms.append(Arm(dict(zip(self.axes, values, strict=True)), chosen, len(by_seed)))
        return arms

    def _choose(self, rivals: list[Trial]) -> Trial | None:
        """The best on validation data, once each has had its try.

        Each seed chooses for itself, since one seed's validation photos are among another's test photos.
        """
        finished = [trial for trial in rivals if trial.results]
        if not finished or any(trial.state in ("begun", "waiting") for trial in rivals):
            return None
        return max(finished, key=lambda trial: trial.results["validation"][self.metric] if self.tuned else 0)
