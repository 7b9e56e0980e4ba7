"""Everything the stepper evaluates, derived from a system's expressions."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import compress
from typing import Any

from .._workspace import ALL_SUSPENDED, PROTOCOL_SUSPENDED, WIDE_GAP
from ._affine import MOST_STATES, constant_terms, fastest_rate, multiples
from ._bounds import Bounds
from ._calculus import EPSILON, NoisePropagation, along, differentiate, round_off
from ._domains import compares_nan, falling_back, guard_domains, guard_vanished
from ._expression import Node, Reads, ancestors, substitute
from ._functions import is_nan
from ._scalar_system import ScalarSystem
from ._sparsity import Factorisation, accumulators
from ._switches import JUST_AFTER, SwitchingFunctions

type Functions = dict[str, list[Node]]

_LU_TABLES = ("rank", "row_start", "diagonal", "column")


class Derivation:
    """The results of each function that the stepper calls, and its settings, by name.

    With `tangent`, every list of states, parameters or results is followed by its sensitivities.
    """

    def __init__(self, written: ScalarSystem, tangent: bool, timers: Sequence[int]) -> None:
        self._written, self._tangent, self._graph = written, tangent, written.graph
        n, n_params, copies = len(written.states), len(written.params), 1 + tangent
        states = written.inputs("state", n * copies, Reads.STATES)
        params = written.inputs("params", n_params * copies, Reads.PARAMS)
        self._infusion = written.inputs("infusion", n * copies, Reads.STEPPER)
        self._sensitivities = dict(zip(written.states, states[n:], strict=False))
        self._sensitivities |= dict(zip(written.params, params[n_params:], strict=False))
        offsets = written.inputs("timer_offsets", len(timers) * copies, Reads.PARAMS)
        self._sensitivities |= dict(zip(offsets, offsets[len(timers) :], strict=False))
        self._timers = list(timers)

        levels = dict(zip(written.states, written.inputs("noise", n, Reads.STEPPER), strict=True))
        levels[written.time] = 2 * EPSILON * abs(written.time)
        self._noise = NoisePropagation(levels, self._context("relative_noise"))
        # The highest values follow the lowest, each with the time in front.
        highest = written.inputs("highest", n * (copies + 1) + 1, Reads.STATES)[n * copies :]
        ends = zip([written.time, *written.states], highest, strict=True)
        self._bounds = Bounds({low: (low, high) for low, high in ends}, self._context("negative"))

        self._switches = SwitchingFunctions(written.time)
        self._rates = self._switches.hold(written.rates)
        self._first_trigger_gap = len(self._switches.gaps)
        self._conditions = list(map(self._switches.hold_condition, written.conditions_with(timers)))
        self._active = [
            self._context("suspended") < (ALL_SUSPENDED if intrinsic else PROTOCOL_SUSPENDED)
            for intrinsic in written.intrinsic
        ]
        self._n_rate_gaps = len(self._switches.gaps)
        self._outputs = self._switches.hold(written.outputs)
        self._smooth = self._infused(guard_domains(self._rates, None))
        seeds = {state: {j: self._graph.constant(1)} for j, state in enumerate(states)}
        self._jacobian = differentiate(self._smooth, seeds)
        self._lu = Factorisation(list(self._jacobian))

        self.functions = self._for_stepping() | self._for_results() | self._for_switches()
        if written.conditions:
            self.functions |= self._for_triggers()
        self.settings = self._settings()
        if 0 < n <= MOST_STATES and not self._switches.gaps:
            self._add_coefficients(states)

    def _add_coefficients(self, states: list[Node]) -> None:
        """Of a linear system: its fastest rate, its matrix, and its constant terms."""
        if (has_constant := constant_terms(self._rates)) is None:
            return
        zero, rates = self._graph.constant(0), self.functions["checked_rates"][: len(states)]
        links = {(i, j): entry for i, row in enumerate(self._jacobian) for j, entry in row.items()}
        self.functions["coefficients"] = [
            fastest_rate(self._jacobian[: len(self._rates)], zero),
            *links.values(),
            *substitute(rates, dict.fromkeys(states, zero)),
        ]
        self.settings |= {"links": list(links), "has_constant": has_constant}
        if (multiple_of := multiples(self._outputs, states)) is not None:
            self.settings |= {"multiples": True, "multiple_of": multiple_of}

    def _for_stepping(self) -> Functions:
        written, rates, noise = self._written, self._rates, self._noise
        at_clock = self._sensitivities | {written.time: self._context("d_clock")}
        # A firing from just after one time is due just after another.
        delays = [
            delay * (1 + JUST_AFTER * condition.just_after)
            for delay, condition in zip(written.delays, self._conditions, strict=True)
        ]
        formulas = [*written.assigned, *written.amounts, *delays, *written.priorities]
        # The factors, the drift and the right side lie together, where others have the states.
        entries, n = len(self._lu.entries), len(self._smooth)
        rows = written.inputs("factors", entries + 2 * n, Reads.STATES)
        return {
            "prepare": [
                self._bounds.may_hide(rates),
                self._bounds.may_hide(self._outputs),
                *self._extended([self._switches.next()]),
            ],
            "rates": self._infused(_evaluated(rates, written.rates, None)),
            "checked_rates": [
                *self._infused(_evaluated(rates, written.rates, noise)),
                self._stiffness(),
            ],
            "linearise": [
                *(self._graph.constant(self._jacobian[i].get(j, 0)) for i, j in self._lu.entries),
                *along(self._smooth, {written.time: 1}),
            ],
            "substitute": self._lu.solution(rows[:entries], rows[entries + n :]),
            "round_off": round_off(self._smooth),
            "noise_of_rates": [noise.of(rate) for rate in guard_domains(rates, None)],
            "hidden_rates": [self._bounds.of(rate).hidden for rate in rates],
            "assign": self._extended(
                _checked(guard_domains(formulas, noise), formulas, noise), at_clock
            ),
        }

    def _for_results(self) -> Functions:
        """At an output time, what depends on time alone is exactly as written."""
        written, overrun = self._written, self._context("overrun")

        def recorded(outputs: list[Node]) -> list[Node]:
            return guard_vanished(_evaluated(outputs, written.outputs, self._noise))

        functions = {
            "exact_outputs": self._extended(
                recorded(self._switches.hold_state_jumps(written.outputs, overrun))
            ),
            "noise_of_outputs": list(
                map(self._noise.of, guard_domains(self._outputs, self._noise))
            ),
        }
        if self._tangent:
            return functions
        exact_rates = self._switches.hold_state_jumps(written.rates, self._graph.constant(0))
        return functions | {
            "outputs": [
                overrun.select(math.nan, value) if held.reads & Reads.STEPPER else value
                for held, value in zip(self._outputs, recorded(self._outputs), strict=True)
            ],
            "hidden_outputs": [self._bounds.of(output).hidden for output in self._outputs],
            "exact_rates": self._infused(_evaluated(exact_rates, written.rates, None)),
        }

    def _for_switches(self) -> Functions:
        """A gap that is not in use is wide open. One that is NaN is closed, if a rate reads it."""
        switches, one = self._switches, self._graph.constant(1)
        if not switches.gaps:
            return {}
        wanted = [(rate, one) for rate in self._rates]
        wanted += [(c.truth, on) for c, on in zip(self._conditions, self._active, strict=True)]
        wanted += [(output, ~self._context("overrun")) for output in self._outputs]
        values, noises, lowest, hidden = [], [], [], []
        gaps = zip(guard_domains(switches.gaps, self._noise), switches.in_use(wanted), strict=True)
        for k, (gap, used) in enumerate(gaps):
            value, over = gap + switches.overshoots[k], self._bounds.of(switches.gaps[k])
            undefined = -WIDE_GAP if k < self._n_rate_gaps else WIDE_GAP
            values.append(used.select(value.call("eq", value).select(value, undefined), WIDE_GAP))
            noises.append(self._noise.of(gap) + 2 * switches.overshoots[k])
            lowest.append(used.select(over.low, WIDE_GAP))
            hidden.append(over.hidden)
        functions = {
            "gaps": values,
            "noise_of_gaps": noises,
            "bound_gaps": lowest + hidden,
            "settle": guard_domains(switches.settled(), None),
        }
        if self._tangent:
            shifts = along(guard_domains(switches.gaps, None), self._sensitivities)
            speeds = self._gap_speeds()
            functions["d_switch_times"] = [-a / b for a, b in zip(shifts, speeds, strict=True)]
        return functions

    def _gap_speeds(self) -> list[Node]:
        motion = dict(zip(self._written.states, self._smooth, strict=False))
        motion[self._written.time] = self._context("d_clock")
        return along(guard_domains(self._switches.gaps, None), motion)

    def _for_triggers(self) -> Functions:
        """`d_trigger_times` has three numbers for each trigger.

        They are its next switch in time, the sensitivity of that, and the sensitivity of the time
        at which one of its gaps has closed. The stepper notes such a gap as NaN.
        """
        truths = [condition.truth for condition in self._conditions]
        checked = _checked(guard_domains(truths, None), truths)
        functions = {
            "conditions": [on.select(c, -1) for c, on in zip(checked, self._active, strict=True)],
            "gap_speeds": self._gap_speeds(),
        }
        if self._tangent:
            crossings = []
            for condition in self._conditions:
                found = self._graph.constant(math.nan)
                for k in condition.gaps:
                    speed = self.functions["d_switch_times"][k]
                    closed = is_nan(self._graph.input("noted_gaps", k, Reads.STEPPER))
                    found = closed.select((abs(speed) < math.inf).select(speed, 0), found)
                crossings.append(found)
            times = self._extended([condition.next_time for condition in self._conditions])
            functions["d_trigger_times"] = times + crossings
        return functions

    def _settings(self) -> dict[str, Any]:
        written, copies = self._written, 1 + self._tangent
        accumulates = accumulators(written.states, written.rates)
        fed_back = compress(written.rates, [not each for each in accumulates])
        may_peak = [not each.equals(0) for each in self.functions["hidden_rates"]]
        counts = Counter(sides := self._switches.side_of_each_gap())
        followed = written.rates + written.outputs + written.conditions_with(self._timers)
        hidden_outputs = self.functions.get("hidden_outputs", ())
        return {
            "n_states": len(written.states),
            "n_params": len(written.params),
            "n_outputs": len(written.outputs),
            "n_assigned": len(self.functions["assign"]) // copies,
            "n_entries": len(self._lu.entries),
            "n_sides": len(self.functions.get("settle", ())),
            "n_gaps": len(self._switches.gaps),
            "n_rate_gaps": self._n_rate_gaps,
            "copies": copies,
            "switching": not self._switches.next().equals(math.inf),
            "reads_time": any(root.reads & Reads.TIME for root in followed),
            "timed": any(rate.reads & Reads.TIME for rate in fed_back),
            "may_peak": may_peak,
            "rates_may_hide": any(may_peak),
            "outputs_may_hide": not all(each.equals(0) for each in hidden_outputs),
            "is_difference": list(map(_can_cancel, written.outputs)),
            "differences": any(map(_can_cancel, written.outputs)),
            **written.tables,
            "timers": self._timers,
            "n_timers": len(self._timers),
            "first_trigger_gap": self._first_trigger_gap,
            "side_of_gap": sides,
            "compares": [counts[side] == 1 for side in sides],  # A rounding has two gaps.
            "accumulates": accumulates * copies,
            **{name: getattr(self._lu, name) for name in _LU_TABLES},
        }

    def _context(self, row: str) -> Node:
        return self._graph.input(row, 0, Reads.STEPPER)

    def _extended(
        self, roots: list[Node], sensitivities: Mapping[Node, Node] | None = None
    ) -> list[Node]:
        return (
            roots + along(roots, sensitivities or self._sensitivities) if self._tangent else roots
        )

    def _infused(self, rates: list[Node]) -> list[Node]:
        return [a + b for a, b in zip(self._extended(rates), self._infusion, strict=True)]

    def _stiffness(self) -> Node:
        """The fastest rate of any state and its partners, which no change of units alters."""
        jacobian = self._jacobian[: len(self._written.states)]
        zero, squares = self._graph.constant(0), []
        for i, row in enumerate(jacobian):
            loops = [abs(entry * jacobian[j][i]) for j, entry in row.items() if i in jacobian[j]]
            squares.append(sum(sorted(loops, key=_reads), zero))
        return reduce(lambda a, b: (b > a).select(b, a), sorted(squares, key=_reads), zero) ** 0.5


def _evaluated(held: list[Node], written: list[Node], noise: NoisePropagation | None) -> list[Node]:
    """Held expressions, made safe to evaluate. With `noise`, they are NaN where undefined."""
    pairs = zip(held, guard_domains(held, noise), guard_domains(written, noise), strict=True)
    safe = [falling_back(a, b) if root.reads & Reads.STEPPER else a for root, a, b in pairs]
    return safe if noise is None else _checked(safe, written, noise)


def _checked(
    roots: list[Node], written: list[Node], noise: NoisePropagation | None = None
) -> list[Node]:
    """The roots, but NaN where their written forms compare with NaN."""
    undefined = compares_nan(written)
    if noise is not None:
        undefined = guard_domains(undefined, noise)
    return [test.select(math.nan, root) for test, root in zip(undefined, roots, strict=True)]


def _can_cancel(root: Node) -> bool:
    return any(node.moves and node.op in ("sub", "neg") for node in ancestors([root]))


def _reads(node: Node) -> int:
    """Sorts what depends on parameters alone to the front, where it is computed once."""
    return node.reads
