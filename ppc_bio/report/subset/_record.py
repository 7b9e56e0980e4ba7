"""What was found about a subset of the prior. It holds data alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ...run.record import Doubt, Results, Row, SplitStop, SplitWeakness

# Draws that are worth fewer come from too few lines of descent to tell how few.
FEWEST_EFFECTIVE = 10


class Method(Enum):
    COUNTING = auto()
    SPLITTING = auto()


class Estimate(NamedTuple):
    """A probability under the prior, with its 95% interval.

    Failures leave a further share `unknown`, which the upper end allows for.
    """

    probability: float
    low: float
    high: float
    unknown: float = 0.0


class Closest(NamedTuple):
    """How far a search got that found nothing: within `margin` of the bound of the row `label`.

    The prior comes that close with about this `probability`.
    """

    margin: float
    probability: float
    label: str


@dataclass(frozen=True, kw_only=True)
class SubsetRecord:
    """The subset is of the draws that are `violating`, or else of those that meet the checks.

    `evaluations` counts every draw of the model that was made, and `doubts` arose in them. Draws
    that were reweighted come from a `pool` of that many. `unmet` has the labels of the rows that
    were given up, in sets that could not be met together. The `ungraded` rows gave no sign of how
    near a draw was to meeting them. A `partial` run was interrupted. Beside an estimate from
    splitting, `counted_high` is the upper end of the interval that plain draws gave.
    """

    violating: bool
    estimate: Estimate
    method: Method
    evaluations: int
    effective_draws: float
    exact: bool
    partial: bool = False
    closest: Closest | None = None
    stop: SplitStop | None = None
    weaknesses: Sequence[SplitWeakness] = ()
    doubts: Sequence[Doubt] = ()
    pool: int = 0
    unmet: Sequence[Sequence[str]] = ()
    ungraded: Sequence[str] = ()
    counted_high: float = 1.0


@dataclass(frozen=True)
class SubsetResults:
    """The record, with ordinary checks of the `members`, if there are any, and of the `prior`.

    `distinct` counts the members without their repeats.
    """

    record: SubsetRecord
    members: Results | None
    prior: Results
    distinct: int

    @property
    def size(self) -> int:
        return self.members.run.draws if self.members else 0

    @property
    def doubts(self) -> list[Doubt]:
        """One of each kind."""
        own = self.members.doubts if self.members else []
        found = (*self.record.doubts, *self.prior.doubts, *own)
        return list({(doubt.cause, doubt.block): doubt for doubt in found}.values())

    @property
    def estimate(self) -> Estimate:
        """Nothing bounds a probability that rests on a doubtful solve."""
        behind = self.prior.catalogue.variable_behind
        read = [behind(name) for check in self.prior.checks for name in check.reads]
        if any(doubt.reaches(read) for doubt in self.doubts):
            return self.record.estimate._replace(low=0.0, high=1.0)
        return self.record.estimate

    @property
    def missed(self) -> list[Row]:
        """The rows that draws which should meet the checks do not meet."""
        if self.record.violating or self.members is None:
            return []
        return [
            row
            for row in self.members.rows
            if row.count.hits + row.count.unknown > tolerated(row.check.tolerate, self.size)
        ]

    @property
    def collapsed(self) -> bool:
        """Whether a restriction's draws are little more than copies of a few."""
        record = self.record
        return not record.violating and record.effective_draws < min(
            FEWEST_EFFECTIVE, self.size / 4
        )

    @property
    def reliable(self) -> bool:
        return not (self.record.weaknesses or self.doubts or self.collapsed)

    @property
    def ok(self) -> bool:
        record = self.record
        return self.reliable and not (record.violating or record.partial or self.missed)


def tolerated(share: float, draws: int) -> int:
    """How many of the draws may violate. Rounding must not turn 29% of 100 into 28."""
    return int(share * draws + 1e-9)
