"""One smooth stretch of a solve, by SciPy's LSODA, within a budget of work."""

import contextlib
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from ..._contract import SolveStatus

# Errors below this share of a state's peak are measured against the peak, not the state.
_FLOOR, _POPULATION_FLOOR = 1e-4, 1e-40
# A state this share of its peak below zero is taken for round-off.
_OVERSHOOT = 1e-7
# A failure is a blow-up if the last slope, kept up, would multiply the states by this.
_EXPLOSIVE_RISE = 1e10
# A solve has stalled once this many evaluations move time by less than this share.
_STALL_WINDOW, _STALLED = 500, 1e-11
_MOST_STEPS = 2**31 - 1


class SolveFailed(Exception):
    """A solve that ended early. `reached` holds the states at the times that it did reach."""

    def __init__(self, status: SolveStatus, time: float) -> None:
        self.status, self.time = status, time
        self.reached = np.empty((0, 0))


@dataclass
class Budget:
    """The evaluations of the equations that are left."""

    evaluations: float


class Integrator:
    """Solves stretches for one unit, and remembers how large each state has been."""

    def __init__(self, coupled: np.ndarray, rtol: float, budget: Budget) -> None:
        self.coupled, self.peak = coupled, np.zeros(len(coupled))
        self.rtol, self.budget = rtol, budget

    def defined(self, function: Callable, t: float, y: np.ndarray, p: np.ndarray | tuple) -> list:
        """`function(t, y, p)`, with round-off below zero removed if it gives no number."""
        values = function(t, y, p)
        if math.isfinite(sum(values)):
            return values
        round_off = (y < 0) & (y > -_OVERSHOOT * self.peak)
        return function(t, np.where(round_off, 0.0, y), p)

    def defined_slope(
        self, derivatives: Callable, start: np.ndarray, p: tuple, t: float, y: np.ndarray
    ) -> list:
        """Like `defined`, but a trial step may also pass a zero that the solution only touches."""
        values = derivatives(t, y, p)
        if math.isfinite(sum(values)):
            return values
        passed = (y < 0) & (start > -_OVERSHOOT * self.peak)
        at_zero = derivatives(t, np.where(passed, 0.0, y), p)
        touches = (np.array(at_zero)[passed] >= 0).all() and math.isfinite(sum(at_zero))
        return at_zero if touches else self.defined(derivatives, t, y, p)

    def _floors(self, slope: Callable, t: float, scale: np.ndarray) -> np.ndarray:
        """A population that grows in proportion to itself can recover from almost nothing."""
        floors = np.full(len(scale), _FLOOR)
        for state in np.flatnonzero(self.coupled):
            if slope(t, np.where(np.arange(len(scale)) == state, 0.0, scale))[state] == 0:
                floors[state] = _POPULATION_FLOOR
        return floors

    def solve(self, slope: Callable, y: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The states at `times[1:]`, from `y` at `times[0]`, where `slope(t, y)` is y'."""
        if not y.size:
            return np.empty((len(times) - 1, 0))
        self.peak = np.maximum(self.peak, np.abs(y))
        scale, seen = self._guess_scale(slope, y, times), self.peak
        self.peak = np.where(seen > 0, seen, scale)  # `defined` needs a size for every state.
        try:
            states = self._lsoda(slope, y, times, scale)
        except SolveFailed as failure:
            failure.reached = self._before(failure.time, slope, y, times, scale)
            raise
        peak = np.maximum(seen, np.abs(states).max(axis=0))
        if ((peak > 0) & (peak < _FLOOR * scale)).any():
            states = self._lsoda(slope, y, times, np.where(peak > 0, peak, scale))
        self.peak = peak
        return states

    def _guess_scale(self, slope: Callable, y: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each state's peak so far, or for one that was always zero, the least size in sight."""
        if self.peak.all():
            return self.peak
        sizes = np.concatenate([self.peak, np.abs(slope(times[0], y)) * (times[-1] - times[0])])
        least = sizes[sizes > 0].min() if (sizes > 0).any() else 1.0
        return np.where(self.peak > 0, self.peak, 1e-2 * least)

    def _before(
        self, end: float, slope: Callable, y: np.ndarray, times: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        """Solve again up to the last time before a failure, which spoils all of odeint's rows."""
        early = times[times < end]
        if len(early) > 1:
            with contextlib.suppress(SolveFailed):
                return self._lsoda(slope, y, early, scale)
        return np.empty((0, len(y)))

    def _lsoda(
        self, slope: Callable, start: np.ndarray, times: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        watched = _Watched(slope, self.budget, times[0], times[-1])
        try:
            with warnings.catch_warnings(action="error", category=ODEintWarning):
                return odeint(
                    watched,
                    start,
                    times - times[0],
                    tfirst=True,
                    rtol=self.rtol,
                    atol=self.rtol * self._floors(slope, times[0], scale) * scale,
                    tcrit=[times[-1] - times[0]],
                    mxstep=_MOST_STEPS,
                )[1:]
        except (SolveFailed, ODEintWarning) as error:
            status = error.status if isinstance(error, SolveFailed) else SolveStatus.STEP_LIMIT
            rise = watched.steepness * (times[-1] - times[0])
            if self.budget.evaluations >= 0 and rise > _EXPLOSIVE_RISE * scale.max():
                status = SolveStatus.BLOW_UP
            raise SolveFailed(status, watched.time) from None


class _Watched:
    """The slope as LSODA calls it, by time since `start`. It ends a solve that goes nowhere."""

    def __init__(self, slope: Callable, budget: Budget, start: float, end: float) -> None:
        self.slope, self.budget, self.start, self.time = slope, budget, start, start
        # The ends are approached from inside, as the equations may jump there.
        margin = min(4 * np.spacing(max(abs(start), abs(end))), (end - start) / 4)
        self.first, self.last = start + margin, end - margin
        self.latest: list = [0.0]
        self.checkpoint = -math.inf

    @property
    def steepness(self) -> float:
        return max(map(abs, self.latest))

    def __call__(self, elapsed: float, y: np.ndarray) -> list:
        self.time = t = min(max(self.start + elapsed, self.first), self.last)
        self.budget.evaluations = left = self.budget.evaluations - 1
        if left < 0:
            raise SolveFailed(SolveStatus.STEP_LIMIT, t)
        if left % _STALL_WINDOW < 1:
            if abs(elapsed - self.checkpoint) <= _STALLED * elapsed:
                raise SolveFailed(SolveStatus.STEP_LIMIT, t)
            self.checkpoint = elapsed
        values = self.slope(t, y)
        if not math.isfinite(sum(values)):
            raise SolveFailed(SolveStatus.UNDEFINED_EQUATIONS, t)
        self.latest = values
        return values
