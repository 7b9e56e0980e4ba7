"""The smallest set of features that predicts the violations as well as all of them do."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from ._forest import Effect, Forest
from ._outcomes import Sample
from ._parameters import Columns, Feature, ParameterDraws
from ._screening import Screening, quantile_places, screen, standardised
from ._terms import Combination, find_terms

LEAST_SHARE, LEAST_Z = 0.004, 3.0
# A feature that stands out alone needs less proof that the forest uses it.
LEAST_Z_CONFIRMING = 1.5
CORRELATED = 0.3


@dataclass(frozen=True)
class Causes:
    """What one set of parameters explains. `columns` has the features to blame, strongest first.

    `importance` is by row of the ranking, and `explained` is for all of them together.
    """

    parameters: Sequence[ParameterDraws]
    screening: Screening
    columns: Columns = field(default_factory=dict)
    terms: Sequence[Combination] = ()
    importance: dict[str, float] = field(default_factory=dict)
    explained: float = 0.0


def find_causes(parameters: Sequence[ParameterDraws], sample: Sample) -> Causes:
    screening, hit = screen(parameters, sample), sample.hit
    if not screening.columns:
        return Causes(parameters, screening)

    def fitted(features: Sequence[Feature], terms: Sequence[Combination] | None = None) -> Forest:
        columns = {feature: screening.columns[feature] for feature in features}
        terms = find_terms(columns, screening.pairs, hit) if terms is None else terms
        return Forest(columns, terms, screening.pairs, hit)

    def needed(forest: Forest) -> list[Feature]:
        effects = {feature: forest.effect([feature]) for feature in forest.columns}
        passing = [f for f, effect in effects.items() if _counts(effect, f in screening.tails)]
        return sorted(passing, key=lambda feature: -effects[feature].share)

    forest = fitted(list(screening.columns))
    # A weak effect can drown in the forest's own noise and still be beyond doubt.
    features = needed(forest) or list(screening.tails)[:1]
    if not features:
        return Causes(parameters, screening)
    if set(features) != set(forest.columns):
        forest = fitted(features)
    for feature in reversed(features[1:]):
        # Trees use a stand-in for a cause as readily as the cause; only a refit tells them apart.
        if _has_stand_in(feature, forest.columns):
            without = fitted([other for other in features if other != feature])
            if not _counts(forest.loss(without.errors), confirming=True):
                forest = without
                features.remove(feature)
    columns = {feature: screening.columns[feature] for feature in features}
    importance = {
        suspect: max(LEAST_SHARE, forest.effect([f for f in features if f.suspect == suspect])[0])
        for suspect in dict.fromkeys(feature.suspect for feature in features)
    }
    terms = find_terms(columns, screening.pairs, hit)
    return Causes(parameters, screening, columns, terms, importance, forest.explained)


def explained_alone(values: np.ndarray, hit: np.ndarray) -> float:
    """Sobol's first-order index: the share of the outcome's variance that one feature predicts."""
    tree = DecisionTreeRegressor(max_leaf_nodes=6, min_samples_leaf=4, random_state=0)
    even = np.arange(len(hit)) % 2 == 0
    folds = [(np.flatnonzero(half), np.flatnonzero(~half)) for half in (even, ~even)]
    predicted = cross_val_predict(tree, quantile_places(values[None]).T, hit * 1.0, cv=folds)
    return max(0.0, float(1 - np.square(hit - predicted).mean() / hit.var()))


def _counts(effect: Effect, confirming: bool) -> bool:
    return effect.share > LEAST_SHARE and effect.z > (LEAST_Z_CONFIRMING if confirming else LEAST_Z)


def _has_stand_in(feature: Feature, columns: Columns) -> bool:
    others = [other for other in columns if other != feature]
    places = quantile_places(np.array([columns[own] for own in (feature, *others)]))
    return any(
        np.abs(vector[1:] @ vector[0]).max() > CORRELATED
        for vector in map(standardised, (places, np.abs(places - 0.5)))
    )
