"""Compare leafjax with timm, torchvision and transformers on published weights and real photos.

    python -m scripts.compare_pretrained PHOTOS [NETWORK[=WEIGHTS] ...]

Each side loads the weights and finds the normalisation for itself. Weights that cannot be had are reported.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import timm
import torch
import torchvision
import transformers

from leafjax.data.decoding import network_input
from leafjax.errors import LeafjaxError
from leafjax.models.create import create_model, normalisation
from leafjax.models.registry import architecture, network_names
from scripts.record_references import outputs
from tests.models.seeded import relative_error

PHOTOS = 8
TORCHVISION = {
    "alexnet": "alexnet",
    "googlenet": "googlenet",
    "shufflenet_v2": "shufflenet_v2_x1_0",
    "squeezenet": "squeezenet1_1",
}


def reference(name: str, source: str) -> tuple[torch.nn.Module, tuple, tuple]:
    """The model from the library that publishes it, with its mean and standard deviation."""
    if source.startswith("timm/") or name == "xception":
        model = timm.create_model("legacy_xception" if name == "xception" else source[5:], pretrained=True)
        return model, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    if name in TORCHVISION:
        weights = torchvision.models.get_model_weights(TORCHVISION[name]).IMAGENET1K_V1
        transform = weights.transforms()
        return torchvision.models.get_model(TORCHVISION[name], weights=weights), transform.mean, transform.std
    has_classifier = architecture(name).has_classifier
    model = transformers.AutoModelForImageClassification if has_classifier else transformers.AutoModel
    processor = transformers.AutoImageProcessor.from_pretrained(source)
    return model.from_pretrained(source), processor.image_mean, processor.image_std


def compare(name: str, weights: str, paths: list[Path]) -> str:
    entry = architecture(name)
    network = create_model(name, weights=weights)
    photos = np.stack([network_input(path, entry.image_size) for path in paths]) / 255
    mean, std = normalisation(name, weights)
    run = jax.jit(lambda net, x: net(x) if entry.has_classifier else net.pool(net.trunk(x)))
    ours = np.asarray(run(network, ((photos - mean) / std).astype(np.float32)))

    source = str(entry.weights) if weights == "pretrained" else weights
    model, mean, std = reference(name, source)
    with torch.no_grad():
        theirs = outputs(model.eval(), torch.from_numpy((photos - mean) / std).float().permute(0, 3, 1, 2))
    return f"{source}, relative error {relative_error(ours, theirs.numpy()):.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help=f"a folder of JPEG files, of which {PHOTOS} are used")
    parser.add_argument("networks", nargs="*", default=network_names(), metavar="NETWORK[=WEIGHTS]")
    args = parser.parse_args()
    paths = sorted(args.photos.rglob("*.[jJ][pP][gG]"))
    paths = [paths[len(paths) * index // PHOTOS] for index in range(PHOTOS)]
    for choice in args.networks:
        name, _, weights = choice.partition("=")
        try:
            print(f"{name}: {compare(name, weights or 'pretrained', paths)}", flush=True)
        except LeafjaxError as error:
            print(f"{name}: not compared: {error}", flush=True)


if __name__ == "__main__":
    main()
