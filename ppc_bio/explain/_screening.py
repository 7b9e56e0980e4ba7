"""Narrowing thousands of features down to the few that are worth fitting."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import stats

from ._parameters import Feature, ParameterDraws
from ._ranks import quantile_places, standardised
from ._severity import Severity

MOST_FITTED = 24

MOST_RANKED, MOST_PAIRED = 1200, 5000
PAIR_ROWS = 256
LEAST_ELEMENTS = 50
MOST_PAIRS = 3
# The chance that any of the features tested passes by luck alone.
FALSE_ALARM = 0.01

type FeaturePair = tuple[Feature, Feature]


class Tail(IntEnum):
    """Where a feature lies in the violating draws. Opposites differ in the last bit."""

    HIGH = 0
    LOW = 1
    EITHER = 2
    MIDDLE = 3


@dataclass(frozen=True)
class Screening:
    """The features, most suspect first, and those among them to fit.

    `tails` says where each feature that stands out by itself lies in violating draws, on each side
    on which it does. `pairs` interact, and `twins` maps a feature to an earlier one
    that orders the draws just as it does. `z` has the z-scores of each column's clearest tail, over
    the first two axes of `Severity.targets`, and `least_z` is about what it takes to stand out.
    """

    order: list[Feature]
    columns: dict[Feature, np.ndarray]
    tails: dict[Feature, list[Tail | None]]
    pairs: list[FeaturePair]
    twins: dict[Feature, Feature]
    z: dict[Feature, np.ndarray]
    least_z: float = 0.0

    def stands_out(self, feature: Feature) -> np.ndarray:
        return np.array([tail is not None for tail in self.tails.get(feature, [None])])


def screen(parameters: Sequence[ParameterDraws], severity: Severity) -> Screening:
    room = max(LEAST_ELEMENTS, MOST_RANKED // max(1, sum(p.size > 1 for p in parameters)))
    found = _screen(parameters, severity, room, MOST_RANKED)
    size = sum(parameter.size for parameter in parameters)
    if found.tails or found.pairs or not min(room, MOST_RANKED) < size <= MOST_PAIRED:
        return found
    # Only a pair that shows nothing singly can be left, and finding it means trying every pair.
    return _screen(parameters, severity, size, 2 * size)


def _screen(
    parameters: Sequence[ParameterDraws], severity: Severity, room: int, paired: int
) -> Screening:
    """With up to `room` elements of each vector, and pairs of the first `paired` features."""
    features = [f for p in parameters for f in (*p.aggregates, *_elements(p, severity, room))]
    draws = severity.sample.draws
    values = {f: v for f in features if np.ptp(v := _finite(f.values(draws))) > 0}
    if not values:
        return Screening([], {}, {}, [], {}, {})
    features, places = list(values), quantile_places(np.array(list(values.values())))
    tested = sum(p.size + len(p.aggregates) for p in parameters)
    chance, z, tail = _tail_tests(places, severity)
    level = FALSE_ALARM / (len(Tail) * tested * len(severity.sides))
    on_side, stands_out = chance < level, chance.min(axis=1) < level
    order = np.lexsort((-z.max(axis=(1, 2)), chance.min(axis=1)))
    twins = _twins(places, order[: 4 * MOST_FITTED])
    order = order[~np.isin(order, list(twins))]
    pairs = _interacting(places, order[:paired], severity.worse, tested)
    chosen = [at for at in order if stands_out[at]][:MOST_FITTED]
    chosen += [at for pair in pairs for at in pair]
    sizes = np.array([features[at].parameter.size for at in order])
    too_large = np.sort(sizes)[MOST_FITTED] if len(sizes) > MOST_FITTED else np.inf
    # The smallest parameters are fitted unscreened, in case they act only with several others.
    chosen += list(order[sizes < too_large])
    return Screening(
        [features[at] for at in order],
        {features[at]: values[features[at]] for at in chosen},
        {
            features[at]: [
                Tail(t) if own else None for t, own in zip(tail[at], on_side[at], strict=True)
            ]
            for at in order
            if stands_out[at]
        },
        [(features[min(pair)], features[max(pair)]) for pair in pairs],
        {features[twin]: features[first] for twin, first in twins.items()},
        {features[at]: z[at] for at in chosen},
        float(stats.norm.isf(level)),
    )


def _finite(values: np.ndarray) -> np.ndarray:
    """A failed value is a consequence and no cause, so it becomes an ordinary one."""
    finite = np.isfinite(values)
    if finite.all() or not finite.any():
        return np.where(finite, values, 0)
    known = values[finite]
    stand_ins = np.random.default_rng(0).choice(known, len(values))
    return np.where(np.isnan(values), stand_ins, values.clip(known.min(), known.max()))


def _elements(parameter: ParameterDraws, severity: Severity, most: int) -> list[Feature]:
    """All elements, or the `most` whose mean or spread follows severity most."""
    if parameter.size <= most:
        return [parameter.element(at) for at in range(parameter.size)]
    draws = severity.sample.draws
    target = np.vstack([severity.targets[0], np.ones(len(draws))])
    middle = np.nan_to_num(np.median(parameter.take(draws[-15:]), axis=0))
    sums = np.zeros((2, len(target), parameter.size))
    with np.errstate(all="ignore"):
        for chunk in parameter.chunks(len(draws)):
            offsets = parameter.take(draws[chunk]) - middle
            offsets[np.isnan(offsets)] = 0
            sums[0] += target[:, chunk] @ offsets
            sums[1] += target[:, chunk] @ np.abs(offsets, out=offsets)
        shift = np.nan_to_num(np.abs(sums[:, :-1]).max(axis=(0, 1)) / sums[1, -1])
    return [parameter.element(at) for at in np.sort(np.argsort(-shift, kind="stable")[:most])]


def _tail_tests(places: np.ndarray, severity: Severity) -> tuple[np.ndarray, ...]:
    """For each feature and side, of the most telling tail: the p-value, z-scores, and the tail."""
    size, targets = places.shape[1], severity.targets
    # The rarer outcome is the one that gathers in a tail.
    flipped = severity.beyond.mean(axis=1, keepdims=True) > 0.5
    rare = standardised(np.where(flipped, -targets, targets).astype(np.float32))
    outward = np.abs(2 * places - 1).clip(0.5 / size)
    scores, skews = [], []
    for nearness in (1 - places, places, 1 - outward, outward):
        score = standardised(-np.log(nearness))
        scores.append(rare @ score.T * np.sqrt(size))
        cubes = np.einsum("ij,ij,ij->i", score, score, score)
        skews.append((rare**3).sum(axis=-1, keepdims=True) * cubes * size**0.5)
    z = np.array(scores, float)
    # With few violations the sum is skewed, and a normal tail would cry wolf.
    chance = stats.pearson3.sf(z, np.maximum(skews, 0)).min(axis=0)
    # A switch scores the same for one extreme as for both.
    tail = (z > z.max(axis=0) - 0.01).argmax(axis=0)
    # A one-sided effect empties the opposite tail, so with both raised it is two-sided.
    tail[(tail < 2) & (z[:2].min(axis=0) > 0)] = Tail.EITHER
    tail ^= flipped
    # The verdicts name the tail unless the margins are clearer.
    tail = np.where(chance[0] < chance[1], *tail)
    clearest = np.take_along_axis(z, z[:, :1].argmax(axis=0)[None], axis=0)[0]
    return chance.min(axis=0).T, np.moveaxis(clearest, -1, 0), tail.T


def _twins(places: np.ndarray, leading: np.ndarray) -> dict[int, int]:
    leading = np.sort(leading)
    vector = standardised(places[leading].astype(float))
    first = (np.abs(vector @ vector.T) > 1 - 1e-6).argmax(axis=1)
    return {int(leading[at]): int(leading[own]) for at, own in enumerate(first) if own < at}


def _interacting(
    places: np.ndarray, among: np.ndarray, hit: np.ndarray, tested: int
) -> list[tuple[int, int]]:
    """Pairs that are correlated differently in violating draws than in the others."""
    sides = [places[among][:, own] for own in (hit, ~hit)]
    if min(side.shape[1] for side in sides) < 5:
        return []
    vectors = [standardised(side) for side in sides]
    error = np.sqrt(sum(1.1 / (side.shape[1] - 3) for side in sides))
    least = float(error * stats.norm.isf(FALSE_ALARM / tested**2))
    found = []
    for start in range(0, len(among), PAIR_ROWS):
        first, second = (
            np.arctanh((vector[start : start + PAIR_ROWS] @ vector[start:].T).clip(-0.999, 0.999))
            for vector in vectors
        )
        gap = np.triu(np.abs(first - second), 1)
        rows, columns = np.nonzero(gap > least)
        best = np.argsort(-gap[rows, columns], kind="stable")[:MOST_PAIRS]
        for row, column in zip(rows[best], columns[best], strict=True):
            found.append((-gap[row, column], int(among[start + row]), int(among[start + column])))
    return [(one, other) for _, one, other in sorted(found)[:MOST_PAIRS]]
