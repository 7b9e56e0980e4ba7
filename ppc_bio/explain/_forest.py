"""Bagged trees that say which features they need, judged on out-of-bag draws."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from ._parameters import Columns, Feature
from ._ranks import centre, quantile_places, standardised
from ._screening import FeaturePair
from ._severity import Severity
from ._terms import Combination

TREES = 15
BAGGED_SHARE = 0.4


class Effect(NamedTuple):
    """A rise in squared error as a share of the variance, and its standard error.

    Both are over the first two axes of `Severity.targets`.
    """

    share: np.ndarray
    error: np.ndarray


class Forest:
    """Predicts severity from `columns`, and from those `terms` and `pairs` that they allow."""

    def __init__(
        self,
        columns: Columns,
        terms: Sequence[Combination],
        pairs: Sequence[FeaturePair],
        severity: Severity,
    ) -> None:
        self.columns, self._targets = columns, severity.targets
        allowed = [
            t for t in (*map(Combination.of, columns), *terms) if set(t.features) <= set(columns)
        ]
        self._inputs = [(term.features, term.values) for term in allowed]
        self._inputs += [
            (list(pair), partial(_quadrant, {f: centre(columns[f]) for f in pair}))
            for pair in pairs
            if set(pair) <= set(columns)
        ]
        values, size = [compute(columns) for _, compute in self._inputs], len(severity.worse)
        # Trees work in single precision with an absolute tolerance, so they get ranks.
        self._scales = [np.sort(own) for own in values]
        self._matrix = np.empty((size, len(values)), np.float32)
        for at, own in enumerate(values):
            self._matrix[:, at] = np.searchsorted(self._scales[at], own)
        rarest = min(severity.worse.sum(), (~severity.worse).sum())
        leaf, random = int(np.clip(rarest // 40, 2, 10)), np.random.RandomState(0)
        # RandomForestRegressor takes longer to set such small trees up than to grow them.
        bags, targets = random.rand(TREES, size) < BAGGED_SHARE, self._targets.reshape(-1, size).T
        self._trees = [
            DecisionTreeRegressor(min_samples_leaf=leaf, max_leaf_nodes=48, random_state=random)
            .fit(self._matrix[bag], targets[bag], check_input=False)
            .tree_
            for bag in bags
        ]
        self._unseen, self._order = ~bags, np.random.default_rng(0).permutation(size)
        self._predicted = self._predict(self._matrix)
        self.errors = np.square(self._targets - self._predicted)

    @cached_property
    def explained(self) -> np.ndarray:
        """The share of each target's variance that it predicts."""
        # A squared correlation, since the plain error would charge a weak effect for overfitting.
        return np.vecdot(standardised(self._predicted), standardised(self._targets)).clip(0) ** 2

    def loss(self, errors: np.ndarray) -> Effect:
        """How much worse than its own these squared errors are."""
        rise = errors - self.errors
        return Effect(rise.mean(axis=-1), rise.std(axis=-1) / np.sqrt(rise.shape[-1]))

    def effect(self, features: Collection[Feature]) -> Effect:
        """Sobol's total index of the features: half the error that shuffling them adds."""
        share, error = self.loss(np.square(self._targets - self._shuffled(features)))
        return Effect(np.clip(share / 2, 0, 1), error / 2)

    def trend(self, feature: Feature) -> np.ndarray:
        """For each side, how changes in the score correlate with changes in this feature alone."""
        places = quantile_places(self.columns[feature][None])[0]
        change = self._shuffled([feature])[0] - self._predicted[0]
        return standardised(change) @ standardised(places[self._order] - places)

    def _shuffled(self, features: Collection[Feature]) -> np.ndarray:
        """The predictions when each draw gets these features from another."""
        shuffled = {**self.columns, **{f: self.columns[f][self._order] for f in features}}
        matrix = self._matrix.copy()
        for at, (reads, compute) in enumerate(self._inputs):
            if any(feature in features for feature in reads):
                matrix[:, at] = np.searchsorted(self._scales[at], compute(shuffled))
        return self._predict(matrix)

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        votes = np.array([tree.value.take(tree.apply(matrix), 0)[..., 0] for tree in self._trees])
        mean = np.einsum("tdk,td->kd", votes, self._unseen / self._unseen.sum(axis=0).clip(1))
        return mean.reshape(self._targets.shape)


def _quadrant(centres: dict[Feature, float], columns: Columns) -> np.ndarray:
    """Whether two features are on the same side of their centres, which no one split reveals."""
    first, second = (columns[feature] > middle for feature, middle in centres.items())
    return (first == second).astype(float)
