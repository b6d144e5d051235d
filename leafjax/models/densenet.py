"""DenseNet-201 (Huang et al. 2017)."""

import jax.numpy as jnp
from flax import nnx

from leafjax.models.blocks import MaxPool, Relu
from leafjax.models.conversion import Layout
from leafjax.models.layers import BatchNorm, Conv, ConvNorm, FeatureMap
from leafjax.models.network import Head, Network
from leafjax.models.pooling import average_pool

_GROWTH = 32
_DEPTHS = (6, 12, 48, 32)


class DenseLayer(nnx.Module):
    """Adds a few channels, computed from all that came before."""

    def __init__(self, width_in: int, *, rngs: nnx.Rngs):
        self.entry = BatchNorm(width_in)
        self.narrow = ConvNorm(width_in, 4 * _GROWTH, kernel=1, rngs=rngs)
        self.grow = Conv(4 * _GROWTH, _GROWTH, kernel=3, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return jnp.concatenate([x, self.grow(self.narrow(self.entry(x, nnx.relu)))], axis=-1)


class Transition(nnx.Module):
    """Halves the map and the channels."""

    def __init__(self, width_in: int, *, rngs: nnx.Rngs):
        self.norm = BatchNorm(width_in)
        self.conv = Conv(width_in, width_in // 2, kernel=1, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        # The paper pools last. The two commute, and this way the convolution has a quarter of the work.
        return self.conv(average_pool(self.norm(x, nnx.relu), 2, 2))


def densenet201(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    stages = {"stem": nnx.Sequential(ConvNorm(3, 64, kernel=7, stride=2, rngs=rngs), MaxPool(3, 2, 1))}
    width = 64
    for number, depth in enumerate(_DEPTHS, 1):
        block = nnx.Sequential(*(DenseLayer(width + index * _GROWTH, rngs=rngs) for index in range(depth)))
        width += depth * _GROWTH
        if number < len(_DEPTHS):
            stages[f"stage{number}"] = nnx.Sequential(block, Transition(width, rngs=rngs))
            width //= 2
        else:
            stages[f"stage{number}"] = nnx.Sequential(block, BatchNorm(width), Relu())
    return Network(stages, Head(width, num_classes, rngs=rngs))


_TORCHVISION_AND_TIMM = {
    r"stem\.0\.(conv|norm)": r"features.\g<1>0",
    r"stage4\.1": "features.norm5",
    r"stage(\d)\.1": r"features.transition\1",
    r"stage(\d)\.0": r"features.denseblock\1",
    **{rf"\.{index}\.": f".denselayer{index + 1}." for index in range(max(_DEPTHS))},
    "entry": "norm1",
    "narrow.conv": "conv1",
    "narrow.norm": "norm2",
    "grow": "conv2",
    "head.classifier": "classifier",
}
# The file that torchvision downloads is older than its code, and says `norm.1` for `norm1`.
LAYOUTS = (Layout(_TORCHVISION_AND_TIMM), Layout(_TORCHVISION_AND_TIMM | {"(conv|norm)([12])": r"\1.\2"}))
