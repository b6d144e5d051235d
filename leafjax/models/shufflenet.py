"""ShuffleNet v2 (Ma et al. 2018), at width 1.0."""

import jax.numpy as jnp
from flax import nnx

from leafjax.models.blocks import Identity, MaxPool
from leafjax.models.conversion import Layout
from leafjax.models.layers import ConvNorm, FeatureMap
from leafjax.models.network import Head, Network


class ShuffleUnit(nnx.Module):
    """Two branches, whose channels are then interleaved. At stride 1 each takes half the input's channels."""

    def __init__(self, width_in: int, width: int, stride: int, *, rngs: nnx.Rngs):
        def depthwise(channels: int) -> ConvNorm:
            return ConvNorm(
                channels, channels, kernel=3, stride=stride, groups=channels, activation=None, rngs=rngs
            )

        def pointwise(channels: int) -> ConvNorm:
            return ConvNorm(channels, width // 2, kernel=1, rngs=rngs)

        self.splits = stride == 1
        taken = width_in // 2 if self.splits else width_in
        self.branch1 = Identity() if self.splits else nnx.Sequential(depthwise(taken), pointwise(taken))
        self.branch2 = nnx.Sequential(pointwise(taken), depthwise(width // 2), pointwise(width // 2))

    def __call__(self, x: FeatureMap) -> FeatureMap:
        left, right = jnp.split(x, 2, axis=-1) if self.splits else (x, x)
        pairs = jnp.stack([self.branch1(left), self.branch2(right)], axis=-1)
        return pairs.reshape(*pairs.shape[:3], 2 * pairs.shape[3])


def shufflenet_v2(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    def units(width_in: int, width: int, depth: int) -> list[ShuffleUnit]:
        first = ShuffleUnit(width_in, width, 2, rngs=rngs)
        return [first, *(ShuffleUnit(width, width, 1, rngs=rngs) for _ in range(depth - 1))]

    stages = {
        "stem": nnx.Sequential(ConvNorm(3, 24, kernel=3, stride=2, rngs=rngs), MaxPool(3, 2, 1)),
        "stage1": nnx.Sequential(*units(24, 116, 4)),
        "stage2": nnx.Sequential(*units(116, 232, 8)),
        "stage3": nnx.Sequential(*units(232, 464, 4), ConvNorm(464, 1024, kernel=1, rngs=rngs)),
    }
    return Network(stages, Head(1024, num_classes, rngs=rngs))


# Where each convolution stands in torchvision's flat branches; its BatchNorm comes next.
_PLACES = {"branch1": (0, 2), "branch2": (0, 3, 5)}
_TORCHVISION = {
    **{
        f"{branch}.{index}.{part}": f"{branch}.{place + step}"
        for branch, places in _PLACES.items()
        for index, place in enumerate(places)
        for step, part in enumerate(["conv", "norm"])
    },
    r"\.conv": ".0",
    r"\.norm": ".1",
    "stem.0": "conv1",
    "stage3.4": "conv5",
    **{f"stage{n}": f"stage{n + 1}" for n in (3, 2, 1)},
    "head.classifier": "fc",
}
LAYOUTS = (Layout(_TORCHVISION),)
