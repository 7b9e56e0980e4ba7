"""How accurately to solve, and how hard to try."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# The steps of a small system are cheap, so by default it may take more of them.
_SMALL_SYSTEM, _STEPS_IF_SMALL, _STEPS_IF_LARGE = 10, 100_000, 50_000
TIGHTEST_RTOL = 1e-13
# Without atol, a state that rises steeply from zero may be scaled by this share of the largest
# state, and a sensitivity by that share.
_STARTUP_SHARE, _STARTUP_SHARE_OF_SENSITIVITIES = 1e-12, 1e-6


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: tuple[float, ...] | None
    max_steps: int

    @classmethod
    def checked(
        cls, rtol: float, atol: ArrayLike | None, max_steps: int | None, n_states: int
    ) -> "Tolerance":
        if not TIGHTEST_RTOL <= rtol < 1:
            raise ValueError(f"rtol is {rtol}. Give a number from {TIGHTEST_RTOL} to below 1.")
        if max_steps is None:
            max_steps = _STEPS_IF_SMALL if n_states <= _SMALL_SYSTEM else _STEPS_IF_LARGE
        if not 1 <= max_steps <= 1e15:
            raise ValueError(f"max_steps is {max_steps}. Give a whole number from 1 to 1e15.")
        if atol is None:
            return cls(float(rtol), None, int(max_steps))
        each = np.asarray(atol, dtype=float)
        if each.shape not in ((), (n_states,)) or not np.all((each >= 0) & (each < np.inf)):
            raise ValueError(
                f"atol is {atol}. Give None, or a finite number of at least 0, or one for each "
                f"of the {n_states} states."
            )
        return cls(float(rtol), tuple(np.broadcast_to(each, n_states).tolist()), int(max_steps))

    def tightened(self) -> "Tolerance":
        atol = None if self.atol is None else tuple(each / 1000 for each in self.atol)
        return Tolerance(max(self.rtol / 1000, TIGHTEST_RTOL), atol, 3 * self.max_steps)

    def settings(self, n_states: int, copies: int) -> dict[str, Any]:
        """The stepper's fields. A state whose atol is 0 is scaled as if it had none."""
        atol = np.zeros(n_states) if self.atol is None else np.array(self.atol)
        sensitivities = n_states * (copies - 1)
        return {
            "rtol": self.rtol,
            # A decay over fewer e-folds a step does not limit an ordinary step.
            "least_folds": self.rtol ** (1 / 6),
            "relative": not atol.all() or copies > 1,
            "max_steps": self.max_steps,
            "atol": np.r_[atol, np.zeros(sensitivities)],
            "startup_share": np.r_[
                np.where(atol > 0, 0, _STARTUP_SHARE),
                np.full(sensitivities, _STARTUP_SHARE_OF_SENSITIVITIES),
            ],
        }
