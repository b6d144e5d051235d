"""The compiled part of training: mask, augment, normalise, network, loss, update. No input or output."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array, Float, Key

from leafjax.imaging.augmentation import Augmentation, augment
from leafjax.imaging.masks import apply_mask
from leafjax.imaging.scenes import Leaves, scenes
from leafjax.inference.novelty import Probe, probed_stage
from leafjax.inference.preprocessing import Preprocessing
from leafjax.models.chunks import in_chunks
from leafjax.models.compiling import after, stored
from leafjax.models.network import Logits, Network
from leafjax.models.precision import set_precision
from leafjax.training.feed import Block
from leafjax.training.mesh import everywhere
from leafjax.training.optimizer import OptimizerSettings, make_optimizer

Batch = dict[str, Array]


class Weights(NamedTuple):
    params: dict[str, Any]
    statistics: dict[str, Any]

    def of_stages(self, names: tuple[str, ...]) -> list[Array]:
        return jax.tree.leaves([part.get("stages", {}).get(name) for part in self for name in names])


class State(NamedTuple):
    weights: Weights
    optimizer: optax.OptState


class Recipe(NamedTuple):
    """All that a compiled step depends on. Runs that differ only in seed, rate or length share one."""

    graph: nnx.GraphDef
    mesh: Mesh
    preprocessing: Preprocessing
    frozen: tuple[str, ...]
    precision: str
    augmentation: Augmentation
    image_size: int  # while training, which may be less than the model's
    batch_size: int
    label_smoothing: float
    optimizer: OptimizerSettings


def take_apart(network: Network) -> tuple[nnx.GraphDef, Weights]:
    graph, *parts = nnx.split(network, nnx.Param, ...)
    return graph, Weights(*map(nnx.to_pure_dict, parts))


def put_together(graph: nnx.GraphDef, weights: Weights, precision: str = "float32") -> Network:
    """The network, in evaluation mode."""
    network = nnx.merge(graph, *weights, copy=True)
    set_precision(network, precision)
    return network


def frozen_pass(network: Network, frozen: tuple[str, ...], x: Array) -> Array:
    if frozen:
        x = network.trunk(x, until=frozen[-1])
    return network.pool(x) if frozen == network.stage_names else x


def _remaining_trunk(network: Network, frozen: tuple[str, ...], x: Array) -> Array:
    if frozen == network.stage_names:
        return x
    return network.pool(network.trunk(x, after=frozen[-1] if frozen else None))


def _unpacked(masks: Array) -> Array:
    return jnp.unpackbits(masks, axis=-1, count=masks.shape[1]).astype(bool)


def _photos(recipe: Recipe, batch: Batch, keys: Key[Array, " batch"]) -> Array:
    """A batch's photos, masked and augmented."""
    images = batch["images"]
    if "masks" in batch:
        images = apply_mask(images, _unpacked(batch["masks"]))
    if recipe.augmentation.method == "scenes":
        leaves = Leaves(images, _unpacked(batch["cutouts"]), batch["labels"], batch["healthy"])
        return scenes(leaves, keys, recipe.augmentation, recipe.image_size, recipe.batch_size)
    return augment(images, keys, recipe.augmentation, recipe.image_size)


def _frozen_features(recipe: Recipe, network: Network, batch: Batch, keys: Key[Array, " batch"]) -> Array:
    """What enters the first stage that trains."""
    if "features" in batch:
        return batch["features"]
    x = stored(recipe.preprocessing.normalised(_photos(recipe, batch, keys)))
    return in_chunks(lambda chunk: frozen_pass(network, recipe.frozen, chunk), x) if recipe.frozen else x


def _keys(key: Key[Array, ""], numbers: Array) -> Key[Array, " batch"]:
    return jax.vmap(jax.random.fold_in, (None, 0))(key, numbers)


