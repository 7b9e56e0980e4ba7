"""What came of solving draws again. Saved reports hold the values of these enumerations."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

MOST_NAMED = 1000


class Recheck(StrEnum):
    FAILURE_CONFIRMED = "failures_confirmed"
    FAILURE_COMPLETED = "failures_completed"
    FAILURE_NOT_REPEATED = "failures_not_repeated"
    BORDERLINE_CONFIRMED = "borderline_confirmed"
    BORDERLINE_CHANGED = "borderline_changed"
    BORDERLINE_UNSOLVED = "borderline_unsolved"
    INDEPENDENT_AGREED = "independent_agreed"
    INDEPENDENT_DIFFERED = "independent_differed"
    INDEPENDENT_GAVE_UP = "independent_gave_up"


class DoubtCause(StrEnum):
    SOLVERS_DISAGREE = "solvers disagree"
    TOLERANCE_TOO_LOOSE = "tolerance too loose"
    UNCONFIRMED = "unconfirmed"
    UNMIXED = "chains have not mixed"
    SHORT_CHAINS = "chains are too short"
    DIVERGENCES = "the sampler diverged"
    APPROXIMATION = "a variational approximation"


@dataclass(frozen=True)
class Doubt:
    """The solve of `block` is in doubt, as `draws` showed, and so are all `variables` after it.

    In a doubt about a posterior's chains, `block` is the quantity that shows it.
    """

    cause: DoubtCause
    block: str
    draws: list[int]
    variables: list[str]

    def reaches(self, variables: Iterable[str]) -> bool:
        return not set(variables).isdisjoint(self.variables)


@dataclass(frozen=True)
class Verification:
    """How many draws had each outcome, and the numbers of the first. It adds up over batches."""

    counts: dict[Recheck, int] = field(default_factory=dict)
    draws: dict[Recheck, list[int]] = field(default_factory=dict)
    doubts: list[Doubt] = field(default_factory=list)

    @classmethod
    def of(cls, draws: Mapping[Recheck, np.ndarray]) -> "Verification":
        counts = {outcome: len(numbers) for outcome, numbers in draws.items() if len(numbers)}
        return cls(counts, {outcome: draws[outcome][:MOST_NAMED].tolist() for outcome in counts})

    @classmethod
    def doubting(
        cls,
        cause: DoubtCause,
        draws: Mapping[str, np.ndarray],
        dependents: Mapping[str, Iterable[str]],
    ) -> "Verification":
        """Both the `draws` that raise the doubt and the variables that it reaches are by block."""
        found = {block: numbers.tolist() for block, numbers in draws.items() if len(numbers)}
        return cls(doubts=[Doubt(cause, b, found[b], list(dependents[b])) for b in found])

    def __add__(self, other: "Verification") -> "Verification":
        draws = {
            key: _first(self.draws.get(key, []), other.draws.get(key, []))
            for key in self.draws | other.draws
        }
        doubts: dict[tuple[DoubtCause, str], Doubt] = {}
        for doubt in (*self.doubts, *other.doubts):
            key = doubt.cause, doubt.block
            known = doubts.get(key, doubt)
            variables = list(dict.fromkeys([*known.variables, *doubt.variables]))
            doubts[key] = Doubt(*key, _first(known.draws, doubt.draws), variables)
        counts = Counter(self.counts) + Counter(other.counts)
        return Verification(dict(counts), draws, list(doubts.values()))


def _first(earlier: list[int], later: list[int]) -> list[int]:
    return earlier if len(earlier) >= MOST_NAMED else [*dict.fromkeys(earlier + later)][:MOST_NAMED]
