"""One dose, or a course of equal doses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._values import as_value, is_random

# Doses that one subject may get in all, repeats included: one a minute for nearly two years.
MAX_DOSES = 1_000_000


class _Unstated(int):
    """A default that can be told from the same number given on purpose."""


_ONCE = _Unstated(1)


@dataclass(frozen=True, eq=False)
class Dose:
    """A bolus or an infusion into one state, given once or repeated.

    `amount`, `time`, `duration`, `rate` and `every` may each be a number, a model variable, or a
    vector over the ODE's `dims`.

    Parameters
    ----------
    state
        The state that receives the dose.
    amount
        How much each dose holds. A function `amount(t, y, p)` decides each dose when it is due.
    time
        When the first dose is given.
    duration, rate
        Give one of them for an infusion, and neither for a bolus.
    every
        The time between repeats.
    count
        The number of doses, the first included. `every` needs it, except at a steady state.
    steady_state
        If true, the states at `time` become those reached after endless doses `every` apart.
        `"add"` adds that steady state to the current states, as NONMEM's SS=2 does.

    Examples
    --------
    >>> import ppc_bio as ppc
    >>> week = ppc.Dose("depot", 100, every=12, count=14)
    >>> drip = ppc.Dose("central", 500, time=2, duration=0.5)
    >>> week.count, drip.duration
    (14, 0.5)
    """

    state: str
    amount: Any
    time: Any = 0
    duration: Any = None
    rate: Any = None
    every: Any = None
    count: Any = _ONCE
    steady_state: bool | str = False

    def __post_init__(self) -> None:
        if not isinstance(self.state, str):
            raise TypeError(
                f"A dose's first argument is the name of a state, not {self.state!r}, as in "
                f"Dose('depot', 100)."
            )
        if self.duration is not None and self.rate is not None:
            raise ValueError(f"{self.describe('duration')} and its rate are both given. Keep one.")
        if self.steady_state not in (False, True, "add"):
            raise ValueError(
                f"{self.describe('steady_state')} is {self.steady_state!r}. "
                f"Use True, False or 'add'."
            )
        if not callable(self.amount):
            check_range(self.amount, self.describe("amount"), "zero or more")
        elif self.steady_state:
            raise ValueError(
                f"{self.describe('amount')} is a function, but a steady state follows endless "
                "equal doses. Give the steady-state dose a fixed amount, and start a second Dose "
                "with the function one interval later."
            )
        check_range(self.time, self.describe("time"), "finite")
        for field in ("duration", "rate", "every"):
            if getattr(self, field) is not None:
                check_range(getattr(self, field), self.describe(field), "above zero")
        self._check_repeats()

    def describe(self, field: str) -> str:
        """How messages name one field of this dose."""
        return f"The `{field}` of the dose into {self.state!r}"

    def _check_repeats(self) -> None:
        if is_random(self.count):
            raise TypeError(
                f"{self.describe('count')} is a model variable, but must be fixed. For missed "
                f"doses, list each one, with its amount times a random indicator."
            )
        counts = as_value(self.count, self.describe("count")).data
        if not np.all((counts >= 1) & (counts <= MAX_DOSES) & (counts == np.round(counts))):
            raise ValueError(
                f"{self.describe('count')} is {self.count!r}. Expected a whole number from 1 to "
                f"the limit of {MAX_DOSES:,}."
            )
        constant_infusion = self.rate is not None and not is_random(self.amount)
        constant_infusion = constant_infusion and not np.any(getattr(self.amount, "m", self.amount))
        needs_interval = np.any(counts > 1) or (self.steady_state and not constant_infusion)
        if needs_interval and self.every is None:
            raise ValueError(
                f"{self.describe('every')} is missing. Repeated and steady-state doses need the "
                f"time between doses."
            )
        if self.every is not None and isinstance(self.count, _Unstated) and not self.steady_state:
            raise ValueError(
                f"{self.describe('count')} is missing, so `every` would repeat nothing. Give the "
                f"number of doses, as in count=14."
            )


def check_range(given: Any, what: str, expected: str) -> None:
    """Refuse fixed numbers that are not "finite", "zero or more" or "above zero".

    A random value outside the range fails its own draw instead.
    """
    if is_random(given):
        return
    values = as_value(getattr(given, "magnitude", given), what).data
    good = in_range(values, expected)
    if not good.all():
        wrong = values[~good].flat[0]
        negative = ", which is negative" if wrong < 0 and expected != "finite" else ""
        raise ValueError(f"{what} is {wrong:g}{negative}. It must be {expected}.")


def in_range(values: Any, expected: str) -> Any:
    """Which numbers are "finite", "zero or more" or "above zero"."""
    bounded = {"finite": True, "zero or more": values >= 0, "above zero": values > 0}[expected]
    return np.isfinite(values) & bounded
