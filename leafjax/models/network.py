"""The one shape that every network has: named stages, then a head."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from leafjax.errors import LeafjaxError, unknown
from leafjax.models.layers import Dense, FeatureMap

Features = Float[Array, "batch width"]
Logits = Float[Array, "batch classes"]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"relu": nnx.relu, "tanh": jnp.tanh}


class Head(nnx.Module):
    """Pooling to a `grid` x `grid` map, any hidden dense layers, and the classifier.

    Dropout follows each hidden layer; where there is none, it acts on the pooled features.
    """

    def __init__(
        self,
        channels: int,
        num_classes: int,
        *,
        grid: int = 1,
        hidden: tuple[int, ...] = (),
        dropout: float = 0.0,
        rngs: nnx.Rngs,
    ):
        widths = (channels * grid**2, *hidden)
        self.hidden = nnx.List([Dense(*pair, rngs=rngs) for pair in pairwise(widths)])
        self.classifier = Dense(widths[-1], num_classes, rngs=rngs)
        self.channels = channels
        self.grid = grid
        self.activation = "relu"
        self.dropout = dropout

    def pool(self, x: FeatureMap) -> Features:
        x = x.astype(jnp.float32)
        if self.grid == 1:
            return x.mean((1, 2))
        if x.shape[1:3] != (self.grid, self.grid):
            rows, columns = (_adaptive_windows(side, self.grid) for side in x.shape[1:3])
            x = jnp.einsum("bhwc,ih,jw->bijc", x, rows, columns, precision="highest")
        # Channels first, which is the order that published dense weights expect.
        return x.transpose(0, 3, 1, 2).reshape(x.shape[0], self.channels * self.grid**2)

    def __call__(self, features: Features, key: Array | None = None) -> Logits:
        """Dropout acts only when a `key` is given."""
        x = features if self.hidden else self.drop(features, key, 0)
        for number, layer in enumerate(self.hidden):
            x = self.drop(ACTIVATIONS[self.activation](layer(x)), key, number)
        return self.classifier(x).astype(jnp.float32)

    def drop(self, x: Array, key: Array | None, layer: int) -> Array:
        if key is None or not self.dropout:
            return x
        layer_key = jax.random.fold_in(key, layer)

        # Each row has a key of its own, so padding the batch changes no real row.
        def kept(row: Array) -> Array:
            return jax.random.bernoulli(jax.random.fold_in(layer_key, row), 1 - self.dropout, x.shape[1:])

        return jnp.where(jax.vmap(kept)(jnp.arange(x.shape[0])), x / (1 - self.dropout), 0)


def _adaptive_windows(side: int, grid: int) -> Float[np.ndarray, "grid side"]:
    """The averaging weights of PyTorch's adaptive pooling along one axis."""
    cell, pixel = np.ogrid[:grid, :side]
    inside = ((pixel + 1) * grid > cell * side) & (pixel * grid < (cell + 1) * side)
    return (inside / inside.sum(1, keepdims=True)).astype(np.float32)


class Network(nnx.Module):
    """Normalised NHWC images to logits. Each stage takes a feature map and returns one."""

    def __init__(self, stages: Mapping[str, nnx.Module], head: Head):
        if not stages or not all(name.isidentifier() and name not in ("none", "trunk") for name in stages):
            raise LeafjaxError(
                f"stages need one-word names other than 'none' and 'trunk', not {list(stages)}."
            )
        self.stage_names = tuple(stages)
        self.stages = nnx.Dict(stages)
        self.head = head
        self.least_size = 1
        self.attends = False  # whether it is a transformer

    def trunk(self, x: FeatureMap, *, after: str | None = None, until: str | None = None) -> FeatureMap:
        """Run the stages after `after`, up to and including `until`."""
        if after is None and (x.ndim != 4 or x.shape[3] != 3 or min(x.shape[1:3]) < self.least_size):
            raise LeafjaxError(
                f"this network takes [batch, height, width, 3] images of at least {self.least_size} pixels "
                f"a side, not {list(x.shape)}."
            )
        for name in self.stage_names[self._end_of(after) : self._end_of(until)]:
            x = self.stages[name](x)
            if 0 in x.shape[1:]:
                raise LeafjaxError(f"data.image_size is too small: nothing is left after the stage {name!r}.")
        return x

    def pool(self, x: FeatureMap) -> Features:
        """The last stage's output as the head's input. It has no parameters."""
        return self.head.pool(x)

    def __call__(self, x: FeatureMap) -> Logits:
        return self.head(self.pool(self.trunk(x)))

    def _end_of(self, stage: str | None) -> int | None:
        if stage is None:
            return None
        if stage not in self.stage_names:
            raise unknown("stage", stage, self.stage_names)
        return self.stage_names.index(stage) + 1
