"""VGG-19 (Simonyan and Zisserman 2015), without BatchNorm."""

from flax import nnx

from leafjax.models.blocks import MaxPool, Relu
from leafjax.models.conversion import Layout
from leafjax.models.layers import Conv
from leafjax.models.network import Head, Network

# Each stage's width and number of convolutions.
_STAGES = {"stem": (64, 2), "stage1": (128, 2), "stage2": (256, 4), "stage3": (512, 4), "stage4": (512, 4)}


def vgg19(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    stages = {}
    width_in = 3
    for name, (width, depth) in _STAGES.items():
        layers: list = []
        for _ in range(depth):
            layers += [Conv(width_in, width, kernel=3, bias=True, rngs=rngs), Relu()]
            width_in = width
        stages[name] = nnx.Sequential(*layers, MaxPool(2, 2))
    return Network(stages, Head(512, num_classes, grid=7, hidden=(4096, 4096), dropout=0.5, rngs=rngs))


# Both libraries number the trunk's layers straight through.
_LAYERS = [rf"{name}\.{index}" for name, (_, depth) in _STAGES.items() for index in range(2 * depth + 1)]
_TRUNK = {layer: f"features.{number}" for number, layer in enumerate(_LAYERS)}
_HEAD = ("head.hidden.0", "head.hidden.1", "head.classifier")
_TORCHVISION = dict(zip(_HEAD, ["classifier.0", "classifier.3", "classifier.6"], strict=True))
_TIMM = dict(zip(_HEAD, ["pre_logits.fc1", "pre_logits.fc2", "head.fc"], strict=True))
LAYOUTS = (Layout(_TRUNK | _TORCHVISION), Layout(_TRUNK | _TIMM))
