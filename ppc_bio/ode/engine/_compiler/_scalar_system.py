"""A system as scalar expressions, just as it was written."""

from itertools import accumulate

from .._system import System
from ._expression import ExpressionGraph, Node, Reads, listing
from ._translate import translate


class ScalarSystem:
    """`text` is the same for systems that compile to the same code."""

    def __init__(self, system: System) -> None:
        self.graph = ExpressionGraph()
        self.time = self.graph.input("time", 0, Reads.TIME)
        self.states = self.inputs("state", len(system.states), Reads.STATES)
        self.params = self.inputs("params", len(system.params), Reads.PARAMS)
        variables = [*system.states, *system.params, system.time]
        nodes = dict(zip(variables, [*self.states, *self.params, self.time], strict=True))
        assigned = [pair for assignment in system.assignments for pair in assignment.items()]
        graphs = [*system.derivatives, *system.outputs, *(value for _, value in assigned)]
        roots = translate(self.graph, graphs, nodes)
        n, q = len(system.states), len(system.outputs)
        self.rates, self.outputs, self.assigned = roots[:n], roots[n : n + q], roots[n + q :]
        self.assignment_target = [variables.index(target) for target, _ in assigned]
        self.assignment_start = list(accumulate(map(len, system.assignments), initial=0))
        sizes = (n, q, len(system.params), self.assignment_target, self.assignment_start)
        self.text = repr((*sizes, listing(roots)))

    def inputs(self, group: str, count: int, reads: Reads) -> list[Node]:
        return [self.graph.input(group, position, reads) for position in range(count)]
