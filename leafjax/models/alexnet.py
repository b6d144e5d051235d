"""AlexNet, in the single-column form that torchvision has (Krizhevsky 2014)."""

from functools import partial

from flax import nnx

from leafjax.models.blocks import MaxPool, Relu
from leafjax.models.conversion import Layout
from leafjax.models.layers import Conv
from leafjax.models.network import Head, Network


def alexnet(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    conv = partial(Conv, bias=True, rngs=rngs)
    stages = {
        "stem": nnx.Sequential(conv(3, 64, kernel=11, stride=4, padding=2), Relu(), MaxPool(3, 2)),
        "stage1": nnx.Sequential(conv(64, 192, kernel=5), Relu(), MaxPool(3, 2)),
        "stage2": nnx.Sequential(
            conv(192, 384, kernel=3),
            Relu(),
            conv(384, 256, kernel=3),
            Relu(),
            conv(256, 256, kernel=3),
            Relu(),
            MaxPool(3, 2),
        ),
    }
    return Network(stages, Head(256, num_classes, grid=6, hidden=(4096, 4096), dropout=0.5, rngs=rngs))


_TORCHVISION = {
    "stem.0": "features.0",
    "stage1.0": "features.3",
    **{f"stage2.{index}": f"features.{index + 6}" for index in (0, 2, 4)},
    "head.hidden.0": "classifier.1",
    "head.hidden.1": "classifier.4",
    "head.classifier": "classifier.6",
}
LAYOUTS = (Layout(_TORCHVISION),)
