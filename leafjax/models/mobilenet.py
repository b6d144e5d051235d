"""MobileNet-v2 (Sandler et al. 2018), at width 1.0."""

from flax import nnx

from leafjax.models.compiling import stored
from leafjax.models.conversion import Layout
from leafjax.models.layers import ConvNorm, FeatureMap
from leafjax.models.network import Head, Network

# Each stage's expansion, width, depth and stride: the paper's Table 2.
_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


class InvertedResidual(nnx.Module):
    """Widen, filter each channel alone, and narrow again without an activation."""

    def __init__(self, width_in: int, width: int, stride: int, expansion: int, *, rngs: nnx.Rngs):
        wide = width_in * expansion
        self.expand = (
            ConvNorm(width_in, wide, kernel=1, activation=nnx.relu6, rngs=rngs) if expansion > 1 else None
        )
        self.depthwise = ConvNorm(
            wide, wide, kernel=3, stride=stride, groups=wide, activation=nnx.relu6, rngs=rngs
        )
        self.project = ConvNorm(wide, width, kernel=1, activation=None, rngs=rngs)
        self.residual = stride == 1 and width_in == width

    def __call__(self, x: FeatureMap) -> FeatureMap:
        y = self.project(self.depthwise(self.expand(x) if self.expand else x))
        return stored(x + y) if self.residual else y


def mobilenet_v2(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    stages: dict[str, nnx.Module] = {
        "stem": ConvNorm(3, 32, kernel=3, stride=2, activation=nnx.relu6, rngs=rngs)
    }
    width_in = 32
    for number, (expansion, width, depth, stride) in enumerate(_STAGES, 1):
        blocks: list = [InvertedResidual(width_in, width, stride, expansion, rngs=rngs)]
        blocks += [InvertedResidual(width, width, 1, expansion, rngs=rngs) for _ in range(depth - 1)]
        if number == len(_STAGES):
            blocks.append(ConvNorm(width, 1280, kernel=1, activation=nnx.relu6, rngs=rngs))
        stages[f"stage{number}"] = nnx.Sequential(*blocks)
        width_in = width
    return Network(stages, Head(1280, num_classes, dropout=0.2, rngs=rngs))


_TIMM = {
    "stem.conv": "conv_stem",
    "stem.norm": "bn1",
    "stage7.1.conv": "conv_head",
    "stage7.1.norm": "bn2",
    # The first block does not expand, so its parts take the names before theirs.
    "stage1.0.depthwise.norm": "stage1.0.expand.norm",
    "stage1.0.project.norm": "stage1.0.depthwise.norm",
    "stage1.0.project.conv": "stage1.0.expand.conv",
    **{f"stage{n + 1}": f"blocks.{n}" for n in range(7)},
    **{f"{part}.norm": f"bn{n}" for n, part in enumerate(["expand", "depthwise", "project"], 1)},
    "expand.conv": "conv_pw",
    "depthwise.conv": "conv_dw",
    "project.conv": "conv_pwl",
    "head.classifier": "classifier",
}
_BLOCKS = [f"stage{n}.{index}" for n, (_, _, depth, _) in enumerate(_STAGES, 1) for index in range(depth)]
_TORCHVISION = {
    "stage1.0.depthwise": "stage1.0.expand",
    "stage1.0.project.conv": "stage1.0.conv.1",
    "stage1.0.project.norm": "stage1.0.conv.2",
    "project.conv": "conv.2",
    "project.norm": "conv.3",
    r"(stem|stage7.1|expand|depthwise)\.conv": r"\1.0",
    "norm": "1",
    "expand": "conv.0",
    "depthwise": "conv.1",
    **{block: f"features.{n}" for n, block in enumerate(["stem", *_BLOCKS, "stage7.1"])},
    "head.classifier": "classifier.1",
}
LAYOUTS = (Layout(_TIMM), Layout(_TORCHVISION))
