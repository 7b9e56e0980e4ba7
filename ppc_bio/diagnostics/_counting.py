"""From counts of draws to probabilities, intervals and verdicts."""

import math
from dataclasses import dataclass
from typing import Literal

from scipy.special import betaincinv, ndtri

type Verdict = Literal["pass", "fail", "undecided"]

TAIL = 0.025
# "Probably settled" means that four reruns in five would reach a verdict.
POWER = 0.8


@dataclass(frozen=True)
class Count:
    """How many of all `draws` did something, and for how many a failure left that unknown."""

    hits: int
    unknown: int
    draws: int

    @property
    def probability(self) -> float:
        return self.hits / self.draws

    @property
    def mcse(self) -> float:
        return math.sqrt(self.probability * (1 - self.probability) / self.draws)

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Clopper–Pearson interval, whose upper end counts unknown draws as hits."""
        most = self.hits + self.unknown
        low = betaincinv(self.hits, self.draws - self.hits + 1, TAIL) if self.hits else 0.0
        high = betaincinv(most + 1, self.draws - most, 1 - TAIL) if most < self.draws else 1.0
        return float(low), float(high)

    def verdict(self, tolerate: float) -> Verdict:
        if tolerate == 0:
            return "fail" if self.hits else "undecided" if self.unknown else "pass"
        low, high = self.interval
        return "pass" if high <= tolerate else "fail" if low > tolerate else "undecided"

    def draws_to_settle(self, tolerate: float) -> int | None:
        """The draws that would probably settle an undecided check; None if no number would."""
        least, most = self.probability, (self.hits + self.unknown) / self.draws
        if least <= tolerate <= most:
            return None
        share = least if least > tolerate else most
        spread = ndtri(1 - TAIL) * math.sqrt(tolerate * (1 - tolerate))
        spread += ndtri(POWER) * math.sqrt(share * (1 - share))
        needed = max((spread / (share - tolerate)) ** 2, 1.5 * self.draws)
        step = 10 ** max(0, math.floor(math.log10(needed)) - 1)
        return math.ceil(needed / step) * step
