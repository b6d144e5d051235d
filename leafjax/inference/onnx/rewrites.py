"""JAX's primitives that ONNX lacks, written in JAX in terms of those that it has."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from leafjax.inference.onnx.graph import Unsupported


def _population_count(x: Array) -> Array:
    if x.dtype != jnp.uint32:
        raise Unsupported(f"on {x.dtype}")
    # Add neighbouring fields of 1 bit, then of 2, 4, 8 and 16.
    for width in (1, 2, 4, 8, 16):
        fields = jnp.uint32(0xFFFFFFFF // (2**width + 1))
        x = (x & fields) + (x >> width & fields)
    return x


def _add_at(
    x: Array, place: Array, update: Array, *, dimension_numbers: lax.ScatterDimensionNumbers, **_: Any
) -> Array:
    """`x.at[i, j].add(update)`."""
    axes = dimension_numbers.scatter_dims_to_operand_dims
    if place.ndim != 1 or axes != dimension_numbers.inserted_window_dims:
        raise Unsupported("at several places")
    shape = [side if axis in axes else 1 for axis, side in enumerate(x.shape)]
    hits = (lax.broadcasted_iota(place.dtype, shape, axis) == place[n] for n, axis in enumerate(axes))
    return x + jnp.where(reduce(jnp.logical_and, hits), jnp.expand_dims(update, axes), 0)


def _split(x: Array, *, sizes: Sequence[int], axis: int) -> list[Array]:
    return [lax.slice_in_dim(x, *span, axis=axis) for span in pairwise(accumulate(sizes, initial=0))]


REWRITES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("copy", "optimization_barrier", "stop_gradient"), lambda *operands: operands),
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "erfc": lambda x, **_: 1 - lax.erf(x),
    "expm1": lambda x, **_: lax.exp(x) - 1,
    "log1p": lambda x, **_: lax.log(1 + x),
    "ne": lambda x, y: ~(x == y),
    # Never read: see the rule for `cond`.
    "platform_index": lambda **_: jnp.int32(0),
    "population_count": _population_count,
    "rsqrt": lambda x, **_: 1 / lax.sqrt(x),
    "scatter-add": _add_at,
    "split": _split,
    "square": lambda x: x * x,
    "stack": lambda *parts, axis: lax.concatenate([jnp.expand_dims(part, axis) for part in parts], axis),
    "unstack": lambda x, *, axis: [
        lax.index_in_dim(x, n, axis, keepdims=False) for n in range(x.shape[axis])
    ],
}
