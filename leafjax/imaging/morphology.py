"""Binary morphology on masks packed 32 pixels to a word, so that one instruction handles hundreds of pixels.

Packed masks are `[W, H/32, N]`: bit k of word j is row 32j + k. Columns come first because floods sweep along
them, and photos last so that each step of a sweep is one run of memory.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

Bits = UInt32[Array, "w words n"]
Length = int | Int[Array, ""]

GROUP = 64
WORD = 32
_PLACES = np.arange(WORD, dtype=np.uint32)[:, None]


def _apart(function: Callable[[Array], Array], operand: Array) -> Array:
    """`function(operand)`, as a kernel of its own.

    XLA's CPU compiler fuses across an optimisation barrier, but not into a branch. Packing or unpacking that is
    fused with a transpose, or with the arithmetic on pixels, is not vectorised, and takes ten times as long.
    """
    result = jax.eval_shape(function, operand)
    always = lax.optimization_barrier(jnp.bool_(True))
    return lax.cond(always, function, lambda _: jnp.zeros(result.shape, result.dtype), operand)


def pack(masks: Bool[Array, "n h w"]) -> Bits:
    n, h, w = masks.shape

    def gather_rows(masks: Array) -> Array:
        rows = jnp.pad(masks, ((0, 0), (0, -h % WORD), (0, 0))).reshape(n, -1, WORD, w)
        return lax.reduce(rows.astype(jnp.uint32) << _PLACES, np.uint32(0), lax.bitwise_or, (2,))

    return _apart(gather_rows, masks).transpose(2, 1, 0)


def unpack(bits: Bits, height: int) -> Bool[Array, "n h w"]:
    w, _, n = bits.shape

    def spread_rows(words: Array) -> Array:
        return (words[:, :, None] >> _PLACES & 1).astype(bool).reshape(n, -1, w)[:, :height]

    return _apart(spread_rows, bits.transpose(2, 1, 0))


def frame(shape: tuple[int, ...], height: Length, width: Length) -> Bits:
    """The first `height` rows of the first `width` columns: the photo without its padding."""
    h, w = shape
    rows = jnp.clip(height - jnp.arange(0, h, WORD), 0, WORD).astype(jnp.uint32)
    column = (jnp.uint32(1) << rows) - 1  # a shift by 32 gives 0, so a whole word comes out all ones
    return jnp.where(jnp.arange(w)[:, None, None] < width, column[:, None], 0)


def area(bits: Bits) -> Int[Array, " n"]:
    return lax.population_count(bits).astype(jnp.int32).sum((0, 1))


def _shift(bits: Bits, axis: int, by: int) -> Bits:
    edges = [(by, -by, 0) if a == axis else (0, 0, 0) for a in range(bits.ndim)]
    return lax.pad(bits, jnp.uint32(0), edges)


def _above_and_below(bits: Bits) -> tuple[Bits, Bits]:
    return bits << 1 | _shift(bits, 1, 1) >> 31, bits >> 1 | _shift(bits, 1, -1) << 31


def _grow(bits: Bits) -> Bits:
    """Add each pixel's four neighbours."""
    above, below = _above_and_below(bits)
    return bits | above | below | _shift(bits, 0, 1) | _shift(bits, 0, -1)


def despeckle(bits: Bits, inside: Bits) -> Bits:
    """Give each pixel the majority of three, along its row and then along its column."""

    def majority(a: Array, b: Array, c: Array) -> Array:
        return a & b | c & (a | b)

    bits = majority(bits, _shift(bits & inside, 0, 1), _shift(bits & inside, 0, -1)) & inside
    return majority(bits, *_above_and_below(bits)) & inside


def dilate(bits: Bits, steps: Length, inside: Bits) -> Bits:
    """Dilate by a diamond of radius `steps`, within the frame `inside`."""
    return lax.fori_loop(0, steps, lambda _, grown: _grow(grown) & inside, bits & inside)


def erode(bits: Bits, steps: Length, inside: Bits) -> Bits:
    """Erode by a diamond. The frame's edge wears nothing away, since a leaf may go on beyond it."""
    return ~dilate(~bits, steps, inside) & inside


def _run_down(seeds: Array, free: Array) -> Array:
    # Adding a seed to a run of ones carries through to the run's end, flipping every bit on the way.
    return ((seeds + free) ^ free) & free | seeds


def _run_up(seeds: Array, free: Array) -> Array:
    for shift in (1, 2, 4, 8, 16):
        seeds |= free & seeds >> shift
        free &= free >> shift
    return seeds


