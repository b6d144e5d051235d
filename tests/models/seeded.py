"""Weights and images drawn from a seed, alike for the tests and for the script that records the references."""

import zlib
from pathlib import Path

import numpy as np

REFERENCES = Path(__file__).with_name("references")
LABELS = np.array([3, 500, 999, 41])
LEARNING_RATE = 0.5


def images(height, width):
    """Four pictures on a scale of 0 to 1, each with its own colour, waves and noise."""
    rng = np.random.default_rng(0)
    rows, columns = np.mgrid[:height, :width][..., None]
    colour, down, across, noise = rng.random((4, len(LABELS), 1, 1, 3))
    waves = np.sin(rows * down**2 + columns * across**2)
    return (colour + 0.3 * waves + 0.2 * noise * rng.normal(size=waves.shape)).clip(0, 1).astype(np.float32)


def tensor(name, shape, scale=1.0):
    """A tensor under its PyTorch name. `scale` is the recorded size that keeps activations alive."""
    if name.endswith("num_batches_tracked"):
        return np.zeros((), np.int64)
    values = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32)
    is_gain = len(shape) == 1 and not name.endswith(("bias", "running_mean"))
    values += 0.5 if is_gain else -0.5
    values *= np.float32(scale)
    return values


def checkpoint(record):
    """The state dictionary that a record was made with."""
    return {
        str(name): tensor(str(name), tuple(shape[shape > 0]), scale)
        for name, shape, scale in zip(record["names"], record["shapes"], record["scales"], strict=True)
    }


def change(before, after):
    """How a tensor moved: its squared distance, and its sum under random signs.

    The signs are a low bit of each old value, so neither number depends on the order of the axes.
    """
    moved = (after - before).ravel()
    signs = (before.ravel().view(np.int32) >> 7 & 2).astype(np.float32) - 1
    return np.array([np.square(moved).sum(), (moved * signs).sum()], np.float64)


def relative_error(ours, theirs):
    return float(np.abs(ours - theirs).max() / np.abs(theirs).max())
