"""An ONNX graph under construction, and how JAX's shapes and types are written in it."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Functions are traced, without computing anything, for a batch of this prime size. An axis whose length is a
# multiple of it is left open in the graph. A symbolic size would not do: `len(x)` and comparisons need a number.
BATCH = 10_007

Shape = tuple[int, ...]


class Unsupported(Exception):
    """An operation, or a use of one, that has no translation."""


class Value(NamedTuple):
    """A tensor of the graph, with the shape and type that it has in JAX."""

    name: str
    shape: Shape
    dtype: np.dtype

    def declared(self) -> onnx.ValueInfoProto:
        sides = ["batch" if side == BATCH else None if is_open(side) else side for side in self.shape]
        return helper.make_tensor_value_info(self.name, tensor_type(self.dtype), sides)


def is_open(side: int) -> bool:
    """Whether an axis grows with the batch."""
    return side > 0 and side % BATCH == 0


def require_fixed(x: Value, axes: Sequence[int]) -> None:
    if any(is_open(x.shape[axis]) for axis in axes):
        raise Unsupported("along the batch")


def held_as(dtype: np.dtype) -> np.dtype:
    """Runtimes lack most operations on narrow and unsigned integers, so every integer is held in 64 bits."""
    if dtype.kind not in "biuf":
        raise Unsupported(f"numbers of type {dtype}")
    return np.dtype({"b": bool, "f": np.float32}.get(dtype.kind, np.int64))


def tensor_type(dtype: np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(held_as(dtype))


class Graph:
    def __init__(self, batch: Value):
        """The first axis of `batch`, the graph's one input, gives the batch's size when it runs."""
        self.batch = batch
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self._numbers = itertools.count()

    def new_name(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"

    def constant(self, values: Any) -> Value:
        array, name = np.asarray(values), self.new_name("constant")
        self.constants[name] = array.astype(held_as(array.dtype), copy=False)
        return Value(name, array.shape, array.dtype)

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and name its output. An input is a `Value`, a name, or numbers."""
        return self.add_many(1, operator, *inputs, **attributes)[0]

    def add_many(self, outputs: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [
            x if isinstance(x, str) else (x if isinstance(x, Value) else self.constant(x)).name
            for x in inputs
        ]
        results = [self.new_name(operator) for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if list(order) == sorted(order):
            return x
        name = self.add("Transpose", x, perm=[int(axis) for axis in order])
        return Value(name, tuple(x.shape[axis] for axis in order), x.dtype)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        if tuple(shape) == x.shape:
            return x
        sides = np.array([-1 if is_open(side) else side for side in shape], int)
        return Value(self.add("Reshape", x, sides), tuple(shape), x.dtype)

    def expand(self, x: Value, shape: Sequence[int]) -> Value:
        """Repeat `x` along its axes of length 1."""
        if tuple(shape) == x.shape:
            return x
        repeats = np.array([1 if own == side else side for own, side in zip(x.shape, shape, strict=True)])
        sides: Any = repeats
        if (grows := np.array([is_open(side) for side in repeats])).any():
            batch = self.add("Shape", self.batch, end=1)
            sides = self.add("Add", self.add("Mul", batch, repeats // BATCH * grows), repeats * ~grows)
        return Value(self.add("Expand", x, sides), tuple(shape), x.dtype)

    @contextmanager
    def inner(self, inputs: Sequence[Value] = ()) -> Iterator[onnx.GraphProto]:
        """Nodes added within this go to the body of a loop or a branch, which sees all that came before it."""
        outer, self.nodes = self.nodes, []
        body = helper.make_graph([], self.new_name("body"), [value.declared() for value in inputs], [])
        yield body
        body.node.extend(self.nodes)
        self.nodes = outer

    def output(self, x: Value) -> onnx.ValueInfoProto:
        return x._replace(name=self.add("Identity", x)).declared()

    def finish(self, result: Value, name: str) -> onnx.ModelProto:
        self.nodes.append(helper.make_node("Identity", [result.name], [name]))
        graph = helper.make_graph(
            self.nodes, "leafjax", [self.batch.declared()], [result._replace(name=name).declared()]
        )
        # 18 is the oldest set of operators with bitwise ones, and the older it is, the more runtimes read it.
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
        for constant, array in self.constants.items():
            model.graph.initializer.append(numpy_helper.from_array(array, constant))
        return model
