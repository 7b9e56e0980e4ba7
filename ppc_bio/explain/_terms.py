"""Products, ratios and sums of features, where they explain more than their parts do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from sklearn.linear_model import LogisticRegression

from ._parameters import Columns, Feature
from ._screening import FeaturePair

MOST_COMBINED = 6
MOST_PARTS = 4
MOST_TERMS = 3
# One more part must remove this share of the squared error, and this many draws' worth.
LEAST_GAIN, LEAST_DRAWS = 0.05, 2.5
# Positive parameters mostly differ in their units, so their sum must fit far better to be believed.
SUM_GAIN = 0.5
# Wide inputs weaken the regression's penalty, which would bend a sharp boundary.
INPUT_SD = 3


@dataclass(frozen=True)
class Combination:
    """A weighted sum of features, or a product of their powers."""

    parts: tuple[tuple[Feature, float], ...]
    product: bool = False

    @classmethod
    def of(cls, feature: Feature) -> "Combination":
        return cls(((feature, 1),))

    @property
    def features(self) -> list[Feature]:
        return [feature for feature, _ in self.parts]

    @property
    def discrete(self) -> bool:
        whole = (1,) if self.product else (1, -1)
        return all(f.parameter.discrete and number in whole for f, number in self.parts)

    @property
    def weighted(self) -> bool:
        return any(abs(number) != 1 for _, number in self.parts)

    @property
    def complexity(self) -> float:
        """In conditions of a rule: a further part is half of one, as are untidy numbers."""
        return (1 + len(self.parts) + self.weighted) / 2

    def values(self, columns: Columns) -> np.ndarray:
        with np.errstate(all="ignore"):
            if self.product:
                return np.prod([columns[f] ** power for f, power in self.parts], axis=0)
            return np.sum([weight * columns[f] for f, weight in self.parts], axis=0)

    def __str__(self) -> str:
        form, signs = ("{0}^{1:g}", "*/") if self.product else ("{1:g} * {0}", "+-")
        pieces = []
        for feature, number in sorted(self.parts, key=lambda part: part[1] < 0):
            text = feature.name if abs(number) == 1 else form.format(feature.name, abs(number))
            pieces += [signs[int(number < 0)], text]
        return " ".join(pieces[1:])


def find_terms(
    columns: Columns, pairs: Sequence[FeaturePair], hit: np.ndarray
) -> list[Combination]:
    """The best few combinations of the leading `columns` and of the interacting `pairs`."""
    # A switch reads better as a condition of its own.
    columns = {f: values for f, values in columns.items() if len(np.unique(values)) > 2}
    leading = list(columns)[:MOST_COMBINED]
    positive = {feature for feature, values in columns.items() if values.min() > 0}

    @cache
    def error(term: Combination) -> float:
        return _two_cuts(term.values(columns), hit)[0]

    def improves(term: Combination, simpler: Sequence[Combination]) -> bool:
        if len({feature.suspect for feature in term.features}) < len(term.parts):
            # Arithmetic on several aggregates of one vector fits a little better and says nothing.
            return False
        before = min(map(error, simpler))
        share = LEAST_GAIN if term.product or positive.isdisjoint(term.features) else SUM_GAIN
        return before - error(term) > max(share * before, LEAST_DRAWS)

    def grown(term: Combination, feature: Feature) -> list[Combination]:
        best = min(_extensions(term, feature, positive), key=error)
        return [best] if improves(best, [term, Combination.of(feature)]) else []

    starts = [*combinations(leading, 2), *(pair for pair in pairs if set(pair) <= set(columns))]
    found = [term for first, second in starts for term in grown(Combination.of(first), second)]
    for size in range(2, MOST_PARTS):
        for term in sorted((t for t in found if len(t.parts) == size), key=error)[:2]:
            found += [t for f in leading if f not in term.features for t in grown(term, f)]
    if len(leading) > 1:
        best = min([*map(Combination.of, leading), *found], key=error)
        near = _two_cuts(best.values(columns), hit)[1]
        weighted = _weighted({f: columns[f][near] for f in leading}, hit[near], positive)
        found += [term for term in weighted if improves(term, [best])]
    distinct = {frozenset(t.features): t for t in sorted(found, key=error, reverse=True)}
    return [_in_model_order(t, positive) for t in sorted(distinct.values(), key=error)[:MOST_TERMS]]


def _in_model_order(term: Combination, positive: set[Feature]) -> Combination:
    """The term, or its inverse, written from the first parameter on: kin / kout."""
    if term.weighted:
        return term  # Its strongest part is first, with the weight 1.
    parts = sorted(
        term.parts, key=lambda part: (part[0].parameter.position, part[0].elements.start or 0)
    )
    invertible = not term.product or positive.issuperset(term.features)
    sign = -1 if parts[0][1] < 0 and invertible else 1
    return Combination(tuple((feature, sign * number) for feature, number in parts), term.product)


def _extensions(
    term: Combination, feature: Feature, positive: set[Feature]
) -> Iterator[Combination]:
    single = len(term.parts) == 1
    if single or term.product:
        yield Combination((*term.parts, (feature, 1)), product=True)
        if feature in positive:
            yield Combination((*term.parts, (feature, -1)), product=True)
        elif single and term.features[0] in positive:
            yield Combination(((feature, 1), (term.features[0], -1)), product=True)
    if not term.product:
        yield from (Combination((*term.parts, (feature, sign))) for sign in (1, -1))


def _two_cuts(values: np.ndarray, hit: np.ndarray) -> tuple[float, np.ndarray]:
    """The squared error left by two thresholds, and the draws on the first one's side of both."""
    order = np.argsort(values)
    ascending, hits = values[order], hit[order]
    gain, cut = _best_cut(ascending, hits)
    below, above = (_best_cut(ascending[side], hits[side]) for side in np.s_[:cut, cut:])
    error = hits.var() * len(hits) - gain - max(below[0], above[0])
    if max(below[0], above[0]) < gain / 4:
        return error, order
    if below[0] > above[0]:
        return error, order[(below[1] + cut) // 2 :]
    return error, order[: cut + above[1] // 2]


def _best_cut(ascending: np.ndarray, hits: np.ndarray) -> tuple[float, int]:
    """The squared error that the best threshold removes, and the draws below it."""
    size = len(hits)
    if size < 2:
        return 0, 0
    below = np.arange(1, size)
    excess = np.cumsum(hits[:-1]) - below * hits.mean()
    gains = excess**2 * size / (below * (size - below)) * (ascending[1:] > ascending[:-1])
    return float(gains.max()), int(gains.argmax()) + 1


def _weighted(columns: Columns, hit: np.ndarray, positive: set[Feature]) -> Iterator[Combination]:
    """The weighted sum, and the product of powers, that logistic regression finds."""
    logs = {feature: np.log(values) for feature, values in columns.items() if feature in positive}
    for product, inputs in ((False, columns), (True, logs)):
        if len(inputs) < 2 or hit.all() or not hit.any():
            continue
        matrix = np.column_stack(list(inputs.values()))
        with np.errstate(all="ignore"):
            scale = matrix.std(axis=0)
            matrix = (matrix - matrix.mean(axis=0)) / scale
        if not np.isfinite(matrix).all():
            continue
        effects = LogisticRegression(solver="newton-cholesky").fit(INPUT_SD * matrix, hit).coef_[0]
        order = np.argsort(-np.abs(effects))[:MOST_PARTS]
        order = order[np.abs(effects[order]) > 0.12 * np.abs(effects).max()]
        if len(order) > 1:
            numbers = effects[order] / scale[order]
            tidy = [float(f"{number:.2g}") for number in numbers / numbers[0]]
            yield Combination(
                tuple(zip([list(inputs)[at] for at in order], tidy, strict=True)), product
            )
