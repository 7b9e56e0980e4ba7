"""What can be said of a PyTensor graph without drawing from it."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor import scalar
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i, SpecifyShape
from pytensor.xtensor.basic import XOp
from pytensor.xtensor.type import XTensorType, as_xtensor

from .._axes import shape_of
from .._nodes import dependent_nodes, holds_pymc_solve, run_node
from .engine import Solve


def solved_variables(outputs: Iterable[Variable]) -> set[Variable]:
    """Those among some variables and their ancestors whose values depend on a solve."""
    nodes = list(toposort(list(outputs)))
    solves = (node for node in nodes if isinstance(node.op, Solve) or holds_pymc_solve(node))
    solved = {output for node in solves for output in node.outputs}
    return solved.union(*(node.outputs for node in dependent_nodes(nodes, solved)))


class StaticValues:
    """The shapes of variables, and the values of those that are the same in every draw."""

    def __init__(self) -> None:
        self.shape = cache(self._find_shape)

    def flat_indices(self, variable: Variable) -> np.ndarray:
        """0, 1, 2, ... in the variable's shape."""
        shape = self.shape(variable)
        return np.arange(math.prod(shape)).reshape(shape)

    def _find_shape(self, variable: Variable) -> tuple[int, ...]:
        node = variable.owner
        if node and isinstance(node.op, Elemwise):
            return np.broadcast_shapes(*map(self.shape, node.inputs))
        return shape_of(as_tensor(variable))

    def fixed(self, variable: Variable) -> Any:
        """The value of an index, a shape or data, which must be the same in every draw."""
        node = variable.owner
        if isinstance(variable, Constant):
            return variable.data
        if isinstance(variable.type, RandomType) or (node and isinstance(node.op, Solve)):
            raise NotImplementedError("The value differs between draws.")
        if isinstance(variable, SharedVariable):
            return variable.get_value(borrow=True)
        if isinstance(node.op, Shape | Shape_i):
            shape = np.array(self.shape(node.inputs[0]), dtype=int)
            return np.asarray(shape[node.op.i]) if isinstance(node.op, Shape_i) else shape
        return run_node(node, [self.fixed(each) for each in node.inputs])[variable.index]


def keeps_values(node: Apply) -> bool:
    """Whether the node gives its first input as it is."""
    if isinstance(node.op, TypeCastingOp | DeepCopyOp | SpecifyShape | CheckAndRaise):
        return True
    op = getattr(node.op, "scalar_op", None) if isinstance(node.op, Elemwise) else None
    floats = all(each.dtype.startswith("float") for each in (*node.inputs, *node.outputs) if op)
    return isinstance(op, scalar.Identity) or (isinstance(op, scalar.Cast) and floats)


def as_tensor(variable: Variable) -> TensorVariable:
    return variable.values if isinstance(variable.type, XTensorType) else variable


def simpler(variable: Variable) -> Variable | None:
    """The variable rewritten in elementwise operations, sums and moves, if a rule applies."""
    op, inputs = variable.owner.op, variable.owner.inputs
    name = type(getattr(op, "core_op", op)).__name__
    if isinstance(op, XOp):
        return _lowered(variable)
    if isinstance(op, OpFromGraph):
        return _inlined(variable)
    if name == "Dot":
        return (inputs[0][..., :, :, None] * inputs[1][..., None, :, :]).sum(axis=-2)
    if name == "IfElse":
        return pt.switch(inputs[0], *inputs[1 + variable.index :: len(variable.owner.outputs)])
    return None


def _lowered(variable: Variable) -> TensorVariable:
    """One operation on named dimensions, as operations on tensors."""
    node = variable.owner
    named = [each for each in node.inputs if isinstance(each.type, XTensorType)]
    blanks = {each: each.values.type() for each in named}
    inputs = [as_xtensor(blanks[x], dims=x.dims) if x in blanks else x for x in node.inputs]
    output = node.op.make_node(*inputs).outputs[variable.index].values
    plain = rewrite_graph(output, include=("lower_xtensor",), clone=False)
    return graph_replace(plain, {x: each.values for each, x in blanks.items()}, strict=False)


def _inlined(variable: Variable) -> Variable:
    """The output of an operation that holds a graph, as that graph."""
    node = variable.owner
    copies = dict(zip(node.op.inner_inputs, node.inputs, strict=True))
    for inner in toposort(node.op.inner_outputs):
        outputs = inner.op.make_node(*(copies.get(x, x) for x in inner.inputs)).outputs
        copies.update(zip(inner.outputs, outputs, strict=True))
    return copies[node.op.inner_outputs[variable.index]]
