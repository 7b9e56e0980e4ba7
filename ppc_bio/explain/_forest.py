"""A random forest that says which features it needs, judged on out-of-bag draws."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from ._parameters import Columns, Feature
from ._screening import FeaturePair, centre, standardised
from ._terms import Combination

TREES = 20
BAGGED_SHARE = 0.5


class Effect(NamedTuple):
    """A rise in squared error, as a share of the outcome's variance, and its z-score."""

    share: float
    z: float


class Forest:
    """Predicts violation from `columns`, and from those `terms` and `pairs` that they allow."""

    def __init__(
        self,
        columns: Columns,
        terms: Sequence[Combination],
        pairs: Sequence[FeaturePair],
        hit: np.ndarray,
    ) -> None:
        self.columns, self._hit = columns, hit
        allowed = [
            t for t in (*map(Combination.of, columns), *terms) if set(t.features) <= set(columns)
        ]
        self._inputs = [(term.features, term.values) for term in allowed]
        self._inputs += [
            (list(pair), partial(_quadrant, {f: centre(columns[f]) for f in pair}))
            for pair in pairs
            if set(pair) <= set(columns)
        ]
        values = [compute(columns) for _, compute in self._inputs]
        # Trees work in single precision with an absolute tolerance, so they get ranks.
        self._scales = [np.sort(own) for own in values]
        self._matrix = np.empty((len(hit), len(values)), np.float32)
        for at, own in enumerate(values):
            self._matrix[:, at] = np.searchsorted(self._scales[at], own)
        forest = RandomForestRegressor(
            TREES,
            max_samples=BAGGED_SHARE,
            min_samples_leaf=int(np.clip(min(hit.sum(), (~hit).sum()) // 40, 2, 10)),
            max_leaf_nodes=48,
            random_state=0,
        ).fit(self._matrix, hit)
        self._trees = forest.estimators_
        self._unseen = np.array(
            [np.bincount(bag, minlength=len(hit)) == 0 for bag in forest.estimators_samples_]
        )
        self._predicted = self._predict(self._matrix)
        self.errors = np.square(hit - self._predicted)

    @property
    def explained(self) -> float:
        """The share of the outcome's variance that it predicts."""
        # A squared correlation, since the plain error would charge a weak effect for overfitting.
        return max(0.0, float(standardised(self._predicted) @ standardised(self._hit * 1.0))) ** 2

    def loss(self, errors: np.ndarray) -> Effect:
        """How much worse than its own these squared errors are."""
        rise = errors - self.errors
        spread = max(rise.std(), 1e-12) / np.sqrt(len(rise))
        return Effect(float(rise.mean() / self._hit.var()), float(rise.mean() / spread))

    def effect(self, features: Collection[Feature]) -> Effect:
        """Sobol's total index of the features: half the error that shuffling them adds."""
        order = np.random.default_rng(0).permutation(len(self._hit))
        shuffled = {**self.columns, **{f: self.columns[f][order] for f in features}}
        matrix = self._matrix.copy()
        for at, (reads, compute) in enumerate(self._inputs):
            if any(feature in features for feature in reads):
                matrix[:, at] = np.searchsorted(self._scales[at], compute(shuffled))
        share, z = self.loss(np.square(self._hit - self._predict(matrix)))
        return Effect(float(np.clip(share / 2, 0, 1)), z)

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        votes = np.array([tree.predict(matrix, check_input=False) for tree in self._trees])
        return (votes * self._unseen).sum(axis=0) / self._unseen.sum(axis=0).clip(1)


def _quadrant(centres: dict[Feature, float], columns: Columns) -> np.ndarray:
    """Whether two features are on the same side of their centres, which no one split reveals."""
    first, second = (columns[feature] > middle for feature, middle in centres.items())
    return (first == second).astype(float)
