"""Record what timm, torchvision and transformers compute from seeded weights, for tests that need no PyTorch.

    python -m scripts.record_references [CASE ...]

A record holds the reference's tensor names and shapes, its outputs and, for one case in each family, how one SGD
step moves every tensor. The references run in float64, so a test sees leafjax's rounding alone.
"""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import timm
import torch
import transformers
from torchvision import models

from leafjax.models.registry import IMAGENET_MEAN, IMAGENET_STD
from tests.models import seeded

HALF = ((0.5,) * 3, (0.5,) * 3)
# DINOv2's authors resize positions without antialiasing, and so does transformers.
vit = timm.models.vision_transformer
vit.resample_abs_pos_embed = partial(vit.resample_abs_pos_embed, antialias=False)


@dataclass
class Case:
    build: Callable[[], torch.nn.Module]
    size: tuple[int, int] = (67, 61)  # odd and unequal sides show up padding and rounding
    step: bool = False
    normalisation: tuple = (IMAGENET_MEAN, IMAGENET_STD)


def from_timm(name: str, **options: object) -> Callable[[], torch.nn.Module]:
    return partial(timm.create_model, name, **options)


def dinov2(model: type) -> Callable[[], torch.nn.Module]:
    config = transformers.Dinov2Config(
        hidden_size=384, num_attention_heads=6, image_size=518, num_labels=1000
    )
    return partial(model, config)


# As torchvision sets these two up for its pretrained weights.
PORTED = {"transform_input": True, "aux_logits": True, "init_weights": False}
CASES = {
    "vgg19-torchvision": Case(partial(models.vgg19, init_weights=False), (67, 35), step=True),
    "vgg19-timm": Case(from_timm("vgg19"), (67, 35)),
    "alexnet-torchvision": Case(models.alexnet, (130, 99), step=True),
    "googlenet-torchvision": Case(partial(models.googlenet, **PORTED), (75, 61), step=True),
    "resnet18-timm": Case(from_timm("resnet18"), (66, 61), step=True),
    "resnet34-torchvision": Case(models.resnet34, (38, 33)),
    "resnet50-torchvision": Case(models.resnet50, (38, 33)),
    "resnet50-transformers": Case(
        lambda: transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000)),
        (38, 33),
    ),
    "resnet101-timm": Case(from_timm("resnet101"), (38, 33)),
    "resnet152-torchvision": Case(models.resnet152, (38, 33)),
    "densenet201-torchvision": Case(models.densenet201, step=True),
    "inception_v3-timm": Case(from_timm("inception_v3"), (110, 107), step=True, normalisation=HALF),
    "inception_v3-torchvision": Case(partial(models.inception_v3, **PORTED), (110, 107)),
    "mobilenet_v2-timm": Case(from_timm("mobilenetv2_100"), (66, 61), step=True),
    "mobilenet_v2-torchvision": Case(models.mobilenet_v2, (66, 61)),
    "shufflenet_v2-torchvision": Case(models.shufflenet_v2_x1_0, (66, 61), step=True),
    "squeezenet-torchvision": Case(models.squeezenet1_1, (70, 61), step=True),
    "xception-timm": Case(from_timm("legacy_xception"), (70, 61), step=True, normalisation=HALF),
    "darknet53-timm": Case(from_timm("darknet53"), (42, 37), step=True),
    "dinov2_small-transformers": Case(dinov2(transformers.Dinov2Model), (45, 61)),
    "dinov2_small-transformers_classifier": Case(
        dinov2(transformers.Dinov2ForImageClassification), (45, 61), True
    ),
    "dinov2_small-timm": Case(from_timm("vit_small_patch14_dinov2", dynamic_img_size=True), (14, 560)),
}


def outputs(model: torch.nn.Module, x: torch.Tensor) -> torch.Tensor:
    """Logits; or, from a DINOv2 that has no classifier, the class token and the mean patch token."""
    y = model.forward_features(x) if isinstance(model, vit.VisionTransformer) else model(x)
    y = getattr(y, "logits", getattr(y, "last_hidden_state", y))
    return torch.cat([y[:, 0], y[:, 1:].mean(1)], 1) if y.ndim == 3 else y


