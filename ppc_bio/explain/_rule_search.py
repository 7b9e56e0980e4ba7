"""Finding a rule: small decision trees propose, and their leaves are pruned and rounded."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from ._causes import Causes
from ._outcomes import Outcomes, Sample
from ._ranks import centre, quantile_places
from ._rule import Condition, Rule, correlation, measure
from ._terms import Combination

MOST_CONDITIONS = 4
MOST_FEATURES = 8
TREE_LEAVES = (2, 3, 5, 8)
# The correlation that a further condition must add, and that a rounder threshold may lose.
CONDITION_COST, ROUNDING_COST = 0.025, 0.004
# A rule that stays rough whatever is added had better be short.
ROUGH_COST = 0.15
# Rare violations need many fine draws beside them to place a threshold.
TUNING_DRAWS = 300_000


class Cut(NamedTuple):
    term: Combination
    above: bool
    threshold: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return values > self.threshold if self.above else values < self.threshold


type Clauses = tuple[tuple[Cut, ...], ...]


def find_rule(causes: Causes, search: Outcomes, held_out: Outcomes) -> Rule:
    """The best short rule in the features to blame, found in `search`, measured on `held_out`."""
    sample = causes.severity.sample
    singles = [Combination.of(feature) for feature in causes.columns][:MOST_FEATURES]
    values = {term: term.values(causes.columns) for term in (*singles, *causes.terms)}
    scorer = _Scorer(values, sample)
    choices = [singles, list(values), *([term] for term in causes.terms)]
    seeds = [s for terms in dict.fromkeys(map(tuple, choices)) for s in scorer.from_trees(terms)]
    for pair in causes.screening.pairs:
        if all(Combination.of(feature) in values for feature in pair):
            seeds += scorer.from_quadrants(*map(Combination.of, pair))
    best = max(map(scorer.pruned, dict.fromkeys(seeds)), key=scorer.merit)
    sample = search.sample(TUNING_DRAWS)
    scorer = _Scorer(_term_values(best, sample.draws), sample)
    best = scorer.rounded(scorer.tuned(best))
    best = tuple(sorted(best, key=lambda clause: (str(clause[0].term), clause[0].above)))
    conditions = [_joined([_condition(c, scorer.values[c.term]) for c in own]) for own in best]
    return measure(conditions, lambda draws: _meets(best, _term_values(best, draws)), held_out)


def _term_values(clauses: Clauses, draws: np.ndarray) -> dict[Combination, np.ndarray]:
    terms = {cut.term for clause in clauses for cut in clause}
    columns = {f: f.values(draws) for f in {f for term in terms for f in term.features}}
    return {term: term.values(columns) for term in terms}


def _meets(clauses: Clauses, values: Mapping[Combination, np.ndarray]) -> np.ndarray:
    met = np.zeros(len(next(iter(values.values()))), bool)
    for clause in clauses:
        met |= np.logical_and.reduce([cut.holds(values[cut.term]) for cut in clause])
    return met


def _places(clauses: Clauses) -> list[tuple[int, int]]:
    return [(i, j) for i, clause in enumerate(clauses) for j in range(len(clause))]


def _with(clauses: Clauses, i: int, j: int, *cuts: Cut) -> Clauses:
    """The rule with `cuts` in place of condition `j` of clause `i`."""
    return (*clauses[:i], (*clauses[i][:j], *cuts, *clauses[i][j + 1 :]), *clauses[i + 1 :])


def _condition(cut: Cut, values: np.ndarray) -> Condition:
    if not cut.term.discrete:
        texts = (f"{cut.threshold:#.{digits}g}" for digits in range(2, 18))
        text = next(text for text in texts if float(text) == cut.threshold)
        if 10 <= abs(cut.threshold) < 1e6:
            text = f"{cut.threshold:.15g}"
        return Condition(str(cut.term), ">" if cut.above else "<", cut.threshold, text)
    whole = np.floor(cut.threshold) + 1 if cut.above else np.ceil(cut.threshold) - 1
    binary = np.isin(values[~np.isnan(values)], (0, 1)).all()
    operator = "==" if binary else ">=" if cut.above else "<="
    return Condition(str(cut.term), operator, float(whole), str(int(whole)))


def _joined(conditions: list[Condition]) -> list[Condition]:
    """Write ``n >= 2 and n <= 2`` as ``n == 2``."""
    seen: dict[tuple[str, float], Condition] = {}
    for own in conditions:
        key = own.term, own.threshold
        seen[key] = own._replace(operator="==") if key in seen and seen[key] != own else own
    return list(seen.values())


class _Scorer:
    """Scores and improves rules on one sample, in which each term has `values`."""

    def __init__(self, values: Mapping[Combination, np.ndarray], sample: Sample) -> None:
        self.values, self._sample = values, sample
        self._weights = np.stack([sample.hit, ~sample.hit]) * sample.weights
        hits, fine = self._weights.sum(axis=1)
        self._correlation = partial(correlation, hits=hits, fine=fine)
        # NaN sorts last, and meets no condition.
        self._orders = {t: np.argsort(v)[: (~np.isnan(v)).sum()] for t, v in values.items()}
        # With few violations, one draw's worth of fit is no reason for a further condition.
        self._cost = max(CONDITION_COST, 1 / min(sample.hit.sum(), (~sample.hit).sum()))

    def fit(self, clauses: Clauses) -> float:
        return float(self._correlation(*self._weights @ _meets(clauses, self.values)))

    def merit(self, clauses: Clauses) -> float:
        # Two cuts around one whole number read as one condition.
        conditions = ({c.term if c.term.discrete else c: c.term for c in own} for own in clauses)
        length = sum(term.complexity for own in conditions for term in own.values())
        fit = self.fit(clauses)
        return fit - (self._cost + ROUGH_COST * (1 - fit)) * length

    def from_trees(self, terms: Sequence[Combination]) -> Iterator[Clauses]:
        """For trees of several sizes, the leaves in which violations gather."""
        matrix = quantile_places(np.array([self.values[term] for term in terms])).T
        for leaves in TREE_LEAVES[: 2 if len(terms) == 1 else None]:
            model = DecisionTreeClassifier(
                criterion="entropy", max_leaf_nodes=leaves, random_state=0
            )
            tree = model.fit(matrix, self._sample.hit).tree_
            paths: dict[int, tuple[Cut, ...]] = {0: ()}
            for node in np.flatnonzero(tree.children_left >= 0).tolist():
                term, path = terms[tree.feature[node]], paths.pop(node)
                values = self.values[term]
                low = matrix[:, tree.feature[node]] <= tree.threshold[node]
                threshold = values[low].max() / 2 + values[~low].min() / 2
                for above, child in enumerate((tree.children_left, tree.children_right)):
                    looser = [cut for cut in path if cut[:2] != (term, above)]
                    paths[child[node]] = (*looser, Cut(term, bool(above), threshold))
            if len(paths) > 1:
                ranked = [paths[n] for n in sorted(paths, key=lambda n: -tree.value[n, 0, 1])]
                yield max((tuple(ranked[:n]) for n in range(1, len(ranked))), key=self.fit)

    def from_quadrants(self, first: Combination, second: Combination) -> Iterator[Clauses]:
        """Opposite corners of a plane, which a tree's first split cannot find."""
        one, other = (centre(self.values[term]) for term in (first, second))
        for same in (True, False):
            yield tuple(
                (Cut(first, above, one), Cut(second, above == same, other))
                for above in (True, False)
            )

    def pruned(self, clauses: Clauses) -> Clauses:
        """Drop conditions and clauses until the rule is short and each one earns its place."""
        clauses = self.tuned(clauses)
        while len(places := _places(clauses)) > 1:
            shorter = [_with(clauses, i, j) for i, j in places if len(clauses[i]) > 1]
            if len(clauses) > 1:
                shorter += [clauses[:i] + clauses[i + 1 :] for i in range(len(clauses))]
            best = self.tuned(max(shorter, key=self.merit))
            if len(places) <= MOST_CONDITIONS and self.merit(best) < self.merit(clauses):
                break
            clauses = best
        return clauses

    def tuned(self, clauses: Clauses) -> Clauses:
        """Move each threshold in turn to where the rule fits best."""
        for i, j in _places(clauses):
            cut = clauses[i][j]
            elsewhere = _meets(clauses[:i] + clauses[i + 1 :], self.values)
            decides = _meets((_with(clauses, i, j)[i],), self.values) & ~elsewhere
            order = self._orders[cut.term][:: -1 if cut.above else 1]
            order = order[decides[order]]
            values = self.values[cut.term][order]
            if len(steps := np.flatnonzero(values[1:] != values[:-1])):
                met = self._weights[:, order].cumsum(axis=1)[:, steps]
                at = steps[self._correlation(*met + (self._weights @ elsewhere)[:, None]).argmax()]
                # A draw that stands for many hides others in the gap, so it gets more of it.
                stands_for = self._sample.weights[order[at : at + 2]]
                threshold = float(values[at : at + 2] @ (stands_for[::-1] / stands_for.sum()))
                clauses = _with(clauses, i, j, cut._replace(threshold=threshold))
        return clauses

    def rounded(self, clauses: Clauses) -> Clauses:
        """Give each threshold the fewest digits that fit about as well."""
        for i, j in _places(clauses):
            cut, fit = clauses[i][j], self.fit(clauses)
            # The less sharp the boundary, the fewer of its digits mean anything.
            least = fit - max(ROUNDING_COST, (1 - fit) / 10)
            if cut.term.discrete:
                continue
            numbers = [0.0, *(float(f"{cut.threshold:.{digits}g}") for digits in range(2, 18))]
            rounder = (_with(clauses, i, j, cut._replace(threshold=n)) for n in numbers)
            clauses = next(rule for rule in rounder if self.fit(rule) >= least)
        return clauses
