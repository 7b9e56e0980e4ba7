"""Telling discrete operations from smooth ones, and writing `%` as one of each."""

from collections.abc import Sequence

import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable

from ..engine import System
from ._evaluate import varying_nodes
from ._operations import operation_name

_ROUNDINGS = {
    "Floor",
    "Ceil",
    "Trunc",
    "IntDiv",
    "RoundHalfToEven",
    "RoundHalfAwayFromZero",
    "Sign",
}


def without_remainders(system: System, graphs: Sequence[Variable]) -> list[Variable]:
    """With each `%` written through a floor, which is a switch like any other."""
    new = dict[Variable, Variable]()
    for node in varying_nodes(system, graphs):
        inputs = [new.get(variable, variable) for variable in node.inputs]
        if node_name(node) == "Mod":
            whole, part = map(pt.as_tensor, inputs)
            new[node.outputs[0]] = (whole - part * (whole // part)).astype(node.outputs[0].dtype)
        elif not new.keys().isdisjoint(node.inputs):
            new.update(zip(node.outputs, node.clone_with_new_inputs(inputs).outputs, strict=True))
    return [new.get(graph, graph) for graph in graphs]


def node_name(node: Apply) -> str:
    return operation_name(node) if hasattr(node.op, "scalar_op") else type(node.op).__name__


def is_discrete(node: Apply) -> bool:
    result = node.outputs[0]
    whole = isinstance(result, pt.TensorVariable) and not result.dtype.startswith("float")
    return whole or node_name(node) in _ROUNDINGS
