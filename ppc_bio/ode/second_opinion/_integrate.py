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
_FLOOR = 1e-4
_EXPLOSIVE_GROWTH = 1e6
# A solve has stalled once this many evaluations move time by less than this share.
_STALL_WINDOW, _STALLED = 500, 1e-11
_LONGEST_STEPS = 2**31 - 1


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

    def __init__(self, n_states: int, rtol: float, budget: Budget) -> None:
        self.peak = np.zeros(n_states)
        self.rtol, self.budget = rtol, budget

    def defined(self, function: Callable, t: float, y: np.ndarray, p: np.ndarray) -> list:
        """`function(t, y, p)`, with round-off below zero removed if it gives no number."""
        values = function(t, y, p)
        if math.isfinite(sum(values)):
            return values
        round_off = (y < 0) & (y > -self.rtol * self.peak)
        return function(t, np.where(round_off, 0.0, y), p)

    def solve(self, slope: Callable, y: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The states at `times[1:]`, from `y` at `times[0]`, where `slope(t, y)` is y'."""
        if not y.size:
            return np.empty((len(times) - 1, 0))
        self.peak = np.maximum(self.peak, np.abs(y))
        scale = self._guess_scale(slope, y, times)
        try:
            states = self._lsoda(slope, y, times, scale)
        except SolveFailed as failure:
            failure.reached = self._before(failure.time, slope, y, times, scale)
            raise
        peak = np.maximum(self.peak, np.abs(states).max(axis=0))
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
        origin, length, budget = times[0], times[-1] - times[0], self.budget
        # The ends are approached from inside, as the equations may jump there.
        margin = min(4 * np.spacing(np.abs(times[[0, -1]]).max()), length / 4)
        first, last = origin + margin, times[-1] - margin
        self.peak = np.maximum(self.peak, _FLOOR * scale * (self.peak == 0))
        latest, watched = [origin, start], [-np.inf]

        def counted(elapsed: float, y: np.ndarray) -> list:
            t = min(max(origin + elapsed, first), last)
            budget.evaluations -= 1
            if budget.evaluations < 0:
                raise SolveFailed(SolveStatus.STEP_LIMIT, t)
            values = slope(t, y)
            if not math.isfinite(sum(values)):
                raise SolveFailed(SolveStatus.UNDEFINED_EQUATIONS, t)
            if budget.evaluations % _STALL_WINDOW < 1:
                if abs(elapsed - watched[0]) <= _STALLED * elapsed:
                    raise SolveFailed(SolveStatus.STEP_LIMIT, t)
                watched[0] = elapsed
            latest[:] = t, y.copy()
            return values

        try:
            with warnings.catch_warnings(action="error", category=ODEintWarning):
                return odeint(
                    counted,
                    start,
                    times - origin,
                    tfirst=True,
                    rtol=self.rtol,
                    atol=self.rtol * _FLOOR * scale,
                    tcrit=[length],
                    mxstep=_LONGEST_STEPS,
                )[1:]
        except (SolveFailed, ODEintWarning) as error:
            time, y = latest
            if np.abs(y).max() > _EXPLOSIVE_GROWTH * scale.max():
                out_of_work = budget.evaluations < 0
                if not out_of_work or np.abs(y).max() > 1e100:
                    raise SolveFailed(SolveStatus.BLOW_UP, time) from None
            if isinstance(error, SolveFailed):
                raise
            raise SolveFailed(SolveStatus.STEP_LIMIT, time) from None
