"""Every network's name and facts. Importing this loads neither JAX nor any family."""

import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from leafjax.errors import LeafjaxError, unknown

if TYPE_CHECKING:
    from leafjax.models.conversion import Layout
    from leafjax.models.network import Network

Colour = tuple[float, float, float]
Builder = Callable[..., "Network"]  # (num_classes, *, rngs)

IMAGENET_CLASSES = 1000
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Architecture:
    name: str
    family: str | Builder  # a module here with a function called `name` and its LAYOUTS, or a user's function
    stage_names: tuple[str, ...]
    parameters: int  # as published: with ImageNet's classifier if it has one, and no auxiliary ones
    weights: str | None  # where "pretrained" comes from
    citation: str
    licence: str = "BSD-3-Clause"  # the one those weights are published under
    image_size: int = 224
    least_size: int = 32
    mean: Colour = IMAGENET_MEAN
    std: Colour = IMAGENET_STD
    aliases: tuple[str, ...] = ()  # what timm calls the same network
    has_classifier: bool = True

    @property
    def build(self) -> Builder:
        return self._from_family(self.name) if isinstance(self.family, str) else self.family

    @property
    def layouts(self) -> Sequence["Layout"]:
        return self._from_family("LAYOUTS") if isinstance(self.family, str) else ()

    def describe(self) -> str:
        return (
            f"{self.name} ({self.citation})\n"
            f"  parameters  {self.parameters:,}\n"
            f"  input       {self.image_size} px (at least {self.least_size})\n"
            f"  mean, std   {self.mean}, {self.std}\n"
            f"  stages      {' '.join(self.stage_names)}\n"
            f"  weights     {self.weights}\n"
            f"  licence     {self.licence}"
        )

    def _from_family(self, attribute: str) -> Any:
        return getattr(importlib.import_module(f"leafjax.models.{self.family}"), attribute)


def _stages(count: int) -> tuple[str, ...]:
    return ("stem", *(f"stage{number + 1}" for number in range(count)))


_TORCH = "https://download.pytorch.org/models/"
_CADENE = "https://github.com/rwightman/pytorch-image-models/releases/download/v0.1-cadene/"
_HE = "He et al. 2016"
# Weights ported from TensorFlow expect -1..1. torchvision gets there in two steps, with `transform_input`.
_HALF = (0.5, 0.5, 0.5)

# fmt: off
_BUILTIN = {entry.name: entry for entry in [
    Architecture("vgg19", "vgg", _stages(4), 143_667_240, "timm/vgg19.tv_in1k",
                 "Simonyan and Zisserman 2015"),
    Architecture("alexnet", "alexnet", _stages(2), 61_100_840, _TORCH + "alexnet-owt-7be5be79.pth",
                 "Krizhevsky 2014", least_size=63),
    Architecture("googlenet", "googlenet", _stages(3), 6_624_904, _TORCH + "googlenet-1378be20.pth",
                 "Szegedy et al. 2015", mean=_HALF, std=_HALF),
    Architecture("resnet18", "resnet", _stages(4), 11_689_512, "timm/resnet18.tv_in1k", _HE),
    Architecture("resnet34", "resnet", _stages(4), 21_797_672, "timm/resnet34.tv_in1k", _HE),
    Architecture("resnet50", "resnet", _stages(4), 25_557_032, "timm/resnet50.tv_in1k", _HE),
    Architecture("resnet101", "resnet", _stages(4), 44_549_160, "timm/resnet101.tv_in1k", _HE),
    Architecture("resnet152", "resnet", _stages(4), 60_192_808, "timm/resnet152.tv_in1k", _HE),
    Architecture("densenet201", "densenet", _stages(4), 20_013_928, "timm/densenet201.tv_in1k",
                 "Huang et al. 2017"),
    Architecture("inception_v3", "inception", _stages(3), 23_834_568, "timm/inception_v3.tv_in1k",
                 "Szegedy et al. 2016", image_size=299, least_size=75, mean=_HALF, std=_HALF),
    Architecture("mobilenet_v2", "mobilenet", _stages(7), 3_504_872, "timm/mobilenetv2_100.ra_in1k",
                 "Sandler et al. 2018", "Apache-2.0", aliases=("mobilenetv2_100",)),
    Architecture("shufflenet_v2", "shufflenet", _stages(3), 2_278_604,
                 _TORCH + "shufflenetv2_x1-5666bf0f80.pth", "Ma et al. 2018"),
    Architecture("squeezenet", "squeezenet", _stages(3), 1_235_496, _TORCH + "squeezenet1_1-b8a52dc0.pth",
                 "Iandola et al. 2016", image_size=227),
    Architecture("xception", "xception", ("stem", "entry", "middle", "exit"), 22_855_952,
                 _CADENE + "xception-43020ad28.pth", "Chollet 2017", "Apache-2.0",
                 image_size=299, mean=_HALF, std=_HALF, aliases=("legacy_xception",)),
    Architecture("darknet53", "darknet", _stages(5), 41_609_928, "timm/darknet53.c2ns_in1k",
                 "Redmon and Farhadi 2018", "Apache-2.0", image_size=256),
    Architecture("dinov2_small", "dinov2", _stages(4), 22_056_192, "facebook/dinov2-small",
                 "Oquab et al. 2024", "Apache-2.0", least_size=14,
                 aliases=("vit_small_patch14_dinov2",), has_classifier=False),
]}
# fmt: on
_REGISTERED: dict[str, Architecture] = {}


