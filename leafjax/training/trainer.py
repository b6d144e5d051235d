"""A config, a model and a split data set, turned into the compiled calls that the loop makes."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Float
from ml_collections import ConfigDict

from leafjax.data.dataset import Dataset
from leafjax.data.loader import BatchOrder
from leafjax.evaluation.classes import is_healthy
from leafjax.imaging.augmentation import Augmentation
from leafjax.inference.model import Model
from leafjax.inference.novelty import Traits, probed_stage
from leafjax.models.precision import resolve_precision
from leafjax.models.registry import architecture
from leafjax.progress import Stopwatch
from leafjax.training import step
from leafjax.training.feed import Block, Feed
from leafjax.training.mesh import replicate
from leafjax.training.optimizer import OptimizerSettings, learning_rates, make_optimizer
from leafjax.training.passes import compile_on_first_call, over_rows
from leafjax.training.store import stored_inputs


class Outputs(NamedTuple):
    logits: Float[np.ndarray, "photos classes"]
    traits: Traits


def frozen_stages(stages: tuple[str, ...], freeze: str) -> tuple[str, ...]:
    return stages[: ("none", *stages).index(stages[-1] if freeze == "trunk" else freeze)]


def class_weights(
    labels: np.ndarray, classes: int, draws: np.ndarray | None = None
) -> Float[np.ndarray, " classes"]:
    """Weights under which each class counts alike, and the average photo counts once.

    `draws` is how often each photo is drawn, if not all alike.
    """
    counts = np.bincount(labels, draws, classes)
    return (counts.sum() / np.count_nonzero(counts) / np.where(counts, counts, 1)).astype(np.float32)


def epoch_sizes(config: ConfigDict, full: int) -> list[int]:
    """The image size in each epoch: `train.growth`'s shares of the full size, spread over the run."""
    shares, epochs = config.train.growth or (1.0,), config.train.epochs
    least = architecture(config.model.name).least_size
    # Counted back from the end, so that even a single epoch takes the last share.
    chosen = [shares[-1 - remaining * len(shares) // epochs] for remaining in reversed(range(epochs))]
    return [max(round(share * full), least) for share in chosen]


def varies_photos(config: ConfigDict, full: int) -> bool:
    """Whether the network sees a photo in more than one form, so that its frozen features cannot be stored."""
    resized = set(epoch_sizes(config, full)) != {full}
    return resized or config.augmentation.method != "none" or bool(config.model.crops)


class Trainer:
    def __init__(
        self,
        config: ConfigDict,
        model: Model,
        dataset: Dataset,
        subsets: np.ndarray,
        mesh: Mesh,
        sources: np.ndarray | None = None,
    ):
        self.config, self.dataset, self.subsets, self.mesh = config, dataset, subsets, mesh
        self.sources = np.zeros(len(subsets), int) if sources is None else sources
        self.source_weights = (1.0, *(weight for _, weight in config.data.mix))
        self.rows = {name: np.flatnonzero(subsets == name) for name in ("train", "validation", "test")}
        self.watch = Stopwatch()
        self.order = BatchOrder(
            self.rows["train"],
            dataset.labels,
            batch_size=config.train.batch_size,
            seed=config.seed,
            min_epoch_steps=config.train.min_epoch_steps,
            upsample=config.train.imbalance == "upsample",
            sources=self.sources,
            weights=self.source_weights,
        )
        self.steps = config.train.epochs * self.order.epoch_steps
        settings = config.optimizer
        self.rates = learning_rates(settings.schedule, settings.learning_rate, settings.warmup, self.steps)
        full_size = model.preprocessing.image_size
        self.sizes = epoch_sizes(config, full_size)

        graph, self._first_weights = step.take_apart(model.network)
        augmentation = Augmentation(*(config.augmentation[name] for name in Augmentation._fields))
        # A crop is never smaller than the network can take.
        least_crop = architecture(config.model.name).least_size / min(self.sizes)
        self.recipe = step.Recipe(
            graph=graph,
            mesh=mesh,
            preprocessing=model.preprocessing,
            frozen=frozen_stages(model.network.stage_names, config.model.freeze),
            precision=resolve_precision(config.precision),
            augmentation=augmentation._replace(crop=max(augmentation.crop, least_crop)),
            image_size=full_size,
            batch_size=config.train.batch_size,
            label_smoothing=config.train.label_smoothing,
            optimizer=OptimizerSettings(*(settings[name] for name in OptimizerSettings._fields)),
        )
        # Scores and stored features are float32, like the saved model's predictions, whatever trains it.
        scoring = self.recipe._replace(precision="float32")
        if not config.augmentation.held_out:
            scoring = scoring._replace(augmentation=Augmentation())
        self.inputs = stored_inputs(
            dataset,
            scoring,
            self._first_weights,
            config.model.name,
            varied=varies_photos(config, full_size),
            cutouts=config.augmentation.method == "scenes",
        )

        weights = np.ones(len(dataset.classes), np.float32)
        if config.train.imbalance == "weights":
            weights = class_weights(
                dataset.labels[self.rows["train"]],
                len(dataset.classes),
                self.draws(self.rows["train"]) if config.data.mix else None,
            )
        healthy = np.array([is_healthy(name) for name in dataset.classes])
        by_class = {"weights": weights[dataset.labels], "healthy": healthy[dataset.labels]}
        self._feed = Feed({**self.inputs.columns, "labels": dataset.labels, **by_class}, mesh)
        head_only = "features" in self.inputs.columns and self.recipe.frozen == model.network.stage_names
        self._block_steps = self._feed.block_steps(config.train.batch_size, light=head_only)
        self._outputs = [
            compile_on_first_call(step.outputs, scoring._replace(augmentation=changes), self.watch)
            for changes in (Augmentation(), self.recipe.augmentation)
        ]
        self._validated: tuple[step.Weights, Outputs] | None = None
        self.probed_stage = probed_stage(model.network, self.recipe.frozen)
        self._train = {
            size: compile_on_first_call(step.train_block, self.recipe._replace(image_size=size), self.watch)
            for size in set(self.sizes)
        }

    def draws(self, rows: np.ndarray) -> Float[np.ndarray, " rows"]:
        """What each of these photos must count for, if each source is to count by its weight."""
        sources = self.sources[rows]
        return np.array(self.source_weights)[sources] / np.bincount(sources)[sources]

    def first_state(self) -> step.State:
        """The state before any step, on the host."""
        optimizer = make_optimizer(self.recipe.optimizer, 0.0, self.recipe.frozen)
        return step.State(
            self._first_weights, jax.device_get(jax.jit(optimizer.init)(self._first_weights.params))
        )

    def blocks(self, start: int) -> Iterator[tuple[range, Block]]:
        """The blocks from step `start` to the end of its epoch, each with its steps."""
        end = (start // self.order.epoch_steps + 1) * self.order.epoch_steps
        spans = [
            range(first, min(first + self._block_steps, end))
            for first in range(start, end, self._block_steps)
        ]
        return zip(
            spans,
            self._feed.blocks([self.order.rows(span) for span in spans], self._block_steps),
            strict=True,
        )

    def train(self, state: step.State, steps: range, block: Block) -> tuple[step.State, jax.Array]:
        """Start a block's steps, without waiting for them. Returns each one's loss and accuracy too."""
        rates = np.resize(self.rates[steps.start : steps.stop], self._block_steps)
        numbers = np.int32(self.config.seed), np.int32(steps.start), np.int32(len(steps)), rates
        return self._train[self.sizes[steps.start // self.order.epoch_steps]](state, block, *numbers)

    def blended(self, weights: step.Weights) -> step.Weights:
        """The model that these weights stand for: its trunk moved back by `train.blend` (Wortsman et al. 2022)."""
        if not (share := self.config.train.blend):
            return weights
        now = jax.device_get(weights)
        mixed = jax.tree.map(lambda x, first: x + share * (np.asarray(first) - x), now, self._first_weights)
        return replicate(mixed._replace(params=mixed.params | {"head": now.params["head"]}), self.mesh)

    def outputs(
        self, weights: step.Weights, rows: np.ndarray, description: str, *, varied: bool = False
    ) -> Outputs:
        """Of these photos, under weights that are on the devices. Every host must ask alike.

        If `varied`, the photos are augmented as in training.
        """
        batches = over_rows(partial(self._outputs[varied], weights), self._feed, rows, description)
        return Outputs(*map(np.concatenate, zip(*batches, strict=True)))

    def validate(self, weights: step.Weights) -> Outputs:
        """Of the validation photos. The pass at the end of the last epoch serves for the run's scores too."""
        if self._validated is None or self._validated[0] is not weights:
            with self.watch.part("validation"):
                varied = self.config.augmentation.held_out
                self._validated = (
                    weights,
                    self.outputs(weights, self.rows["validation"], "Validation", varied=varied),
                )
        return self._validated[1]
