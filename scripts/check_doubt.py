"""How often a model says `uncertain`: on its own test photos, on field photos, and on things that are not leaves.

    python scripts/check_doubt.py RUN --field=plantdoc

The things are made from the pictures that come with scikit-image, scikit-learn and Matplotlib, or drawn.
"""

import argparse
import string
from collections.abc import Callable, Iterable
from pathlib import Path

import leafjax

leafjax.prepare_process()

import numpy as np  # noqa: E402
import skimage  # noqa: E402
from matplotlib import cbook, font_manager  # noqa: E402
from PIL import Image, ImageDraw, ImageFilter, ImageFont  # noqa: E402
from sklearn.datasets import load_sample_images  # noqa: E402

from leafjax.runs.folder import RunFolder  # noqa: E402

SIZE = 256
Random = np.random.Generator
_OBJECTS = (
    "brick.png chelsea.png clock_motion.png coffee.png coins.png gravel.png horse.png hubble_deep_field.jpg "
    "ihc.png moon.png motorcycle_left.png retina.jpg rocket.jpg"
)
# Besides random colours: those of leaves, of dead tissue, and of PlantVillage's backgrounds.
_LIKELY = [(70, 110, 55), (110, 140, 85), (150, 150, 70), (110, 80, 45), (150, 143, 155), (120, 118, 120)]


def _bundled(names: str) -> list[Image.Image]:
    return [Image.open(Path(skimage.data_dir, name)).convert("RGB") for name in names.split()]


def _colour(random: Random) -> tuple[int, ...]:
    near = np.clip(random.choice(_LIKELY) + random.normal(0, 10, 3), 0, 255)
    return tuple(map(int, near if random.random() < 0.5 else random.integers(256, size=3)))


def _grainy(pixels: np.ndarray, spread: float, random: Random) -> Image.Image:
    return Image.fromarray((pixels + random.normal(0, spread, (SIZE, SIZE, 1))).clip(0, 255).astype(np.uint8))


def crop(pictures: list[Image.Image], random: Random) -> Image.Image:
    picture = pictures[random.integers(len(pictures))]
    side = random.uniform(0.35, 1) * min(picture.size)
    left, top = (random.uniform(0, length - side) for length in picture.size)
    return picture.resize((SIZE, SIZE), box=(left, top, left + side, top + side))


def on_grey(pictures: list[Image.Image], random: Random) -> Image.Image:
    """A cut-out or a coloured shape, laid out like a lab photo."""
    outline = Image.new("L", (SIZE, SIZE))
    draw, box = ImageDraw.Draw(outline), [*random.uniform(20, 80, 2), *random.uniform(176, 236, 2)]
    (draw.ellipse if random.random() < 0.6 else draw.rectangle)(box, fill=255)
    thing = (
        crop(pictures, random) if random.random() < 0.7 else Image.new("RGB", outline.size, _colour(random))
    )
    ground = _grainy(np.array(_LIKELY[4]) + random.normal(0, 15), 5, random)
    return Image.composite(thing, ground, outline.rotate(random.uniform(0, 180)))


def text(random: Random) -> Image.Image:
    paper, ink = ("white", "black") if random.random() < 0.5 else (_colour(random), _colour(random))
    page, height = Image.new("RGB", (SIZE, SIZE), paper), int(random.integers(9, 60))
    font = ImageFont.truetype(font_manager.findfont(random.choice(["DejaVu Sans", "DejaVu Serif"])), height)
    lines = ("".join(line) for line in random.choice(list(string.ascii_letters + " " * 10), (25, 50)))
    ImageDraw.Draw(page).text((8, 8), "\n".join(lines), ink, font)
    return page


def noise(random: Random) -> Image.Image:
    side, channels = random.choice([SIZE, SIZE, 64, 16]), random.choice([1, 3])
    pixels = _colour(random) + random.normal(0, random.uniform(10, 90), (side, side, channels))
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((SIZE, SIZE))
    return picture.filter(ImageFilter.GaussianBlur(float(random.choice([0, 0, 1.5]))))


def blank(random: Random) -> Image.Image:
    """Flat or shaded, with or without a sensor's grain."""
    colour = np.array([_colour(random), (0, 0, 0), (255, 255, 255)][random.choice(3, p=[0.9, 0.05, 0.05])])
    shade = np.linspace(-1, 1, SIZE)[:, None, None] * random.choice([0, 0, 40])
    return _grainy(colour + shade, random.choice([0, 3]), random)


def not_leaves(count: int, seed: int) -> dict[str, list[Image.Image]]:
    objects = [*_bundled(_OBJECTS), *map(Image.fromarray, load_sample_images().images[:1])]
    people = [*_bundled("astronaut.png camera.png"), Image.open(cbook.get_sample_data("grace_hopper.jpg"))]
    pages = _bundled("page.png text.png")
    makers: dict[str, Callable[[Random], Image.Image]] = {
        "objects": lambda random: crop(objects, random),
        "objects on grey": lambda random: on_grey(objects + people, random),
        "people": lambda random: crop(people, random),
        "text": lambda random: crop(pages, random) if random.random() < 0.2 else text(random),
        "noise": noise,
        "blanks": blank,
    }
    random = np.random.default_rng(seed)
    return {name: [make(random) for _ in range(count)] for name, make in makers.items()}


def _row(name: str, photos: int, shares: Iterable[float]) -> None:
    print(f"{name:20}{photos:8,}" + "".join(f"{share:14.1%}" for share in shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", metavar="RUN", help="a finished run's folder")
    parser.add_argument("--field", metavar="SOURCE", help="labelled photos from elsewhere")
    parser.add_argument("--count", type=int, default=100, help="of each kind of thing")
    parser.add_argument("--seed", type=int, default=1, help="the rule was chosen on seed 0")
    args = parser.parse_args()

    print(f"{'':20}{'photos':>8}{'uncertain':>14}{'wrong and ok':>14}{'accuracy':>14}")
    labelled = {"lab test photos": RunFolder(args.run).results()["test"]}
    if args.field:
        labelled["field photos"] = leafjax.evaluate(args.run, args.field)
    for name, scores in labelled.items():
        _row(name, scores["photos"], (scores[key] for key in ("uncertain", "wrong_and_ok", "accuracy")))
    model, doubted = leafjax.load(args.run), []
    for name, pictures in not_leaves(args.count, args.seed).items():
        doubted.append([prediction.status == "uncertain" for prediction in model.predict(pictures)])
        _row(name, len(pictures), [np.mean(doubted[-1])])
    _row("all but leaves", np.size(doubted), [np.mean(doubted)])


if __name__ == "__main__":
    main()
