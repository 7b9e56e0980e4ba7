"""A system as SciPy needs it: its formulas, and the places where they switch or turn."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import ancestors

from ..engine import System
from ._evaluate import GraphFunction, is_scalar, varying_nodes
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
_LINEAR = {"Add", "Sub", "Neg", "Identity", "Switch", "Mul"}
# A nonlinear function of these may peak sharply where they cross zero, as a bell curve does.
_CROSSING_ZERO = {"Add", "Sub", "Log", "Log2", "Log10"}


class EventIndicators:
    """Integer-valued functions, one of which changes wherever some graphs jump, kink or may peak.

    The first of them are the graphs' own `switches`, such as comparisons.
    """

    def __init__(self, system: System, graphs: Sequence[Variable]) -> None:
        nodes = varying_nodes(system, graphs)
        self.switches = [n.outputs[0] for n in nodes if is_scalar(n) and _is_discrete(n)]
        nonlinear = set(ancestors([v for node in nodes for v in _nonlinear_arguments(node)]))
        signed, rounded = [], []
        for node in nodes:
            name, result = _name(node), node.outputs[0]
            if not is_scalar(node) and _is_discrete(node):
                rounded.append(result.ravel())
            elif name in _CROSSING_ZERO and result in nonlinear:
                signed.append(result)
            elif name in ("Abs", "Sqr"):
                signed.append(node.inputs[0])
            elif name in ("Maximum", "Minimum", "Clip"):
                signed += [node.inputs[0] - other for other in node.inputs[1:]]
            elif name in ("Sin", "Cos"):
                rounded.append(pt.floor(node.inputs[0] * (2 / math.pi)))
        # A state's own sign is left out, since round-off near zero flips it often.
        signed = [v.ravel() if v.ndim else v for v in signed if v not in system.states]
        self._signed = [v for v in signed if not v.ndim]
        terms = [*self.switches, *rounded, *(v > 0 for v in signed if v.ndim), *self._signed]
        self._function = GraphFunction(system, terms)
        self.any, self.cost = bool(terms), self._function.cost
        self.elementwise = self._function.elementwise

    def along(self, t: np.ndarray, y: np.ndarray, p: np.ndarray) -> np.ndarray:
        """A row for each indicator, and a column for each point."""
        indicators = self._function.along(t, y, p)
        signed = indicators[len(indicators) - len(self._signed) :]
        signed[:] = signed > 0
        return indicators


def changes(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Which indicators differ. One that stays NaN does not."""
    return (before != after) & ((before == before) | (after == after))


class ScipySystem:
    """`held_derivatives` have their switches frozen, which keeps them smooth within a step."""

    def __init__(self, system: System) -> None:
        self.n_states, self.n_params = len(system.states), len(system.params)
        system = _without_remainders(system)
        self.n_outputs = len(system.outputs)
        self.time_dependent = system.time in set(ancestors(system.derivatives))
        self.indicators = EventIndicators(system, system.derivatives)
        self.held_derivatives = GraphFunction(system, system.derivatives, self.indicators.switches)
        self.channels = GraphFunction(system, [*system.outputs, *system.derivatives])
        self.output_indicators = EventIndicators(system, system.outputs)
        position = {v: index for index, v in enumerate([*system.states, *system.params])}
        # Targets count the states, then the parameters.
        self.assignments = [
            ([position[key] for key in changed], GraphFunction(system, list(changed.values())))
            for changed in system.assignments
        ]
        self._system = system

    @cached_property
    def accumulators(self) -> np.ndarray:
        """States, such as an AUC, that only others of their kind read."""
        seen = [set(ancestors([derivative])) for derivative in self._system.derivatives]
        reads = np.array([[state in own for state in self._system.states] for own in seen], bool)
        found = np.zeros(len(reads), dtype=bool)
        while not np.array_equal(unread := ~reads[~found].any(axis=0), found):
            found = unread
        return found


def _without_remainders(system: System) -> System:
    """With each `%` written through a floor, which is a switch like any other."""
    graphs, new = [*system.derivatives, *system.outputs], dict[Variable, Variable]()
    for node in varying_nodes(system, graphs):
        inputs = [new.get(variable, variable) for variable in node.inputs]
        if _name(node) == "Mod":
            whole, part = map(pt.as_tensor, inputs)
            new[node.outputs[0]] = (whole - part * (whole // part)).astype(node.outputs[0].dtype)
        elif not new.keys().isdisjoint(node.inputs):
            new.update(zip(node.outputs, node.clone_with_new_inputs(inputs).outputs, strict=True))
    rewritten, n = tuple(new.get(graph, graph) for graph in graphs), len(system.derivatives)
    return replace(system, derivatives=rewritten[:n], outputs=rewritten[n:])


def _name(node: Apply) -> str:
    return operation_name(node) if hasattr(node.op, "scalar_op") else type(node.op).__name__


def _is_discrete(node: Apply) -> bool:
    result = node.outputs[0]
    whole = isinstance(result, pt.TensorVariable) and not result.dtype.startswith("float")
    return whole or _name(node) in _ROUNDINGS


def _nonlinear_arguments(node: Apply) -> list[Variable]:
    name = _name(node)
    if name == "TrueDiv":
        return node.inputs[1:]
    squared = name == "Mul" and len(set(node.inputs)) < len(node.inputs)
    return [] if name in _LINEAR and not squared else node.inputs
