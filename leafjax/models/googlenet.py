"""GoogLeNet (Szegedy et al. 2015) as torchvision has it: with BatchNorm, and no auxiliary classifiers."""

from functools import partial

from flax import nnx

from leafjax.models.blocks import Branches, MaxPool
from leafjax.models.conversion import Layout
from leafjax.models.layers import ConvNorm
from leafjax.models.network import Head, Network


def googlenet(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    conv = partial(ConvNorm, epsilon=1e-3, rngs=rngs)

    def inception(width: int, one: int, three: tuple[int, int], five: tuple[int, int], pool: int) -> Branches:
        return Branches(
            branch1=conv(width, one, kernel=1),
            branch2=nnx.Sequential(conv(width, three[0], kernel=1), conv(*three, kernel=3)),
            # The paper has 5x5 here, but the published weights are 3x3.
            branch3=nnx.Sequential(conv(width, five[0], kernel=1), conv(*five, kernel=3)),
            branch4=nnx.Sequential(MaxPool(3, 1, 1), conv(width, pool, kernel=1)),
        )

    stages = {
        "stem": nnx.Sequential(
            conv(3, 64, kernel=7, stride=2),
            MaxPool(3, 2, ceil=True),
            conv(64, 64, kernel=1),
            conv(64, 192, kernel=3),
        ),
        "stage1": nnx.Sequential(
            MaxPool(3, 2, ceil=True),
            inception(192, 64, (96, 128), (16, 32), 32),
            inception(256, 128, (128, 192), (32, 96), 64),
        ),
        "stage2": nnx.Sequential(
            MaxPool(3, 2, ceil=True),
            inception(480, 192, (96, 208), (16, 48), 64),
            inception(512, 160, (112, 224), (24, 64), 64),
            inception(512, 128, (128, 256), (24, 64), 64),
            inception(512, 112, (144, 288), (32, 64), 64),
            inception(528, 256, (160, 320), (32, 128), 128),
        ),
        "stage3": nnx.Sequential(
            MaxPool(2, 2, ceil=True),
            inception(832, 256, (160, 320), (32, 128), 128),
            inception(832, 384, (192, 384), (48, 128), 128),
        ),
    }
    return Network(stages, Head(1024, num_classes, dropout=0.2, rngs=rngs))


_TORCHVISION = {
    "stem.0": "conv1",
    r"stem\.(\d)": r"conv\1",
    **{rf"(stage\d)\.{n}": rf"\1{letter}" for n, letter in enumerate("abcde", 1)},
    **{f"stage{n}": f"inception{n + 2}" for n in (1, 2, 3)},
    "norm": "bn",
    "head.classifier": "fc",
}
LAYOUTS = (Layout(_TORCHVISION, unused=r"aux[12]\."),)
