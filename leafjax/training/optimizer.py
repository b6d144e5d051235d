"""Optimizers, their freezing masks and their learning-rate schedules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Array, Float

Params = Any


class OptimizerSettings(NamedTuple):
    """The learning rate is not among these: it is an argument of the step, so that runs share one compilation."""

    name: str
    momentum: float
    weight_decay: float
    classifier_boost: float


def learning_rates(schedule: str, peak: float, warmup: float, steps: int) -> Float[np.ndarray, " steps"]:
    """The rate at every step. All but `constant` rise in a line for the `warmup` share, then fall to zero."""
    done = (np.arange(steps) + 0.5) / steps
    falling = (done - warmup) / (1 - warmup)
    shape = {
        "constant": np.ones(steps),
        "cosine": (1 + np.cos(np.pi * falling)) / 2,
        "one_cycle": 1 - falling,
    }
    rising = (done < warmup) & (schedule != "constant")
    return (peak * np.where(rising, done / (warmup or 1), shape[schedule])).astype(np.float32)


def _where(test: Callable[[tuple[str, ...], Array], Any]) -> Callable[[Params], Any]:
    """An optax mask, from a test of each parameter's path and value."""
    return lambda params: jax.tree.map_with_path(
        lambda path, leaf: test(tuple(p.key for p in path), leaf), params
    )


def _is_kernel(path: tuple[str, ...], leaf: Array) -> bool:
    return path[-1] == "kernel"


def _is_classifier(path: tuple[str, ...], leaf: Array) -> bool:
    return path[:2] == ("head", "classifier")


def _muon_axes(path: tuple[str, ...], leaf: Array) -> optax.contrib.MuonDimensionNumbers | None:
    """Muon takes each kernel as an [inputs, outputs] matrix. Depthwise kernels and the classifier go to AdamW."""
    if not _is_kernel(path, leaf) or _is_classifier(path, leaf) or leaf.shape[-2] == 1:
        return None
    return optax.contrib.MuonDimensionNumbers(tuple(range(leaf.ndim - 1)), leaf.ndim - 1)


def make_optimizer(
    settings: OptimizerSettings, rate: Array | float, frozen: tuple[str, ...]
) -> optax.GradientTransformation:
    """Weight decay is on kernels alone. The `frozen` stages get no update, no decay and no optimizer state."""
    name, momentum, decay, boost = settings
    kernels = _where(_is_kernel)
    if name == "sgdm":
        descent = optax.chain(optax.add_decayed_weights(decay, kernels), optax.sgd(rate, momentum))
    elif name == "adamw":
        descent = optax.adamw(rate, b1=momentum, weight_decay=decay, mask=kernels)
    else:
        descent = optax.contrib.muon(
            rate,
            beta=momentum,
            weight_decay=decay,
            consistent_rms=0.2,  # updates as large as AdamW's, so that one rate serves both
            muon_weight_dimension_numbers=_where(_muon_axes),
        )
    boosted = optax.chain(descent, optax.masked(optax.scale(boost), _where(_is_classifier)))
    # `optax.masked` alone would pass a frozen weight's raw gradient through as its update.
    roles = _where(lambda path, _: "frozen" if path[0] == "stages" and path[1] in frozen else "trained")
    return optax.partition({"trained": boosted, "frozen": optax.set_to_zero()}, roles)
