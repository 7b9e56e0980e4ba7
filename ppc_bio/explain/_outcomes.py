"""Which draws violated, and how they are shared between finding a rule and measuring it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..diagnostics import Count, Margins
from ..run.record import Results, Row

# With fewer violating draws, or fine ones, no rule can be both fitted and measured.
FEWEST = 15
FITTED_DRAWS = 6000
# A rare outcome gets at least this many of the fitted draws, where it has them.
FITTED_RARE = 1000
HELD_OUT_EVERY = 3


class Sample(NamedTuple):
    """Numbered draws, whether each violated, and how many draws of the run each stands for."""

    draws: np.ndarray
    hit: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Outcomes:
    """The numbers of violating, fine and unknown draws: a fair sample of each kind.

    `count` covers the whole run. `apart` are the violating draws that were kept apart with every
    parameter. Where failures are explained, a failed draw takes the place of a violating one.
    `margins` gives those of numbered draws: of the first `graded`, and of those kept apart.
    """

    hits: np.ndarray
    fine: np.ndarray
    unknown: np.ndarray
    count: Count
    apart: np.ndarray
    margins: Callable[[np.ndarray], Margins] | None = None
    graded: int = 0
    from_chains: bool = False

    @property
    def total_fine(self) -> int:
        return self.count.draws - self.count.hits - self.count.unknown

    @property
    def rarest(self) -> int:
        return min(len(self.hits), len(self.fine))

    def within(self, kept: int) -> "Outcomes":
        """Those whose parameters are known, when only the first `kept` draws have them all."""
        return replace(
            self,
            hits=self.hits[(self.hits < kept) | np.isin(self.hits, self.apart)],
            fine=self.fine[self.fine < kept],
            unknown=self.unknown[self.unknown < kept],
        )

    def thinned(self, chains: int) -> "Outcomes":
        """Those far enough apart in Markov chains that take turns to pass for independent."""
        step = round(1 / self.count.efficiency)
        hits, fine, unknown = (
            draws[draws // chains % step == 0] for draws in (self.hits, self.fine, self.unknown)
        )
        count = replace(self.count, efficiency=min(1, step * self.count.efficiency))
        return replace(self, hits=hits, fine=fine, unknown=unknown, count=count, from_chains=True)

    def split(self) -> tuple["Outcomes", "Outcomes"]:
        """The draws to search, and the draws held out."""

        def part(held_out: bool) -> Outcomes:
            hits, fine, unknown = (
                draws[(np.arange(len(draws)) % HELD_OUT_EVERY == 1) == held_out]
                for draws in (self.hits, self.fine, self.unknown)
            )
            return replace(self, hits=hits, fine=fine, unknown=unknown)

        return part(False), part(True)

    def sample(self, most: int = FITTED_DRAWS) -> Sample:
        """About `most` decided draws, with weights that restore the prior's proportions."""
        share = min(1, most / (len(self.hits) + len(self.fine)))
        hits, fine = (
            draws[: max(FITTED_RARE, round(share * len(draws)))] for draws in (self.hits, self.fine)
        )
        hit = np.repeat([True, False], [len(hits), len(fine)])
        weights = np.where(hit, self.count.hits / len(hits), self.total_fine / max(1, len(fine)))
        return Sample(np.concatenate([hits, fine]), hit, weights)


def row_outcomes(results: Results, row: Row) -> Outcomes:
    kept = results.outcomes(row)
    violated, unknown = kept["violated"].values, kept["unknown"].values
    apart = np.empty(0, int)
    if results.has_flagged:
        flagged = results.outcomes(row, flagged=True)
        apart = flagged["draw"].values[flagged["violated"].values]
        if len(apart) < row.count.hits:
            # Past its own share, a row's flagged draws were chosen for violating something else.
            apart = apart[: results.run.flagged // len(row.check.levels)]
    hits = np.concatenate([np.flatnonzero(violated), apart[apart >= len(violated)]])
    fine = np.flatnonzero(~violated & ~unknown)
    return Outcomes(hits, fine, np.flatnonzero(unknown), row.count, apart)


def failure_outcomes(results: Results, kept: int) -> Outcomes:
    """Failed draws against the others among the first `kept`."""
    total = results.run.failed_draws
    listed = results.group("failures")["draw"].values
    known = kept if len(listed) == total else min(kept, listed[-1] + 1)
    fine = np.ones(known, bool)
    fine[listed[listed < known]] = False
    count = results.count(total)
    apart = listed[: results.run.flagged]
    return Outcomes(listed, np.flatnonzero(fine), np.empty(0, int), count, apart)
