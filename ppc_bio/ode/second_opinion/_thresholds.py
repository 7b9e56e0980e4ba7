"""Which side of each threshold in the triggers' conditions the solution is on."""

import numpy as np

from ._accuracy import Accuracy
from ._event_formulas import EventFormulas
from ._system import changes

# A state has crossed a threshold once it is past it by one to two times this many tolerances.
_NOISE = 3


class Thresholds:
    """A comparison keeps its side until the states are clear of its threshold.

    So a state that rests on one does not cross it. A timer has no noise, nor has a state that
    still has the value that it was given.
    """

    def __init__(
        self, formulas: EventFormulas, accuracy: Accuracy, t: float, y: np.ndarray, p: np.ndarray
    ) -> None:
        self.comparisons, self._accuracy, self.given = formulas.comparisons, accuracy, y.copy()
        # Unequal shares of alternating sign, which no formula cancels.
        index = np.arange(len(y))[:, None]
        self._shares = _NOISE * (-1.0) ** index * (1 + 0.618 * index % 1)
        self._shares[formulas.timers] = 0
        self.sides = self.as_written(t, y, p)

    def as_written(self, t: float, y: np.ndarray, p: np.ndarray) -> np.ndarray:
        return np.array(self.comparisons.at(p)(t, y), float)

    def along(self, t: np.ndarray, y: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The comparisons as written, and which have clearly left their side, at each point."""
        tolerance = self._accuracy.rtol * np.abs(y) + self._accuracy.atol[:, None]
        noise = self._shares * tolerance * (y != self.given[:, None])
        around = np.hstack([y, y + noise, y - noise])
        values = np.array(np.hsplit(self.comparisons.along(np.tile(t, 3), around, p), 3))
        return values[0], changes(self.sides[:, None], values).all(axis=0)

    def update(self, t: float, y: np.ndarray, p: np.ndarray) -> np.ndarray:
        """Take the side of each comparison that is clearly past, and say which those were."""
        written, past = (each[:, 0] for each in self.along(np.array([t]), y[:, None], p))
        self.sides = np.where(past, written, self.sides)
        return past
