"""How unlike the training photos a photo is: a Mahalanobis distance, after Lee et al. (2018).

It is taken halfway up the network. Fine-tuning teaches the last stages to answer with one of the classes whatever
they are shown, so there a face or a page lies among the leaves.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from leafjax.inference.features import pooled_features
from leafjax.inference.preprocessing import Preprocessing
from leafjax.models.compiling import stored
from leafjax.models.layers import FeatureMap
from leafjax.models.network import Features, Logits, Network

Traits = Float[np.ndarray, "photos traits"]

_MOST_AXES = 256
_FOLDS = 8
# The limit, as multiples of quantiles of unseen groups' distances; the larger counts. The first leaves room for
# another day's light and background. The second takes over where some training photos are of another kind.
_MARGINS = {0.5: 1.85, 0.95: 1.2}


def probed_stage(network: Network, frozen: Sequence[str]) -> str:
    """The middle stage, or the last frozen one if that is later: it is not tuned, and may be all that is stored.

    A transformer's middle cannot yet tell a leaf from other things, so it is probed one stage later.
    """
    return network.stage_names[max(len(network.stage_names) // 2 + network.attends, len(frozen) - 1)]


class Probe(NamedTuple):
    """A network whose pooled features are followed by its traits: each channel's mean and spread at `stage`."""

    network: Network
    stage: str

    def trunk(self, x: FeatureMap, after: str | None = None) -> FeatureMap:
        return stored(self.network.trunk(x, after=after, until=self.stage))

    def pool(self, x: FeatureMap) -> Features:
        pooled = self.network.pool(self.network.trunk(x, after=self.stage))
        if self.stage == self.network.stage_names[-1]:
            return pooled
        x = x.astype(jnp.float32)
        return jnp.concatenate([pooled, x.mean((1, 2)), x.std((1, 2))], axis=1)

    def head(self, features: Features) -> tuple[Logits, Float[Array, "batch traits"]]:
        """The last stage is stored only pooled, so its traits are the channels' means alone."""
        head = self.network.head
        pooled, traits = jnp.split(features, [head.channels * head.grid**2], axis=1)
        return head(pooled), traits if traits.size else pooled.reshape(len(pooled), head.channels, -1).mean(2)

    def outputs(
        self, preprocessing: Preprocessing, images: Shaped[Array, "batch size size 3"]
    ) -> tuple[Array, Array]:
        """The logits and traits of masked photos."""
        return self.head(pooled_features(cast(Network, self), preprocessing, images))


class Gaussian(NamedTuple):
    """Of standardised traits: their main axes, and one variance for all other directions."""

    centre: Float[np.ndarray, " traits"]
    scale: Float[np.ndarray, " traits"]
    axes: Float[np.ndarray, "axes traits"]
    variances: Float[np.ndarray, " axes+1"]

    @classmethod
    def fit(cls, traits: Traits) -> "Gaussian":
        photos, width = traits.shape
        centre, spread = traits.mean(0), traits.std(0)
        scale = spread + 0.05 * spread.mean() + 1e-6  # a channel may be dead
        standard = ((traits - centre) / scale).astype(float)
        # Through the photos' Gram matrix, whose size does not depend on the network's width.
        squares, vectors = np.linalg.eigh(standard @ standard.T)
        squares, vectors = squares[::-1].clip(1e-6), vectors.T[::-1]
        kept = min(width, photos // 3, _MOST_AXES)  # few photos tell few axes apart from chance
        axes, variances = vectors[:kept] @ standard / np.sqrt(squares[:kept, None]), squares / photos
        variances = np.append(variances[:kept], variances[kept:].sum() / max(width - kept, 1)) + 0.01
        return cls(*(np.ascontiguousarray(part, np.float32) for part in (centre, scale, axes, variances)))

    def distances(self, traits: Traits) -> Float[np.ndarray, " photos"]:
        standard = (traits - self.centre) / self.scale
        along = standard @ self.axes.T
        beside = np.square(standard - along @ self.axes).sum(1)
        return np.sqrt((along**2 / self.variances[:-1]).sum(1) + beside / self.variances[-1])


class Reference(NamedTuple):
    """What a model keeps of its training photos."""

    stage: str
    limit: float
    gaussian: Gaussian

    @classmethod
    def fit(cls, stage: str, traits: Traits, groups: Sequence[str]) -> "Reference":
        """The limit comes from training photos too, each measured against a fit that has not seen its group."""
        names, numbers = np.unique(groups, return_inverse=True)
        folds = (numbers if len(names) >= _FOLDS else np.arange(len(traits))) % _FOLDS
        unseen = [Gaussian.fit(traits[folds != fold]).distances(traits[folds == fold]) for fold in set(folds)]
        limit = max(float(np.quantile(np.concatenate(unseen), q)) * margin for q, margin in _MARGINS.items())
        return cls(stage, max(limit, 1.0), Gaussian.fit(traits))

    def novelty(self, traits: Traits) -> Float[np.ndarray, " photos"]:
        """Distances, where the limit is 1."""
        return self.gaussian.distances(traits) / self.limit
