"""Generated tomato leaflets with drawn symptoms, for the demo and tests. They say nothing of real leaves."""

import io
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8
from PIL import Image

from leafjax.cache import digest
from leafjax.data.index import Content, Item

SYNTHETIC_CLASSES = (
    "synthetic_early_blight",
    "synthetic_healthy",
    "synthetic_late_blight",
    "synthetic_mosaic_virus",
    "synthetic_septoria_spot",
)
PHOTOS_PER_CLASS = 80
_SIDE = 192  # of the drawing, which is then resized like any photo

_Layer = Float[np.ndarray, "side side"]


def synthetic_photos() -> list[Item]:
    """The `synthetic` source. Each photo is drawn when it is read."""
    stamp = partial(str, digest(Path(__file__).read_bytes().hex()))
    return [
        Item(f"{name}/synthetic_{seed:03}.bmp", name, Content(partial(_as_file, label, seed), stamp))
        for label, name in enumerate(SYNTHETIC_CLASSES)
        for seed in range(PHOTOS_PER_CLASS)
    ]


def _as_file(label: int, seed: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(draw_leaf(label, seed, _SIDE)[0]).save(file, "BMP")
    return file.getvalue()


def draw_leaf(
    label: int, seed: int, size: int
) -> tuple[UInt8[np.ndarray, "size size 3"], Bool[np.ndarray, "size size"]]:
    """A leaflet of class `SYNTHETIC_CLASSES[label]` on a plain background, and its mask."""
    rng = np.random.default_rng([label, seed])
    outline, veins = _blade(rng)
    canvas = _Canvas(rng, outline)
    canvas.paint(veins * 0.55, (150, 178, 110))
    canvas.paint(1.5 - canvas.distance((0, 4), radius=(0.6, 1.3)), (90, 80, 45))  # harmless blemishes
    healthy = canvas.colours.copy()
    (_early_blight, lambda _: None, _late_blight, _mosaic, _septoria)[label](canvas)
    colours = healthy + rng.triangular(0.25, 1, 1) * (canvas.colours - healthy)  # some cases are faint

    shadow = cv2.blur(np.roll(outline, rng.integers(-7, 8, 2), (0, 1)), (11, 11))
    paper = np.float32(rng.uniform(135, 190)) + rng.normal((4, -3, 8), 2.5).astype(np.float32)
    image = paper * (1 - 0.35 * shadow + 0.03 * _noise(rng, 3))[..., None]
    leaf = colours * (1 + 0.07 * _noise(rng, 5) + 0.035 * _noise(rng, 48))[..., None]
    image += outline[..., None] * (leaf - image)
    image = image * np.float32(rng.uniform(0.85, 1.12)) + 2.5 * _noise(rng, _SIDE)[..., None]
    resized = partial(
        cv2.resize, dsize=(size, size), interpolation=cv2.INTER_AREA if size < _SIDE else cv2.INTER_LINEAR
    )
    return resized(image).clip(0, 255).astype(np.uint8), resized(outline) > 0.5


def _noise(rng: np.random.Generator, cells: int) -> _Layer:
    """Smooth noise, of unit spread, with about `cells` bumps to a side."""
    return cv2.resize(
        rng.standard_normal((cells, cells), np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC
    )


def _blade(rng: np.random.Generator) -> tuple[_Layer, _Layer]:
    """The cover of a pointed, toothed blade with its stalk, and of its veins. Points are complex numbers."""
    turn = np.exp(2j * np.pi * rng.random()) * rng.uniform(0.7, 0.84) * _SIDE
    centre = _SIDE * (0.5 + 0.5j + complex(*rng.uniform(-0.03, 0.03, 2)))
    width, bend = rng.uniform(0.24, 0.33), rng.uniform(-0.25, 0.25)

    def placed(along: np.ndarray, across: np.ndarray) -> np.ndarray:
        points = centre + turn * (along - 0.46 + 1j * (across + bend * (along - 0.5) ** 2))
        return np.rint(16 * np.stack([points.real, points.imag], -1)).astype(np.int32)

    def half_width(along: np.ndarray) -> np.ndarray:
        return width * np.sin(np.pi * along.clip(0, 1) ** 0.62).clip(0) ** 1.15

    along, steps = np.linspace(0, 1, 160), np.linspace(0, 1, 8)
    edges, ribs = [], []
    for side in (-1, 1):
        teeth = rng.uniform(4, 6.5)
        tooth = np.sin(np.pi * ((teeth * along + rng.random()) % 1) ** 1.9)
        edges.append(
            placed(along, side * half_width(along) * (0.8 + rng.uniform(0.18, 0.32) * tooth))[::side]
        )
        for start in np.arange(0.04, 0.75, 0.14) + rng.uniform(0, 0.05):
            ribs.append(
                placed(start + 0.2 * steps**1.4, side * 0.8 * half_width(np.array(start + 0.2)) * steps)
            )
    stem = np.linspace(-0.08, 0.9, 20)
    midrib = placed(stem, 0 * stem)
    outline, veins = np.zeros((2, _SIDE, _SIDE), np.uint8)
    cv2.fillPoly(outline, [np.concatenate(edges)], 255, cv2.LINE_AA, 4)
    cv2.polylines(outline, [midrib], False, 255, 3, cv2.LINE_AA, 4)
    cv2.polylines(veins, ribs, False, 170, 1, cv2.LINE_AA, 4)
    cv2.polylines(veins, [midrib], False, 255, 2, cv2.LINE_AA, 4)
    return outline / np.float32(255), veins / np.float32(255)


class _Canvas:
    """The colours of a leaf, painted over layer by layer."""

    def __init__(self, rng: np.random.Generator, outline: _Layer):
        self.rng, self.inside = rng, np.argwhere(cv2.erode(outline, np.ones((7, 7))) > 0.9)
        green = rng.normal((74, 122, 58), (9, 8, 7)).astype(np.float32)
        self.colours = np.tile(green, (_SIDE, _SIDE, 1))

    def paint(self, cover: _Layer, colour: tuple[int, int, int]) -> None:
        shade = (colour + self.rng.normal(0, 5, 3)).astype(np.float32)
        self.colours += cover.clip(0, 1)[..., None] * (shade - self.colours)

    def distance(self, count: tuple[int, int], radius: tuple[float, float], ragged: float = 0.1) -> _Layer:
        """How far each pixel lies from the nearest of some new lesions, in units of their radius."""
        seeds = np.ones((_SIDE, _SIDE), np.uint8)
        seeds[*self.rng.choice(self.inside, self.rng.integers(*count)).T] = 0
        pixels = cv2.distanceTransform(seeds, cv2.DIST_L2, 5).clip(0, _SIDE)
        return pixels / self.rng.uniform(*radius) * np.exp(ragged * _noise(self.rng, 20))


def _early_blight(canvas: _Canvas) -> None:
    """A few brown targets of concentric rings, in yellow haloes."""
    distance = canvas.distance((1, 6), radius=(5, 11))
    canvas.paint(0.8 * (2 - distance), (185, 175, 60))
    lesion = (6 * (1 - distance)).clip(0, 1)
    canvas.paint(lesion, (128, 90, 50))
    canvas.paint(lesion * np.cos(15 * distance), (66, 44, 28))


def _late_blight(canvas: _Canvas) -> None:
    """One or two large, ragged, grey-brown patches with pale edges."""
    distance = canvas.distance((1, 3), radius=(11, 32), ragged=0.16)
    canvas.paint(1.5 * (1.45 - distance), (138, 156, 104))
    canvas.paint(5 * (1 - distance), (84, 68, 50))


def _mosaic(canvas: _Canvas) -> None:
    """Light and dark mottling over the whole blade."""
    mottle = _noise(canvas.rng, int(canvas.rng.integers(16, 30)))
    strength = canvas.rng.uniform(0.25, 0.8)
    canvas.paint(strength * (2 * mottle).clip(0, 1), (150, 175, 70))
    canvas.paint(strength * (-mottle).clip(0, 1), (40, 85, 42))


def _septoria(canvas: _Canvas) -> None:
    """Many small dark spots with pale centres."""
    distance = canvas.distance((6, 40), radius=(2, 3.8), ragged=0.18)
    canvas.paint(0.3 * (2.4 - distance), (165, 165, 65))
    canvas.paint(3 * (1.2 - distance), (68, 48, 34))
    canvas.paint(3 * (0.6 - distance), (178, 168, 142))
