"""ResNet (He et al. 2016), striding in the 3x3 convolution as torchvision and timm do."""

from functools import partial

from flax import nnx

from leafjax.models.blocks import MaxPool, shortcut
from leafjax.models.compiling import stored
from leafjax.models.conversion import Layout
from leafjax.models.layers import ConvNorm, FeatureMap
from leafjax.models.network import Head, Network


class BasicBlock(nnx.Module):
    """Two 3x3 convolutions around a shortcut."""

    def __init__(self, width_in: int, width: int, stride: int, *, rngs: nnx.Rngs):
        self.first = ConvNorm(width_in, width, kernel=3, stride=stride, rngs=rngs)
        self.second = ConvNorm(width, width, kernel=3, activation=None, rngs=rngs)
        self.shortcut = shortcut(width_in, width, stride, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return stored(nnx.relu(self.second(self.first(x)) + self.shortcut(x)))


class Bottleneck(nnx.Module):
    """A 3x3 convolution at a quarter of the width, between two 1x1, around a shortcut."""

    def __init__(self, width_in: int, width: int, stride: int, *, rngs: nnx.Rngs):
        self.first = ConvNorm(width_in, width // 4, kernel=1, rngs=rngs)
        self.second = ConvNorm(width // 4, width // 4, kernel=3, stride=stride, rngs=rngs)
        self.third = ConvNorm(width // 4, width, kernel=1, activation=None, rngs=rngs)
        self.shortcut = shortcut(width_in, width, stride, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return stored(nnx.relu(self.third(self.second(self.first(x))) + self.shortcut(x)))


def resnet(
    block: type, first_width: int, depths: tuple[int, ...], num_classes: int, *, rngs: nnx.Rngs
) -> Network:
    stages = {"stem": nnx.Sequential(ConvNorm(3, 64, kernel=7, stride=2, rngs=rngs), MaxPool(3, 2, 1))}
    width_in = 64
    for index, depth in enumerate(depths):
        width = first_width * 2**index
        stages[f"stage{index + 1}"] = nnx.Sequential(
            block(width_in, width, 2 if index else 1, rngs=rngs),
            *(block(width, width, 1, rngs=rngs) for _ in range(depth - 1)),
        )
        width_in = width
    return Network(stages, Head(width, num_classes, rngs=rngs))


resnet18 = partial(resnet, BasicBlock, 64, (2, 2, 2, 2))
resnet34 = partial(resnet, BasicBlock, 64, (3, 4, 6, 3))
resnet50 = partial(resnet, Bottleneck, 256, (3, 4, 6, 3))
resnet101 = partial(resnet, Bottleneck, 256, (3, 4, 23, 3))
resnet152 = partial(resnet, Bottleneck, 256, (3, 8, 36, 3))

_TORCHVISION_AND_TIMM = {
    "stem.0": "first",
    "stage": "layer",
    **{f"{part}.conv": f"conv{n}" for n, part in enumerate(["first", "second", "third"], 1)},
    **{f"{part}.norm": f"bn{n}" for n, part in enumerate(["first", "second", "third"], 1)},
    "shortcut.conv": "downsample.0",
    "shortcut.norm": "downsample.1",
    "head.classifier": "fc",
}
_TRANSFORMERS = {
    "stem.0": "resnet.embedder.embedder",
    **{f"stage{n + 1}": f"resnet.encoder.stages.{n}.layers" for n in range(4)},
    **{part: f"layer.{n}" for n, part in enumerate(["first", "second", "third"])},
    "conv": "convolution",
    "norm": "normalization",
    "head.classifier": "classifier.1",
}
LAYOUTS = (Layout(_TORCHVISION_AND_TIMM), Layout(_TRANSFORMERS))
