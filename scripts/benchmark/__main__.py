"""Time leafjax and PyTorch + timm on the same work, side by side, and write a CSV.

    python -m scripts.benchmark --out=speed.csv [--work WORK ...] [--networks NAME ...] [--data=SOURCE]

Each side runs in a process of its own, with the same allocator settings and an empty compilation cache (unless
JAX_COMPILATION_CACHE_DIR names one to keep). Weights are random, except for `fast`, which needs --data.
Run again with the same --out, it goes on where it stopped. A ratio above 1 means that leafjax is the better.
"""

import argparse
import json
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from leafjax.files import read_json, read_records, write_records
from leafjax.models.registry import architecture, network_names
from scripts.benchmark.processes import Figures, side, timed_process

WORK = ("networks", "vgg19_hsv", "commands", "fast")
SPLITS = ("grouped", "random")
PAPER_B_PHOTOS = 81_720  # five epochs of 90% of 18,160
FROZEN_EPOCHS = 10
Row = dict[str, Any]


def row(work: str, unit: str, ours: float, peer: str, theirs: float) -> Row:
    ratio = ours / theirs if unit == "images/s" else theirs / ours
    figures = {"leafjax": ours, "pytorch": theirs, "ratio": ratio}
    return {"work": work, "peer": peer, "unit": unit} | {key: float(f"{n:.4g}") for key, n in figures.items()}


def frozen_seconds(rates: Figures, epochs: int, photos: tuple[int, int, int], *, cached: bool) -> float:
    """A whole run with a frozen trunk, from the measured rates of its parts."""
    train, validation, test = photos
    trunk_passes = sum(photos) if cached else epochs * (train + validation) + test
    head = epochs * (train / rates["head"] + validation / rates["head_forward"])
    return sum(photos) / rates.get("mask", math.inf) + trunk_passes / rates["trunk"] + head


def frozen_rows(work: str, ours: Figures, peer: str, theirs: Figures, *run: Any) -> Iterator[Row]:
    seconds = frozen_seconds(ours, *run, cached=True)
    yield row(work, "s", seconds, f"{peer}, trunk each epoch", frozen_seconds(theirs, *run, cached=False))
    yield row(work, "s", seconds, f"{peer}, cached features", frozen_seconds(theirs, *run, cached=True))


def network_rows(name: str, batch: int, peers: list[str]) -> Iterator[Row]:
    task = {"network": name, "size": architecture(name).image_size, "batch": batch, "recipe": "transfer"}
    ours = side("ours", **task)
    for peer in peers:
        theirs = side("peer", **task, peer=peer)
        for work in ("train", "inference"):
            yield row(work, "images/s", ours[work], peer, theirs[work])
        yield from frozen_rows("frozen", ours, peer, theirs, FROZEN_EPOCHS, (14_528, 1_816, 1_816))
        kept = ", kept cache" * ("JAX_COMPILATION_CACHE_DIR" in os.environ)
        for work, unit in (("start", "s"), ("compile", "s"), ("memory", "GB")):
            yield row(work + kept, unit, ours[work], peer, theirs[work])


def paper_a_rows(peers: list[str]) -> Iterator[Row]:
    task = {"network": "vgg19", "size": 224, "batch": 60, "recipe": "vgg19_hsv"}
    ours = side("ours", **task)
    for peer in peers:
        theirs = side("peer", **task, peer=peer)
        yield row("head", "images/s", ours["head"], peer, theirs["head"])
        yield from frozen_rows("300 epochs", ours, peer, theirs, 300, (10_246, 2_562, 3_202))


