"""Binary morphology on masks packed 32 pixels to a word, so that one instruction handles hundreds of pixels.

Packed masks are `[W, H/32, N]`: bit k of word j is row 32j + k. Columns come first because floods sweep along
them, and photos last so that each step of a sweep is one run of memory.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

Bits = UInt32[Array, "w words n"]
Steps = int | Int[Array, ""]

WORD = 32


def pack(masks: Bool[Array, "n h w"]) -> Bits:
    n, h, w = masks.shape
    rows = jnp.pad(masks, ((0, 0), (0, -h % WORD), (0, 0))).reshape(n, -1, WORD, w).astype(jnp.uint32)
    return (rows << jnp.arange(WORD, dtype=jnp.uint32)[:, None]).sum(2).transpose(2, 1, 0)


def unpack(bits: Bits, height: int) -> Bool[Array, "n h w"]:
    w, _, n = bits.shape
    words = lax.optimization_barrier(bits.transpose(2, 1, 0))
    rows = words[:, :, None] & (1 << jnp.arange(WORD, dtype=jnp.uint32))[:, None]
    return (rows != 0).reshape(n, -1, w)[:, :height]


def frame(bits: Bits, height: Steps, width: Steps) -> Bits:
    """The first `height` rows of the first `width` columns: the photo without its padding."""
    w, words, _ = bits.shape
    rows = jnp.clip(height - WORD * jnp.arange(words), 0, WORD).astype(jnp.uint32)
    column = (jnp.uint32(1) << rows) - 1  # a shift by 32 gives 0, so a whole word comes out all ones
    return jnp.where(jnp.arange(w)[:, None, None] < width, column[:, None], 0)


def area(bits: Bits) -> Int[Array, " n"]:
    return lax.population_count(bits).astype(jnp.int32).sum((0, 1))


def _shift(bits: Bits, axis: int, by: int) -> Bits:
    edges = [(by, -by, 0) if a == axis else (0, 0, 0) for a in range(bits.ndim)]
    return lax.pad(bits, jnp.uint32(0), edges)


def _grow(bits: Bits) -> Bits:
    """Add each pixel's four neighbours."""
    vertical = bits << 1 | bits >> 1 | _shift(bits, 1, 1) >> 31 | _shift(bits, 1, -1) << 31
    return bits | vertical | _shift(bits, 0, 1) | _shift(bits, 0, -1)


def dilate(bits: Bits, steps: Steps, inside: Bits) -> Bits:
    """Dilate by a diamond of radius `steps`, within the frame `inside`."""
    return lax.fori_loop(0, steps, lambda _, grown: _grow(grown) & inside, bits & inside)


def erode(bits: Bits, steps: Steps, inside: Bits) -> Bits:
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


def _sweep(reached: Bits, free: Bits, axis: int, backwards: bool, spread: Callable[..., Array]) -> Bits:
    """Walk along an axis, letting each slice take what `spread` makes of the slice before it."""
    length = reached.shape[axis]

    def step(i: Array, state: tuple[Bits, Array]) -> tuple[Bits, Array]:
        reached, before = state
        at = length - 1 - i if backwards else i
        own, open_ = (
            lax.dynamic_index_in_dim(x, at, axis, allow_negative_indices=False) for x in (reached, free)
        )
        own = spread(before, own, open_)
        return lax.dynamic_update_index_in_dim(reached, own, at, axis, allow_negative_indices=False), own

    return lax.fori_loop(0, length, step, (reached, jnp.zeros_like(lax.index_in_dim(reached, 0, axis))))[0]


def flood(seeds: Bits, free: Bits) -> Bits:
    """The pixels of `free` that a 4-connected path joins to a seed."""

    def across(before: Array, own: Array, free: Array) -> Array:
        return _run_up(_run_down(own | before & free, free), free)

    def down(before: Array, own: Array, free: Array) -> Array:
        return _run_down(own | before >> 31 & free, free)

    def up(before: Array, own: Array, free: Array) -> Array:
        return _run_up(own | before << 31 & free, free)

    def sweep_all(reached: Bits) -> Bits:
        for axis, backwards, spread in (
            (1, False, down),
            (0, False, across),
            (1, True, up),
            (0, True, across),
        ):
            reached = _sweep(reached, free, axis, backwards, spread)
        return reached

    return lax.while_loop(lambda reached: (_grow(reached) & free != reached).any(), sweep_all, seeds & free)


def fill(bits: Bits, inside: Bits) -> Bits:
    """Add the background that no 4-connected path joins to the frame's edge."""
    core = (inside << 1 | _shift(inside, 1, 1) >> 31) & (inside >> 1 | _shift(inside, 1, -1) << 31)
    edge = inside & ~(core & _shift(inside, 0, 1) & _shift(inside, 0, -1))
    free = ~bits & inside
    return ~flood(edge & free, free) & inside


@jax.jit
def fill_holes(masks: Bool[Array, "*batch h w"]) -> Bool[Array, "*batch h w"]:
    """Fill each mask's holes, exactly as `scipy.ndimage.binary_fill_holes` does."""
    h, w = masks.shape[-2:]
    bits = pack(masks.reshape(-1, h, w))
    return unpack(fill(bits, frame(bits, h, w)), h).reshape(masks.shape)
