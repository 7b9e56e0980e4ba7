"""One segment of a solve, between two doses, by SciPy's LSODA, restarted at every switch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._contract import SolveStatus
from ._accuracy import Accuracy
from ._dense_output import DenseOutput, DenseStep, turning_points
from ._evaluate import GraphFunction
from ._event_formulas import LEAD
from ._lsoda import Lsoda
from ._system import EventIndicators, ScipySystem, changes
from ._thresholds import Thresholds

# A state this share of its peak below zero is taken for round-off.
_OVERSHOOT = 1e-7
# A failure is a blow-up if the last slope, kept up, would multiply the states by this.
_EXPLOSIVE_RISE = 1e10
# A solve has stalled once this many steps move time by less than this share.
_STALL_WINDOW, _STALLED = 250, 1e-11
_WINDOW = 60
# That many switches in this share of a segment would use up any budget.
_CHATTER = 1e-6
# Work is counted in arithmetic operations of Python. These are the overheads.
_CALL, _STEP, _RESTART, _ARRAY_OPERATION = 50, 400, 5000, 40
_SEARCH_POINTS, _TURN_ROUNDS, _MOST_STEPS_UNSEARCHED = 32, 3, 128


class SolveFailed(Exception):
    def __init__(self, status: SolveStatus, time: float) -> None:
        self.status, self.time = status, time


@dataclass
class WorkLimit:
    """The work that is left."""

    work: float

    def spend(self, work: float, time: float) -> None:
        self.work -= work
        if self.work < 0:
            raise SolveFailed(SolveStatus.STEP_LIMIT, time)

    def charge_for_points(self, functions: GraphFunction | EventIndicators, points: int) -> None:
        """This never ends a solve, so that one which got through is not thrown away."""
        if functions.elementwise:
            self.work -= (functions.cost + 50) * (_ARRAY_OPERATION + points / 20)
        else:
            self.work -= (functions.cost + 4 * _CALL) * points


class SegmentSolver:
    """The equations with fixed parameters and infusions. With `clock`, time stands still there.

    A solve ends early where it crosses any of the `thresholds`, and leaves their new `sides`.
    """

    def __init__(
        self,
        equations: ScipySystem,
        accuracy: Accuracy,
        budget: WorkLimit,
        p: np.ndarray,
        inflow: np.ndarray,
        thresholds: Thresholds | None,
        clock: float | None = None,
    ) -> None:
        self.equations, self.accuracy, self.budget = equations, accuracy, budget
        self.p, self.inflow, self.clock = p, inflow, clock
        self.thresholds = thresholds
        self.steps: list[DenseStep] = []
        self.sides: np.ndarray | None = None
        # The three kinds of `_indicators`.
        n = len(thresholds.sides) if thresholds else 0
        self._past, self._written, self._own = slice(n), slice(n, 2 * n), slice(2 * n, None)

    def solve(self, start: float, end: float, y: np.ndarray) -> tuple[float, np.ndarray]:
        """The time reached, and the states. `steps` lead there, or as far as any `SolveFailed`."""
        self.accuracy.begin_at(y)
        times = [start]
        while times[-1] < end and self.sides is None:
            time, y = self._to_next_switch(times[-1], end, y)
            times.append(time)
            if (
                self.thresholds
                and self.sides is None
                and self._indicators_at(time, y)[self._past].any()
            ):
                # Only time and timers are clearly past at once. The next test finds which.
                lead, last = min(LEAD * abs(time), max(end - time, 0)), self.steps[-1]
                self.sides, times[-1] = self.thresholds.sides, time + lead
                y = last.states(last.end + lead)
            if len(times) > _WINDOW and time - times[-_WINDOW] < _CHATTER * (end - start):
                raise SolveFailed(SolveStatus.STEP_LIMIT, time)
        return min(times[-1], end), y

    def _to_next_switch(self, origin: float, end: float, y: np.ndarray) -> tuple[float, np.ndarray]:
        indicators, n_steps = self._indicators_at(origin, y), len(self.steps)
        held = indicators[self._own][: len(self.equations.indicators.switches), 0].tolist()
        indicators[self._past] = False
        for steps in self._in_runs(self._stepping(origin, 0.0, end - origin, y, held)):
            found = self._first_change(steps, indicators)
            if found is None:
                self.steps += steps
                continue
            index, elapsed, changed = found
            last = steps[index]._replace(end=elapsed)
            if self.thresholds and not changed[self._past.stop :].any():
                # The states have come clear of a threshold that they met at the origin.
                crossed, written = changed[self._past], indicators[self._written, 0]
                self.sides = np.where(crossed, written, self.thresholds.sides)
                del self.steps[n_steps:]
                return origin, y
            self.steps += steps[:index]
            # Time moves on, however little, so that a switch at the very start is passed.
            time = max(origin + elapsed, np.nextafter(origin, np.inf))
            at_a_turn = changed[self._own][len(held) :].any()
            if at_a_turn and last.end - last.start > _STALLED * last.end:
                return time, self._retaken(last, held)
            self.steps.append(last)
            return time, last.states(last.end)
        return end, self.steps[-1].states(self.steps[-1].end)

    def _retaken(self, step: DenseStep, held: list[float]) -> np.ndarray:
        """Integrate a step again, since it may have stepped over the side of a narrow peak."""
        y = step.states(step.end)
        again = list(
            self._stepping(step.origin, step.start, step.end, step.states(step.start), held)
        )
        closer = again[-1].states(again[-1].end)
        same = np.abs(closer - y) <= 100 * (self.accuracy.rtol * np.abs(y) + self.accuracy.atol)
        self.steps += again
        # The first answer is known to lie past the change.
        return y if same.all() else closer

    def _in_runs(self, steps: Iterator[DenseStep]) -> Iterator[list[DenseStep]]:
        """Steps in growing batches. Those before a failure come too: a switch may avert it."""
        run: list[DenseStep] = []
        length = 16
        try:
            for step in steps:
                run.append(step)
                if len(run) == length:
                    yield run
                    run, length = [], min(2 * length, _MOST_STEPS_UNSEARCHED)
        except SolveFailed:
            yield from [run] * bool(run)
            raise
        yield from [run] * bool(run)

    def _indicators(self, t: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether the states are clearly past each threshold, its side, and the equations' own."""
        indicators = self.equations.indicators
        if not indicators.any:
            return np.empty((0, len(t)))
        self.budget.charge_for_points(indicators, len(t))
        t = t if self.clock is None else np.full_like(t, self.clock)
        own = indicators.along(t, self.accuracy.without_round_off(y), self.p)
        if not self.thresholds:
            return own
        self.budget.charge_for_points(self.thresholds.comparisons, 3 * len(t))
        written, past = self.thresholds.along(t, y, self.p)
        return np.vstack([past, written, own])

    def _indicators_at(self, t: float, y: np.ndarray) -> np.ndarray:
        return self._indicators(np.array([t]), y[:, None])

    def _first_change(
        self, steps: list[DenseStep], indicators: np.ndarray
    ) -> tuple[int, float, np.ndarray] | None:
        """The step and the elapsed time just after the first change, and the changed indicators."""
        if not self.equations.indicators.any:
            return None
        dense = DenseOutput(steps)
        positions = dense.mesh(4)
        t, y = dense.at(positions)
        # A state may pass a threshold and come back between two points.
        for _ in range(_TURN_ROUNDS):
            state, point, bend, beside = turning_points(y, np.diff(positions // 2) == 0)
            matters = np.abs(bend) > 1e-6 * np.abs(y[state, point]) + self.accuracy.atol[state]
            if not len(cells := np.unique(beside[:, matters])):
                break
            positions = np.union1d(
                positions, np.linspace(positions[cells], positions[cells + 1], 9)
            )
            t, y = dense.at(positions)
        changed = changes(indicators, self._indicators(t, y))[:, 1:]
        if not changed.any():
            return None
        at = changed.any(axis=0).argmax()
        index, (left, right) = dense.elapsed(positions[at : at + 2])
        step, which = steps[index[1]], changed[:, at]
        if not which[self._past.stop :].any():
            return index[1], right, which  # When the states came clear does not matter.
        while right - left > 2 * np.spacing(abs(step.origin) + right) + 1e-20 * step.end:
            inner = np.linspace(left, right, _SEARCH_POINTS)
            changed = changes(indicators, self._indicators(step.origin + inner, step.states(inner)))
            at = 1 + np.r_[changed.any(axis=0)[1:-1], True].argmax()
            left, right = inner[at - 1 : at + 1]
            which = changed[:, at] if changed[:, at].any() else which
        return index[1], right, which

    def _stepping(
        self, origin: float, start: float, end: float, y: np.ndarray, held: list[float]
    ) -> Iterator[DenseStep]:
        """LSODA's steps, in time since `origin`. One that meets NaN is taken again, shorter."""
        if not y.size:
            yield DenseStep(origin, start, end, 0.0, 1.0, y[:, None])
            return
        origin, start, end = float(origin), float(start), float(end)  # NumPy's are slower.
        rhs, accuracy = _RightHandSide(self, origin, held), self.accuracy
        first_step, taken, checkpoint = None, 0, start
        while start < end:
            self.budget.spend(_RESTART, origin + start)
            solver, first_step = rhs.solver(start, end, y, first_step), None
            step_size, jacobians = 0.0, 0
            while start < end and first_step is None:
                stalled = not solver.step() or solver.t == start
                taken += 1
                if rhs.undefined_at is not None:
                    first_step = (rhs.undefined_at - start) / 10
                    if not (stalled := first_step <= _STALLED * (start or 1e-9 * end)):
                        break
                elif taken % _STALL_WINDOW == 0:
                    stalled, checkpoint = stalled or start - checkpoint <= _STALLED * start, start
                if stalled:
                    if not accuracy.give_up_tails():
                        raise rhs.failure(start, end)
                    first_step = None
                    break
                yield DenseStep(origin, start, solver.t, solver.t, *solver.polynomial())
                taken_size, start, y = solver.t - start, solver.t, solver.y
                self.budget.spend(_STEP + rhs.work, origin + start)
                rhs.work, rhs.start = 0, y
                if taken % _WINDOW == 0:
                    # LSODA can stick at one small step of its non-stiff method, until a restart.
                    steady = abs(taken_size - step_size) < 1e-4 * step_size
                    stuck = steady and solver.jacobians == jacobians
                    step_size, jacobians = taken_size, solver.jacobians
                    if accuracy.tails_cost_too_much(_WINDOW) or stuck:
                        first_step = step_size * (30 if stuck else 1)


class _RightHandSide:
    """The derivatives as LSODA calls them. Where they are undefined it says so, and gives zeros."""

    def __init__(self, segment: SegmentSolver, origin: float, held: list[float]) -> None:
        functions = segment.equations.held_derivatives
        self._has_jacobian, self._cost = functions.elementwise, functions.cost + _CALL
        self._function, self._jacobian = functions.at(segment.p), functions.jacobian_at(segment.p)
        self._origin, self._clock, self._held = origin, segment.clock, held
        self._inflow = segment.inflow if segment.inflow.any() else None
        self._accuracy = segment.accuracy
        self._paces = np.where(segment.equations.events.timers, 1, segment.accuracy.pace)
        self._latest: list = [0.0]
        self.start = segment.inflow  # The states at the start of the step, once there is one.
        self.undefined_at: float | None = None
        self.work = 0.0

    def __call__(self, elapsed: float, y: np.ndarray) -> np.ndarray | list:
        pace = self._accuracy.pace
        self.work += self._cost
        values = self._function(self._time(pace * elapsed), y, self._held)
        if not math.isfinite(sum(values)):
            values = self._at_zero(self._time(elapsed), y)
            if not math.isfinite(sum(values)):
                self.undefined_at = min(elapsed, self.undefined_at or math.inf)
                return np.zeros_like(y)
        self._latest = values
        rates = values if self._inflow is None else self._inflow + values
        return rates if pace == 1 else self._paces * rates

    def _at_zero(self, t: float, y: np.ndarray) -> list:
        """The derivatives with states clipped at zero, where a step or round-off overshot it."""
        noise = _OVERSHOOT * self._accuracy.peak
        passed = (y < 0) & (self.start > -noise)
        values = self._function(t, np.where(passed, 0.0, y), self._held)
        if (np.array(values)[passed] >= 0).all():
            return values
        return self._function(t, np.where((y < 0) & (y > -noise), 0.0, y), self._held)

    def _jacobian_at(self, elapsed: float, y: np.ndarray) -> np.ndarray:
        self.work += 6 * self._cost + len(y) ** 2 / 10 + len(y) ** 3 / 500
        return self._jacobian(self._time(elapsed), y, self._held)

    def _time(self, elapsed: float) -> float:
        return self._origin + elapsed if self._clock is None else self._clock

    def solver(self, start: float, end: float, y: np.ndarray, first_step: float | None) -> Lsoda:
        rtol, atol = self._accuracy.rtol, self._accuracy.atol
        self.undefined_at, self.start = None, y
        if first_step is None:
            # LSODA's own first step ignores stiffness, and it starts with its non-stiff method.
            speed = np.max(np.abs(self(start, y)) / (rtol * np.abs(y) + atol)) * math.sqrt(rtol)
            first_step = max(1 / (1e6 / (end - start) + speed), 1e-250, 16 * np.spacing(start))
        jacobian = self._jacobian_at if self._has_jacobian else None
        options = {"rtol": rtol, "atol": atol, "first_step": min(first_step, end - start)}
        return Lsoda(self.__call__, jacobian, start, y, end, **options)

    def failure(self, elapsed: float, end: float) -> SolveFailed:
        undefined = self.undefined_at is not None
        status = SolveStatus.UNDEFINED_EQUATIONS if undefined else SolveStatus.STEP_LIMIT
        rise = max(map(abs, self._latest)) * end
        exploded = rise > _EXPLOSIVE_RISE * self._accuracy.peak.max()
        exploded |= np.abs(self.start).max() > 1e300
        return SolveFailed(SolveStatus.BLOW_UP if exploded else status, self._origin + elapsed)
