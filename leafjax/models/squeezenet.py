"""SqueezeNet 1.1 (Iandola et al. 2016)."""

from functools import partial

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array

from leafjax.models.blocks import MaxPool, Relu
from leafjax.models.conversion import Layout
from leafjax.models.layers import Conv, FeatureMap
from leafjax.models.network import Head, Logits, Network
from leafjax.models.registry import IMAGENET_CLASSES


class Fire(nnx.Module):
    """Squeeze to a few channels, then expand through 1x1 and 3x3 convolutions side by side."""

    def __init__(self, width_in: int, width: int, *, rngs: nnx.Rngs):
        self.squeeze = Conv(width_in, width // 8, kernel=1, bias=True, rngs=rngs)
        self.expand1x1 = Conv(width // 8, width // 2, kernel=1, bias=True, rngs=rngs)
        self.expand3x3 = Conv(width // 8, width // 2, kernel=3, bias=True, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        x = nnx.relu(self.squeeze(x))
        return jnp.concatenate([nnx.relu(self.expand1x1(x)), nnx.relu(self.expand3x3(x))], axis=-1)


class ScoreMapHead(Head):
    """The published head, which scores every position and rectifies the scores before it averages them."""

    def pool(self, x: FeatureMap) -> FeatureMap:
        return x.astype(jnp.float32)

    def __call__(self, features: FeatureMap, key: Array | None = None) -> Logits:
        return nnx.relu(super().__call__(features, key)).mean((1, 2))


def squeezenet(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    fire, halve = partial(Fire, rngs=rngs), partial(MaxPool, 3, 2, ceil=True)
    stages = {
        "stem": nnx.Sequential(Conv(3, 64, kernel=3, stride=2, padding=0, bias=True, rngs=rngs), Relu()),
        "stage1": nnx.Sequential(halve(), fire(64, 128), fire(128, 128)),
        "stage2": nnx.Sequential(halve(), fire(128, 256), fire(256, 256)),
        "stage3": nnx.Sequential(halve(), fire(256, 384), fire(384, 384), fire(384, 512), fire(512, 512)),
    }
    # A new classifier pools first, like every other network's: a rectified class can die and never recover,
    # and a frozen trunk's stored features would be whole maps.
    head = ScoreMapHead if num_classes == IMAGENET_CLASSES else Head
    return Network(stages, head(512, num_classes, dropout=0.5, rngs=rngs))


_STARTS = {"stem": 0, "stage1": 2, "stage2": 5, "stage3": 8}
_TORCHVISION = {
    **{f"{stage}.{n}": f"features.{start + n}" for stage, start in _STARTS.items() for n in range(5)},
    "head.classifier": "classifier.1",
}
LAYOUTS = (Layout(_TORCHVISION),)
