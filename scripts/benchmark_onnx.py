"""Export every network, compare it with leafjax in onnxruntime, and time it there.

    python -m scripts.benchmark_onnx check PHOTOS DIR [CASE ...]
    python -m scripts.benchmark_onnx time DIR [--csv=FILE]

`check` keeps each file and its result in DIR. A case is a network, or NETWORK+MASK. Trunks have the parity tests'
seeded weights, so nothing is downloaded. The ten-class classifier is centred and sharpened on the photos, so that they
fall into different classes with middling confidence, where an error shows most.
"""

import argparse
import os
import statistics
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np

from leafjax.data.decoding import network_input
from leafjax.data.folders import find_photos
from leafjax.files import read_json, write_json, write_records
from leafjax.inference.model import Blueprint, Model
from leafjax.inference.onnx.file import INPUT, TOLERANCE, write_onnx
from leafjax.inference.onnx.runtime import open_session
from leafjax.inference.preprocessing import Preprocessing
from leafjax.models.conversion import CLASSIFIER, convert
from leafjax.models.create import empty_model
from leafjax.models.registry import architecture, network_names
from leafjax.models.weights import load_weights, shapes_of
from tests.models import seeded

CLASSES = tuple("0123456789")
CASES = (*network_names(), "mobilenet_v2+paper", "mobilenet_v2+auto")
# Masks branch on the photo, so they need more of them.
PHOTOS, MASKED_PHOTOS = 10, 200
TIMED_PHOTOS = 10


def seeded_model(name: str, mask: str, images: np.ndarray) -> Model:
    entry = architecture(name)
    records = (np.load(path) for path in sorted(seeded.REFERENCES.glob(f"{name}-*.npz")))
    record = next(record for record in records if record["outputs"].shape[1] == 1000)
    tensors = convert(seeded.checkpoint(record), shapes_of(empty_model(name)), entry.layouts, name)
    tensors |= {path: tensors[path][..., : len(CLASSES)] for path in CLASSIFIER}
    network = empty_model(name, len(CLASSES))
    load_weights(network, tensors)
    preprocessing = Preprocessing(entry.image_size, entry.mean, entry.std, mask)
    model = Model(network, Blueprint(name), CLASSES, preprocessing, temperature=100.0)

    logits = model.temperature * np.log(one_by_one(model, images))
    logits -= logits.mean(1, keepdims=True)
    network.head.classifier.bias[...] -= logits.mean(0)
    model.temperature = float((logits - logits.mean(0)).std() / 2)
    return model


def one_by_one(model: Model, images: np.ndarray) -> np.ndarray:
    """Export's own check compiles for single photos, so this compiles nothing more."""
    return np.concatenate([model.probabilities(image[None]) for image in images])


def check(case: str, photos: list[Path], folder: Path) -> bool:
    name, _, mask = case.partition("+")
    size, count = architecture(name).image_size, MASKED_PHOTOS if mask else PHOTOS
    images = np.stack([network_input(photo, size) for photo in photos[:: len(photos) // count or 1][:count]])
    spread = images[:: len(images) // TIMED_PHOTOS or 1]
    model, path = seeded_model(name, mask or "none", spread), folder / f"{case}.onnx"
    write_onnx(model, path)
    session = open_session(path.read_bytes())
    batches = np.array_split(images.astype(np.float32), -(-len(images) // PHOTOS))
    theirs = np.concatenate([session.run(None, {INPUT: batch})[0] for batch in batches])
    ours = one_by_one(model, images)
    result = {
        "network": name,
        "mask": mask or "none",
        "size": size,
        "megabytes": round(path.stat().st_size / 1e6, 1),
        "photos": len(images),
        "same_class": int((ours.argmax(1) == theirs.argmax(1)).sum()),
        "classes_predicted": len(set(ours.argmax(1))),
        "largest_difference": float(f"{np.abs(ours - theirs).max():.1e}"),
    }
    np.save(path.with_suffix(".npy"), spread)
    write_json(path.with_suffix(".json"), result)
    print(result, flush=True)
    return result["same_class"] == len(images) and result["largest_difference"] <= TOLERANCE


def milliseconds(path: Path) -> float:
    """The median time for a batch of one photo, as on a phone."""
    session = open_session(path.read_bytes(), threads=os.cpu_count())
    images = np.load(path.with_suffix(".npy")).astype(np.float32)
    seconds = []
    for image in (images[0], *images):
        start = time.perf_counter()
        session.run(None, {INPUT: image[None]})
        seconds.append(time.perf_counter() - start)
    return round(1000 * statistics.median(seconds[1:]), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    checking, timing = steps.add_parser("check"), steps.add_parser("time")
    checking.add_argument("photos", type=Path)
    checking.add_argument("folder", type=Path)
    checking.add_argument("cases", nargs="*", default=CASES)
    timing.add_argument("folder", type=Path)
    timing.add_argument("--csv", type=Path, default=Path("experiments/results/onnx.csv"))
    args = parser.parse_args()

    if args.step == "check":
        photos = find_photos(args.photos)
        sys.exit(sum(not check(case, photos, args.folder) for case in args.cases))
    machine = f"{os.cpu_count()} cores; onnxruntime {version('onnxruntime')}"
    rows = []
    for path in sorted(args.folder.glob("*.onnx")):
        rows.append(
            read_json(path.with_suffix(".json")) | {"milliseconds": milliseconds(path), "machine": machine}
        )
        print(f"{path.stem}: {rows[-1]['milliseconds']} ms", flush=True)
    write_records(args.csv, rows)


if __name__ == "__main__":
    main()
