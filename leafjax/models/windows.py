"""Sliding windows as slices, and their transpose: what the CPU's convolutions and pooling are built from.

XLA fuses slices into the arithmetic that reads them, and vectorises it along the channels.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from leafjax.models.compiling import reshaped, stored


class Slide(NamedTuple):
    """How a number of `windows` of `size` move along an axis of `length`. The first starts `padding` before it."""

    length: int
    size: int
    stride: int
    padding: int
    windows: int

    @classmethod
    def along(cls, length: int, size: int, stride: int, padding: int) -> "Slide":
        return cls(length, size, stride, padding, (length + 2 * padding - size) // stride + 1)

    @property
    def margins(self) -> tuple[int, int]:
        reach = (self.windows - 1) * self.stride + self.size
        return self.padding, max(0, reach - self.padding - self.length)

    def taps(self, padded: Array, axis: int) -> list[Array]:
        """For each place in the window, its values in all the windows."""
        span = (self.windows - 1) * self.stride + 1
        return [jax.lax.slice_in_dim(padded, at, at + span, self.stride, axis) for at in range(self.size)]

    def phases(self) -> list[list[tuple[int, tuple[int, int, int]]]]:
        """For each position modulo the stride, the taps that fall on it, with the padding that lines each up."""
        blocks = -(-self.length // self.stride)
        phases: list[list] = [[] for _ in range(self.stride)]
        for tap in range(self.size):
            shift, phase = divmod(tap - self.padding, self.stride)
            phases[phase].append((tap, (shift, blocks - self.windows - shift, 0)))
        return phases


def total(terms: Sequence[Array]) -> Array:
    return reduce(add, terms)


def pad(x: Array, down: Slide, across: Slide, value: float = 0.0) -> Array:
    margins = [(0, 0, 0), (*down.margins, 0), (*across.margins, 0), (0, 0, 0)]
    return stored(jax.lax.pad(x, jnp.asarray(value, x.dtype), margins))


def taps(padded: Array, down: Slide, across: Slide) -> list[Array]:
    """For each place in the window, row by row, its values in all the windows."""
    return [tap for row in down.taps(padded, 1) for tap in across.taps(row, 2)]


def overlap_add(parts: Sequence[Array], down: Slide, across: Slide) -> Array:
    """The transpose of `taps`: put each part back where its tap came from, and add up.

    Each phase of the stride is summed apart, so no work is spent on the zeros of a dilated array.
    """
    *batch, _, _, channels = parts[0].shape
    height, width = (-(-slide.length // slide.stride) for slide in (down, across))
    zero, whole = jnp.zeros((), parts[0].dtype), (0, 0, 0)

    def phase(rows: list, columns: list) -> Array:
        terms = [
            jax.lax.pad(parts[i * across.size + j], zero, [*[whole] * len(batch), above, beside, whole])
            for i, above in rows
            for j, beside in columns
        ]
        return total(terms) if terms else jnp.full((*batch, height, width, channels), zero)

    rows = [jnp.stack([phase(rows, columns) for columns in across.phases()], -2) for rows in down.phases()]
    x = reshaped(jnp.stack(rows, -4), *batch, height * down.stride, width * across.stride, channels)
    return x[..., : down.length, : across.length, :]
