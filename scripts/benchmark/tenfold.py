"""Does `fast` keep its time per photo, and its memory, on ten times the photos?

    python -m scripts.benchmark.tenfold --data=color --out=tenfold.csv

`--data` is a folder of class folders. One tile is cut from each of its photos, and then ten. For PlantVillage, the
temporary folder needs 15 GB.
"""

import argparse
import os
import tempfile
from pathlib import Path

from PIL import Image

from leafjax.files import write_records
from leafjax.threads import in_order
from scripts.benchmark.processes import Figures, side, timed_process

_TILE = 64
_CORNERS = [(x, y) for x in (32, 96, 160) for y in (32, 96, 160)] + [(64, 64)]
_TRAINING_SECONDS = 40
# A run to its end, with so little for the network to do that the rest of the command shows.
_SHRUNK = ("data.image_size=32", "train.epochs=1", "model.freeze=trunk", "train.batch_size=256")


def cut_tiles(photos: list[Path], one: Path, ten: Path) -> None:
    def cut(number: int) -> None:
        photo = Image.open(photos[number]).convert("RGB").resize((256, 256))
        names = [Path(photos[number].parent.name, f"p{number}x{tile}.jpg") for tile in range(len(_CORNERS))]
        for folder in (one, ten):
            (folder / names[0].parent).mkdir(parents=True, exist_ok=True)
        for name, (x, y) in zip(names, _CORNERS, strict=True):
            photo.crop((x, y, x + _TILE, y + _TILE)).save(ten / name, quality=90)
        chosen = names[number % len(names)]
        os.link(ten / chosen, one / chosen)

    list(in_order(cut, range(len(photos))))


def measure(source: Path, photos: int) -> Figures:
    begun = side("ours", recipe="fast", source=str(source), seconds=_TRAINING_SECONDS)
    with tempfile.TemporaryDirectory() as folder:
        command = ("-m", "leafjax", "train", f"--data={source}", f"--workdir={folder}/run")
        whole = timed_process(*command, *(f"--config.{flag}" for flag in _SHRUNK), LEAFJAX_CACHE=folder)[1]
    figures = {
        "reading_ms_per_photo": 1000 * begun["reading"] / photos,
        "training_ms_per_photo": 1000 / begun["train"],
        "memory_gb": begun["memory"],
        "shrunk_ms_per_photo": 1000 * whole["seconds"] / photos,
        "shrunk_memory_gb": whole["memory"],
    }
    return {"photos": photos} | {name: round(n, 2) for name, n in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    if not (photos := sorted(args.data.glob("*/*"))):
        parser.error(f"{args.data} has no class folders of photos")
    with tempfile.TemporaryDirectory() as folder:
        one, ten = Path(folder, "one"), Path(folder, "ten")
        cut_tiles(photos, one, ten)
        write_records(args.out, [measure(one, len(photos)), measure(ten, len(_CORNERS) * len(photos))])


if __name__ == "__main__":
    main()
