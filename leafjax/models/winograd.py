"""Winograd's convolution (Lavin and Gray 2016), which needs up to four times fewer multiplications.

Tiles of the input and the kernel are taken as polynomials and evaluated at a few points. There the convolution is
one matrix product for each pair of points, and the output's tiles are interpolated from the products.
"""

from collections.abc import Sequence
from functools import cache, partial
from math import prod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from leafjax.models.compiling import reshaped, stored
from leafjax.models.windows import Slide, overlap_add, pad, total

# With infinity, six points. These round less than the usual 0, ±1, ±2 (Barabasz et al. 2020); more would round worse.
_POINTS = (0, 1, -1, 0.5, -2)
# Writing a number to memory and reading it back takes about as long as this many multiply-adds.
_TRAFFIC = 32
# The transforms take about a second to compile, which a smaller saving of multiply-adds would not repay.
_LEAST_SAVING = 5 * 10**7


class _Transforms(NamedTuple):
    input: np.ndarray  # [points, points]
    kernel: np.ndarray  # [points, kernel size]
    output: np.ndarray  # [points, tile]


def best_tiles(
    batch: int, kernel_shape: Sequence[int], down: Slide, across: Slide
) -> tuple[Slide, Slide] | None:
    """The cheapest tiling for a convolution of stride 1, or None if the direct way costs less."""
    width_in, width = kernel_shape[2:]

    def cost(tiles: tuple[Slide, Slide]) -> float:
        count = batch * prod(tile.windows for tile in tiles)
        traffic = count * (width_in + width) + width_in * width
        return prod(tile.size for tile in tiles) * (count * width_in * width + _TRAFFIC * traffic)

    best = min(((a, b) for a in _tilings(down) for b in _tilings(across)), key=cost, default=None)
    direct = batch * down.windows * across.windows * prod(kernel_shape)
    return best if best and cost(best) + _LEAST_SAVING < direct else None


def _tilings(slide: Slide) -> list[Slide]:
    steps = [1] if slide.size == 1 else range(2, len(_POINTS) + 3 - slide.size)
    return [
        Slide(slide.length, step + slide.size - 1, step, slide.padding, -(-slide.windows // step))
        for step in steps
    ]


@cache
def _transforms(tiles: Slide) -> _Transforms:
    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: tiles.size - 1], terms, increasing=True), np.eye(terms)[-1]])

    interpolation = np.linalg.inv(evaluation(tiles.size)).T
    # Each row's scale moves to the kernel's transform, which leaves numbers that float32 holds exactly.
    scale = np.array([[row[abs(row) > 1e-9][-1]] for row in interpolation])
    kernel = evaluation(tiles.size - tiles.stride + 1) * scale
    return _Transforms((interpolation / scale).round(9), kernel, evaluation(tiles.stride))


def _mix(matrix: np.ndarray, parts: Sequence[Array]) -> list[Array]:
    """A small constant matrix times a list of arrays, written out so that its zeros and ones cost nothing."""
    return [
        total([part if c == 1 else part * float(c) for c, part in zip(row, parts, strict=True) if c])
        for row in matrix
    ]


def _kernel_transform(down: Slide, across: Slide) -> np.ndarray:
    return np.kron(_transforms(down).kernel, _transforms(across).kernel).astype(np.float32)


def convolve_winograd(x: Array, kernel: Array, down: Slide, across: Slide) -> Array:
    """`down` and `across` come from `best_tiles`. The result has whole tiles, so it may need cropping."""
    weights = _kernel_transform(down, across) @ kernel.reshape(-1, prod(kernel.shape[2:]))
    weights = weights.reshape(-1, *kernel.shape[2:])
    points = _evaluate(x, down, across)
    products = reshaped(points, len(weights), -1, x.shape[-1]) @ weights
    return _interpolate(reshaped(products, *points.shape[:-1], -1), down, across)


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _evaluate(x: Array, down: Slide, across: Slide) -> Array:
    """[batch, height, width, channels] -> [point, point, batch, tile, tile, channels]"""
    rows = jnp.stack(_mix(_transforms(down).input, down.taps(pad(x, down, across), 1)), 2)
    columns = [jnp.moveaxis(tap, 2, 0) for tap in across.taps(stored(rows), 3)]
    return jnp.stack(_mix(_transforms(across).input, columns), 1)


def _evaluate_transposed(down: Slide, across: Slide, _: None, points: Array) -> tuple[Array]:
    columns = _mix(_transforms(across).input.T, jnp.unstack(points, axis=1))
    rows = overlap_add(columns, Slide.along(down.windows, 1, 1, 0), across)
    return (
        overlap_add(
            _mix(_transforms(down).input.T, jnp.unstack(rows)), down, Slide.along(across.length, 1, 1, 0)
        ),
    )


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _interpolate(products: Array, down: Slide, across: Slide) -> Array:
    """[point, point, batch, tile, tile, channels] -> [batch, height, width, channels]"""
    rows = jnp.stack(_mix(_transforms(across).output.T, jnp.unstack(products, axis=1)), 4)
    y = jnp.stack(_mix(_transforms(down).output.T, jnp.unstack(stored(rows))), 2)
    return reshaped(y, len(y), down.windows * down.stride, across.windows * across.stride, -1)


def _interpolate_transposed(down: Slide, across: Slide, _: None, dy: Array) -> tuple[Array]:
    dy = reshaped(dy, len(dy), down.windows, down.stride, across.windows, across.stride, -1)
    rows = jnp.stack(_mix(_transforms(down).output, jnp.unstack(dy, axis=2)), 2)
    columns = [jnp.moveaxis(column, 2, 0) for column in jnp.unstack(stored(rows), axis=4)]
    return (jnp.stack(_mix(_transforms(across).output, columns), 1),)


# Left to itself, JAX transposes each slice into a padded array of the whole size.
_evaluate.defvjp(lambda *arguments: (_evaluate(*arguments), None), _evaluate_transposed)
_interpolate.defvjp(lambda *arguments: (_interpolate(*arguments), None), _interpolate_transposed)
