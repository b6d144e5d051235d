"""From a JAX function to an ONNX model: trace it, and translate its jaxpr one primitive at a time.

Nothing here knows of networks or masks, so what is exported is the code that predicts.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import Literal

from leafjax.errors import LeafjaxError
from leafjax.inference.onnx import arithmetic, arrays
from leafjax.inference.onnx.graph import BATCH, Graph, Shape, Unsupported, Value
from leafjax.inference.onnx.rewrites import REWRITES

# Primitives that only call a jaxpr, and the parameter that holds it.
_CALLS = {"jit": "jaxpr", "remat2": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def to_onnx(function: Callable, shape: Shape, names: tuple[str, str]) -> onnx.ModelProto:
    """`function`, from a float32 batch of any number of arrays of `shape` to one array. `names` are theirs."""
    graph = Graph(Value(names[0], (BATCH, *shape), np.dtype(np.float32)))
    (result,) = _trace(graph, function, [graph.batch])
    return graph.finish(result, names[1])


def _trace(graph: Graph, function: Callable, inputs: Sequence[Value]) -> list[Value]:
    return _call(
        graph, jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs)), inputs
    )


def _call(graph: Graph, traced: Any, inputs: Sequence[Value]) -> list[Value]:
    jaxpr = getattr(traced, "jaxpr", traced)
    constants = map(graph.constant, getattr(traced, "consts", ()))
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

    def read(atom: Any) -> Value:
        dtype = atom.aval.dtype
        return graph.constant(np.asarray(atom.val, dtype)) if isinstance(atom, Literal) else values[atom]

    for equation in jaxpr.eqns:
        try:
            results = _apply(graph, equation, [read(atom) for atom in equation.invars])
        except Unsupported as error:
            use = f"{equation.primitive.name!r} {error}".strip()
            raise LeafjaxError(
                f"this model cannot be exported: JAX's operation {use} has no ONNX form."
            ) from None
        values.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _apply(graph: Graph, equation: Any, operands: list[Value]) -> list[Value]:
    primitive, params = equation.primitive.name, equation.params
    if primitive == "jit" and params["name"] == "leaky_relu" and len(operands) == 1:
        # As one node, it is fused into the convolution before it. JAX's default slope is ONNX's too.
        return [operands[0]._replace(name=graph.add("LeakyRelu", *operands))]
    if primitive in _CALLS:
        return _call(graph, params[_CALLS[primitive]], operands)
    if primitive in REWRITES:
        return _trace(graph, partial(REWRITES[primitive], **params), operands)
    if primitive not in _RULES:
        raise Unsupported
    results = _RULES[primitive](graph, *operands, **params)
    values = []
    for result, variable in zip(
        results if isinstance(results, list) else [results], equation.outvars, strict=True
    ):
        name, dtype = getattr(result, "name", result), variable.aval.dtype
        if dtype.kind == "u" and primitive in arithmetic.OVERFLOWING:
            name = graph.add("BitwiseAnd", name, np.iinfo(dtype).max)
        values.append(Value(name, variable.aval.shape, dtype))
    return values


def _branch(graph: Graph, index: Value, *operands: Value, branches: Sequence[Any], **params: Any) -> list:
    if platforms := params.get("branches_platforms"):
        # This is `lax.platform_dependent`. Take its default, which comes last.
        return _call(graph, branches[len(platforms) - 1], operands)
    if len(branches) != 2:
        raise Unsupported("with more than two branches")
    bodies = {}
    for side, branch in zip(("else_branch", "then_branch"), branches, strict=True):
        with graph.inner() as bodies[side]:
            bodies[side].output.extend(map(graph.output, _call(graph, branch, operands)))
    return graph.add_many(len(bodies[side].output), "If", graph.add("Greater", index, 0), **bodies)


def _loop(
    graph: Graph, *operands: Value, cond_jaxpr: Any, cond_nconsts: int, body_jaxpr: Any, body_nconsts: int
) -> list[str]:
    fixed = cond_nconsts + body_nconsts
    for_test, for_body, start = operands[:cond_nconsts], operands[cond_nconsts:fixed], operands[fixed:]
    (begins,) = _call(graph, cond_jaxpr, [*for_test, *start])
    if begins.shape:
        raise Unsupported("under vmap")
    count = Value(graph.new_name("count"), (), np.dtype(int))
    going, *state = (value._replace(name=graph.new_name("state")) for value in (begins, *start))
    with graph.inner([count, going, *state]) as body:
        state = _call(graph, body_jaxpr, [*for_body, *state])
        body.output.extend(map(graph.output, [*_call(graph, cond_jaxpr, [*for_test, *state]), *state]))
    return graph.add_many(len(state), "Loop", "", begins, *start, body=body)


_RULES: dict[str, arithmetic.Rule] = {**arithmetic.RULES, **arrays.RULES, "cond": _branch, "while": _loop}
