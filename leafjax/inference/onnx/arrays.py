"""JAX's primitives that work along axes, as ONNX nodes: rearranging, indexing, products and windows."""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from jax import lax

from leafjax.inference.onnx.arithmetic import Rule
from leafjax.inference.onnx.graph import Graph, Shape, Unsupported, Value, require_fixed

Axes = Sequence[int]


def _others(rank: int, *taken: Axes) -> list[int]:
    return [axis for axis in range(rank) if not any(axis in axes for axes in taken)]


def _sides(x: Value, axes: Axes) -> list[int]:
    return [x.shape[axis] for axis in axes]


def _inverse(order: Axes) -> list[int]:
    return np.argsort(order).tolist()


def _reshape(graph: Graph, x: Value, *, new_sizes: Shape, dimensions: Axes | None, **_: Any) -> Value:
    return graph.reshape(graph.transpose(x, dimensions or ()), new_sizes)


def _broadcast(graph: Graph, x: Value, *, shape: Shape, broadcast_dimensions: Axes, **_: Any) -> Value:
    own = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return graph.expand(graph.reshape(x, [own.get(axis, 1) for axis in range(len(shape))]), shape)


def _iota(graph: Graph, *, dtype: np.dtype, shape: Shape, dimension: int, **_: Any) -> Value:
    steps = graph.constant(np.arange(shape[dimension], dtype=dtype))
    require_fixed(steps, [0])
    return _broadcast(graph, steps, shape=shape, broadcast_dimensions=[dimension])


def _slice(
    graph: Graph, x: Value, *, start_indices: Axes, limit_indices: Axes, strides: Axes | None
) -> Value | str:
    spans = np.array([start_indices, limit_indices, range(len(x.shape)), strides or [1] * len(x.shape)])
    cut = [axis for start, end, axis, step in spans.T if (start, end, step) != (0, x.shape[axis], 1)]
    require_fixed(x, cut)
    return graph.add("Slice", x, *spans[:, cut]) if cut else x


def _dynamic_slice(graph: Graph, x: Value, *starts: Value, slice_sizes: Shape) -> str:
    name = x.name
    for axis in np.flatnonzero(np.subtract(x.shape, slice_sizes)).tolist():
        require_fixed(x, [axis])
        start = graph.add("Clip", graph.reshape(starts[axis], [1]), 0, x.shape[axis] - slice_sizes[axis])
        name = graph.add("Slice", name, start, graph.add("Add", start, slice_sizes[axis]), [axis])
    return name


def _pad(graph: Graph, x: Value, filling: Value, *, padding_config: Sequence[Axes]) -> Value | str:
    before, after, between = np.array(padding_config).T
    if between.any():
        raise Unsupported("between elements")
    require_fixed(x, np.flatnonzero(before | after).tolist())
    # Negative padding crops. It is done apart, since it may take all that was there.
    name = graph.add("Pad", x, np.concatenate([before, after]).clip(0), filling)
    padded = Value(name, tuple(x.shape + before.clip(0) + after.clip(0)), x.dtype)
    starts, limits = (-before).clip(0), padded.shape + after.clip(max=0)
    return _slice(graph, padded, start_indices=starts, limit_indices=limits, strides=None)


def _gather(
    graph: Graph,
    x: Value,
    indices: Value,
    *,
    dimension_numbers: lax.GatherDimensionNumbers,
    slice_sizes: Shape,
    mode: lax.GatherScatterMode,
    **_: Any,
) -> Value:
    """Indexing by arrays, where each axis is either taken whole or has single places picked from it."""
    axes = dimension_numbers
    picked = [axis for axis in axes.start_index_map if slice_sizes[axis] == 1]
    whole = _others(len(x.shape), axes.operand_batching_dims, picked)
    if mode == lax.GatherScatterMode.FILL_OR_DROP or _sides(x, whole) != [
        slice_sizes[axis] for axis in whole
    ]:
        raise Unsupported("of windows, or with a fill value")
    require_fixed(x, picked)
    rank, batched = len(indices.shape) - 1, axes.start_indices_batching_dims
    order = [*batched, *_others(rank, batched)]
    columns = [axes.start_index_map.index(axis) for axis in picked]
    places = graph.add("Gather", graph.transpose(indices, [*order, rank]), columns, axis=rank)
    places = graph.add("Min", graph.add("Max", places, 0), np.array(_sides(x, picked)) - 1)
    source = graph.transpose(x, [*axes.operand_batching_dims, *picked, *whole])
    name = graph.add("GatherND", source, places, batch_dims=len(batched))
    found = Value(name, (*_sides(indices, order), *_sides(x, whole)), x.dtype)

    # The axes of the indices come first, and those of the slices after. JAX may interleave them.
    kept = _others(len(x.shape), axes.collapsed_slice_dims, axes.operand_batching_dims)
    found = graph.reshape(found, [*_sides(indices, order), *(slice_sizes[axis] for axis in kept)])
    homes = _others(len(found.shape), axes.offset_dims)
    return graph.transpose(found, _inverse([*(homes[axis] for axis in order), *axes.offset_dims]))


