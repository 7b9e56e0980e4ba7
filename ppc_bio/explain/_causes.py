"""The smallest set of features that predicts the draws' severity as well as all of them do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from ._forest import Effect, Forest
from ._outcomes import FEWEST, HELD_OUT_EVERY
from ._parameters import Columns, Feature, ParameterDraws
from ._ranks import quantile_places, standardised
from ._screening import Screening, Tail, screen
from ._severity import Severity
from ._terms import Combination, find_terms

LEAST_SHARE, LEAST_Z = 0.004, 3.0
# A feature that stands out alone needs less proof that the forest uses it.
LEAST_Z_CONFIRMING = 1.5
LEAST_Z_AT_BOUND = 2.0
# As many violating draws as the search sees of the fewest that give a rule.
CONFIRMING = FEWEST - FEWEST // HELD_OUT_EVERY
CORRELATED = 0.3
# Trees fit a little better when they are told the same thing twice.
LEAST_SHARE_RESTATED = 0.03
SLIGHT = 0.1
# A feature acts far from the bound if it surely has under this part of its share at the bound.
FAR = 0.25
# Margins say little about violations once such features have this share of them.
MISLEADING = 0.05


@dataclass(frozen=True)
class Causes:
    """What one set of parameters explains. `columns` has the features to blame, strongest first.

    `shares` has each one's share on each side of `severity`, 0 where it does not act, and `tails`
    the values that push draws out there. `importance` is by row of the ranking, and `explained` is
    for all together. `far` features move the margin, but take no draw across the bound. Of
    `unconfirmed` ones, the verdicts say neither.
    """

    parameters: Sequence[ParameterDraws]
    severity: Severity
    screening: Screening
    columns: Columns = field(default_factory=dict)
    terms: Sequence[Combination] = ()
    shares: dict[Feature, np.ndarray] = field(default_factory=dict)
    tails: dict[Feature, list[Tail | None]] = field(default_factory=dict)
    importance: dict[str, Effect] = field(default_factory=dict)
    explained: float = 0.0
    far: Sequence[Feature] = ()
    unconfirmed: Sequence[Feature] = ()


def find_causes(parameters: Sequence[ParameterDraws], severity: Severity) -> Causes:
    screening = screen(parameters, severity)
    if not screening.columns:
        return Causes(parameters, severity, screening)

    @cache
    def terms(*features: Feature) -> list[Combination]:
        columns = {feature: screening.columns[feature] for feature in features}
        return find_terms(columns, screening.pairs, severity.worse)

    def fitted(features: Sequence[Feature]) -> Forest:
        columns = {feature: screening.columns[feature] for feature in features}
        return Forest(columns, terms(*features), screening.pairs, severity)

    forest = fitted(list(screening.columns))
    effects = {feature: forest.effect([feature]) for feature in forest.columns}
    acts = {f: _counts(effect, screening.stands_out(f)) for f, effect in effects.items()}
    far = {
        f: acts[f][0] & (_only_far(effect, forest) | _fades(screening.z[f], severity) & ~acts[f][1])
        for f, effect in effects.items()
    }
    sides = {feature: own.any(axis=0) & ~far[feature] for feature, own in acts.items()}
    strength = {
        f: effects[f].share[0] * own @ severity.weights for f, own in sides.items() if own.any()
    }
    ranked = sorted(strength, key=lambda f: -strength[f])
    features = [f for f in ranked if not _one_of_many(f, strength, f in screening.tails)]
    distant = [feature for feature, own in far.items() if own.any() and feature not in strength]
    if not features:
        # A weak effect can drown in the forest's own noise and still be beyond doubt.
        features = [feature for feature in screening.tails if feature not in distant][:1]
        sides = {feature: screening.stands_out(feature) for feature in features}
    if not features:
        return Causes(parameters, severity, screening, far=distant)
    misleading = np.sum([effects[f].share[0] * own for f, own in far.items()], axis=0) > MISLEADING
    severity = severity.ungraded(misleading)
    if misleading.any() or set(features) != set(forest.columns):
        forest = fitted(features)
    # Elements that matter by themselves say more than an aggregate of them, so it is tried first.
    singled = {f.parameter for f in features if f.aggregate is None}
    weakest = [f for f in reversed(screening.order) if f in features]
    for feature in sorted(weakest, key=lambda f: not (f.aggregate and f.parameter in singled)):
        others = [other for other in features if other != feature]
        # Trees use a stand-in, or a lucky feature, as readily as a cause; only a refit tells.
        if others and (feature not in screening.tails or _has_stand_in(feature, forest.columns)):
            without = fitted(others)
            loss = forest.loss(without.errors)
            least = LEAST_SHARE_RESTATED * _restates(feature, others)
            if not (_counts(loss, np.True_) & (loss.share > least) & sides[feature]).any():
                forest, features = without, others
    effect = cache(lambda *own: forest.effect(own))
    shares = {f: effect(f).share[0].clip(LEAST_SHARE) * sides[f] for f in features}
    importance = {}
    for suspect in dict.fromkeys(feature.suspect for feature in features):
        own = [feature for feature in features if feature.suspect == suspect]
        (share, error), acting = effect(*own), np.any([sides[f] for f in own], axis=0)
        importance[suspect] = Effect(share[0].clip(LEAST_SHARE) * acting, error[0] * acting)
    columns = {feature: screening.columns[feature] for feature in features}
    explained = float(forest.explained[0] @ severity.weights)
    unconfirmed = [
        f for f in features if not _confirmed(acts[f], screening.z[f], sides[f], severity)
    ]
    tails = {f: _tails(screening.tails.get(f), forest.trend(f)) for f in features}
    found = columns, terms(*features), shares, tails, importance, explained, distant, unconfirmed
    return Causes(parameters, severity, screening, *found)


def explained_alone(values: np.ndarray, severity: Severity) -> float:
    """Sobol's first-order index: the share of the scores' variance that one feature predicts."""
    places, scores = quantile_places(values[None]).T, severity.targets[0].T
    even, errors = np.arange(len(values)) % 2 == 0, np.empty(scores.shape)
    for half in (even, ~even):
        tree = DecisionTreeRegressor(max_leaf_nodes=8, min_samples_leaf=4, random_state=0)
        tree.fit(places[half], scores[half], check_input=False)
        errors[~half] = scores[~half] - tree.tree_.value[tree.apply(places[~half], False), :, 0]
    return float((scores.var(axis=0) - np.square(errors).mean(axis=0)).clip(0) @ severity.weights)


def _counts(effect: Effect, confirming: np.ndarray | np.bool) -> np.ndarray:
    least_z = np.where(confirming, LEAST_Z_CONFIRMING, LEAST_Z)
    return effect.share > np.maximum(LEAST_SHARE, least_z * effect.error)


def _only_far(effect: Effect, forest: Forest) -> np.ndarray:
    """For each side. Verdicts that the forest cannot predict, being too few, rule nothing out."""
    expected = effect.share[0] * forest.explained[1] / forest.explained[0].clip(LEAST_SHARE)
    return effect.share[1] + 2 * effect.error[1] < FAR * expected


def _fades(z: np.ndarray, severity: Severity) -> np.ndarray:
    """The same by a feature's own z-scores, which also works where noise decides the verdicts."""
    expected = z[0] * severity.targets.prod(axis=0).mean(axis=1)
    rarest = np.minimum(severity.beyond.sum(axis=1), (~severity.beyond).sum(axis=1))
    return (z[1] < np.minimum(expected - LEAST_Z, LEAST_Z_AT_BOUND)) & (rarest >= CONFIRMING)


