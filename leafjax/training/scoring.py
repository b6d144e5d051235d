"""A run's calibration, and its scores on its held-out photos, with what each part of the work cost."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from scipy.special import softmax

from leafjax.data.splits import leaked
from leafjax.errors import LeafjaxError
from leafjax.evaluation.calibration import fit_temperature
from leafjax.imaging.augmentation import Augmentation
from leafjax.inference.doubt import LEAST_CONFIDENCE, Answers
from leafjax.inference.novelty import Probe, Reference, probed_stage
from leafjax.inference.scoring import score_answers
from leafjax.models.chunks import in_chunks
from leafjax.training import step
from leafjax.training.feed import Block
from leafjax.training.mesh import everywhere
from leafjax.training.passes import compile_on_first_call, over_rows
from leafjax.training.trainer import Trainer

# The most training photos in the reference, and the most validation photos that are also seen varied.
_SAMPLE = 1000


class Scored(NamedTuple):
    results: dict[str, Any]  # for metrics.json
    temperature: float
    reference: Reference
    rows: np.ndarray  # the test photos that count
    answers: Answers  # to those


def score(trainer: Trainer, weights: step.Weights) -> Scored:
    """Fit the reference on training photos and the temperature on validation photos; then score."""
    dataset, augmentation, watch = trainer.dataset, trainer.config.augmentation, trainer.watch
    outputs, (validation, test) = (
        _Outputs(trainer, weights),
        (trainer.rows[s] for s in ("validation", "test")),
    )
    sound = ~leaked(dataset, _subsets(trainer))
    if not sound[test].any():
        raise LeafjaxError(
            "every test photo is a copy of a learnt photo or shows its leaf: see `leafjax audit`."
        )

    def scores(rows: np.ndarray, answers: Answers) -> dict[str, Any]:
        return score_answers(
            dataset.labels[rows], answers, [dataset.groups[r] for r in rows], dataset.classes
        )

    def answers(logits: np.ndarray, traits: np.ndarray) -> Answers:
        return Answers(softmax(logits / temperature, axis=1), reference.novelty(traits))

    # Scenes stand for the photos that the model is meant for, so it must not find them strange.
    scenes, temperature, results = augmentation.method == "scenes", 1.0, {}
    with watch.part("validation"):
        reference = _reference(trainer, outputs, also_varied=scenes or augmentation.held_out)
        if len(fair := validation[sound[validation]]):
            logits, traits = outputs(fair, "Validation", varied=augmentation.held_out)
            extra = np.random.default_rng(0).permutation(fair)[: _SAMPLE * scenes]
            seen = np.concatenate([logits, outputs(extra, "Scenes", varied=True)[0]]) if scenes else logits
            temperature = fit_temperature(seen, dataset.labels[np.concatenate([fair, extra])])
    if len(fair):
        results["validation"] = scores(fair, answers(logits, traits))

    before = watch.seconds["test"]
    with watch.part("test"):
        tested = answers(*outputs(test, "Test", varied=augmentation.held_out))
    counted = test[sound[test]], tested.of(sound[test])
    results = {"test": scores(*counted)} | results
    if not sound[test].all():
        results["test_with_leaks"] = scores(test, tested)
    results["doubt"] = {
        "temperature": temperature,
        "validation_photos": len(fair),
        "least_confidence": LEAST_CONFIDENCE,
    }
    results["seconds"] = _seconds(trainer, watch.seconds["test"] - before)
    return Scored(results, temperature, reference, *counted)


def _subsets(trainer: Trainer) -> np.ndarray:
    subsets = np.full(len(trainer.dataset.labels), "unused", object)
    for name, rows in trainer.rows.items():
        subsets[rows] = name
    return subsets.astype(str)


def _reference(trainer: Trainer, outputs: "_Outputs", *, also_varied: bool) -> Reference:
    """From the first photos of each class that training draws, so that sources count by their weights."""
    drawn = np.array(list(dict.fromkeys(trainer.order.rows(range(trainer.order.epoch_steps)).ravel())))
    labels, ranks = trainer.dataset.labels[drawn], np.empty(len(drawn), int)
    for label in np.unique(labels):
        ranks[labels == label] = np.arange(np.sum(labels == label))
    rows = drawn[np.sort(ranks.argsort(kind="stable")[: _SAMPLE // (1 + also_varied)])]
    traits = [outputs(rows, "Reference", varied=varied)[1] for varied in (False, True)[: 1 + also_varied]]
    groups = [trainer.dataset.groups[row] for row in rows] * len(traits)
    return Reference.fit(outputs.stage, np.concatenate(traits), groups)


class _Outputs:
    """The logits and traits of photos, as they are or varied as in training. Every host must ask alike."""

    def __init__(self, trainer: Trainer, weights: step.Weights):
        recipe = trainer.recipe._replace(precision="float32")
        self.stage = probed_stage(step.put_together(recipe.graph, weights).stage_names, recipe.frozen)
        self._feed = trainer._feed
        self._functions = [
            partial(compile_on_first_call(_probed, (form, self.stage), trainer.watch), weights)
            for form in (recipe._replace(augmentation=Augmentation()), recipe)
        ]

    def __call__(self, rows: np.ndarray, description: str, *, varied: bool) -> tuple[np.ndarray, np.ndarray]:
        logits, traits = zip(*over_rows(self._functions[varied], self._feed, rows, description), strict=True)
        return np.concatenate(logits), np.concatenate(traits)


@partial(jax.jit, static_argnums=0)
def _probed(setting: tuple[step.Recipe, str], weights: step.Weights, block: Block) -> tuple[Array, Array]:
    (recipe, stage), (batch, keys) = setting, step._held_out(block)
    probe = Probe(step.put_together(recipe.graph, weights), stage)
    if "features" not in batch:
        outputs = probe.outputs(recipe.preprocessing, step._photos(recipe, batch, keys))
    elif recipe.frozen == probe.network.stage_names:
        outputs = probe.head(batch["features"])
    else:
        outputs = probe.head(
            in_chunks(lambda x: probe.pool(probe.trunk(x, recipe.frozen[-1])), batch["features"])
        )
    return jax.lax.with_sharding_constraint(outputs, everywhere(recipe.mesh))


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
