"""From counts of draws to probabilities, intervals and verdicts."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from scipy.special import betaincinv, ndtri

type Verdict = Literal["pass", "fail", "undecided"]

TAIL = 0.025
# "Probably settled" means that four reruns in five would reach a verdict.
POWER = 0.8


@dataclass(frozen=True)
class Count:
    """How many of all `draws` did something, and for how many a failure left that unknown.

    Each end of the interval may miss with probability `tail`. Each draw is worth `efficiency`
    independent ones.
    """

    hits: int
    unknown: int
    draws: int
    tail: float = TAIL
    efficiency: float = 1.0

    def of(self, hits: int, unknown: int = 0, draws: int | None = None) -> "Count":
        """Another count among the same draws, or among some of them."""
        draws = self.draws if draws is None else draws
        return replace(self, hits=int(hits), unknown=int(unknown), draws=int(draws))

    @property
    def probability(self) -> float:
        return self.hits / self.draws

    @property
    def effective_draws(self) -> float:
        return self.efficiency * self.draws

    @property
    def mcse(self) -> float:
        return math.sqrt(self.probability * (1 - self.probability) / self.effective_draws)

    @property
    def interval(self) -> tuple[float, float]:
        """The Clopper–Pearson interval, whose upper end counts unknown draws as hits.

        Correlated draws count as their effective number, as in Korn and Graubard's interval.
        """
        least, most, draws = (
            self.efficiency * n for n in (self.hits, self.hits + self.unknown, self.draws)
        )
        low = betaincinv(least, draws - least + 1, self.tail) if least else 0.0
        high = betaincinv(most + 1, draws - most, 1 - self.tail) if most < draws else 1.0
        return float(low), float(high)

    def verdict(self, tolerate: float) -> Verdict:
        if tolerate == 0:
            return "fail" if self.hits else "undecided" if self.unknown else "pass"
        low, high = self.interval
        return "pass" if high <= tolerate else "fail" if low > tolerate else "undecided"

    def stays_open(self, tolerate: float) -> bool:
        """Whether the unknown draws keep the verdict undecided, however many draws are made."""
        if tolerate == 0:
            return self.verdict(0) == "undecided"
        fewest, most = self.of(self.hits), self.of(self.hits + self.unknown)
        return fewest.verdict(tolerate) == "pass" and most.verdict(tolerate) == "fail"

    def draws_to_settle(self, tolerate: float) -> int | None:
        """The draws that would probably settle an undecided check; None if no number would."""
        least, most = self.probability, (self.hits + self.unknown) / self.draws
        if least <= tolerate <= most:
            return None
        share = least if least > tolerate else most
        spread = ndtri(1 - TAIL) * math.sqrt(tolerate * (1 - tolerate))
        spread += ndtri(POWER) * math.sqrt(share * (1 - share))
        needed = max((spread / (share - tolerate)) ** 2 / self.efficiency, 1.5 * self.draws)
        step = 10 ** max(0, math.floor(math.log10(needed)) - 1)
        return math.ceil(needed / step) * step
