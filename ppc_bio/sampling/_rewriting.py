"""The few places where PyTensor's rewrites change what a graph means, applied to those alone."""

from collections.abc import Callable
from typing import NamedTuple

from pytensor import scalar
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort, walk
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Sum
from pytensor.tensor.special import Softmax
from pytensor.tensor.type_other import SliceType
from pytensor.xtensor.basic import XOp

from ._transforms import as_tensor

_SATURATING = (scalar.Exp, scalar.Expm1, scalar.Sigmoid, scalar.Erfc, Softmax)
_BETWEEN = (scalar.Add, scalar.Sub, scalar.Neg, scalar.TrueDiv, DimShuffle, Sum)
_REACH = 4


class Rewrite(NamedTuple):
    """Rewrites to apply to the part of a graph between `inputs` and `outputs`."""

    inputs: list[Variable]
    outputs: list[Variable]
    names: tuple[str, ...]

    def graph(self) -> FunctionGraph:
        """A rewritten copy of that part."""
        # The nodes of inner graphs are frozen, and PyTensor's cloning does not take them.
        copies = {each: each.type() for each in self.inputs}
        for node in toposort(self.outputs, blockers=self.inputs):
            outputs = [each.type() for each in node.outputs]
            Apply(node.op, [copies.get(each, each) for each in node.inputs], outputs)
            copies.update(zip(node.outputs, outputs, strict=True))
        inputs = [copies[each] for each in self.inputs]
        graph = FunctionGraph(inputs, [as_tensor(copies[x]) for x in self.outputs], clone=False)
        rewrite_graph(graph, include=self.names)
        return graph


def lowering_of_dims(node: Apply) -> Rewrite | None:
    """Ops on named dimensions have no implementation but their lowering to tensors."""
    if not isinstance(node.op, XOp):
        return None
    inputs = _frontier(node, lambda variable: isinstance(variable.type, SliceType))
    return Rewrite(inputs, node.outputs, ("lower_xtensor",))


def stabilising(node: Apply) -> Rewrite | None:
    """Users count on PyTensor to keep `log(1 + exp(x))` or `exp(x) / (1 + exp(x))` finite."""
    op = getattr(node.op, "scalar_op", None)
    if not isinstance(op, scalar.Log | scalar.Log1p | scalar.TrueDiv):
        return None
    paths = [_saturating_paths(each, _REACH) for each in node.inputs]
    if not all(paths):
        return None
    inside = set().union(*paths)
    inputs = _frontier(node, lambda variable: variable in inside or _is_constant(variable))
    return Rewrite(inputs, node.outputs, ("canonicalize", "stabilize"))


def _saturating_paths(variable: Variable, reach: int) -> set[Variable]:
    """The variables on short paths from `variable` back to a function that can saturate."""
    if variable.owner is None or variable.name or reach == 0:
        return set()
    op = getattr(variable.owner.op, "scalar_op", None)
    kinds = (op, variable.owner.op)
    if any(isinstance(each, _SATURATING) for each in kinds):
        return {variable}
    if not any(isinstance(each, _BETWEEN) for each in kinds):
        return set()
    found = set().union(*(_saturating_paths(each, reach - 1) for each in variable.owner.inputs))
    return found and found | {variable}


def _is_constant(variable: Variable) -> bool:
    node = variable.owner
    return isinstance(node.op, DimShuffle) and isinstance(node.inputs[0], Constant)


def _frontier(node: Apply, inside: Callable[[Variable], bool]) -> list[Variable]:
    """The nearest ancestors of a node that are not `inside`. Rewrites get to see constants."""

    def expand(variable: Variable) -> list[Variable] | None:
        return variable.owner.inputs if variable.owner and inside(variable) else None

    found = walk(node.inputs, expand)
    return [each for each in found if not isinstance(each, Constant) and not expand(each)]
