"""Inception-v3 (Szegedy et al. 2016), without the auxiliary classifier."""

from functools import partial

from flax import nnx

from leafjax.models.blocks import AveragePool, Branches, MaxPool
from leafjax.models.conversion import Layout
from leafjax.models.layers import ConvNorm, Pair
from leafjax.models.network import Head, Network

_ROW, _COLUMN = (1, 7), (7, 1)


def inception_v3(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    conv = partial(ConvNorm, epsilon=1e-3, rngs=rngs)
    halve = partial(conv, kernel=3, stride=2, padding=0)

    def chain(width_in: int, *steps: tuple[int, Pair]) -> list[ConvNorm]:
        """Convolutions in a row, each given as (width, kernel)."""
        widths = [width_in, *(width for width, _ in steps)]
        return [conv(widths[index], width, kernel=kernel) for index, (width, kernel) in enumerate(steps)]

    def pooled(width_in: int, width: int) -> nnx.Sequential:
        return nnx.Sequential(AveragePool(3, 1, 1), conv(width_in, width, kernel=1))

    def fine(width: int, pool: int) -> Branches:
        return Branches(
            branch1x1=conv(width, 64, kernel=1),
            branch5x5=nnx.Sequential(*chain(width, (48, 1), (64, 5))),
            branch3x3dbl=nnx.Sequential(*chain(width, (64, 1), (96, 3), (96, 3))),
            branch_pool=pooled(width, pool),
        )

    def factorised(inner: int) -> Branches:
        double = (inner, 1), (inner, _COLUMN), (inner, _ROW), (inner, _COLUMN), (192, _ROW)
        return Branches(
            branch1x1=conv(768, 192, kernel=1),
            branch7x7=nnx.Sequential(*chain(768, (inner, 1), (inner, _ROW), (192, _COLUMN))),
            branch7x7dbl=nnx.Sequential(*chain(768, *double)),
            branch_pool=pooled(768, 192),
        )

    def fork() -> Branches:
        return Branches(a=conv(384, 384, kernel=(1, 3)), b=conv(384, 384, kernel=(3, 1)))

    def coarse(width: int) -> Branches:
        return Branches(
            branch1x1=conv(width, 320, kernel=1),
            branch3x3=nnx.Sequential(conv(width, 384, kernel=1), fork()),
            branch3x3dbl=nnx.Sequential(*chain(width, (448, 1), (384, 3)), fork()),
            branch_pool=pooled(width, 192),
        )

    stages = {
        "stem": nnx.Sequential(
            halve(3, 32),
            conv(32, 32, kernel=3, padding=0),
            conv(32, 64, kernel=3),
            MaxPool(3, 2),
            conv(64, 80, kernel=1),
            conv(80, 192, kernel=3, padding=0),
            MaxPool(3, 2),
        ),
        "stage1": nnx.Sequential(fine(192, 32), fine(256, 64), fine(288, 64)),
        "stage2": nnx.Sequential(
            Branches(
                branch3x3=halve(288, 384),
                branch3x3dbl=nnx.Sequential(*chain(288, (64, 1), (96, 3)), halve(96, 96)),
                branch_pool=MaxPool(3, 2),
            ),
            *map(factorised, (128, 160, 160, 192)),
        ),
        "stage3": nnx.Sequential(
            Branches(
                branch3x3=nnx.Sequential(conv(768, 192, kernel=1), halve(192, 320)),
                branch7x7x3=nnx.Sequential(
                    *chain(768, (192, 1), (192, _ROW), (192, _COLUMN)), halve(192, 192)
                ),
                branch_pool=MaxPool(3, 2),
            ),
            coarse(1280),
            coarse(2048),
        ),
    }
    return Network(stages, Head(2048, num_classes, dropout=0.5, rngs=rngs))


_STEM = {0: "1a_3x3", 1: "2a_3x3", 2: "2b_3x3", 4: "3b_1x1", 5: "4a_3x3"}
_MIXED = {
    "stage1": ("5b", "5c", "5d"),
    "stage2": ("6a", "6b", "6c", "6d", "6e"),
    "stage3": ("7a", "7b", "7c"),
}
_TORCHVISION_AND_TIMM = {
    **{f"stem.{index}": f"Conv2d_{name}" for index, name in _STEM.items()},
    **{f"{stage}.{n}": f"Mixed_{name}" for stage, names in _MIXED.items() for n, name in enumerate(names)},
    "branch_pool.1": "branch_pool",
    **{rf"\.{index}": f"_{index + 1}" for index in range(5)},
    r"\.([ab])\.": r"\1.",
    "norm": "bn",
    "head.classifier": "fc",
}
LAYOUTS = (Layout(_TORCHVISION_AND_TIMM, unused=r"AuxLogits\."),)
