"""Binary morphology on masks packed 32 pixels to a word, so that one instruction handles hundreds of pixels.

Packed masks are `[W, H/32, N]`: bit k of word j is row 32j + k. Columns come first because floods sweep along
them, and photos last so that each step of a sweep is one run of memory.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

Bits = UInt32[Array, "w words n"]
Length = int | Int[Array, ""]

WORD = 32


def pack(masks: Bool[Array, "n h w"]) -> Bits:
    n, h, w = masks.shape
    # Fused with the work that makes the masks, or written as a sum, this is ten times slower on a CPU.
    masks = jnp.pad(lax.optimization_barrier(masks), ((0, 0), (0, -h % WORD), (0, 0)))
    rows = masks.reshape(n, -1, WORD, w).astype(jnp.uint32) << jnp.arange(WORD, dtype=jnp.uint32)[:, None]
    words = lax.reduce(rows, jnp.uint32(0), lax.bitwise_or, (2,))
    return lax.optimization_barrier(words).transpose(2, 1, 0)


def unpack(bits: Bits, height: int) -> Bool[Array, "n h w"]:
    w, _, n = bits.shape
    words = lax.optimization_barrier(bits.transpose(2, 1, 0))
    rows = words[:, :, None] & (1 << jnp.arange(WORD, dtype=jnp.uint32))[:, None]
    return (rows != 0).reshape(n, -1, w)[:, :height]


def frame(shape: tuple[int, int], height: Length, width: Length) -> Bits:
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


def _grow(bits: Bits) -> Bits:
    """Add each pixel's four neighbours."""
    vertical = bits << 1 | bits >> 1 | _shift(bits, 1, 1) >> 31 | _shift(bits, 1, -1) << 31
    return bits | vertical | _shift(bits, 0, 1) | _shift(bits, 0, -1)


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

    def step(i: Array, state: tuple[Bits, Array]) -> tuple[Bits, Array]:
        reached, before = state
        at = length - 1 - i if backwards else i
        own = spread(before, read(reached, at), read(free, at))
        return lax.dynamic_update_index_in_dim(reached, own, at, axis, allow_negative_indices=False), own

    return lax.fori_loop(0, length, step, (reached, jnp.zeros_like(read(reached, 0))))[0]


def spread_by_sweeps(reached: Bits, free: Bits) -> Bits:
    """A round of flooding with the least arithmetic, for a CPU: down, right, up and left, a slice at a time."""
    for sweep in ((1, False, _down), (0, False, _across), (1, True, _up), (0, True, _across)):
        reached = _sweep(reached, free, *sweep)
    return reached


def spread_by_leaps(reached: Bits, free: Bits) -> Bits:
    """A round of flooding in the fewest steps, for an accelerator: along each row, in leaps that double."""
    for direction in (1, -1):
        reached, clear = _across(_grow(reached), reached, free), free
        for power in range((len(free) - 1).bit_length()):
            reached |= clear & _shift(reached, 0, direction << power)
            clear &= _shift(clear, 0, direction << power)
    return reached


def flood(seeds: Bits, free: Bits) -> Bits:
    """The pixels of `free` that a 4-connected path joins to a seed."""
    return lax.while_loop(
        lambda reached: (_grow(reached) & free != reached).any(),
        lambda reached: lax.platform_dependent(reached, free, cpu=spread_by_sweeps, default=spread_by_leaps),
        seeds & free,
    )


def fill(bits: Bits, inside: Bits) -> Bits:
    """Add the background that no 4-connected path joins to the frame's edge."""
    core = (inside << 1 | _shift(inside, 1, 1) >> 31) & (inside >> 1 | _shift(inside, 1, -1) << 31)
    edge = inside & ~(core & _shift(inside, 0, 1) & _shift(inside, 0, -1))
    free = ~bits & inside
    return ~flood(edge, free) & inside


@jax.jit
def fill_holes(masks: Bool[Array, "*batch h w"]) -> Bool[Array, "*batch h w"]:
    """Fill each mask's holes, exactly as `scipy.ndimage.binary_fill_holes` does."""
    h, w = masks.shape[-2:]
    bits = pack(masks.reshape(-1, h, w))
    return unpack(fill(bits, frame((h, w), h, w)), h).reshape(masks.shape)
