"""Run one individual's rows of a schedule."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._contract import SolveStatus
from ..engine import Action, Delivery, Field, Schedule
from ._accuracy import Accuracy
from ._evaluate import GraphFunction
from ._event_formulas import SAME_TIME
from ._integrate import SegmentSolver, SolveFailed, WorkLimit
from ._sampled_solution import StepHistory
from ._system import ScipySystem
from ._trigger_queue import TriggerQueue

_MOST_CYCLES, _MOST_DOUBLINGS, _FIRST_SPAN = 1000, 20, 25.0
# A state below this share of its peak has settled when it no longer moves against that share.
_SETTLED_SHARE = 1e-3
_LONGEST_SETTLING = 1e12
_COST_OF_A_FORMULA = 400
_NO_SLOTS = np.empty(0, int)


class _Deferred(NamedTuple):
    time: float
    row: int
    do: Callable[[], None]
    is_row: bool  # A steady state cancels lagged and repeated doses, but not a delayed row.


class ScheduleRunner:
    """The state of one individual as its rows run: the clock, infusions and deferred work.

    `leftover` is how far each state may lie from a steady state when the search for it stops.
    """

    t: float
    y: np.ndarray
    queue: TriggerQueue | None

    def __init__(
        self,
        equations: ScipySystem,
        schedule: Schedule,
        inputs: np.ndarray,
        accuracy: Accuracy,
        budget: WorkLimit,
    ) -> None:
        self.equations, self.schedule, self.inputs = equations, schedule, inputs
        self.accuracy, self.budget, self.history = accuracy, budget, StepHistory()
        self.initial = inputs[: equations.n_states]
        self.p = inputs[equations.n_states :][: equations.n_params].copy()
        self.leftover = np.zeros(equations.n_states)
        self._reset(0.0)

    def run(self, individual: int) -> None:
        """Fill the `history`, up to any `SolveFailed`."""
        schedule = self.schedule
        self._reset(schedule.start_time[individual])
        if not np.isfinite(self.inputs).all():
            raise SolveFailed(SolveStatus.INVALID_INPUT, self.t)
        rows = range(schedule.first_row[individual], schedule.stop_row[individual])
        while rows and schedule.action[rows[-1]] != Action.OBSERVE:
            rows = rows[:-1]
        for observing, group in itertools.groupby(
            rows, lambda row: schedule.action[row] == Action.OBSERVE
        ):
            if observing:
                run = list(group)
                slots = schedule.target[run] + schedule.slot_offset[individual]
                self._advance(schedule.time[run], slots)
            else:
                for row in group:
                    self._begin(row)

    def run_on(self, length: float) -> None:
        """Go past the last output, to find any crossing that comes right after it."""
        with suppress(SolveFailed):
            self._advance(np.array([self.t + length]))

    def due(self, time: float) -> bool:
        return time <= self.t + SAME_TIME * abs(self.t)

    def evaluate(self, formulas: GraphFunction) -> list:
        self.budget.spend(formulas.cost + _COST_OF_A_FORMULA, self.t)
        y = self.accuracy.without_round_off(self.y[:, None])[:, 0]
        return formulas.at(self.p)(self.t, y)

    def assign(self, targets: list[int], values: list) -> None:
        both = np.concatenate([self.y, self.p])
        both[targets] = values
        if not np.isfinite(both).all():
            raise SolveFailed(SolveStatus.UNDEFINED_EQUATIONS, self.t)
        y, self.p = np.split(both, [len(self.y)])
        if self.queue:
            np.copyto(self.queue.thresholds.given, y, where=y != self.y)
        self.y = y

    def rates(self) -> np.ndarray:
        return self._inflow() + self.evaluate(self.equations.channels)[self.equations.n_outputs :]

    def _reset(self, time: float) -> None:
        self._restart(time)
        events = self.equations.events
        self.queue = TriggerQueue(events, self) if events.triggers else None
        self.starting, self.dosed = True, False  # What this instant is, and has seen.

    def _test(self, only_intrinsic: bool = False) -> None:
        if self.queue:
            self.queue.test(only_intrinsic)

    def _test_before_a_dose(self, by_formula: bool) -> None:
        if by_formula or not self.dosed:
            self._test(only_intrinsic=self.starting and not by_formula)

    def _restart(self, time: float) -> None:
        self.t, self.y = float(time), self.initial.copy()
        self.deferred: list[_Deferred] = []
        self.infusions: list[tuple[float, int, float]] = []  # End, state, rate.

    def _begin(self, row: int) -> None:
        action, sources = self.schedule.action[row], self.schedule.sources[row]
        if action not in (Action.SET, Action.RESET, Action.EQUILIBRATE):
            self._advance(self.schedule.time[row : row + 1])
        fields = self.schedule.values[row] * np.append(self.inputs, 1.0)[sources]
        self._require(np.isfinite(fields).all() and fields[Field.DELAY] >= 0)
        if fields[Field.DELAY] > 0:
            self._defer(
                self.t + fields[Field.DELAY], row, partial(self._act, row, fields), is_row=True
            )
        else:
            self._act(row, fields)

    def _act(self, row: int, fields: np.ndarray) -> None:
        target = self.schedule.target[row]
        match self.schedule.action[row]:
            case Action.DOSE:
                self._dose(row, fields)
            case Action.RESET:
                self._reset(self.schedule.time[row])
            case Action.SET:
                self.p[target] = fields[Field.AMOUNT]
            case Action.ASSIGN:
                targets, new_values = self.equations.events.assignments[target]
                self.assign(targets, self.evaluate(new_values))
            case Action.EQUILIBRATE:
                given = self.queue.thresholds.given if self.queue else self.y
                self._equilibrate(kept=False)
                # Pace does not move a steady state, which may be tied with a threshold too.
                self.y = np.where(self.y == given, self.y, self.accuracy.pace * self.y)
                self.starting, self.dosed = True, False
            case Action.ADVANCE:
                self._test()

    def _dose(self, row: int, fields: np.ndarray) -> None:
        amount, rate, duration, interval, lag, available, _ = fields
        state, delivery = self.schedule.target[row], self.schedule.delivery[row]
        count, steady_state = self.schedule.count[row], self.schedule.steady_state[row]
        endless = steady_state and delivery == Delivery.RATE and amount == 0 and interval == 0
        self._require(min(amount, lag, available, duration) >= 0)
        self._require(delivery != Delivery.RATE or rate > 0)
        self._require(interval > 0 or endless or (count == 1 and not steady_state))
        amount *= available
        formula = self.schedule.amount_formula[row]

        def length(amount: float) -> float:
            if delivery == Delivery.DURATION:
                return duration
            return amount / rate if delivery == Delivery.RATE else 0.0

        def give(amount: float) -> None:
            self._test_before_a_dose(by_formula=False)
            self.dosed = True
            if length(amount) > 0:
                self.infusions.append((self.t + length(amount), state, amount / length(amount)))
            else:
                self.assign([state], [self.y[state] + amount])

        def decide() -> None:
            self._test_before_a_dose(by_formula=True)
            (factor,) = self.evaluate(self.equations.events.amounts[formula])
            self._require(0 <= factor < np.inf)
            if lag > 0:
                self._defer(self.t + lag, row, partial(give, factor * amount))
            else:
                give(factor * amount)

        def repeat(start: float, done: int, count: int) -> None:
            (decide if formula >= 0 else partial(give, amount))()
            if done + 1 < count:
                self._defer(
                    start + (done + 1) * interval, row, partial(repeat, start, done + 1, count)
                )

        def give_doses(count: int) -> None:
            start = self.t if formula >= 0 else self.t + lag
            self._defer(start, row, partial(repeat, start, 0, count))

        def infuse_for_ever() -> None:
            self.infusions = [(np.inf, state, rate)]

        self._test_before_a_dose(by_formula=False)
        if steady_state:
            y, deferred, infusions = self.y, self.deferred, self.infusions
            queue, self.queue = self.queue, None  # No trigger acts in the doses' history.
            self._restart(self.t)
            if not endless and lag >= interval:
                raise SolveFailed(SolveStatus.NO_STEADY_STATE, self.t)
            if endless and self.equations.time_dependent:
                self._dose_from_the_past(lambda _: infuse_for_ever(), _FIRST_SPAN)
            elif endless:
                infuse_for_ever()
                self._equilibrate(kept=self.equations.accumulators)
            elif self.equations.time_dependent:
                self._dose_from_the_past(give_doses, interval)
            else:
                self._cycle(partial(give_doses, 1), interval, lag, length(amount))
            self.infusions = [] if endless else self.infusions
            adds = steady_state == 2
            self.y = np.where(self.equations.accumulators, y, self.y + adds * y)
            self.deferred = [work for work in deferred if adds or work.is_row]
            self.infusions += infusions if adds else []
            self.queue, self.starting, self.dosed = queue, True, False
            if queue:
                queue.read_afresh()
        give_doses(count)
        self._do_due_work()

    def _cycle(self, give: Callable, interval: float, lag: float, duration: float) -> None:
        """Repeat the interval that starts now, a dose each time, until the states repeat too."""
        now, kept, change = self.t, self.equations.accumulators, np.inf
        with self._settling(now):
            for cycle in range(_MOST_CYCLES):
                start = self.y.copy()
                give()
                self._advance(np.array([now + interval]))
                self.t = now
                self.infusions = [(end - interval, to, rate) for end, to, rate in self.infusions]
                self.y[kept] = start[kept]
                previous, change = change, self._change(start)
                # The remaining change, if the changes shrink geometrically.
                left = change / (1 - change / previous) if change < previous else np.inf
                overlapping = (cycle - 1) * interval < lag + duration
                if not overlapping and min(left, 100 * change) < 10 * self.accuracy.rtol:
                    return
        growing = change > (1 - 1e-3) * previous
        raise SolveFailed(SolveStatus.NO_STEADY_STATE if growing else SolveStatus.STEP_LIMIT, now)

    def _dose_from_the_past(self, give: Callable[[int], None], interval: float) -> None:
        """The steady state of time-dependent equations: start dosing ever earlier."""
        now, kept, previous = self.t, self.equations.accumulators, None
        with self._settling(now):
            for count in (2**power for power in range(2, _MOST_DOUBLINGS)):
                self._restart(now - count * interval)
                give(count)
                self._advance(np.array([now]))
                self.t, self.y = now, np.where(kept, 0.0, self.y)
                # Doubling the run-in squares the remaining error.
                if previous is not None and self._change(previous) < self.accuracy.rtol**0.5:
                    return
                previous = self.y
        raise SolveFailed(SolveStatus.NO_STEADY_STATE, now)

    def _equilibrate(self, kept: np.ndarray | bool) -> None:
        """Solve with the clock stopped, for ever longer, until only the `kept` states change."""
        # Only a schedule of a very short or long span suggests another time scale than 1.
        span = np.ptp(self.schedule.time) or 1.0
        scale = span / np.clip(span, 1, 1e4)
        length, elapsed = 1e4 * scale, 0.0
        waiting = list(self.queue.firings) if self.queue else []
        with self._settling(self.t):
            self._test(only_intrinsic=True)
            while length <= _LONGEST_SETTLING * scale:
                start, end = self.y, elapsed + length
                while elapsed < end:
                    if self.queue and any(own not in waiting for own in self.queue.firings):
                        raise SolveFailed(SolveStatus.NO_STEADY_STATE, self.t)
                    segment = self._segment(self.t)
                    elapsed, self.y = segment.solve(elapsed, end, self.y)
                    self._begin_instant(segment, elapsed)
                    self._test(only_intrinsic=True)
                self.y = np.where(kept, start, self.y)
                if length > 2e6 * scale and self._change(start) < 10 * self.accuracy.rtol:
                    return
                length *= 10
        raise SolveFailed(SolveStatus.NO_STEADY_STATE, self.t)

    @contextmanager
    def _settling(self, time: float) -> Iterator[None]:
        """A search for a steady state keeps no steps, and reports failures at `time`."""
        history, self.history = self.history, StepHistory()
        self.leftover = _SETTLED_SHARE * self.accuracy.rtol * self.accuracy.peak
        try:
            yield
        except SolveFailed as failure:
            blew_up = failure.status == SolveStatus.BLOW_UP
            status = SolveStatus.NO_STEADY_STATE if blew_up else failure.status
            raise SolveFailed(status, time) from None
        finally:
            self.history = history

    def _change(self, start: np.ndarray) -> float:
        size = (
            np.maximum(np.abs(self.y), _SETTLED_SHARE * self.accuracy.peak) + np.finfo(float).tiny
        )
        return float((np.abs(self.y - start) / size).max(initial=0.0))

    def _advance(self, times: np.ndarray, slots: np.ndarray = _NO_SLOTS) -> None:
        """Solve through `times`, doing deferred work on the way and before each of the `slots`."""
        done = 0
        while True:
            self._do_due_work()
            while done < len(times) and self.due(times[done]):
                if len(slots):
                    self._test()
                    self.history.add_instant(
                        slots[done], times[done], self.y, self.p, self._inflow()
                    )
                done += 1
            if done == len(times):
                return
            self._test()
            ends = [end for end, _, _ in self.infusions] + [work.time for work in self.deferred]
            ends += [firing.time for firing in self.queue.firings] if self.queue else []
            reached = stop = min([times[-1], *ends])
            segment = self._segment()
            try:
                reached, self.y = segment.solve(self.t, stop, self.y)
            finally:
                inside = slice(done, np.searchsorted(times, reached - SAME_TIME * abs(reached)))
                self.history.add_segment(
                    segment, reached, slots[inside], times[: len(slots)][inside]
                )
            self.t, self.y, done = reached, self.y.copy(), max(done, int(inside.stop))
            self.t = stop if self.due(stop) else reached
            self._begin_instant(segment)

    def _begin_instant(self, segment: SegmentSolver, elapsed: float = 0.0) -> None:
        self.starting = self.dosed = False
        if self.queue:
            before = self.queue.thresholds.sides
            sides = before if segment.sides is None else segment.sides
            if sides is not before:
                self.history.crossings.append(self.t)
            self.queue.begin_instant(sides, elapsed)

    def _segment(self, clock: float | None = None) -> SegmentSolver:
        settings = self.p.copy(), self._inflow(), self.queue.thresholds if self.queue else None
        return SegmentSolver(self.equations, self.accuracy, self.budget, *settings, clock)

    def _inflow(self) -> np.ndarray:
        inflow = np.zeros(len(self.y))
        for _, state, rate in self.infusions:
            inflow[state] += rate
        return inflow

    def _defer(self, time: float, row: int, do: Callable[[], None], is_row: bool = False) -> None:
        self.deferred.append(_Deferred(time, row, do, is_row))

    def _do_due_work(self) -> None:
        """In the order of the rows that it comes from."""
        while due := [work for work in self.deferred if self.due(work.time)]:
            self.deferred.remove(first := min(due, key=lambda work: work.row))
            first.do()
        self.infusions = [infusion for infusion in self.infusions if not self.due(infusion[0])]

    def _require(self, valid: bool) -> None:
        if not valid:
            raise SolveFailed(SolveStatus.INVALID_INPUT, self.t)
