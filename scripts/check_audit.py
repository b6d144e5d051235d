"""How many planted copies the search for near duplicates finds, what else it joins, and how it scales.

    python -m scripts.check_audit plant SOURCE [--copies=1000] [--seed=0] [--sheet=FILE.png]
    python -m scripts.check_audit scale [--photos=200000]

`plant` makes copies of a source's photos in memory, and searches them together with the whole source. `--sheet` shows
the source's own photos that were joined although their bytes differ. `scale` searches made-up signatures.
"""

import argparse
import base64
import io
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from leafjax.data.dataset import read_dataset
from leafjax.data.decoding import decode
from leafjax.data.near_copies import same_picture
from leafjax.data.signatures import signature
from leafjax.data.sources import list_source

Change = Callable[[Image.Image, np.random.Generator], Image.Image]
_TILE = 128


def turned(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.transpose(Image.Transpose(rng.integers(7)))


def resized(low: float, high: float) -> Change:
    def change(image: Image.Image, rng: np.random.Generator) -> Image.Image:
        scale, resampling = rng.uniform(low, high), Image.Resampling(rng.integers(6))
        return image.resize((round(image.width * scale), round(image.height * scale)), resampling)

    return change


def saved(low: int, high: int, kind: str = "JPEG") -> Change:
    def change(image: Image.Image, rng: np.random.Generator) -> Image.Image:
        file = io.BytesIO()
        image.save(file, kind, quality=int(rng.integers(low, high + 1)))
        return Image.fromarray(decode(file.getvalue()))

    return change


PLANTINGS: dict[str, list[Change]] = {
    "flipped or turned, JPEG 75-95": [turned, saved(75, 95)],
    "re-saved, JPEG 30-95": [saved(30, 95)],
    "re-saved, WebP 50-95": [saved(50, 95, "WEBP")],
    "resized 0.5-2x, JPEG 75-95": [resized(0.5, 2), saved(75, 95)],
    "turned, resized 0.5-2x, JPEG 30-95": [turned, resized(0.5, 2), saved(30, 95)],
    "turned, resized 0.25-0.5x, JPEG 20-60": [turned, resized(0.25, 0.5), saved(20, 60)],
}


def plant(source: str, copies: int, seed: int, sheet: Path | None) -> None:
    items = {item.path: item for item in list_source(source)}
    dataset = read_dataset(list(items.values()), 64, synthetic=False)
    count, rng = len(dataset.paths), np.random.default_rng(seed)

    def photo(row: int) -> Image.Image:
        return Image.fromarray(decode(items[dataset.paths[row]].content.read()))

    own = same_picture(dataset.signatures)
    for name, changes in PLANTINGS.items():
        rows, planted = rng.choice(count, min(copies, count), replace=False), []
        for row in rows:
            image = photo(row)
            for change in changes:
                image = change(image, rng)
            planted.append(signature(image))
        pictures = same_picture(dataset.signatures + planted)
        found = np.sum(pictures[count:] == pictures[rows])
        truth = np.concatenate([own, own[rows]])
        wrong = len(set(zip(pictures, truth, strict=True))) - len(set(pictures))
        print(f"{name:40} found {found} of {len(rows)} ({found / len(rows):.1%}); other joins: {wrong}")

    files: dict[int, dict[str, int]] = defaultdict(dict)
    for row, picture in enumerate(own.tolist()):
        files[picture].setdefault(dataset.digests[row], row)
    sets = [list(found.values()) for found in files.values() if len(found) > 1]
    identical = sum(times > 1 for times in Counter(dataset.digests).values())
    print(f"Among the source's {count:,} photos: {identical} identical sets, {len(sets)} of near duplicates")
    for rows in sets:
        print(*(dataset.paths[row] for row in rows), sep="  |  ")
    if sheet and sets:
        canvas = Image.new("RGB", (_TILE * max(map(len, sets)), _TILE * len(sets)), "white")
        for down, rows in enumerate(sets):
            for across, row in enumerate(rows):
                canvas.paste(photo(row).resize((_TILE, _TILE)), (across * _TILE, down * _TILE))
        canvas.save(sheet)


def scale(photos: int) -> None:
    """A tenth each are blank, one photo, noisy copies of one photo, and turned copies of others."""
    rng = np.random.default_rng(0)
    down, across = np.mgrid[-1:1:16j, -1:1:16j]

    def leaf() -> np.ndarray:
        (x, y), (width, height) = rng.normal(0, 0.1, 2), rng.uniform(0.4, 0.9, 2)
        return (
            160 - 70 * (np.hypot((across - x) / width, (down - y) / height) < 1) + rng.normal(0, 6, (16, 16))
        )

    def sign(grey: np.ndarray, noise: float = 0) -> str:
        cells = (
            np.rint(grey + rng.normal(0, noise, (16, 16)) if noise else grey).clip(0, 255).astype(np.uint8)
        )
        return base64.b64encode(cells.tobytes() + bytes(8)).decode()

    for count in (photos // 10, photos):
        tenth, one, other = count // 10, leaf(), leaf()
        sources = [leaf() for _ in range(tenth)]
        signatures = [sign(grey) for grey in sources] + [sign(np.rot90(grey), 0.7) for grey in sources]
        signatures += [sign(np.full((16, 16), rng.integers(256)), 0.3) for _ in range(tenth)]
        signatures += [sign(one)] * tenth + [sign(other, 0.7) for _ in range(tenth)]
        signatures += [sign(leaf()) for _ in range(count - 5 * tenth)]
        start = time.process_time()
        pictures = same_picture(signatures)
        seconds = time.process_time() - start
        found = np.mean(pictures[:tenth] == pictures[tenth : 2 * tenth])
        print(
            f"{count:,} signatures: {seconds:.1f} s of CPU; {found:.2%} of turned copies found; "
            f"{len(set(pictures[3 * tenth : 5 * tenth]))} sets where 2 were made; "
            f"{count - 5 * tenth - len(set(pictures[5 * tenth :]))} unrelated joins"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    planting, scaling = commands.add_parser("plant"), commands.add_parser("scale")
    planting.add_argument("source")
    planting.add_argument("--copies", type=int, default=1000, help="of each kind")
    planting.add_argument("--seed", type=int, default=0)
    planting.add_argument("--sheet", type=Path)
    planting.set_defaults(run=plant)
    scaling.add_argument("--photos", type=int, default=200_000)
    scaling.set_defaults(run=scale)
    options = vars(parser.parse_args())
    options.pop("run")(**options)


if __name__ == "__main__":
    main()
