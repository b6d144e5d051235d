"""Time leaf masks against OpenCV on all cores, and the `segment` command on one small and one large photo.

    python scripts/benchmark_segmentation.py PHOTOS [--batch=64] [--command]

Both sides end with NumPy masks. Their runs alternate, and the median counts.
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
from itertools import chain, pairwise
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import jax
import numpy as np
from PIL import Image

from leafjax.data.decoding import decode, network_input
from leafjax.data.folders import find_photos
from leafjax.imaging import adaptive
from leafjax.imaging.masks import leaf_mask

Take = Callable[[Any, np.ndarray], None]  # is given masks, and their place among the photos

SIZE, PHOTOS, GRABCUT_PHOTOS, ROUNDS = 224, 512, 8, 15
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
    pool: ThreadPoolExecutor, work: Callable[..., np.ndarray], *columns: Sequence, take: Take
) -> None:
    """One long task for each core, so that handing out work costs nothing."""

    def task(share: np.ndarray) -> None:
        for i in share:
            take(i, work(*(column[i] for column in columns)))

    list(pool.map(task, np.array_split(np.arange(len(columns[0])), CORES)))


def ours(batches: Sequence[np.ndarray | jax.Array], method: str, take: Take) -> None:
    """Each batch is sent off before the last one's masks are read, as in any JAX loop."""
    start = 0
    for masks, _ in pairwise(chain((leaf_mask(batch, method) for batch in batches), [None])):
        take(slice(start, start := start + len(masks)), np.asarray(masks))


def race(
    name: str, mine: Callable[..., None], peer: Callable[..., None], count: int = PHOTOS, rounds: int = ROUNDS
) -> None:
    """The peer does the first `count` photos. Masks are kept in the warm-up alone, to compare them."""
    masks = np.zeros((2, PHOTOS, SIZE, SIZE), bool)
    for side, kept in zip((mine, peer), masks, strict=True):
        side(take=kept.__setitem__)
    seconds = [[timed(partial(side, take=lambda *_: None)) for side in (mine, peer)] for _ in range(rounds)]
    rate, peers = np.array([PHOTOS, count]) / np.median(seconds, axis=0)
    same = np.mean(masks[0, :count] == masks[1, :count])
    print(f"{name:<34}{rate:>10,.0f}{peers:>10,.0f}{rate / peers:>9.1f}x{same:>13.2%}")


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
    print(f"{'photos/s':<34}{'leafjax':>10}{'peer':>10}{'ratio':>10}{'same pixels':>13}")
    host = [images[start : start + batch] for start in range(0, PHOTOS, batch)]
    with ThreadPoolExecutor(CORES) as pool:
        peer = partial(on_all_cores, pool)
        peers = {
            "paper": partial(peer, opencv_paper, images),
            "auto": partial(peer, opencv_auto, images, planes, plain),
        }
        for method, opencv in peers.items():
            for kind, batches in (("JAX", jax.device_put(host)), ("NumPy", host)):
                race(f"{method} on {kind} arrays / OpenCV", partial(ours, batches, method), opencv)
        few = images[:GRABCUT_PHOTOS]
        race(
            "auto on NumPy arrays / GrabCut",
            partial(ours, host, "auto"),
            partial(peer, grabcut, few),
            len(few),
            3,
        )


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
