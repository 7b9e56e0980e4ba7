"""Run and follow the nodes of a PyTensor graph, with nothing to compile."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pymc.ode import DifferentialEquation
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.shape import Shape, Shape_i

# Operations that only move elements, and which of their inputs hold the elements.
MOVES = {
    **dict.fromkeys(["DimShuffle", "Reshape", "JoinDims", "SplitDims", "Split"], slice(1)),
    **dict.fromkeys(["Alloc", "Repeat", "ExtractDiag"], slice(1)),
    **dict.fromkeys(["Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"], slice(1)),
    **dict.fromkeys(["MakeVector", "Join"], slice(None)),
}
# Operations that set or increment part of their first input by their second.
UPDATES = {"IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1"}


def run_node(node: Apply, values: Sequence[Any]) -> list[Any]:
    """The node's outputs, by its own Python code."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(values), storage)
    return [cell[0] for cell in storage]


def element_origins(
    node: Apply, shapes: Sequence[tuple[int, ...]], settings: Sequence[Any]
) -> list[np.ndarray]:
    """Where each element of each output comes from, in the first inputs flattened end to end.

    Those inputs have the `shapes`, and the rest, such as indices, the values in `settings`.
    """
    numbered, start = [], 0
    for shape in shapes:
        numbered.append(np.arange(start, start + np.prod(shape), dtype=float).reshape(shape))
        start += numbered[-1].size
    # A copy of the node in floats, since a narrow dtype would overflow.
    op = type(node.op)("float64") if type(node.op).__name__ == "MakeVector" else node.op
    sources = [source.astype("float64") for source in node.inputs[: len(shapes)]]
    copy = op.make_node(*sources, *node.inputs[len(shapes) :])
    return [np.asarray(output).astype(int) for output in run_node(copy, [*numbered, *settings])]


def holds_pymc_solve(node: Apply) -> bool:
    """Whether a node is a `pm.ode` solve, or has one inside it."""
    op = getattr(node.op, "core_op", node.op)
    inner = toposort(getattr(op, "inner_outputs", ()))
    return isinstance(op, DifferentialEquation) or any(map(holds_pymc_solve, inner))


def dependent_nodes(nodes: Iterable[Apply], sources: Iterable[Variable]) -> list[Apply]:
    """Those of the topologically sorted `nodes` that depend on the values of the `sources`."""
    reached, found = set(sources), []
    for node in nodes:
        if not reached.isdisjoint(node.inputs) and not isinstance(node.op, Shape | Shape_i):
            reached.update(node.outputs)
            found.append(node)
    return found
