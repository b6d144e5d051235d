"""Which signatures show the same picture, in any of its eight orientations, without comparing every pair.

Hashes propose a few partners for each photo, and the thumbnails themselves then confirm or reject them.
"""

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

# Confirming. All but the correlation are in levels out of 255.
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
    marked = np.flatnonzero(np.concatenate([_has_detail(part) for part in _chunks(grey)]))
    grey, tint = grey[marked], tint[marked]
    pairs = np.concatenate([part[_confirmed(grey, tint, part)] for part in _chunks(_proposed(grey))])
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


def copies_among(signatures: Sequence[str], known: Sequence[str]) -> Bool[np.ndarray, " signatures"]:
    """Which of `signatures` show the same picture as one of the `known`."""
    return same_picture([*known, *signatures])[len(known) :] < len(known)


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, len(rows) // _CHUNK + 1)


def _orientations(squares: Shaped[np.ndarray, "*n side side"]) -> list[np.ndarray]:
    return [
        np.rot90(face, turns, (-2, -1)) for face in (squares, squares.swapaxes(-2, -1)) for turns in range(4)
    ]


def _detail(grey: _Grey) -> Float[np.ndarray, "n 16 16"]:
    """How far each cell stands out from the mean of the nine around it."""
    padded = np.pad(grey.astype(np.float32), [(0, 0), (1, 1), (1, 1)], "edge")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    around = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    return (grey - around).clip(-_STRONGEST_DETAIL, _STRONGEST_DETAIL)


def _has_detail(grey: _Grey) -> Bool[np.ndarray, " n"]:
    """Blank photos look alike, but that does not make them copies."""
    return (np.abs(_detail(grey)) >= _STRONGEST_DETAIL / 2).sum((1, 2)) >= SIDE / 2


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


def _confirmed(grey: _Grey, tint: UInt8[np.ndarray, "n 2 2 2"], pairs: _Pairs) -> Bool[np.ndarray, " pairs"]:
    """Whether the texture is the same, the colours are, and no one place differs."""
    first, second, turn = pairs.T

    def aligned(cells: np.ndarray) -> np.ndarray:
        return np.stack(_orientations(cells[second]))[turn, np.arange(len(pairs))]

    both = np.stack([grey[first], aligned(grey)])
    one, other = (_detail(side).reshape(-1, SIDE**2) for side in both)
    correlation = np.vecdot(one, other) / np.sqrt(np.vecdot(one, one) * np.vecdot(other, other))
    levels = both.reshape(2, -1, SIDE**2).astype(np.float32)
    levels -= levels.mean(-1, keepdims=True)
    contrast = levels.std(-1, keepdims=True)
    levels *= contrast.max(0) / contrast
    off = np.abs(levels[0] - levels[1])
    # Re-saving spreads its errors over a photo. Another leaf before the same background differs in one place.
    allowed = np.minimum(_MOST_OFF, 2 + 8 * off.mean(1))
    tint_off = np.abs(tint[first].astype(int) - aligned(tint)).max((1, 2, 3))
    return (correlation >= _LEAST_CORRELATION) & (off.max(1) <= allowed) & (tint_off <= _MOST_TINT_OFF)
