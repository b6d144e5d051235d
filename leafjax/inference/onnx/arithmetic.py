"""JAX's elementwise primitives and reductions, as ONNX nodes.

A rule takes the graph, the primitive's operands and its parameters, and names its result.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from jax import lax
from onnx import TensorProto

from leafjax.inference.onnx.graph import Graph, Unsupported, Value, require_fixed, tensor_type

Rule = Callable[..., Any]

_SAME = {
    **{name: name.title() for name in ("abs", "add", "cos", "div", "erf", "exp", "floor", "log", "mul")},
    **{name: name.title() for name in ("neg", "pow", "sign", "sin", "sqrt", "sub", "tanh")},
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "logistic": "Sigmoid",
    "lt": "Less",
}
# Those that may leave the range of an unsigned type, in which JAX wraps round.
OVERFLOWING = {
    "add",
    "convert_element_type",
    "integer_pow",
    "mul",
    "neg",
    "not",
    "reduce_sum",
    "shift_left",
    "sub",
}


def _same(operator: str, graph: Graph, *operands: Value, **_: Any) -> str:
    x, y = operands[0], operands[-1]
    if len(x.shape) >= 4 and y.shape[-2:] == (1, 3) and x.shape[-1] == 3:
        # onnxruntime would go three colours at a time, which is far slower than a row at a time.
        operands = (x, graph.expand(y, (*y.shape[:-2], *x.shape[-2:])))
    return graph.add(operator, *operands)


def _logical(operator: str, graph: Graph, *operands: Value) -> str:
    return graph.add(operator if operands[0].dtype == bool else f"Bitwise{operator}", *operands)


def _shift(direction: str, graph: Graph, x: Value, by: Value) -> str:
    if x.dtype.kind != "u":
        raise Unsupported("on signed integers")
    operands = (graph.add("Cast", value, to=TensorProto.UINT64) for value in (x, by))
    return graph.add("Cast", graph.add("BitShift", *operands, direction=direction), to=TensorProto.INT64)


def _extreme(operator: str, graph: Graph, x: Value, y: Value) -> str:
    if x.dtype.kind != "f":
        return graph.add("Where", graph.add("Greater" if operator == "Max" else "Less", x, y), x, y)
    # Runtimes fuse Relu and Clip into the convolution before them, but not Max and Min.
    bound = None if y.shape else graph.constants.get(y.name)
    if bound is not None and operator == "Min":
        return graph.add("Clip", x, "", y)
    return graph.add("Relu", x) if bound == 0 else graph.add(operator, x, y)


def _select(graph: Graph, which: Value, *cases: Value) -> str:
    if which.dtype != bool:
        raise Unsupported("by number")
    no, yes = cases
    if yes.dtype == bool:
        return graph.add("Xor", no, graph.add("And", which, graph.add("Xor", no, yes)))
    return graph.add("Where", which, yes, no)


def _round(graph: Graph, x: Value, *, rounding_method: lax.RoundingMethod) -> str:
    if rounding_method != lax.RoundingMethod.TO_NEAREST_EVEN:
        raise Unsupported("away from zero")
    return graph.add("Round", x)


def _reduce(operator: str, graph: Graph, x: Value, *, axes: tuple[int, ...], **_: Any) -> str:
    return graph.add(operator, x, np.array(axes, int), keepdims=0, noop_with_empty_axes=1)


def _reduce_extreme(operator: str, graph: Graph, x: Value, **params: Any) -> str:
    if x.dtype.kind == "f":
        return _reduce(operator, graph, x, **params)
    # Doubles hold booleans and 32-bit integers exactly.
    exact = x._replace(name=graph.add("Cast", x, to=TensorProto.DOUBLE))
    return graph.add("Cast", _reduce(operator, graph, exact, **params), to=tensor_type(x.dtype))


def _reduce_logical(operator: str, graph: Graph, x: Value, *, axes: tuple[int, ...], **_: Any) -> str:
    if x.dtype == bool:
        return _reduce_extreme({"And": "ReduceMin", "Or": "ReduceMax"}[operator], graph, x, axes=axes)
    name = x.name
    for axis in sorted(axes, reverse=True):
        require_fixed(x, [axis])
        parts = [graph.add("Gather", name, place, axis=axis) for place in range(x.shape[axis])]
        name = reduce(partial(graph.add, f"Bitwise{operator}"), parts)
    return name


RULES: dict[str, Rule] = {
    **{name: partial(_same, operator) for name, operator in _SAME.items()},
    **{name: partial(_logical, name.title()) for name in ("and", "not", "or", "xor")},
    "argmax": lambda graph, x, *, axes, **_: graph.add("ArgMax", x, axis=axes[0], keepdims=0),
    "convert_element_type": lambda graph, x, *, new_dtype, **_: graph.add(
        "Cast", x, to=tensor_type(new_dtype)
    ),
    "integer_pow": lambda graph, x, *, y: graph.add("Pow", x, float(y)),
    "max": partial(_extreme, "Max"),
    "min": partial(_extreme, "Min"),
    "reduce_and": partial(_reduce_logical, "And"),
    "reduce_max": partial(_reduce_extreme, "ReduceMax"),
    "reduce_min": partial(_reduce_extreme, "ReduceMin"),
    "reduce_or": partial(_reduce_logical, "Or"),
    "reduce_sum": partial(_reduce, "ReduceSum"),
    "rem": lambda graph, x, y: graph.add("Mod", x, y, fmod=1),
    "round": _round,
    "select_n": _select,
    "shift_left": partial(_shift, "LEFT"),
    "shift_right_logical": partial(_shift, "RIGHT"),
}
