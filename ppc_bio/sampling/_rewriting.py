"""The few places where PyTensor's rewrites change what a graph means, applied to those alone."""

from collections.abc import Callable, Sequence

from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import clone_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import walk
from pytensor.tensor.type_other import SliceType
from pytensor.xtensor.basic import XOp
from pytensor.xtensor.type import XTensorType

type Graph = tuple[Sequence[Variable], Sequence[Variable]]


def equivalent_graph(node: Apply) -> tuple[list[Variable], Callable[[], Graph]] | None:
    """The variables to place first, and a graph from copies of them to run in place of `node`."""
    if isinstance(node.op, XOp):
        # Named dimensions have no implementation but their lowering to tensors.
        inputs = _frontier(node, lambda variable: isinstance(variable.type, SliceType))
        return inputs, lambda: _rewritten(inputs, node.outputs, ("lower_xtensor",))
    return None


def _frontier(node: Apply, inside: Callable[[Variable], bool]) -> list[Variable]:
    """The nearest ancestors of a node that are not `inside`. Rewrites get to see constants."""

    def expand(variable: Variable) -> list[Variable] | None:
        return variable.owner.inputs if variable.owner and inside(variable) else None

    found = walk(node.inputs, expand)
    return [each for each in found if not isinstance(each, Constant) and not expand(each)]


def _rewritten(inputs: list[Variable], outputs: list[Variable], rewrites: tuple[str, ...]) -> Graph:
    copies = [each.type() for each in inputs]
    tensors = [each.values if isinstance(each.type, XTensorType) else each for each in outputs]
    cut = clone_replace(tensors, dict(zip(inputs, copies, strict=True)))
    graph = FunctionGraph(copies, cut, clone=False)
    rewrite_graph(graph, include=rewrites)
    return graph.inputs, graph.outputs
