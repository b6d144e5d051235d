"""Xception (Chollet 2017), as timm's `legacy_xception` has it."""

from itertools import pairwise

from flax import nnx

from leafjax.models.blocks import Relu, shortcut
from leafjax.models.compiling import stored
from leafjax.models.conversion import Layout
from leafjax.models.layers import Conv, ConvNorm, FeatureMap
from leafjax.models.network import Head, Network
from leafjax.models.pooling import max_pool


class Separable(nnx.Module):
    """A 3x3 filter on each channel alone, then a 1x1 convolution and BatchNorm."""

    def __init__(self, width_in: int, width: int, *, rngs: nnx.Rngs):
        self.depthwise = Conv(width_in, width_in, kernel=3, groups=width_in, rngs=rngs)
        self.pointwise = ConvNorm(width_in, width, kernel=1, activation=None, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return self.pointwise(self.depthwise(x))


class Block(nnx.Module):
    """Separable convolutions through `widths`, around a shortcut. A block that widens also halves the map."""

    def __init__(self, *widths: int, rngs: nnx.Rngs):
        self.halves = widths[0] != widths[-1]
        self.steps = nnx.List([Separable(*pair, rngs=rngs) for pair in pairwise(widths)])
        self.shortcut = shortcut(widths[0], widths[-1], 2 if self.halves else 1, rngs=rngs)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        y = x
        for step in self.steps:
            y = step(nnx.relu(y))
        return stored((max_pool(y, 3, 2, 1) if self.halves else y) + self.shortcut(x))


def xception(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    stages = {
        "stem": nnx.Sequential(
            ConvNorm(3, 32, kernel=3, stride=2, padding=0, rngs=rngs),
            ConvNorm(32, 64, kernel=3, padding=0, rngs=rngs),
        ),
        "entry": nnx.Sequential(
            Block(64, 128, 128, rngs=rngs),
            Block(128, 256, 256, rngs=rngs),
            Block(256, 728, 728, rngs=rngs),
        ),
        "middle": nnx.Sequential(*(Block(728, 728, 728, 728, rngs=rngs) for _ in range(8))),
        "exit": nnx.Sequential(
            Block(728, 728, 1024, rngs=rngs),
            Separable(1024, 1536, rngs=rngs),
            Relu(),
            Separable(1536, 2048, rngs=rngs),
            Relu(),
        ),
    }
    return Network(stages, Head(2048, num_classes, rngs=rngs))


# Each separable convolution's name in timm, and its BatchNorm's. The first block has no leading ReLU.
_SEPARABLE = {
    **{f"entry.0.steps.{n}": (f"entry.0.rep.{3 * n}", f"entry.0.rep.{3 * n + 1}") for n in range(2)},
    **{f"steps.{n}": (f"rep.{3 * n + 1}", f"rep.{3 * n + 2}") for n in range(3)},
    "exit.1": ("conv3", "bn3"),
    "exit.3": ("conv4", "bn4"),
}
_BLOCKS = [*(f"entry.{n}" for n in range(3)), *(f"middle.{n}" for n in range(8)), "exit.0"]
_TIMM = {
    **{f"{ours}.pointwise.norm": norm for ours, (_, norm) in _SEPARABLE.items()},
    **{ours: conv for ours, (conv, _) in _SEPARABLE.items()},
    **{block: f"block{n}" for n, block in enumerate(_BLOCKS, 1)},
    **{f"stem.{n}.conv": f"conv{n + 1}" for n in range(2)},
    **{f"stem.{n}.norm": f"bn{n + 1}" for n in range(2)},
    "depthwise": "conv1",
    "pointwise.conv": "pointwise",
    "shortcut.conv": "skip",
    "shortcut.norm": "skipbn",
    "head.classifier": "fc",
}
LAYOUTS = (Layout(_TIMM),)