def command_rows() -> Iterator[Row]:
    """The best of three calls, after one that fills the caches."""

    def seconds(*arguments: object, **variables: str) -> float:
        return min([timed_process(*arguments, **variables)[1]["seconds"] for _ in range(4)][1:])

    peer = ("-m", "scripts.benchmark.peer_predict")
    yield row("--help", "s", seconds("-m", "leafjax", "--help"), "float32", seconds(*peer, "--help"))
    with tempfile.TemporaryDirectory() as folder:
        photo, run = Path(folder, "leaf.jpg"), Path(folder, "run")
        Image.fromarray(np.random.default_rng(0).integers(256, size=(256, 256, 3), dtype=np.uint8)).save(
            photo
        )
        # A real run, however short, so that `predict` has its test for strange photos to do.
        short = ("model.weights=none", "data.source=synthetic", "data.max_per_class=20", "train.epochs=1")
        flags = (f"--config.{setting}" for setting in short)
        timed_process(
            "-m", "leafjax", "train", "--config=fast", f"--workdir={run}", *flags, LEAFJAX_CACHE=folder
        )
        saved = read_json(run / "model/model.json")
        network, size = saved["network"]["name"], saved["preprocessing"]["image_size"]
        side("peer", network=network, save=f"{run}.pt")
        ours = seconds("-m", "leafjax", "predict", run, photo, LEAFJAX_CACHE=folder)
        yield row(
            "predict one photo", "s", ours, "float32", seconds(*peer, network, size, f"{run}.pt", photo)
        )


def fast_rows(source: str, split: str, earlier: list[Row], kept: Path | None) -> Iterator[Row]:
    """The whole command from empty caches, against paper B's ResNet-18 recipe at each side's measured rate."""
    rates = [row for row in earlier if (row["case"], row["work"]) == ("resnet18, batch 16", "train")]
    if not rates:
        sys.exit("`fast` is compared with ResNet-18's rate: add --work networks --networks resnet18.")
    best = max(rates, key=lambda row: float(row["pytorch"]))
    flags = ["--config.data.split=random", "--config.data.fractions=0.9,0,0.1"] if split == "random" else []
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        command = ("-m", "leafjax", "train", "--config=fast", f"--data={source}", f"--workdir={run}", *flags)
        process = timed_process(*command, LEAFJAX_CACHE=folder)[1]
        test = read_json(run / "metrics.json")["test"]
        if kept:
            shutil.copytree(run, kept / split, dirs_exist_ok=True)
    ours, theirs = (PAPER_B_PHOTOS / float(best[name]) for name in ("leafjax", "pytorch"))
    whole = row("whole command", "s", process["seconds"], f"{best['peer']}, paper B's recipe", theirs)
    gains = {
        "engine_gain": theirs / ours,
        "recipe_gain": ours / process["seconds"],
        "memory_gb": process["memory"],
    }
    yield whole | {
        name: round(n, 4) for name, n in (gains | {"accuracy": test["accuracy"], "f1": test["f1"]}).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument(
        "--networks", nargs="+", choices=network_names(), default=network_names(), metavar="NAME"
    )
    parser.add_argument("--batches", nargs="+", type=int, help="default: 16, and on a GPU 256 too")
    parser.add_argument(
        "--peers", nargs="+", choices=("float32", "bf16", "compiled"), help="default: all that gain"
    )
    parser.add_argument("--data", metavar="SOURCE", help="the 18,160 photos; without it `fast` is skipped")
    parser.add_argument("--splits", nargs="+", choices=SPLITS, default=SPLITS, help="for `fast`")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave `fast`'s run folders")
    args = parser.parse_args()

    machine = json.loads(timed_process("-m", "scripts.benchmark.machine")[0])
    peers = args.peers or ["float32"] + ["bf16"] * machine["bf16"] + ["compiled"] * machine["gpu"]
    rows: list[Row] = list(read_records(args.out)) if args.out.exists() else []
    batches = args.batches or [16] + [256] * machine["gpu"]
    cases = {
        "networks": {f"{n}, batch {b}": network_rows(n, b, peers) for n in args.networks for b in batches},
        "vgg19_hsv": {"vgg19_hsv": paper_a_rows(peers)},
        "commands": {"commands": command_rows()},
        "fast": {f"fast, {s}": fast_rows(args.data, s, rows, args.keep) for s in args.splits if args.data},
    }
    for work in args.work:
        for case, measured in cases[work].items():
            if all(row["case"] != case for row in rows):
                for result in measured:
                    print(case, *result.values(), sep=" | ", flush=True)
                    rows.append({"case": case, **result, "machine": machine["name"]})
                write_records(args.out, rows)


if __name__ == "__main__":
    main()
