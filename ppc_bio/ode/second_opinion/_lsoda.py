"""SciPy's LSODA, a step at a time.

`scipy.integrate.LSODA` takes the same steps, but its wrappers cost as much as the steps do. This
reads ODEPACK's work arrays as that class does, and a test compares the two.
"""

from collections.abc import Callable

import numpy as np
from scipy.integrate import ode

from ..._internals import odepack_integrator

# Places in ODEPACK's arrays of reals and of integers.
_LAST_TIME, _LAST_STEP, _NEXT_STEP, _HISTORY = 0, 10, 11, 20
_JACOBIANS, _LAST_ORDER, _NEXT_ORDER = 12, 13, 14
_TASK, _ONE_STEP_UP_TO_LAST_TIME = 2, 5


class Lsoda:
    """It is at the time `t` with the states `y`, on its way to `end`."""

    def __init__(
        self,
        rates: Callable,
        jacobian: Callable | None,
        t: float,
        y: np.ndarray,
        end: float,
        **options: float | np.ndarray,
    ) -> None:
        solver = ode(rates, jacobian).set_integrator("lsoda", **options).set_initial_value(y, t)
        self._core = core = odepack_integrator(solver)
        core.rwork[_LAST_TIME], core.call_args[_TASK] = end, _ONE_STEP_UP_TO_LAST_TIME
        self._functions = rates, jacobian or (lambda: None)
        self.t, self.y, self._end = t, y, end

    def step(self) -> bool:
        """Whether it could take a step."""
        # The routine writes over the states that it is given.
        y, t = self._core.run(*self._functions, self.y.copy(), self.t, self._end, (), ())
        if self._core.success:
            self.t, self.y = t, y
        return bool(self._core.success)

    @property
    def jacobians(self) -> int:
        return self._core.iwork[_JACOBIANS]

    def polynomial(self) -> tuple[float, np.ndarray]:
        """The last step as a scale, and for each state the powers of (time - `t`) / scale."""
        reals, integers, n = self._core.rwork, self._core.iwork, len(self.y)
        scale, order = reals.item(_NEXT_STEP), integers.item(_LAST_ORDER)
        powers = reals[_HISTORY : _HISTORY + (order + 1) * n].reshape(-1, n).copy()
        if integers.item(_NEXT_ORDER) < order:  # The term that is dropped has not been rescaled.
            powers[-1] *= (scale / reals[_LAST_STEP]) ** order
        return scale, powers.T