def seed_weights(model: torch.nn.Module, x: torch.Tensor) -> dict[str, float]:
    """Fill the model from the seed, and return each tensor's scale."""
    state = model.state_dict()
    norms = {name: layer for name, layer in model.named_modules() if isinstance(layer, torch.nn.BatchNorm2d)}
    scales = {}

    def fill(name: str, scale: float) -> None:
        scales[name] = float(np.float32(scale))
        state[name].copy_(torch.from_numpy(seeded.tensor(name, tuple(state[name].shape), scales[name])))

    for name, tensor in state.items():
        if name.endswith("weight") and tensor.ndim > 1:
            # He's variance. Before BatchNorm, a tenth of the size, so that a wrong epsilon shows.
            fill(name, math.sqrt(24 / tensor[0].numel()) * (0.1 if norms and tensor.ndim == 4 else 1))
        else:
            # Small gains at the end of DINOv2's and DarkNet's residual branches keep the image in the signal.
            is_small = name.endswith(("bias", "lambda1", "gamma", ".conv2.bn.weight"))
            fill(name, 0.2 if is_small else 1)

    def fit_statistics(name: str, _: torch.nn.Module, inputs: tuple) -> None:
        size = inputs[0].square().mean().item()
        fill(f"{name}.running_mean", math.sqrt(size))
        fill(f"{name}.running_var", size)

    hooks = [layer.register_forward_pre_hook(partial(fit_statistics, name)) for name, layer in norms.items()]
    outputs(model, x)
    for hook in hooks:
        hook.remove()
    return scales


def sgd_step(model: torch.nn.Module, x: torch.Tensor) -> dict[str, np.ndarray]:
    before = {name: tensor.float().numpy() for name, tensor in model.state_dict().items()}
    model.train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.eval()
    loss = torch.nn.functional.cross_entropy(outputs(model, x), torch.from_numpy(seeded.LABELS))
    loss.backward()
    torch.optim.SGD(model.parameters(), seeded.LEARNING_RATE).step()
    changes = [seeded.change(before[name], tensor.numpy()) for name, tensor in model.state_dict().items()]
    return {"loss": np.array(loss.item()), "changes": np.array(changes, np.float32)}


def record(label: str, case: Case) -> None:
    model = case.build().double().eval()
    mean, std = case.normalisation
    x = torch.from_numpy((seeded.images(*case.size) - mean) / std).permute(0, 3, 1, 2).contiguous()
    with torch.no_grad():
        scales = seed_weights(model, x)
        result = outputs(model, x).float().numpy()
    pretraining_only = ("aux", "AuxLogits", "embeddings.mask_token", "dinov2.embeddings.mask_token")
    np.savez_compressed(
        seeded.REFERENCES / f"{label}.npz",
        names=list(scales),
        shapes=[[*tensor.shape, 0, 0, 0, 0][:4] for tensor in model.state_dict().values()],
        scales=np.array(list(scales.values()), np.float32),
        parameters=sum(
            p.numel() for name, p in model.named_parameters() if not name.startswith(pretraining_only)
        ),
        size=case.size,
        outputs=result,
        **(sgd_step(model, x) if case.step else {}),
    )
    print(
        f"{label}: the images' outputs differ by {seeded.relative_error(result[0], result[1]):.2f}",
        flush=True,
    )


def record_containers() -> None:
    """Small files as `torch.save` writes them, with views, shared storage and several types."""
    base = torch.arange(24.0).reshape(2, 3, 4)
    state = torch.nn.BatchNorm2d(2).state_dict()
    state.update(
        whole=base,
        turned=base.permute(2, 0, 1),
        part=base[1, 1:, ::2],
        half=base.half(),
        brain=base.bfloat16(),
        double=base.double(),
        parameter=torch.nn.Parameter(base + 1),
    )
    training = {"epoch": 3, "args": argparse.Namespace(lr=0.1), "best": np.float64(0.5), "state_dict": state}
    shapes = {
        "stages/stem/kernel": (1, 1, 3, 2),
        "head/classifier/kernel": (2, 5),
        "head/classifier/bias": (5,),
    }
    tiny = {f"module.{name}": torch.from_numpy(seeded.tensor(name, shape)) for name, shape in shapes.items()}
    contents = {"state": state, "training": training, "module": torch.nn.Linear(1, 1), "tiny": tiny}
    for container, zipped in (("zip", True), ("legacy", False)):
        for kind, content in contents.items():
            path = seeded.REFERENCES / f"{kind}-{container}.pth"
            torch.save(content, path, _use_new_zipfile_serialization=zipped)


if __name__ == "__main__":
    torch.manual_seed(0)
    seeded.REFERENCES.mkdir(exist_ok=True)
    record_containers()
    for label in sys.argv[1:] or CASES:
        record(label, CASES[label])