def _product(graph: Graph, x: Value, y: Value, *, dimension_numbers: Any, **_: Any) -> Value:
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free, y_free = _others(len(x.shape), x_summed, x_batch), _others(len(y.shape), y_summed, y_batch)
    batch, rows, columns = _sides(x, x_batch), _sides(x, x_free), _sides(y, y_free)
    depth, left_rows = prod(_sides(x, x_summed)), [prod(rows)] if batch else rows
    left = graph.reshape(graph.transpose(x, [*x_batch, *x_free, *x_summed]), [*batch, *left_rows, depth])
    right = graph.reshape(graph.transpose(y, [*y_batch, *y_summed, *y_free]), [*batch, depth, prod(columns)])
    product = Value(graph.add("MatMul", left, right), (*batch, *left_rows, prod(columns)), x.dtype)
    return graph.reshape(product, [*batch, *rows, *columns])


def _margins(padding: Sequence[Axes]) -> list[int]:
    """From a pair for each axis to ONNX's order: all the beginnings, then all the ends."""
    return np.array(padding).T.ravel().tolist()


def _convolution(graph: Graph, x: Value, kernel: Value, **params: Any) -> str:
    if max(params["batch_group_count"], *params["lhs_dilation"]) > 1:
        raise Unsupported("that is transposed")
    x_order, kernel_order, out_order = params["dimension_numbers"]
    name = graph.add(
        "Conv",
        graph.transpose(x, x_order),
        graph.transpose(kernel, kernel_order),
        kernel_shape=_sides(kernel, kernel_order[2:]),
        strides=params["window_strides"],
        pads=_margins(params["padding"]),
        dilations=params["rhs_dilation"],
        group=params["feature_group_count"],
    )
    return graph.add("Transpose", name, perm=_inverse(out_order))


def _pool(operator: str, graph: Graph, x: Value, **params: Any) -> str:
    window, strides, padding = params["window_dimensions"], params["window_strides"], params["padding"]
    spread = max(*params["base_dilation"], *params["window_dilation"], *window[::3], *strides[::3])
    if len(window) != 4 or spread > 1:
        raise Unsupported("other than over the height and width of images")
    pool = partial(
        graph.add,
        operator,
        graph.transpose(x, (0, 3, 1, 2)),
        kernel_shape=window[1:3],
        strides=strides[1:3],
        pads=_margins(padding[1:3]),
    )
    name = (
        pool() if operator == "MaxPool" else graph.add("Mul", pool(count_include_pad=1), float(prod(window)))
    )
    return graph.add("Transpose", name, perm=(0, 2, 3, 1))


RULES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda graph, *parts, dimension: graph.add("Concat", *parts, axis=dimension),
    "conv_general_dilated": _convolution,
    "dot_general": _product,
    "dynamic_slice": _dynamic_slice,
    "gather": _gather,
    "iota": _iota,
    "pad": _pad,
    "reduce_window_max": partial(_pool, "MaxPool"),
    "reduce_window_sum": partial(_pool, "AveragePool"),
    "reshape": _reshape,
    "slice": _slice,
    "squeeze": lambda graph, x, *, dimensions: graph.reshape(x, _sides(x, _others(len(x.shape), dimensions))),
    "transpose": lambda graph, x, *, permutation: graph.transpose(x, permutation),
}
