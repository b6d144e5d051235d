"""Time leaf masks against OpenCV on all cores, and the `segment` command on one small and one large photo.

    python scripts/benchmark_segmentation.py PHOTOS [--batch=64] [--command]

Both sides take NumPy arrays and give NumPy arrays. Their runs alternate, and the median counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import jax
import numpy as np
from PIL import Image

from leafjax.data.decoding import decode, network_input
from leafjax.data.folders import find_photos
from leafjax.imaging import adaptive
from leafjax.imaging.masks import leaf_mask

SIZE, PHOTOS, GRABCUT_PHOTOS, ROUNDS = 224, 512, 8, 9
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
SPECK, GAP, CORE = (
    cv2.getStructuringElement(cv2.MORPH_DIAMOND, (2 * round(length * SIZE / 256) + 1,) * 2)
    for length in adaptive.LENGTHS
)


def opencv_fill(mask: np.ndarray) -> np.ndarray:
    framed = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(framed, None, (0, 0), 1)
    return framed[1:-1, 1:-1] != 1


def opencv_paper(image: np.ndarray) -> np.ndarray:
    """OpenCV's quick 8-bit HSV is rounded, so a few pixels near a threshold differ from ours."""
    return opencv_fill(cv2.inRange(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), (33, 26, 0), (90, 255, 204)))


def opencv_auto(image: np.ndarray, planes: np.ndarray, plain: bool) -> np.ndarray:
    """The same steps as `auto`, except that the photo's thresholds are handed to it, free of charge."""
    if not plain:
        return np.ones(image.shape[:2], bool)
    # Saturating to 8 bits leaves zero on the background's side of each plane.
    beyond = cv2.transform(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), planes)
    mask = cv2.medianBlur((beyond.view(np.uint32)[..., 0] != 0).view(np.uint8), 3)
    mask = cv2.dilate(cv2.morphologyEx(mask, cv2.MORPH_OPEN, SPECK), GAP)
    mask = cv2.erode(opencv_fill(mask * np.uint8(255)).view(np.uint8), GAP)
    for contour in cv2.findContours(cv2.erode(mask, CORE), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.floodFill(mask, None, contour[0, 0].tolist(), 2)
    kept = mask == 2
    return kept if np.count_nonzero(kept) > adaptive.SMALLEST_LEAF * kept.size else np.ones_like(kept)


def grabcut(image: np.ndarray) -> np.ndarray:
    """One iteration, its quickest, from a box just inside the frame."""
    labels = np.zeros(image.shape[:2], np.uint8)
    cv2.grabCut(image, labels, (4, 4, SIZE - 8, SIZE - 8), None, None, 1, cv2.GC_INIT_WITH_RECT)
    return labels % 2 == 1


def on_all_cores(
    pool: ThreadPoolExecutor, work: Callable[..., np.ndarray], *columns: Sequence
) -> list[np.ndarray]:
    """One long task for each core, so that handing out work costs nothing."""
    shares = np.array_split(np.arange(len(columns[0])), CORES)
    done = pool.map(lambda share: [work(*(column[i] for column in columns)) for i in share], shares)
    return [mask for masks in done for mask in masks]


def ours(images: np.ndarray, method: str, batch: int) -> list[np.ndarray]:
    masks = [leaf_mask(images[start : start + batch], method) for start in range(0, len(images), batch)]
    return [mask for part in masks for mask in np.asarray(part)]


def race(name: str, *sides: Callable[[], list[np.ndarray]], rounds: int = ROUNDS) -> None:
    mine, theirs = masks = [side() for side in sides]
    seconds = [[timed(side) for side in sides] for _ in range(rounds)]
    rates = [
        len(found) / median(times) for found, times in zip(masks, zip(*seconds, strict=True), strict=True)
    ]
    same = np.mean([np.mean(a == b) for a, b in zip(mine, theirs, strict=False)])
    print(f"{name:<22}{rates[0]:>10,.0f}{rates[1]:>10,.0f}{rates[0] / rates[1]:>9.1f}x{same:>13.2%}")


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(paths: Sequence[Path], batch: int) -> None:
    images = np.stack([network_input(paths[i * len(paths) // PHOTOS], SIZE) for i in range(PHOTOS)])
    normals, offsets, plain = jax.device_get(
        jax.jit(jax.vmap(adaptive.survey))(adaptive.sample(images, SIZE, SIZE))
    )
    # The offsets ride on the alpha channel, which is 255.
    planes = 64 * np.concatenate([normals, -offsets[:, None] / 255], axis=1).transpose(0, 2, 1).copy()
    cv2.setNumThreads(1)  # whole photos spread over the cores faster than OpenCV's own threads spread one
    print(f"{PHOTOS} photos of {SIZE} px in batches of {batch}; {CORES} cores; {jax.default_backend()}")
    print(f"{'photos/s':<22}{'leafjax':>10}{'peer':>10}{'ratio':>10}{'same pixels':>13}")
    with ThreadPoolExecutor(CORES) as pool:
        peer, auto = partial(on_all_cores, pool), partial(ours, images, "auto", batch)
        race(
            "paper against OpenCV", partial(ours, images, "paper", batch), partial(peer, opencv_paper, images)
        )
        race("auto against OpenCV", auto, partial(peer, opencv_auto, images, planes, plain))
        race("auto against GrabCut", auto, partial(peer, grabcut, images[:GRABCUT_PHOTOS]), rounds=3)


def time_command(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
        environment["LEAFJAX_CACHE"] = f"{scratch}/cache"
        for size in ((256, 256), (4000, 3000)):
            Image.fromarray(decode(path)).resize(size).save(photo := f"{scratch}/leaf.jpg", quality=92)
            command = [Path(sys.executable).with_name("leafjax"), "segment", photo, f"--out={scratch}/out"]
            run = partial(subprocess.run, command, env=environment, check=True, stdout=subprocess.DEVNULL)
            first, *later = (timed(run) for _ in range(4))
            print(f"one photo of {size[0]}x{size[1]}: {first:.1f} s at first, then {median(later):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, help="a folder of leaves on plain backgrounds")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--command", action="store_true", help="time the command instead")
    args = parser.parse_args()
    paths = find_photos(args.photos)
    if args.command:
        time_command(paths[0])
    else:
        compare(paths, args.batch)


if __name__ == "__main__":
    main()
