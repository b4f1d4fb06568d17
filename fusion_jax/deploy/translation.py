"""A JAX function of one row as an ONNX model of any number of rows.

The function is traced, so ONNX gets the very program that JAX runs. jax2onnx would do this too, but it needs
flax.nnx, which the newest JAX and Flax cannot import together.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from fusion_jax.deploy.operators import OPSET, RULES, Graph, Value, unsupported
from fusion_jax.models.convolution import quick_convolutions

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_BATCH = "windows"


def translate(
    function: Callable[..., jax.Array], inputs: Mapping[str, tuple[int, ...]], output: str
) -> ModelProto:
    """`function` takes one float32 row of each input, whose shapes are given by name, and returns one row."""
    with quick_convolutions():  # products have a translation
        traced = jax.make_jaxpr(function)(
            *(jax.ShapeDtypeStruct(shape, np.float32) for shape in inputs.values())
        )
    graph, rows = Graph(), {f"x{i}": shape for i, shape in enumerate(inputs.values())}
    result, shape = graph("Identity", *_run(graph, traced, list(rows))), traced.out_avals[0].shape
    needed, nodes = {result}, []
    for node in reversed(graph.nodes):
        if node.output[0] in needed:
            needed.update(node.input)
            nodes.append(node)
    constants = [constant for constant in graph.constants if constant.name in needed]
    body = helper.make_graph(nodes[::-1], "window", _floats(rows), _floats({result: shape}), constants)
    scan = helper.make_node("Scan", list(inputs), [output], body=body, num_scan_inputs=len(inputs))
    whole = helper.make_graph([scan], "fusion_jax", _floats(inputs, _BATCH), _floats({output: shape}, _BATCH))
    return helper.make_model_gen_version(whole, opset_imports=[helper.make_opsetid("", OPSET)])


def _floats(shapes: Mapping[str, tuple[int, ...]], *batch: str) -> list[ValueInfoProto]:
    return [
        helper.make_tensor_value_info(n, TensorProto.FLOAT, [*batch, *shape]) for n, shape in shapes.items()
    ]


def _run(graph: Graph, traced: Any, operands: Sequence[Value]) -> list[Value]:
    program = traced.jaxpr
    known: dict[Any, Value] = dict(zip(program.constvars, map(np.asarray, traced.consts), strict=True))
    known.update(zip(program.invars, operands, strict=True))

    def read(term: Any) -> Value:
        return np.asarray(term.val, term.aval.dtype) if hasattr(term, "val") else known[term]  # a literal

    for equation in program.eqns:
        results = _apply(graph, equation, [read(variable) for variable in equation.invars])
        known.update(zip(equation.outvars, results, strict=True))
    return [read(variable) for variable in program.outvars]


def _apply(graph: Graph, equation: Any, operands: list[Value]) -> Sequence[Value]:
    name = equation.primitive.name
    if name in _CALLS:
        return _run(graph, equation.params[_CALLS[name]], operands)
    if name == "scan":
        return _unroll(graph, equation, operands)
    if name == "optimization_barrier":
        return operands
    if name == "iota":
        return [np.asarray(equation.primitive.bind(**equation.params))]
    if name not in RULES:
        raise unsupported(f"the JAX operation {name!r}")
    if name not in ("real", "imag") and any(variable.aval.dtype.kind == "c" for variable in equation.invars):
        raise unsupported("arithmetic on complex values")
    results = RULES[name](graph, equation, *operands)
    return results if equation.primitive.multiple_results else [results]


def _unroll(graph: Graph, equation: Any, operands: list[Value]) -> list[Value]:
    """A loop that only carries values, as down a tree. Its operands are fixed, carried, then stepped."""
    body = equation.params["jaxpr"]
    if equation.params["reverse"] or [v.aval.shape for v in equation.outvars] != [
        a.shape for a in body.out_avals
    ]:
        raise unsupported("a loop that runs backwards or gathers its results")
    whole = sum(v.aval.shape == inner.shape for v, inner in zip(equation.invars, body.in_avals, strict=True))
    first = whole - len(equation.outvars)
    named: list[Value] = [graph.name(operand) for operand in operands]  # each constant is stored once
    fixed, carried, stepped = named[:first], named[first:whole], named[whole:]
    for step in range(equation.params["length"]):
        carried = _run(graph, body, [*fixed, *carried, *(graph("Gather", x, step) for x in stepped)])
    return carried
