"""A run's calibration, and its scores on its held-out photos, with what each part of the work cost."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from leafjax.data.splits import leaked
from leafjax.evaluation.calibration import fit_temperature
from leafjax.inference.doubt import LEAST_CONFIDENCE, Answers
from leafjax.inference.novelty import Reference
from leafjax.inference.scoring import score_answers
from leafjax.training.material import source_names
from leafjax.training.step import Weights
from leafjax.training.trainer import Outputs, Trainer

# The most training photos in the reference, and the most validation photos that are also seen varied.
_SAMPLE = 1000


class Scored(NamedTuple):
    results: dict[str, Any]  # for metrics.json
    temperature: float
    reference: Reference
    rows: np.ndarray  # the test photos that count
    answers: Answers  # to those


def score(trainer: Trainer, weights: Weights) -> Scored:
    """Fit the reference on training photos and the temperature on validation photos; then score."""
    dataset, watch = trainer.dataset, trainer.watch
    validation, test = trainer.rows["validation"], trainer.rows["test"]
    sound = ~leaked(dataset, trainer.subsets)
    temperature = _temperature(trainer, weights, sound[validation]) if sound[validation].any() else 1.0
    with watch.part("validation"):
        reference = _reference(trainer, weights)

    def answers(outputs: Outputs) -> Answers:
        return Answers(softmax(outputs.logits / temperature, axis=1), reference.novelty(outputs.traits))

    def scores(rows: np.ndarray, given: Answers, chosen: np.ndarray) -> dict[str, Any]:
        groups = [dataset.groups[row] for row in rows[chosen]]
        return score_answers(dataset.labels[rows[chosen]], given.of(chosen), groups, dataset.classes)

    before = watch.seconds["test"]
    with watch.part("test"):
        tested = answers(trainer.outputs(weights, test, "Test", varied=trainer.config.augmentation.held_out))
    results: dict[str, Any] = {"test": scores(test, tested, sound[test])}
    if sound[validation].any():
        results["validation"] = scores(validation, answers(trainer.validate(weights)), sound[validation])
    if not sound[test].all():
        results["test_with_leaks"] = scores(test, tested, np.full(len(test), True))
    if trainer.config.data.mix:
        results["sources"] = {
            name: scores(test, tested, chosen)
            for source, name in enumerate(source_names(trainer.config))
            if (chosen := sound[test] & (trainer.sources[test] == source)).any()
        }
    results["doubt"] = {
        "temperature": temperature,
        "validation_photos": int(sound[validation].sum()),
        "least_confidence": LEAST_CONFIDENCE,
    }
    results["seconds"] = _seconds(trainer, watch.seconds["test"] - before)
    return Scored(results, temperature, reference, test[sound[test]], tested.of(sound[test]))


def _temperature(trainer: Trainer, weights: Weights, sound: np.ndarray) -> float:
    """On the `sound` validation photos, with each source counting by its weight.

    Scenes stand for the photos that the model is meant for, so it is calibrated on some of those too.
    """
    rows, logits = trainer.rows["validation"][sound], trainer.validate(weights).logits[sound]
    if trainer.config.augmentation.method == "scenes":
        extra = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
        with trainer.watch.part("validation"):
            logits = np.concatenate([logits, trainer.outputs(weights, extra, "Scenes", varied=True).logits])
        rows = np.concatenate([rows, extra])
    return fit_temperature(logits, trainer.dataset.labels[rows], trainer.draws(rows))


def _reference(trainer: Trainer, weights: Weights) -> Reference:
    """From the first photos of each class that training draws, so that sources count by their weights."""
    augmentation = trainer.config.augmentation
    forms = (False, True) if augmentation.method == "scenes" or augmentation.held_out else (False,)
    drawn = np.array(list(dict.fromkeys(trainer.order.rows(range(trainer.order.epoch_steps)).ravel())))
    labels, ranks = trainer.dataset.labels[drawn], np.empty(len(drawn), int)
    for label in np.unique(labels):
        ranks[labels == label] = np.arange(np.sum(labels == label))
    rows = drawn[np.sort(ranks.argsort(kind="stable")[: _SAMPLE // len(forms)])]
    traits = [trainer.outputs(weights, rows, "Reference", varied=varied).traits for varied in forms]
    groups = [trainer.dataset.groups[row] for row in rows] * len(forms)
    return Reference.fit(trainer.probed_stage, np.concatenate(traits), groups)


def _seconds(trainer: Trainer, testing: float) -> dict[str, float]:
    """Cached work counts at its recorded cost and compilation stands apart, so the order of runs does not matter."""
    stored, spent = trainer.inputs.seconds, trainer.watch.seconds
    tested = len(trainer.rows["test"]) / len(trainer.dataset.labels)
    parts = {
        "decode": stored["decode"],
        "mask": stored["mask"] * (1 - tested),
        "trunk": stored["trunk"] * (1 - tested),
        "head": spent["head"],
        "validation": spent["validation"],
        "test": testing + (stored["mask"] + stored["trunk"]) * tested,
    }
    training = parts["mask"] + parts["trunk"] + parts["head"]
    return parts | {"train": training, "total": sum(parts.values()), "compile": spent["compile"]}
