"""Shortcut tests: how much of a model's score it owes to the leaf, and how much to the background."""

from collections import defaultdict
from typing import Any

import numpy as np

from leafjax.data.decoding import network_input
from leafjax.errors import LeafjaxError
from leafjax.evaluation.backdrops import backdrop, background_tiles, pasted
from leafjax.imaging.masks import find_leaves
from leafjax.inference.doubt import joined
from leafjax.inference.scoring import CHUNK, Exam
from leafjax.progress import progress_bar


def shortcut_scores(exam: Exam) -> dict[str, Any]:
    """The scores of the same photos in each form, and `skipped`: how many could not be taken apart."""
    pixels, random = exam.dataset.pixels, np.random.default_rng(0)
    rows, masks, colours = _take_apart(exam)
    labels = exam.labels[rows]
    if len(set(labels)) < 2:
        raise LeafjaxError(
            "shortcut tests need photos of two classes or more in which the auto mask finds a leaf on a plain "
            f"background. It found one in {len(rows):,} of the {len(exam.rows):,} photos."
        )
    kin, strangers = _donors(labels, random)

    def mask(i: int) -> np.ndarray:
        return np.unpackbits(masks[i], axis=-1, count=pixels.shape[2]).astype(bool)

    def background(i: int) -> np.ndarray:
        return backdrop(background_tiles(pixels[rows[i]], mask(i)), pixels.shape[2], random)

    # One background for all, so it tells nothing; and a usual one, since a flat colour is a surprise of its own.
    usual = background(int(np.abs(colours - np.median(colours, axis=0)).sum(1).argmin()))
    forms = {
        "whole": lambda i: pixels[rows[i]],
        "leaf": lambda i: pasted(pixels[rows[i]], mask(i), usual),
        "background": background,
        "same_class": lambda i: pasted(pixels[rows[i]], mask(i), background(kin[i])),
        "swapped": lambda i: pasted(pixels[rows[i]], mask(i), background(strangers[i])),
    }
    parts = defaultdict(list)
    with progress_bar("Shortcut tests", len(rows)) as bar:
        for start in range(0, len(rows), CHUNK):
            chunk = range(len(rows))[start : start + CHUNK]
            for name, form in forms.items():
                images = list(map(form, chunk))
                sized = {s: np.array([network_input(image, s) for image in images]) for s in exam.model.sizes}
                parts[name].append(exam.model.answers(sized))
            bar.update(len(chunk))
    scores = {name: exam.mark(rows, joined(parts[name])) for name in forms}
    called = joined(parts["swapped"]).probabilities.argmax(1)
    scores["swapped"]["follows_background"] = float(np.mean(called == labels[strangers]))
    return scores | {"skipped": len(exam.rows) - len(rows)}


def _take_apart(exam: Exam) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """The rows that show both a leaf and a background, their masks as bits, and their backgrounds' colours."""
    kept, packed, colours = [], [], []
    for rows in np.split(exam.rows, range(CHUNK, len(exam.rows), CHUNK)):
        photos = exam.dataset.pixels[np.resize(rows, CHUNK)]  # one shape, so one compilation
        for row, photo, mask, found in zip(rows, photos, *map(np.asarray, find_leaves(photos)), strict=False):
            if found and len(tiles := background_tiles(photo, mask)):
                kept.append(row)
                packed.append(np.packbits(mask, axis=-1))
                colours.append(tiles.mean((0, 1, 2)))
    return np.array(kept, int), packed, colours


def _donors(labels: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each photo, another of its own class (itself, if it is alone), and one of another class."""
    kin, strangers = np.empty((2, len(labels)), int)
    for label in np.unique(labels):
        own = random.permutation(np.flatnonzero(labels == label))
        kin[own] = np.roll(own, 1)
        strangers[own] = random.choice(np.flatnonzero(labels != label), len(own))
    return kin, strangers
