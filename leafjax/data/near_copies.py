"""Which signatures show the same picture, in any of its eight orientations, without comparing every pair.

Hashes propose a few partners for each photo, and the thumbnails themselves then confirm or reject them.
"""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped, UInt8, UInt64
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leafjax.data.signatures import SIDE, thumbnails

# Proposing. A copy's 64-bit hash differs in a few bits, so one of many random choices of bits misses them all.
_ROUNDS, _BITS_CHOSEN = 48, 20
_MOST_BITS_OFF = 12
_PARTNERS = 4  # of one photo in one round, however many share its bits

# Confirming. Details and differences are in levels out of 255.
_FAINTEST_DETAIL, _FEWEST_DETAILS = 2, 8  # a photo with fewer such cells is blank
_STRONGEST_DETAIL = 4  # so that a leaf's outline, which other leaves share, does not drown its texture
_LEAST_CORRELATION = 0.93
_MOST_OFF, _MOST_TINT_OFF = 12, 8
_CHUNK = 4096

_Grey = UInt8[np.ndarray, "n 16 16"]
_Pairs = Int[np.ndarray, "pairs 3"]  # a photo, another, and the orientation in which that one is most like it


def same_picture(signatures: Sequence[str]) -> Int[np.ndarray, " photos"]:
    """For each photo, the first that a chain of near copies links it to. One with no signature has none."""
    texts = sorted(set(signatures) - {""})  # so that the order of the photos changes nothing
    grey, tint = thumbnails(texts)
    detail = np.concatenate([_detail(part) for part in _chunks(grey)])
    # Blank photos look alike, but that does not make them copies.
    marked = np.flatnonzero(
        np.count_nonzero(np.abs(detail) >= 9 * _FAINTEST_DETAIL, (1, 2)) >= _FEWEST_DETAILS
    )
    grey, tint, detail = grey[marked], tint[marked], detail[marked]
    pairs = np.concatenate([part[_same_texture(detail, part)] for part in _chunks(_proposed(grey))])
    pairs = np.concatenate([part[_same_levels(grey, tint, part)] for part in _chunks(pairs)])
    links = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), (len(grey), len(grey)))
    picture = dict(
        zip([texts[i] for i in marked], connected_components(links, directed=False)[1], strict=True)
    )
    firsts: dict[int, int] = {}
    return np.array(
        [
            firsts.setdefault(picture[text], row) if text in picture else row
            for row, text in enumerate(signatures)
        ],
        np.int32,
    )


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // _CHUNK + 1)


def _orientations(squares: Shaped[np.ndarray, "*n side side"]) -> list[np.ndarray]:
    return [
        np.rot90(face, turns, (-2, -1)) for face in (squares, squares.swapaxes(-2, -1)) for turns in range(4)
    ]


def _sides(cells: np.ndarray, pairs: _Pairs) -> Float[np.ndarray, "2 pairs cells"]:
    """The cells of each pair's two photos, the same way up."""
    both = cells[pairs[:, :2].T]
    for turn in range(1, 8):
        chosen = pairs[:, 2] == turn
        both[1, chosen] = _orientations(both[1, chosen])[turn]
    return both.reshape(2, len(pairs), math.prod(cells.shape[1:])).astype(np.float32)


def _detail(grey: _Grey) -> Int[np.ndarray, "n 16 16"]:
    """How far each cell stands out from the mean of the nine around it, in ninths of a level."""
    padded = np.pad(grey.astype(np.int16), [(0, 0), (1, 1), (1, 1)], "edge")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    ninths = 9 * padded[:, 1:-1, 1:-1] - (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:])
    return ninths.clip(-9 * _STRONGEST_DETAIL, 9 * _STRONGEST_DETAIL).astype(np.int8)


def _hashes(grey: _Grey) -> UInt64[np.ndarray, "n 8"]:
    """The signs of 8 x 8 slow cosines (a perceptual hash), in each orientation."""
    # In whole numbers, which float64 sums exactly, so that every machine gets the same bits.
    waves = np.rint(1024 * np.cos(np.pi * np.outer(np.arange(1, 9), np.arange(SIDE) + 0.5) / SIDE))
    patterns = np.kron(waves, waves).T
    signs = np.stack([turned.reshape(-1, SIDE**2) @ patterns > 0 for turned in _orientations(grey)], 1)
    return np.packbits(signs, -1).view("<u8")[..., 0]


def _proposed(grey: _Grey) -> _Pairs:
    # Where many photos share their bits, those of most like contrast then lie side by side.
    by_contrast = np.argsort(np.concatenate([part.var((1, 2)) for part in _chunks(grey)]), kind="stable")
    hashes = np.concatenate([_hashes(part) for part in _chunks(grey[by_contrast])])
    columns, count = hashes.T.copy(), max(1, len(grey))
    rng, codes = np.random.default_rng(0), np.empty(0, np.int64)
    for _ in range(_ROUNDS):
        chosen = np.uint64(sum(1 << bit for bit in rng.permutation(64)[:_BITS_CHOSEN].tolist()))
        keys = (columns & chosen).min(0)  # the same whichever way up a photo is
        order = np.argsort(keys, kind="stable")
        keys, found = keys[order], [codes]
        for step in range(1, _PARTNERS + 1):
            at = np.flatnonzero(keys[:-step] == keys[step:])
            one, other = order[at], order[at + step]
            off = np.bitwise_count(hashes[one, :1] ^ hashes[other])
            found.append(((one * count + other) * 8 + off.argmin(1))[off.min(1) <= _MOST_BITS_OFF])
        codes = np.sort(np.concatenate(found))
        codes = codes[np.diff(codes, prepend=-1) > 0]
    one, other, turn = np.unravel_index(codes, (count, count, 8))
    return np.stack([by_contrast[one], by_contrast[other], turn], 1)


def _same_texture(detail: Int[np.ndarray, "n 16 16"], pairs: _Pairs) -> Bool[np.ndarray, " pairs"]:
    one, other = _sides(detail, pairs)
    return np.vecdot(one, other) >= _LEAST_CORRELATION * np.sqrt(
        np.vecdot(one, one) * np.vecdot(other, other)
    )


def _same_levels(
    grey: _Grey, tint: UInt8[np.ndarray, "n 2 2 2"], pairs: _Pairs
) -> Bool[np.ndarray, " pairs"]:
    """Whether the colours agree and, at equal brightness and contrast, no one place differs."""
    levels, tints = _sides(grey, pairs), _sides(tint, pairs)
    levels -= levels.mean(-1, keepdims=True)
    contrast = levels.std(-1, keepdims=True)
    levels *= contrast.max(0) / contrast
    off = np.abs(levels[0] - levels[1])
    # Re-saving spreads its errors over a photo. Another leaf before the same background differs in one place.
    allowed = np.minimum(_MOST_OFF, 2 + 8 * off.mean(1))
    return (off.max(1) <= allowed) & (np.abs(tints[0] - tints[1]).max(1) <= _MOST_TINT_OFF)
