"""Everything the stepper evaluates, derived from a system's expressions."""

from functools import reduce
from itertools import accumulate
from typing import Any

from .._system import System
from ._calculus import Blur, along, differentiate, guard_domains
from ._expression import Graph, Node, Reads, listing
from ._regrowth import regrowing
from ._sparsity import Factorisation, accumulators
from ._switches import Switches
from ._translate import translate


class Equations:
    """A system as scalar expressions."""

    def __init__(self, system: System) -> None:
        self._graph = Graph()
        self._time = self._graph.input("time", 0, Reads.TIME)
        self._states = self._inputs("state", len(system.states), Reads.STATES)
        self._params = self._inputs("params", len(system.params), Reads.PARAMS)
        variables = [*system.states, *system.params, system.time]
        nodes = dict(zip(variables, [*self._states, *self._params, self._time], strict=True))
        assigned = [pair for assignment in system.assignments for pair in assignment.items()]
        graphs = [*system.derivatives, *system.outputs, *(value for _, value in assigned)]
        roots = translate(self._graph, graphs, nodes)
        n, q = len(system.states), len(system.outputs)
        self._rates, self._outputs, self._assigned = roots[:n], roots[n : n + q], roots[n + q :]
        self._targets = [variables.index(target) for target, _ in assigned]
        self._starts = list(accumulate(map(len, system.assignments), initial=0))
        self.text = repr((n, q, len(system.params), self._targets, self._starts, listing(roots)))

    def derive(self, tangent: bool) -> tuple[dict[str, list[Node]], dict[str, Any]]:
        """The results of each function that the stepper calls, and its settings, by name.

        With `tangent`, every list of states, parameters or results is followed by its slopes.
        """
        n, copies = len(self._states), 1 + tangent
        states = self._inputs("state", n * copies, Reads.STATES)
        params = self._inputs("params", len(self._params) * copies, Reads.PARAMS)
        infusion = self._inputs("infusion", n * copies, Reads.STEPPER)
        noise = self._inputs("noise", n, Reads.STEPPER)
        probe = self._graph.input("probe", 0, Reads.PARAMS)
        moving = dict(zip(self._states, states[n:], strict=False))
        moving |= dict(zip(self._params, params[len(self._params) :], strict=False))
        blur = Blur(
            dict(zip(self._states, noise, strict=True)),
            self._graph.input("relative_noise", 0, Reads.STEPPER),
        )

        def extended(roots: list[Node], direction: dict[Node, Node] = moving) -> list[Node]:
            return roots + along(roots, direction) if tangent else roots

        def infused(rates: list[Node]) -> list[Node]:
            return [rate + flow for rate, flow in zip(extended(rates), infusion, strict=True)]

        switches = Switches(self._time, probe)
        rates, outputs = switches.hold(self._rates), switches.hold(self._outputs)
        lenient = infused(guard_domains(rates, None))
        jacobian = self._jacobian(lenient, states)
        lu = Factorisation(list(jacobian))
        clock_slope = self._graph.input("clock_slope", 0, Reads.STEPPER)
        functions = {
            "prepare": extended([switches.next()]),
            "rates": lenient,
            "audit": [*infused(guard_domains(rates, blur)), self._stiffness(jacobian[:n])],
            "linearise": [
                *(self._graph.constant(jacobian[i].get(j, 0)) for i, j in lu.entries),
                *along(lenient, {self._time: 1}),
            ],
            "exact_outputs": extended(guard_domains(self._outputs, blur)),
            "blur_outputs": [blur.of(output) for output in guard_domains(outputs, blur)],
            "assign": extended(self._assigned, moving | {self._time: clock_slope}),
        }
        if not tangent:
            functions["outputs"] = guard_domains(outputs, blur)
            functions["exact_rates"] = infused(guard_domains(self._rates, None))
            functions["blur_rates"] = [blur.of(rate) for rate in guard_domains(rates, None)]
        settings = {
            "n_states": n,
            "n_params": len(self._params),
            "n_outputs": len(outputs),
            "n_assigned": len(self._assigned),
            "n_entries": len(lu.entries),
            "copies": copies,
            "switching": not functions["prepare"][0].equals(float("inf")),
            "forced": any(root.reads & Reads.TIME for root in rates + outputs),
            "assignment_start": self._starts,
            "assignment_target": self._targets,
            "regrows": regrowing(
                self._states, self._rates, self._jacobian(self._rates, self._states)
            ),
            "accumulates": list(accumulators(self._states, self._rates)) * copies,
            **{name: getattr(lu, name) for name in _LU_TABLES},
        }
        return functions, settings

    def _inputs(self, group: str, count: int, reads: Reads) -> list[Node]:
        return [self._graph.input(group, position, reads) for position in range(count)]

    def _jacobian(self, rates: list[Node], states: list[Node]) -> list[dict[int, Node]]:
        seeds = {state: {j: self._graph.constant(1)} for j, state in enumerate(states)}
        return [dict(row) for row in differentiate(rates, seeds)]

    def _stiffness(self, jacobian: list[dict[int, Node]]) -> Node:
        """The fastest rate of any state and its partners, which no change of units alters."""
        zero, squares = self._graph.constant(0), []
        for i, row in enumerate(jacobian):
            loops = [abs(entry * jacobian[j][i]) for j, entry in row.items() if i in jacobian[j]]
            squares.append(sum(sorted(loops, key=_reads), zero))
        return reduce(lambda a, b: (b > a).select(b, a), sorted(squares, key=_reads), zero) ** 0.5


def _reads(node: Node) -> int:
    """Sorts what depends on parameters alone to the front, where it is computed once."""
    return node.reads


_LU_TABLES = ("order", "rank", "row_start", "diagonal", "column")