def _across(before: Array, own: Array, free: Array) -> Array:
    return _run_up(_run_down(own | before & free, free), free)


def _down(before: Array, own: Array, free: Array) -> Array:
    return _run_down(own | before >> 31 & free, free)


def _up(before: Array, own: Array, free: Array) -> Array:
    return _run_up(own | before << 31 & free, free)


def _sweep(reached: Bits, free: Bits, axis: int, backwards: bool, spread: Callable[..., Array]) -> Bits:
    """Walk along an axis, letting each slice take what `spread` makes of the slice before it."""
    length = reached.shape[axis]
    read = partial(lax.dynamic_index_in_dim, axis=axis, allow_negative_indices=False)

    def step(i: Array, reached: Bits) -> Bits:
        at, before = (length - 1 - i, length - i) if backwards else (i, i - 1)
        own = spread(read(reached, before), read(reached, at), read(free, at))
        return lax.dynamic_update_index_in_dim(reached, own, at, axis, allow_negative_indices=False)

    return lax.fori_loop(1, length, step, reached)


def spread_by_sweeps(reached: Bits, free: Bits, rounds: Array) -> Bits:
    """A round of flooding with the least arithmetic, for a CPU: right, then left, a column at a time."""

    def down_and_up(reached: Bits) -> Bits:
        return _sweep(_sweep(reached, free, 1, False, _down), free, 1, True, _up)

    # Only long, narrow corridors repay these. Elsewhere, growing by a pixel is enough to cross between words.
    reached = lax.cond(rounds >= 3, down_and_up, lambda reached: reached, reached)
    reached = _grow(_sweep(reached, free, 0, False, _across)) & free
    return _sweep(reached, free, 0, True, _across)


def spread_by_leaps(reached: Bits, free: Bits, _rounds: Array) -> Bits:
    """A round of flooding in the fewest steps, for an accelerator: along each row, in leaps that double."""
    for direction in (1, -1):
        reached, clear = _across(_grow(reached), reached, free), free
        for power in range((len(free) - 1).bit_length()):
            reached |= clear & _shift(reached, 0, direction << power)
            clear &= _shift(clear, 0, direction << power)
    return reached


def flood_by(spread: Callable[[Bits, Bits, Array], Bits], seeds: Bits, free: Bits) -> Bits:
    """Spread, round after round, until growing by a pixel reaches nothing new."""

    def go_on(state: tuple[Bits, Array, Array]) -> tuple[Bits, Array, Array]:
        reached, rounds, _ = state
        reached = spread(reached, free, rounds)
        grown = _grow(reached) & free
        return grown, rounds + 1, (grown ^ reached).max() > 0

    return lax.while_loop(lambda state: state[2], go_on, (seeds & free, jnp.int32(0), jnp.bool_(True)))[0]


def _flood_in_groups(seeds: Bits, free: Bits) -> Bits:
    """A few dozen photos at a time, which fit in a CPU's cache and need not wait for the slowest of all."""
    w, words, n = free.shape
    groups = -(-n // GROUP)

    def split(bits: Bits) -> Array:
        padded = jnp.pad(bits, ((0, 0), (0, 0), (0, -n % groups)))
        return padded.reshape(w, words, groups, -1).transpose(2, 0, 1, 3)

    reached = lax.map(lambda pair: flood_by(spread_by_sweeps, *pair), (split(seeds & free), split(free)))
    return reached.transpose(1, 2, 0, 3).reshape(w, words, -1)[..., :n]


@jax.jit  # so that it is traced once for both its uses
def flood(seeds: Bits, free: Bits) -> Bits:
    """The pixels of `free` that a 4-connected path joins to a seed."""
    return lax.platform_dependent(
        seeds, free, cpu=_flood_in_groups, default=partial(flood_by, spread_by_leaps)
    )


def fill(bits: Bits, inside: Bits) -> Bits:
    """Add the background that no 4-connected path joins to the frame's edge."""
    above, below = _above_and_below(inside)
    edge = inside & ~(above & below & _shift(inside, 0, 1) & _shift(inside, 0, -1))
    free = ~bits & inside
    return ~flood(edge, free) & inside


@jax.jit
def fill_holes(masks: Bool[Array, "*batch h w"]) -> Bool[Array, "*batch h w"]:
    """Fill each mask's holes, exactly as `scipy.ndimage.binary_fill_holes` does."""
    h, w = masks.shape[-2:]
    bits = pack(masks.reshape(-1, h, w))
    return unpack(fill(bits, frame((h, w), h, w)), h).reshape(masks.shape)
