"""A checkpoint checked against the architecture and converted once, and the normalisation that it expects."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from leafjax.cache import cached
from leafjax.errors import LeafjaxError
from leafjax.models import sources
from leafjax.models.conversion import convert
from leafjax.models.pth import read_pth
from leafjax.models.registry import Architecture, Colour, checked_normalisation
from leafjax.models.weights import Shape, Tensors

_FORMAT = 1  # raise it when conversion comes to give other numbers for the same names and shapes

# Settings of transformers that change what a network computes, but no tensor's shape.
_ASSUMED: dict[str, dict[str, Any]] = {
    "resnet": {"hidden_act": "relu", "downsample_in_bottleneck": False, "downsample_in_first_stage": False},
    "dinov2": {"hidden_act": "gelu", "num_attention_heads": 6, "layer_norm_eps": 1e-6},
}
# Arguments to a timm model that leave its arithmetic in evaluation alone, or show in its shapes.
_HARMLESS = {
    "num_classes",
    "in_chans",
    "img_size",
    "dynamic_img_size",
    "drop_rate",
    "drop_path_rate",
    "aux_logits",
}


def converted_weights(
    architecture: Architecture,
    weights: str | Path,
    trunk: Mapping[str, Shape],
    published: Callable[[], Mapping[str, Shape]],
) -> Tensors:
    """The checkpoint's tensors under our names.

    `published` gives the shapes of the network with its usual head, and is called only to convert.
    """
    source, _ = _checkpoint(architecture, weights)
    layouts = architecture.layouts

    def build(folder: Path) -> None:
        with sources.weights_file(source, folder) as file:
            problem = f"the weights {source} do not fit {architecture.name}"
            save_file(
                convert(read_tensors(file), published(), layouts, problem), folder / "weights.safetensors"
            )

    key = (
        _FORMAT,
        architecture.name,
        sources.identity(source),
        trunk,
        [asdict(layout) for layout in layouts],
    )
    entry = cached("weights", key, build, size=4 * architecture.parameters)
    return read_tensors(entry.folder / "weights.safetensors")


def own_normalisation(architecture: Architecture, weights: str | Path) -> tuple[Colour, Colour]:
    source, settings = _checkpoint(architecture, weights)
    if settings.get("do_normalize") is False:
        return (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
    timm = settings.get("pretrained_cfg", settings if "architecture" in settings else {})
    mean = timm.get("mean", settings.get("image_mean", architecture.mean))
    std = timm.get("std", settings.get("image_std", architecture.std))
    return checked_normalisation(mean, std, f"the weights {source}")


def read_tensors(path: Path) -> Tensors:
    with path.open("rb") as file:
        is_safetensors = file.read(9).endswith(b"{")  # files in the hub's cache have no suffix to go by
    if not is_safetensors and path.suffix != ".safetensors":
        return read_pth(path)
    try:
        return load_file(path)
    except (SafetensorError, TypeError) as error:
        raise LeafjaxError(f"cannot read {path} as safetensors: {error}.") from None


def _checkpoint(architecture: Architecture, weights: str | Path) -> tuple[sources.Source, dict[str, Any]]:
    """Where the weights are and what they say of themselves; refused if they are another network's."""
    if weights == "pretrained":
        if architecture.weights is None:
            raise LeafjaxError(
                f"{architecture.name} has no pretrained weights. Give --config.model.weights=FILE, or "
                "--config.model.weights=none to start from random weights."
            )
        # The registry speaks for the default, so this needs no network.
        return sources.locate(architecture.weights), {}
    source = sources.locate(weights)
    settings = sources.settings(source)
    if differences := _differences(architecture, settings):
        raise LeafjaxError(
            f"the weights {source} are not those of {architecture.name}: the config.json beside them says "
            + ", ".join(f"{key}={value!r}" for key, value in differences.items())
            + "."
        )
    return source, settings


def _differences(architecture: Architecture, settings: dict[str, Any]) -> dict[str, Any]:
    assumed = _ASSUMED.get(settings.get("model_type", ""), {})
    found = {key: settings[key] for key in assumed if settings.get(key, assumed[key]) != assumed[key]}
    found |= {key: value for key, value in (settings.get("model_args") or {}).items() if key not in _HARMLESS}
    if settings.get("architecture", architecture.name) not in (architecture.name, *architecture.aliases):
        found["architecture"] = settings["architecture"]
    return found