def _confirmed(acts: np.ndarray, z: np.ndarray, sides: np.ndarray, severity: Severity) -> bool:
    """Whether the verdicts show its effect too. Where most draws violate, the margin suffices."""
    shown = acts[1] | (z[1] > LEAST_Z_AT_BOUND) | (severity.beyond.mean(axis=1) > 0.5)
    return bool(severity.beyond[shown & sides].sum() >= CONFIRMING)


def _one_of_many(feature: Feature, strength: dict[Feature, float], stands_out: bool) -> bool:
    """Where a vector acts as a whole, luck decides which of its elements add a little."""
    whole = sum(strength[f] for f in strength if f.aggregate and f.parameter is feature.parameter)
    return feature.aggregate is None and strength[feature] < whole * (SLIGHT if stands_out else 1)


def _restates(feature: Feature, others: Sequence[Feature]) -> bool:
    """Whether others describe its vector too, or set that vector's prior."""
    own = feature.parameter
    overlaps = any(f.parameter is own and (f.aggregate or feature.aggregate) for f in others)
    return overlaps or (own.size > 1 and any(f.parameter.name in own.ancestors for f in others))


def _tails(seen: Sequence[Tail | None] | None, trends: np.ndarray) -> list[Tail | None]:
    """A cause can be high in violating draws through its ties to another, and yet push them in."""
    return [
        (Tail.HIGH if trend > 0 else Tail.LOW)
        if abs(trend) > CORRELATED and tail not in (Tail.EITHER, Tail.MIDDLE)
        else tail
        for tail, trend in zip(seen or [None] * len(trends), trends, strict=True)
    ]


def _has_stand_in(feature: Feature, columns: Columns) -> bool:
    others = [other for other in columns if other != feature]
    places = quantile_places(np.array([columns[own] for own in (feature, *others)]))
    return any(
        np.abs(vector[1:] @ vector[0]).max() > CORRELATED
        for vector in map(standardised, (places, np.abs(places - 0.5)))
    )
