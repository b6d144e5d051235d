"""DarkNet-53 (Redmon and Farhadi 2018) as timm has it, whose leaky ReLU has a slope of 0.01."""

from functools import partial

from flax import nnx

from leafjax.models.compiling import stored
from leafjax.models.conversion import Layout
from leafjax.models.layers import ConvNorm, FeatureMap
from leafjax.models.network import Head, Network

_conv = partial(ConvNorm, activation=nnx.leaky_relu)
_DEPTHS = (1, 2, 8, 8, 4)


class DarkBlock(nnx.Module):
    """A 1x1 convolution to half the width and a 3x3 back, around a shortcut."""

    def __init__(self, width: int, *, rngs: nnx.Rngs):
        self.first = _conv(width, width // 2, kernel=1, rngs=rngs)
        self.second = _conv(width // 2, width, kernel=3, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return stored(x + self.second(self.first(x)))


def darknet53(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    stages: dict[str, nnx.Module] = {"stem": _conv(3, 32, kernel=3, rngs=rngs)}
    for number, depth in enumerate(_DEPTHS, 1):
        width = 32 * 2**number
        stages[f"stage{number}"] = nnx.Sequential(
            _conv(width // 2, width, kernel=3, stride=2, rngs=rngs),
            *(DarkBlock(width, rngs=rngs) for _ in range(depth)),
        )
    return Network(stages, Head(width, num_classes, rngs=rngs))


_TIMM = {
    r"\.0": ".conv_down",
    **{rf"(stage\d)\.{index + 1}": rf"\1.blocks.{index}" for index in range(max(_DEPTHS))},
    **{f"stage{index + 1}": f"stages.{index}" for index in range(len(_DEPTHS))},
    "stem": "stem.conv1",
    "first": "conv1",
    "second": "conv2",
    "norm": "bn",
    "head.classifier": "head.fc",
}
LAYOUTS = (Layout(_TIMM),)
