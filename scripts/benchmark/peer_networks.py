"""The peer's networks: timm's, and torchvision's where timm has none or a slower form (VGG's dense layers)."""

import timm
import torch
from torchvision import models

from scripts.benchmark.timing import CLASSES

_TORCHVISION = {
    "vgg19": ("vgg19", {}),
    "alexnet": ("alexnet", {}),
    "googlenet": ("googlenet", {"aux_logits": False, "init_weights": False}),
    "shufflenet_v2": ("shufflenet_v2_x1_0", {}),
    "squeezenet": ("squeezenet1_1", {}),
}
_TIMM = {
    "mobilenet_v2": ("mobilenetv2_100", {}),
    "xception": ("legacy_xception", {}),
    "dinov2_small": ("vit_small_patch14_dinov2", {"img_size": 224}),
}


def build(network: str) -> torch.nn.Module:
    if network in _TORCHVISION:
        name, options = _TORCHVISION[network]
        return models.get_model(name, num_classes=CLASSES, **options)
    name, options = _TIMM.get(network, (network, {}))
    return timm.create_model(name, num_classes=CLASSES, **options)