def _step(
    recipe: Recipe, state: State, batch: Batch, key: Key[Array, ""], rate: Array
) -> tuple[State, Array]:
    """One update. Returns the new state, and the batch's loss and accuracy."""
    places = jnp.arange(len(batch["labels"]))
    real = places < recipe.batch_size
    augment_key, dropout_key = jax.random.split(key)
    # The frozen stages run outside the gradient, so that their backward pass is never paid for.
    resting = put_together(recipe.graph, state.weights, recipe.precision)
    x = _frozen_features(recipe, resting, batch, _keys(augment_key, places))

    def objective(params: dict[str, Any]) -> tuple[Array, tuple[dict[str, Any], Array]]:
        network = put_together(recipe.graph, state.weights._replace(params=params), recipe.precision)
        for name in network.stage_names[len(recipe.frozen) :]:
            network.stages[name].train()
        if len(places) > recipe.batch_size:
            network.set_attributes(rows=recipe.batch_size, raise_if_not_found=False)
        logits = network.head(_remaining_trunk(network, recipe.frozen, x), dropout_key).astype(jnp.float32)
        targets = optax.smooth_labels(
            jax.nn.one_hot(batch["labels"], logits.shape[-1]), recipe.label_smoothing
        )
        losses = batch["weights"] * optax.softmax_cross_entropy(logits, targets)
        accuracy = jnp.mean(logits.argmax(-1) == batch["labels"], where=real)
        return losses.mean(where=real), (take_apart(network)[1].statistics, accuracy)

    params = state.weights.params
    (loss, (statistics, accuracy)), gradients = jax.value_and_grad(objective, has_aux=True)(params)
    # Once the backward pass is over, nothing reads the weights, so XLA updates them in place and not in a copy.
    rate = after(rate, (gradient for gradient in jax.tree.leaves(gradients) if gradient.ndim == 1))
    optimizer = make_optimizer(recipe.optimizer, rate, recipe.frozen)
    updates, optimizer_state = optimizer.update(gradients, state.optimizer, params)
    weights = Weights(optax.apply_updates(params, updates), statistics)
    return State(weights, optimizer_state), jnp.stack([loss, accuracy])


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def train_block(
    recipe: Recipe, state: State, block: Block, seed: Array, first: Array, count: Array, rates: Array
) -> tuple[State, Float[Array, "steps 2"]]:
    """`count` steps in one dispatch, numbered from `first`. Returns each one's loss and accuracy."""

    def advance(i: Array | int, carried: tuple[State, Array]) -> tuple[State, Array]:
        batch = {name: column[i] for name, column in block.items()}
        key = jax.random.fold_in(jax.random.key(seed), first + i)
        state, figures = _step(recipe, carried[0], batch, key, rates[i])
        return state, carried[1].at[i].set(figures)

    start = (state, jnp.zeros((len(rates), 2)))
    result = advance(0, start) if len(rates) == 1 else jax.lax.fori_loop(0, count, advance, start)
    return jax.lax.with_sharding_constraint(result, everywhere(recipe.mesh))


def _held_out(block: Block) -> tuple[Batch, Key[Array, " batch"]]:
    """A block's one batch, and its keys: a held-out photo, if augmented at all, changes the same way each time."""
    batch = {name: column[0] for name, column in block.items()}
    return batch, _keys(jax.random.key(0), batch["rows"])


@partial(jax.jit, static_argnums=0)
def frozen_features(recipe: Recipe, weights: Weights, block: Block) -> Array:
    """What the frozen stages make of a block of one batch."""
    network = put_together(recipe.graph, weights, recipe.precision)
    features = _frozen_features(recipe, network, *_held_out(block))
    return jax.lax.with_sharding_constraint(features, everywhere(recipe.mesh))


@partial(jax.jit, static_argnums=0)
def outputs(recipe: Recipe, weights: Weights, block: Block) -> tuple[Logits, Float[Array, "batch traits"]]:
    """The logits of a block of one batch, in evaluation mode, and the traits by which strange photos are told."""
    network = put_together(recipe.graph, weights, recipe.precision)
    probe, (batch, keys) = Probe(network, probed_stage(network, recipe.frozen)), _held_out(block)
    if "features" not in batch:
        results = probe.outputs(recipe.preprocessing, _photos(recipe, batch, keys))
    elif recipe.frozen == network.stage_names:
        results = probe.head(batch["features"])
    else:
        results = probe.head(
            in_chunks(lambda x: probe.pool(probe.trunk(x, recipe.frozen[-1])), batch["features"])
        )
    return jax.lax.with_sharding_constraint(results, everywhere(recipe.mesh))


@partial(jax.jit, static_argnums=0)
def packed_masks(preprocessing: Preprocessing, block: Block) -> Array:
    """The leaf masks of a block of one batch, eight pixels to a byte."""
    return jnp.packbits(preprocessing.masks(block["images"][0]), axis=-1)
