"""A system as SciPy needs it: its formulas, and the places where they switch or turn."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import ancestors

from ..engine import Schedule, System
from ._evaluate import GraphFunction, is_scalar, varying_nodes
from ._event_formulas import EventFormulas
from ._rewriting import is_discrete, node_name, without_remainders

_LINEAR = {"Add", "Sub", "Neg", "Identity", "Switch", "Mul"}
# A nonlinear function of these may peak sharply where they cross zero, as a bell curve does.
_CROSSING_ZERO = {"Add", "Sub", "Log", "Log2", "Log10"}


class EventIndicators:
    """Integer-valued functions, one of which changes wherever some graphs jump, kink or may peak.

    The first of them are the graphs' own `switches`, such as comparisons.
    """

    def __init__(self, system: System, graphs: Sequence[Variable]) -> None:
        nodes = varying_nodes(system, graphs)
        self.switches = [n.outputs[0] for n in nodes if is_scalar(n) and is_discrete(n)]
        nonlinear = set(ancestors([v for node in nodes for v in _nonlinear_arguments(node)]))
        signed, rounded = [], []
        for node in nodes:
            name, result = node_name(node), node.outputs[0]
            if not is_scalar(node) and is_discrete(node):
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

    def __init__(self, system: System, schedule: Schedule) -> None:
        self.n_states, self.n_params = len(system.states), len(system.params)
        self.n_outputs = len(system.outputs)
        channels = without_remainders(system, [*system.outputs, *system.derivatives])
        outputs, derivatives = channels[: self.n_outputs], channels[self.n_outputs :]
        self.time_dependent = system.time in set(ancestors(derivatives))
        self.events = EventFormulas(system, schedule)
        self.indicators = EventIndicators(system, [*derivatives, *self.events.condition_graphs])
        self.held_derivatives = GraphFunction(system, derivatives, self.indicators.switches)
        self.channels = GraphFunction(system, channels)
        self.output_indicators = EventIndicators(system, outputs)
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


def _nonlinear_arguments(node: Apply) -> list[Variable]:
    name = node_name(node)
    if name == "TrueDiv":
        return node.inputs[1:]
    squared = name == "Mul" and len(set(node.inputs)) < len(node.inputs)
    return [] if name in _LINEAR and not squared else node.inputs
