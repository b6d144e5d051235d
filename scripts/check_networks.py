"""Train, save, load and predict with every network, through the command line.

    python -m scripts.check_networks SOURCE [NETWORK ...]

Each network takes one step of paper B's recipe from random weights, on two photos of each class in the folder SOURCE.
The saved model must then name the same classes, as confidently, as the run did.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from leafjax.files import read_records
from leafjax.models.registry import network_names

ONE_STEP = {
    "model.weights": "none",
    "data.max_per_class": 2,
    "data.fractions": "0.5,0,0.5",
    "train.epochs": 1,
}


def leafjax(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "leafjax", *map(str, arguments)], check=True, capture_output=True)


def agrees(source: Path, name: str) -> bool:
    with tempfile.TemporaryDirectory() as run:
        flags = [f"--config.{key}={value}" for key, value in (ONE_STEP | {"model.name": name}).items()]
        try:
            leafjax("train", "--config=transfer", *flags, f"--data={source}", f"--workdir={run}")
            scored = read_records(Path(run, "predictions.csv"))
            leafjax("predict", run, *(source / row["path"] for row in scored), f"--csv={run}/again.csv")
        except subprocess.CalledProcessError as error:
            print(f"{name}: {error.stderr.decode().splitlines()[-1:]}", flush=True)
            return False
        same = all(
            row["predicted"] == again["predicted"]
            and math.isclose(float(row["confidence"]), float(again["confidence"]), abs_tol=1e-3)
            for row, again in zip(scored, read_records(Path(run, "again.csv")), strict=True)
        )
    print(f"{name}: {'ok' if same else 'the saved model predicts otherwise'}", flush=True)
    return same


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("networks", nargs="*", default=network_names())
    args = parser.parse_args()
    # Most of the time goes on compiling, which takes one core.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        sys.exit(not all(list(pool.map(partial(agrees, args.source), args.networks))))


if __name__ == "__main__":
    main()
