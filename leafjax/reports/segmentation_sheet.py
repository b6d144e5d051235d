"""The contact sheet: a bounded sample of photos, each beside its cut-out."""

import unicodedata
from collections import Counter

import numpy as np
from jaxtyping import Bool, UInt8
from PIL import Image, ImageDraw, ImageFont, ImageOps

SIDE, CAPTION, MARGIN, COLUMNS = 128, 18, 8, 5
SPREAD = 45  # photos taken evenly from the whole run
FLAGGED = 15  # further room for those in which no leaf was found


def thumbnail(photo: UInt8[np.ndarray, "h w 3"], mask: Bool[np.ndarray, "h w"]) -> Image.Image:
    step = max(1, max(mask.shape) // (3 * SIDE))
    photo, mask = photo[::step, ::step], mask[::step, ::step]
    pair = Image.new("RGB", (2 * SIDE, SIDE), "gainsboro")
    for left, pixels in ((0, photo), (SIDE, photo * mask[..., None])):
        small = Image.fromarray(pixels)
        if max(small.size) < SIDE:
            small = ImageOps.contain(small, (SIDE, SIDE))
        small.thumbnail((SIDE, SIDE))
        pair.paste(small, (left + (SIDE - small.width) // 2, (SIDE - small.height) // 2))
    return pair


class ContactSheet:
    def __init__(self, photos: int):
        self.spread = set(np.linspace(0, photos - 1, SPREAD).round().astype(int).tolist())
        self.room = FLAGGED
        self.tiles: list[tuple[str, str, Image.Image]] = []

    def wants(self, number: int, status: str) -> bool:
        return number in self.spread or (status != "ok" and self.room > 0)

    def add(self, number: int, status: str, name: str, picture: Image.Image) -> None:
        if self.wants(number, status):
            self.room -= number not in self.spread
            self.tiles.append((status, name, picture))

    def draw(self, statuses: Counter[str]) -> Image.Image:
        across, down = 2 * SIDE + MARGIN, SIDE + CAPTION + MARGIN
        columns, rows = min(max(len(self.tiles), 2), COLUMNS), -(-len(self.tiles) // COLUMNS)
        top = CAPTION + MARGIN
        sheet = Image.new("RGB", (MARGIN + columns * across, top + rows * down), "white")
        pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
        counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        pen.text((MARGIN, 6), f"{len(self.tiles)} of {statuses.total()} photos ({counts})", "black", font)
        for index, (status, name, picture) in enumerate(self.tiles):
            x, y = MARGIN + index % COLUMNS * across, top + index // COLUMNS * down
            sheet.paste(picture, (x, y))
            label, colour = ("", "black") if status == "ok" else (f"{status}: ", "red")
            if label:
                pen.rectangle((x, y, x + 2 * SIDE - 1, y + SIDE - 1), outline=colour, width=3)
            # Pillow's own font has little beyond ASCII. Names differ most at their ends.
            name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().replace("\n", " ")
            while font.getlength(label + name) > 2 * SIDE:
                name = "..." + name[4:]
            pen.text((x, y + SIDE + 2), label + name, colour, font)
        return sheet
