"""Photos of one leaf, told by the order of taking: PlantVillage's capture numbers, or EXIF times.

Neither says where one leaf ends and the next begins. So a run of photos is cut into blocks, and those on
either side of a cut are noted as neighbours: a split does not train on them if the other side is held out.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leafjax.data.copies import PLANTVILLAGE_ID, original_stem

BLOCK_PHOTOS = 40
MIN_GROUPS = 15
MARGIN_PLACES = 3
NUMBER_REACH = 20  # capture numbers further apart than this are different leaves, even with nothing between
SECONDS_REACH = 10  # and so are shots further apart than this
_SHOTS_OF_A_LEAF = 4

_CAPTURE = re.compile(r"(.+?)[ _-]+(\d{1,6})(?![0-9a-z])", re.IGNORECASE)
# Some copies of PlantVillage drop the identifier from each name. These are the tomato photos' prefixes.
_PREFIX = re.compile(
    r"GCREC_Bact|UF\.GRC_|RS_(Erly|Late|HL)|GHLB|GH_HL|Crnl_L|JR_Sept|(Keller\.St|Matt\.S|PSU)_CG|Com\.G_|YLCV_"
)


class Place(NamedTuple):
    """A capture number or a second, and the photos that bear it."""

    position: int
    photos: list[int]


@dataclass
class Blocks:
    names: dict[int, str] = field(default_factory=dict)  # photo -> its block
    neighbours: list[tuple[int, int]] = field(default_factory=list)  # a photo, and one just across a cut

    def add(self, name: str, places: list[Place]) -> None:
        self.names.update((photo, name) for place in places for photo in place.photos)

    def note_neighbours(self, run: list[Place], reach: int) -> None:
        for i, place in enumerate(run):
            for other in run[i + 1 : i + 1 + MARGIN_PLACES]:
                one, two = place.photos[0], other.photos[0]
                if other.position - place.position <= reach and self.names[one] != self.names[two]:
                    self.neighbours += [(p, two) for p in place.photos] + [(p, one) for p in other.photos]


def capture_number(path: str) -> tuple[str, int] | None:
    """The prefix and number of a PlantVillage name: `Leaf 23.1` and `Leaf 23 Day 9` are both leaf 23."""
    stem, _ = original_stem(path)
    unique = PLANTVILLAGE_ID.match(stem)
    found = _CAPTURE.match(stem, unique.end() if unique else 0) if unique or _PREFIX.match(stem) else None
    return (found[1].casefold(), int(found[2])) if found else None


def add_number_blocks(blocks: Blocks, name: str, numbers: Mapping[int, tuple[str, int]]) -> None:
    """Cut one class's photos, given as photo -> (prefix, number), into blocks of consecutive numbers."""
    runs = _runs(numbers, NUMBER_REACH)
    for size in range(_block_size(len(numbers)), 0, -1):
        cut = [(prefix, block) for prefix, run in runs for block in _cut_evenly(run, size)]
        if len(cut) >= MIN_GROUPS:
            break
    for prefix, block in cut:
        first, last = block[0].position, block[-1].position
        blocks.add(f"{name}: {prefix} {first}" + (f"-{last}" if last > first else ""), block)
    for _, run in runs:
        blocks.note_neighbours(run, NUMBER_REACH)


def add_time_blocks(blocks: Blocks, name: str, shots: Mapping[int, tuple[str, int]], class_size: int) -> None:
    """Join one class's photos, given as photo -> (camera, second), that were shot seconds apart."""
    # More photos than this in a row are a steady session, not one leaf; in one second, an unset clock.
    longest = min(BLOCK_PHOTOS, max(_SHOTS_OF_A_LEAF, class_size // 3))
    sharing = Counter(shots.values())
    timed = {photo: shot for photo, shot in shots.items() if sharing[shot] <= min(longest, class_size - 1)}
    size = max(_SHOTS_OF_A_LEAF, _block_size(class_size))
    for camera, run in _runs(timed, SECONDS_REACH):
        if _count(run) > 1:
            for block in [run] if _count(run) <= longest else _cut_at_pauses(run, size):
                moment = datetime(1970, 1, 1) + timedelta(seconds=block[0].position)
                blocks.add(f"{name}: {moment} {camera}".strip(), block)
            blocks.note_neighbours(run, SECONDS_REACH)


def _block_size(photos: int) -> int:
    return max(1, min(BLOCK_PHOTOS, photos // MIN_GROUPS))


def _count(places: list[Place]) -> int:
    return sum(len(place.photos) for place in places)


def _runs(positions: Mapping[int, tuple[str, int]], reach: int) -> list[tuple[str, list[Place]]]:
    """Each series' places in order, broken wherever the next lies out of reach."""
    photos_at = defaultdict(list)
    for photo, where in positions.items():
        photos_at[where].append(photo)
    runs: list[tuple[str, list[Place]]] = []
    for (series, position), photos in sorted(photos_at.items()):
        if not runs or runs[-1][0] != series or position - runs[-1][1][-1].position > reach:
            runs.append((series, []))
        runs[-1][1].append(Place(position, photos))
    return runs


def _cut_evenly(run: list[Place], size: int) -> list[list[Place]]:
    total = _count(run)
    count = max(1, round(total / size))
    blocks, before = defaultdict(list), 0
    for place in run:
        blocks[before * count // total].append(place)
        before += len(place.photos)
    return list(blocks.values())


def _cut_at_pauses(run: list[Place], size: int) -> list[list[Place]]:
    """Cut at the longest pause, where the next leaf was most likely fetched, until blocks are small."""
    if len(run) == 1 or _count(run) <= size:
        return [run]
    pauses = np.array([later.position - place.position for place, later in pairwise(run)])
    longest = np.flatnonzero(pauses == pauses.max())
    at = longest[len(longest) // 2] + 1
    return _cut_at_pauses(run[:at], size) + _cut_at_pauses(run[at:], size)
