"""Unroll PyTensor graphs into scalar expressions, by running them on arrays of nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarOp
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise

from ...._nodes import MOVES, UPDATES, element_origins, run_node
from ._expression import ExpressionGraph, Node
from ._functions import FUNCTIONS, LOGICAL, cast

_UNCHANGED = {"ScalarFromTensor", "TensorFromScalar", "SpecifyShape", "ViewOp", "DeepCopyOp"}


def translate(
    graph: ExpressionGraph, outputs: Sequence[Variable], inputs: Mapping[Variable, Node]
) -> list[Node]:
    """The expression of each scalar output."""
    known = {variable: np.array(node, dtype=object) for variable, node in inputs.items()}
    return [graph.constant(value.item()) for value in _Unroller(graph).run(outputs, known)]


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _perform(node: Apply, values: Sequence[Any]) -> list[Any]:
    with np.errstate(all="ignore"):
        return [np.asarray(output) for output in run_node(node, values)]


def _unsupported(op: object) -> NotImplementedError:
    return NotImplementedError(
        f"The equations use {op}, which the solver cannot compile. Write it with arithmetic, "
        "elementary functions and pt.switch. If it depends on parameters alone, compute it "
        "outside the equations and pass it as a parameter."
    )


@dataclass
class _Unroller:
    graph: ExpressionGraph

    def run(self, outputs: Sequence[Variable], known: dict[Variable, Any]) -> list[np.ndarray]:
        def value(variable: Variable) -> Any:
            if variable in known:
                return known[variable]
            if isinstance(variable, Constant):
                return variable.data
            raise ValueError(
                f"The equations use {variable}, which is not the time, a state or a parameter. "
                "Pass it as a parameter."
            )

        for node in toposort(outputs, blockers=list(known)):
            results = self._apply(node, [value(variable) for variable in node.inputs])
            known.update(zip(node.outputs, results, strict=True))
        return [np.asarray(value(output)) for output in outputs]

    def _apply(self, node: Apply, values: list[Any]) -> list[Any]:
        op, name = node.op, type(node.op).__name__
        if isinstance(op, OpFromGraph):
            return self.run(op.inner_outputs, dict(zip(op.inner_inputs, values, strict=True)))
        if isinstance(op, Elemwise | ScalarOp) and any(map(_is_symbolic, values)):
            function = self._scalar(getattr(op, "scalar_op", op), node)
            return [self._map(function, *values)]
        if name in ("Shape", "Shape_i") or not any(map(_is_symbolic, values)):
            return _perform(node, values)
        if name in _UNCHANGED or (name == "CheckAndRaise" and not _is_symbolic(values[1])):
            return values[:1]
        if name in MOVES:
            return self._move(node, values, MOVES[name])
        if name in UPDATES and not any(map(_is_symbolic, values[2:])):
            return [self._update(node, *values)]
        return [np.asarray(self._combine(node, values), dtype=object)]

    def _combine(self, node: Apply, values: list[Any]) -> Any:
        op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
        name, first = type(op).__name__, self._nodes(values[0])
        if isinstance(op, CAReduce):
            function = np.frompyfunc(self._scalar(op.scalar_op, node), 2, 1)
            axes = range(first.ndim) if op.axis is None else sorted(op.axis)
            if not first.size:
                return _perform(node, [np.empty(first.shape)])[0]
            return reduce(function.reduce, reversed(axes), first)
        if name == "Dot":
            return np.matmul(first, self._nodes(values[1]))
        if name == "CumOp":
            return (np.cumsum if op.mode == "add" else np.cumprod)(first, axis=op.axis)
        if name == "IfElse" and len(values) == 3:
            return self._map(Node.select, *values)
        if name == "SearchsortedOp" and len(values) == 2:
            below = "lt" if op.side == "left" else "le"
            return self._map(
                lambda x: sum((e.call(below, x) for e in first), self.graph.constant(0)), values[1]
            )
        raise _unsupported(op)

    def _scalar(self, op: ScalarOp, node: Apply) -> Callable[..., Node]:
        name = type(op).__name__
        if name == "Cast":
            return lambda x: cast(x, node.inputs[0].dtype, node.outputs[0].dtype)
        if node.outputs[0].dtype == "bool" and name == "Add":
            name = "Maximum"
        if name not in FUNCTIONS or (name in LOGICAL and node.outputs[0].dtype != "bool"):
            raise _unsupported(op)
        return FUNCTIONS[name]

    def _nodes(self, value: Any) -> np.ndarray:
        return np.asarray(np.frompyfunc(self.graph.constant, 1, 1)(value), dtype=object)

    def _map(self, function: Callable[..., Node], *values: Any) -> np.ndarray:
        with np.errstate(all="ignore"):
            mapped = np.frompyfunc(function, len(values), 1)(*map(self._nodes, values))
        return np.asarray(mapped, dtype=object)

    def _move(self, node: Apply, values: list[Any], elements: slice) -> list[np.ndarray]:
        arrays = [self._nodes(value) for value in values[elements]]
        settings = values[len(arrays) :]
        if any(map(_is_symbolic, settings)):
            if "Subtensor" not in type(node.op).__name__ or len(values) > 2 or arrays[0].ndim > 1:
                raise _unsupported(f"{node.op} with a varying index or shape")
            return [self._look_up(node, arrays[0], settings[0])]
        pool = np.concatenate([array.ravel() for array in arrays])
        origins = element_origins(node, [array.shape for array in arrays], settings)
        return [np.asarray(pool[origin], dtype=object) for origin in origins]

    def _look_up(self, node: Apply, table: np.ndarray, index: np.ndarray) -> np.ndarray:
        """Index a vector by a varying position. Outside the vector the result is NaN."""
        if node.outputs[0].ndim != index.ndim or node.inputs[1].dtype == "bool":
            raise _unsupported(f"{node.op} with a varying length")

        def entry(position: Node) -> Node:
            position = (position < 0).select(position + len(table), position)
            found = self.graph.constant(np.nan)
            for k, element in enumerate(table):
                found = position.call("eq", k).select(element, found)
            return found

        return self._map(entry, index)

    def _update(self, node: Apply, old: Any, new: Any, *indices: Any) -> np.ndarray:
        result, new = self._nodes(old).copy(), self._nodes(new)
        marks = [variable.astype("float64") for variable in node.inputs[:2]]
        marking = node.op.make_node(*marks, *node.inputs[2:])
        for position in np.ndindex(new.shape):
            one = np.zeros(new.shape)
            one[position] = 1
            (hits,) = _perform(marking, [np.zeros(result.shape), one, *indices])
            for hit in map(tuple, np.argwhere(hits)):
                kept = 0 if node.op.set_instead_of_inc else result[hit]
                result[hit] = new[position] * hits[hit] + kept
        return result