def network_names() -> list[str]:
    return [*_BUILTIN, *_REGISTERED]


def is_builtin(name: str) -> bool:
    return name in _BUILTIN


def architecture(name: str) -> Architecture:
    if entry := _BUILTIN.get(name) or _REGISTERED.get(name):
        return entry
    raise unknown("network", name, network_names())


def check_image_size(name: str, size: int) -> None:
    if size < (least := architecture(name).least_size):
        raise LeafjaxError(
            f"data.image_size={size} is too small for {name}: the least that works is {least}."
        )


def checked_normalisation(mean: Any, std: Any, owner: str) -> tuple[Colour, Colour]:
    try:
        (red, green, blue), (red_std, green_std, blue_std) = map(float, mean), map(float, std)
        if all(0 <= value <= 1 for value in mean) and all(0 < value <= 1 for value in std):
            return (red, green, blue), (red_std, green_std, blue_std)
    except (TypeError, ValueError):
        pass
    raise LeafjaxError(
        f"{owner}: mean and std must be three numbers each, from 0 to 1, not {mean} and {std}."
    )


def register_network(
    name: str,
    build: Builder,
    *,
    image_size: int = 224,
    least_size: int = 1,
    mean: Colour = IMAGENET_MEAN,
    std: Colour = IMAGENET_STD,
    weights: str | None = None,
    licence: str = "",
    citation: str = "",
) -> None:
    """Add a network of your own, or replace one. `build(num_classes, *, rngs)` returns a `Network`.

    `weights`, if given, is what "pretrained" means for it: a safetensors file of what `weights_of` returns.
    """
    from flax import nnx

    from leafjax.models.network import Network

    if is_builtin(name):
        raise LeafjaxError(f"{name!r} is a built-in network. Register yours under another name.")
    mean, std = checked_normalisation(mean, std, f"the network {name!r}")
    network = nnx.eval_shape(lambda: build(IMAGENET_CLASSES, rngs=nnx.Rngs(0)))
    if not isinstance(network, Network) or network.head.classifier.bias.shape != (IMAGENET_CLASSES,):
        raise LeafjaxError(f"the function for {name!r} must return a Network whose Head has num_classes.")
    if nnx.to_flat_state(nnx.state(network, nnx.RngState)):
        raise LeafjaxError(
            f"the network {name!r} holds random state, such as nnx.Dropout's. Use Head's dropout."
        )
    parameters = sum(math.prod(value.shape) for _, value in nnx.to_flat_state(nnx.state(network, nnx.Param)))
    _REGISTERED[name] = Architecture(
        name,
        build,
        network.stage_names,
        parameters,
        weights,
        citation,
        licence,
        image_size,
        least_size,
        mean,
        std,
    )
