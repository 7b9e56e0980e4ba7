"""A system as scalar expressions, just as it was written."""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate, islice

import pytensor.tensor as pt

from .._system import System
from ._expression import ExpressionGraph, Node, Reads, ancestors, listing, substitute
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
        triggers = system.triggers
        assignments = [*system.assignments, *(a for t in triggers for a in (t.held, t.assignment))]
        assigned = [pair for assignment in assignments for pair in assignment.items()]
        groups = [
            system.derivatives,
            system.outputs,
            [value for _, value in assigned],
            system.amounts,
            [t.condition for t in triggers],
            [pt.constant(0.0) if t.delay is None else t.delay for t in triggers],
            [pt.constant(-math.inf) if t.priority is None else t.priority for t in triggers],
        ]
        roots = translate(self.graph, [graph for group in groups for graph in group], nodes)
        remaining = iter(roots)
        (
            self.rates,
            self.outputs,
            self.assigned,
            self.amounts,
            conditions,
            self.delays,
            self.priorities,
        ) = (list(islice(remaining, len(group))) for group in groups)
        self.conditions = [~~condition for condition in conditions]
        self.intrinsic = [t.intrinsic for t in triggers]
        self._targets = [variables.index(target) for target, _ in assigned]
        # Each trigger has two assignments: its held values, and then the rest.
        self.tables = {
            "assignment_target": self._targets,
            "assignment_start": list(accumulate(map(len, assignments), initial=0)),
            "first_trigger_assignment": len(system.assignments),
            "first_amount": len(assigned),
            "first_delay": len(assigned) + len(system.amounts),
            "n_triggers": len(triggers),
            "persistent": [t.persistent for t in triggers],
            "initially_true": [t.initially_true for t in triggers],
            "delayed": [not delay.equals(0) for delay in self.delays],
            "prioritised": any(t.priority is not None for t in triggers),
        }
        sizes = [*map(len, groups), len(system.params)]
        self.text = repr((sizes, self.tables, self.intrinsic, listing(roots)))

    def timers(self, infused: Collection[int]) -> list[int]:
        """The states that conditions read and whose rate never changes: clocks and flags."""
        read, variables = set(ancestors(self.conditions)), [*self.states, *self.params]
        assigned = {variables[k] for k in self._targets}
        return [
            i
            for i, (state, rate) in enumerate(zip(self.states, self.rates, strict=True))
            if state in read and i not in infused and not rate.moves
            if assigned.isdisjoint(ancestors([rate]))
        ]

    def conditions_with(self, timers: Sequence[int]) -> list[Node]:
        """The conditions with each timer as a line in time, so that its crossings are exact."""
        offsets = self.inputs("timer_offsets", len(timers), Reads.PARAMS)
        lines = {
            self.states[i]: offset + self.rates[i].call("scale", self.time)
            for i, offset in zip(timers, offsets, strict=True)
        }
        return substitute(self.conditions, lines)

    def inputs(self, group: str, count: int, reads: Reads) -> list[Node]:
        return [self.graph.input(group, position, reads) for position in range(count)]
