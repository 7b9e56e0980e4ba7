"""A freed hyperparameter as unconstrained coordinates, which are zero at its old value."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit, logit

from ...sampling import Hyperparameter
from ...sampling._hyperparameters import Key

# A longer vector moves as a whole, since each coordinate costs a run of the model.
MOST_SEPARATE = 12
LARGEST_LOG_FACTOR = 40
_HUGE = 1e299


@dataclass(frozen=True, eq=False)
class Knob:
    """Each coordinate sets one number: an element, or the factor or shift of all of them.

    A coordinate of 1 moves its setting by `unit` along the `link`. No setting is below `floor`,
    and a logit runs from there to 1.
    """

    key: Key
    old: np.ndarray
    link: Literal["linear", "log", "logit"]
    together: bool
    unit: np.ndarray
    floor: float = -np.inf
    sums_to_one: bool = False

    @classmethod
    def of(cls, key: Key, free: Hyperparameter, not_negative: bool, signed: bool) -> "Knob":
        """A `not_negative` variable stays so, and only `signed` Data may pass through zero."""
        old, name = free.value.astype(float), key[1].partition("[")[0]
        is_matrix = name in ("cov", "scale", "chol", "tau") and free.low < 0
        together, link, floor = old.size > MOST_SEPARATE or is_matrix, "linear", -np.inf
        if free.family == "Data":
            link = "log" if old.any() and not signed else "linear"
        elif free.high < _HUGE and not together:
            link, floor = "logit", free.low
        elif free.low >= 0 or is_matrix or (not_negative and name == "upper"):
            link = "log"
        elif not_negative and name == "lower" and not together:
            floor = 0
        sizes = np.abs(old).max(keepdims=True) if together else np.abs(old)
        unit = np.where((sizes > 0) & (link == "linear"), sizes, 1).ravel()
        weights = name in ("p", "w") and free.low == 0 and free.high > 1
        return cls(key, old, link, together, unit, floor, weights)  # type: ignore[arg-type]

    @property
    def size(self) -> int:
        return len(self.unit)

    @cached_property
    def start(self) -> np.ndarray:
        """The settings of the old value."""
        return np.array([float(self.link == "log")]) if self.together else self.old.ravel()

    @property
    def limits(self) -> np.ndarray:
        """The lowest and the highest of each coordinate."""
        if self.link == "linear":
            return np.array([(self.floor - self.start) / self.unit, np.full(self.size, np.inf)])
        return np.outer([-1, 1], LARGEST_LOG_FACTOR / self.unit)

    def _logit(self, settings: np.ndarray) -> np.ndarray:
        return logit((settings - self.floor) / (1 - self.floor))

    def settings(self, coordinates: np.ndarray) -> np.ndarray:
        step = coordinates * self.unit
        if self.link == "logit":
            return self.floor + (1 - self.floor) * expit(self._logit(self.start) + step)
        return self.start + step if self.link == "linear" else self.start * np.exp(step)

    @np.errstate(all="ignore")
    def coordinates(self, settings: np.ndarray) -> np.ndarray:
        if self.link == "logit":
            step = self._logit(settings) - self._logit(self.start)
        else:
            step = settings - self.start if self.link == "linear" else np.log(settings / self.start)
        return np.where(settings == self.start, 0, step / self.unit)

    def value(self, settings: np.ndarray) -> np.ndarray:
        """The hyperparameter, after any leading axes of the settings."""
        old = self.old.ravel()
        if self.together:
            settings = old * settings if self.link == "log" else old + settings
        value = settings.reshape(settings.shape[:-1] + self.old.shape)
        return value / value.sum(-1, keepdims=True) if self.sums_to_one else value

    def tidy_settings(self, coordinates: np.ndarray) -> np.ndarray:
        """Without the round-off of the link, so that a rounded setting is that very number."""
        tidy = [float(f"{setting:.12g}") for setting in self.settings(coordinates)]
        return np.where(coordinates == 0, self.start, tidy)

    def tidy_value(self, coordinates: np.ndarray) -> np.ndarray:
        if not coordinates.any():
            return self.old
        value = self.value(self.tidy_settings(coordinates))
        if self.sums_to_one:
            value = np.vectorize(lambda share: float(f"{share:.3g}"))(value)
            largest = np.arange(value.shape[-1]) == value.argmax(-1, keepdims=True)
            value += largest * (1 - value.sum(-1, keepdims=True))
        return value

    def rounded(self, coordinates: np.ndarray, play: np.ndarray) -> np.ndarray:
        """With the fewest digits in each setting that leave its coordinate within `play`."""
        exact, best = self.settings(coordinates), coordinates.copy()
        for digits in range(11, 0, -1):
            short = self.coordinates(np.array([float(f"{x:.{digits}g}") for x in exact]))
            best = np.where(abs(short - coordinates) <= play, short, best)
        return np.where(abs(coordinates) <= play, 0, best)
