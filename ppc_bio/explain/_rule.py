"""A short description of the violating draws, and how well it holds on fresh ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ._outcomes import Outcomes

# Below these on held-out draws, a rule would mislead more than it helps.
LEAST_CORRELATION, LEAST_SHARE = 0.6, 0.5


class Condition(NamedTuple):
    """One comparison, such as ``emax > 2.0``. `digits` is the threshold as it is printed."""

    term: str
    operator: str
    threshold: float
    digits: str

    def __str__(self) -> str:
        return f"{self.term} {self.operator} {self.digits}"


@dataclass(frozen=True, repr=False)
class Rule:
    """Where in the prior the violations are. ``str(rule)`` reads like ``emax > 2.0``.

    All of its numbers come from draws that played no part in finding it.

    Attributes
    ----------
    clauses
        A draw meets the rule when it meets all the conditions of any clause.
    precision, precision_interval
        The share of the prior's draws that violate, among those that meet the rule and could be
        judged. The 95% interval allows for unknown draws going either way.
    coverage, coverage_interval
        The share of violating draws that meet the rule, and its 95% interval.
    caught, missed
        The held-out violating draws that meet the rule, and that do not.
    false_alarms, unknown
        The held-out fine draws, and the unknown ones, that meet the rule.
    weighted
        Whether rare violations were over-represented among the held-out draws. `precision` is
        then weighted back to the prior, and is not the plain ratio of the counts.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     emax = pm.Uniform("emax", 0, 2.4)
    ...     production = pm.Deterministic("production", 12 * (1 - emax / 2))
    >>> rule = ppc.check(model, [ppc.Plausible("production", 0)], random_seed=1).explain().rule
    >>> str(rule), rule.precision
    ('emax > 2.0', 1.0)
    """

    clauses: tuple[tuple[Condition, ...], ...]
    precision: float
    precision_interval: tuple[float, float]
    coverage: float
    coverage_interval: tuple[float, float]
    caught: int
    missed: int
    false_alarms: int
    unknown: int
    weighted: bool

    @property
    def conditions(self) -> list[Condition]:
        return [condition for clause in self.clauses for condition in clause]

    def __str__(self) -> str:
        texts = [" and ".join(map(str, clause)) for clause in self.clauses]
        return " or ".join(
            f"({text})" if len(clause) > 1 and len(texts) > 1 else text
            for text, clause in zip(texts, self.clauses, strict=True)
        )

    def __repr__(self) -> str:
        return f"{self} (precision {self.precision:.3g}, coverage {self.coverage:.3g})"


def measure(
    clauses: Sequence[Sequence[Condition]],
    meets: Callable[[np.ndarray], np.ndarray],
    held_out: Outcomes,
) -> Rule:
    """A rule with its record on `held_out`. `meets` says which numbered draws meet it."""
    groups = (held_out.hits, held_out.fine, held_out.unknown)
    totals = (held_out.count.hits, held_out.total_fine, held_out.count.unknown)
    counts = caught, false_alarms, unknown = [int(meets(draws).sum()) for draws in groups]
    weights = np.array(totals) / np.maximum([len(draws) for draws in groups], 1)
    # Rounding in the split leaves equal weights a draw or two apart.
    weighted = bool(abs(weights[1] / weights[0] - 1) > 2 / held_out.rarest)
    if not weighted:
        weights = np.ones(3)

    def in_prior(share: float) -> float:
        return float(share * weights[0] / (share * weights[0] + (1 - share) * weights[1]))

    decided = held_out.count.of(caught, 0, caught + false_alarms)
    low, high = map(in_prior, decided.interval)
    open_share = float(unknown * weights[2] / max(1, weights @ counts))
    covered = held_out.count.of(caught, 0, len(held_out.hits))
    return Rule(
        tuple(map(tuple, clauses)),
        in_prior(decided.probability) if caught else 0.0,
        (low * (1 - open_share), high + (1 - high) * open_share),
        covered.probability,
        covered.interval,
        caught,
        covered.draws - caught,
        false_alarms,
        unknown,
        weighted,
    )


def correlation(
    caught: np.ndarray | float, false_alarms: np.ndarray | float, hits: float, fine: float
) -> np.ndarray:
    """Matthews' correlation, which is 0 for a rule that all draws meet, however many violate."""
    meeting = np.add(caught, false_alarms)
    spread = meeting * (hits + fine - meeting) * hits * fine
    return (caught * fine - false_alarms * hits) / np.sqrt(np.maximum(spread, hits * fine / 2))


def quality(rule: Rule, outcomes: Outcomes) -> float:
    """The correlation between meeting the rule and violating; 0 for a rule that does not fit."""
    if min(rule.precision, rule.coverage) < LEAST_SHARE:
        return 0.0
    caught = rule.coverage * outcomes.count.hits
    false_alarms = caught * (1 / rule.precision - 1)
    found = float(correlation(caught, false_alarms, outcomes.count.hits, outcomes.total_fine))
    return found if found >= LEAST_CORRELATION else 0.0
