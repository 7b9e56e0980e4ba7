"""The formulas of a system's assignments, triggers and dose amounts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import ancestors

from ..engine import Action, Delivery, Schedule, System
from ._evaluate import GraphFunction, varying_nodes
from ._rewriting import is_discrete, node_name, without_remainders

# Times that differ by this share of their size are the same instant.
SAME_TIME = 1e-12
# `t >= 5` turns true this share of the time before 5, so that round-off cannot make it late.
LEAD = SAME_TIME / 2
# `t > 5` turns true this share of the time after 5.
JUST_AFTER = 1e-11
# No share of the time 0 comes after it.
_AFTER_ZERO = 1e-300


class AssignmentFormula(NamedTuple):
    targets: list[int]  # They count the states, then the parameters.
    values: GraphFunction


class TriggerFormulas(NamedTuple):
    held: AssignmentFormula
    assignment: AssignmentFormula
    delay: GraphFunction
    priority: GraphFunction


class EventFormulas:
    """The `conditions` are computed from held values of the `comparisons` in them.

    `lagging` marks the comparisons that change just after their instant. `timers` marks the
    states that move at one constant rate, which are compared as exactly as time is.
    """

    def __init__(self, system: System, schedule: Schedule) -> None:
        self._system, time = system, system.time
        changes = [
            *system.assignments,
            *(m for t in system.triggers for m in (t.held, t.assignment)),
        ]
        varying = {time, *system.states, *(target for own in changes for target in own)}
        self.timers = np.array(
            [varying.isdisjoint(ancestors([f])) for f in system.derivatives], bool
        )
        infused = (schedule.action == Action.DOSE) & (schedule.delivery != Delivery.BOLUS)
        self.timers[schedule.target[infused]] = False
        self._rates = {system.states[i]: system.derivatives[i] for i in np.flatnonzero(self.timers)}
        self._lag, self._lead = -JUST_AFTER * abs(time), LEAD * abs(time) + _AFTER_ZERO
        self._position = {v: index for index, v in enumerate([*system.states, *system.params])}
        self.triggers = system.triggers
        conditions = [own.condition for own in self.triggers]
        self.condition_graphs = self._with_exact_times(conditions)
        comparisons = _first_discrete(system, self.condition_graphs)
        self.comparisons = GraphFunction(system, comparisons)
        self.conditions = GraphFunction(system, self.condition_graphs, comparisons)
        self.lagging = np.array([self._lag in ancestors([own]) for own in comparisons], bool)
        self.assignments = [self._assignment(changed) for changed in system.assignments]
        self.amounts = [self._function(amount) for amount in system.amounts]
        self.of_trigger = [
            TriggerFormulas(
                self._assignment(own.held),
                self._assignment(own.assignment),
                self._function(pt.constant(0.0) if own.delay is None else own.delay),
                self._function(pt.constant(-np.inf) if own.priority is None else own.priority),
            )
            for own in self.triggers
        ]
        formulas = [*comparisons, *system.amounts, *(v for own in changes for v in own.values())]
        decisions = _first_discrete(system, formulas)
        self.decides_on_states = not set(system.states).isdisjoint(ancestors(decisions))

    def _assignment(self, changed: Mapping) -> AssignmentFormula:
        targets = [self._position[target] for target in changed]
        return AssignmentFormula(targets, self._function(*changed.values()))

    def _function(self, *graphs: Variable) -> GraphFunction:
        return GraphFunction(self._system, self._with_exact_times(graphs))

    def _with_exact_times(self, graphs: Sequence[Variable]) -> list[Variable]:
        """Two sides count as equal if they meet between a little before now and a little after."""
        graphs, time = without_remainders(self._system, graphs), self._system.time
        read = set(ancestors(graphs))
        rates = {time: 1.0} | {state: rate for state, rate in self._rates.items() if state in read}
        early, late = ({v: v + r * by for v, r in rates.items()} for by in (self._lag, self._lead))
        views = early, late, (now := {v: v for v in rates})
        for node in varying_nodes(self._system, graphs):
            if now.keys().isdisjoint(node.inputs):
                continue
            before, after, _ = inputs = [[view.get(v, v) for v in node.inputs] for view in views]
            shared = _over_an_instant(node, before, after) if is_discrete(node) else None
            for view, own in zip(views, inputs, strict=True):
                outputs = shared or node.clone_with_new_inputs(own).outputs
                view.update(zip(node.outputs, outputs, strict=True))
        return [now.get(graph, graph) for graph in graphs]


def _over_an_instant(node: Apply, before: list, after: list) -> list:
    name = node_name(node)
    if name not in ("LT", "LE", "GT", "GE", "EQ", "NEQ"):
        return node.clone_with_new_inputs(after).outputs
    less, more = (compare(*before) & compare(*after) for compare in (pt.lt, pt.gt))
    results = {"LT": less, "GT": more, "NEQ": less | more}
    return [(results | {"GE": ~less, "LE": ~more, "EQ": ~(less | more)})[name]]


def _first_discrete(system: System, graphs: Sequence[Variable]) -> list[Variable]:
    """The scalar comparisons and roundings of what changes continuously."""
    continuous, found = {system.time, *system.states}, []
    for node in varying_nodes(system, graphs):
        if continuous.isdisjoint(node.inputs):
            continue
        if is_discrete(node) and not node.outputs[0].ndim:
            found.append(node.outputs[0])
        else:
            continuous.update(node.outputs)
    return found
