"""A search for regions of the set to which no score leads.

Draws of a widened or shifted prior land in the set wherever it is near, whatever the score does on
the way, and searches along single columns find its thin slabs. Chains bring these scouts to the
typical points of their regions, and importance sampling weighs those that splitting has not seen.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from ._chains import Chains
from ._densities import REPLICATES, other_halves
from ._event import NUMBERS_PER_CALL, Particles, Scorer
from ._importance import MODERATE_WEIGHT, Mixture

_LEAST_WIDENING, _MOST_WIDENING = 1.5, 3.5
_MOST_SHIFT = 3
_MOST_LINES, _LINE_STEPS = 100, 2.0 ** np.arange(1, -27, -1)
_CALLS, _DRAWS_PER_CALL = 4, 1000
_MOST_SCOUTS, _FEWEST_SCOUTS = 200, 8
_MOST_ROUNDS, _MOVES_PER_ROUND = 8, 15
# Scouts have settled once a round leaves this much of their mean square.
_SETTLED = 0.93


class Outlying(NamedTuple):
    """What a fit to the known points omits: their `share`, and `estimates` of its probability.

    Each estimate has a value for every replicate, and errs low if it does not see all of that.
    """

    share: float
    estimates: list[np.ndarray]


class _Lines(NamedTuple):
    """Draws of the prior, each moved along one of the `columns` alone."""

    ends: Particles
    columns: np.ndarray


def outlying(
    scorer: Scorer,
    rng: np.random.Generator,
    known: Particles,
    probability: float,
    acceptance: float,
) -> Outlying | None:
    """None if few scouts end far from `known`, a sample of a set of that `probability`."""
    is_seed, size = (
        scorer.event.is_seed,
        min(_DRAWS_PER_CALL, scorer.event.rows_in(NUMBERS_PER_CALL)),
    )
    seen, held_out = other_halves(known)
    if not (seen.size and held_out.size):
        return None
    lines = _downhill(scorer, rng, min(_MOST_LINES, size))
    if (scouts := _scouts(scorer, rng, size, lines.ends)) is None:
        return None
    fit = Mixture.fitted(seen, is_seed)

    def is_outlying(rows: Particles) -> np.ndarray:
        far = fit.log_weights(rows) > np.log(MODERATE_WEIGHT * probability * acceptance)
        return far & (rows.score() < 0)

    if (scouts := scouts.at(is_outlying(scouts))).size < _FEWEST_SCOUTS:
        return None
    mixture, sums = Mixture.fitted(_dealt(scouts), is_seed), np.zeros(REPLICATES)
    for _ in range(2 * _CALLS):
        drawn = scorer(mixture.draw(rng, size), rng.integers(REPLICATES, size=size))
        drawn = drawn.at(is_outlying(drawn))
        sums += np.bincount(drawn.replicate, np.exp(mixture.log_weights(drawn)), REPLICATES)
    estimates = [sums * REPLICATES / (2 * _CALLS * size * acceptance)]
    if is_outlying(lines.ends).sum() >= _FEWEST_SCOUTS:
        estimates.append(_along_lines(scorer, rng, lines, is_outlying) / acceptance)
    return Outlying(float(is_outlying(held_out).mean()), estimates)


def _scouts(
    scorer: Scorer, rng: np.random.Generator, size: int, line_ends: Particles
) -> Particles | None:
    """Points of the set. Each way to find them has a quota, so that none crowds out another."""
    most = min(_MOST_SCOUTS, size)
    few = max(most // 4, 1)
    ways = (
        (_widened(scorer, rng, size), most),
        (_shifted(scorer, rng, size), few),
        (_in_set(line_ends), few),
    )
    found = [hits.at(np.arange(quota) % hits.size) for hits, quota in ways if hits.size]
    if not found:
        return None
    scouts = Particles.joined(found)
    scouts = _dealt(scouts.at(rng.permutation(scouts.size)))
    chains = Chains(scorer, rng, None)
    for _ in range(_MOST_ROUNDS):
        before = np.mean(scouts.normals**2)
        chains.start(scouts, 0.0, scouts)
        for _ in range(_MOVES_PER_ROUND):
            chains.advance()
            chains.redraw_some()
        if np.mean(scouts.normals**2) > _SETTLED * before:
            break
    return scouts


def _widened(scorer: Scorer, rng: np.random.Generator, size: int) -> Particles:
    """In the order of their widening, since those from the least are the most typical."""
    event, found = scorer.event, list[Particles]()
    for widening in np.linspace(_LEAST_WIDENING, _MOST_WIDENING, _CALLS * size).reshape(_CALLS, -1):
        scales = np.where(event.is_seed, 1, widening[:, None])
        found.append(_in_set(scorer(scales * rng.standard_normal((size, event.dimension)))))
    return Particles.joined(found)


def _shifted(scorer: Scorer, rng: np.random.Generator, size: int) -> Particles:
    """All columns high or all low, as when many switches must be on together."""
    shifts = np.linspace(0, _MOST_SHIFT, size) * rng.choice([-1, 1], size)
    return _in_set(scorer(shifts[:, None] + rng.standard_normal((size, scorer.event.dimension))))


def _downhill(scorer: Scorer, rng: np.random.Generator, size: int) -> _Lines:
    """In ever shorter steps, to a pole whose slope is lost among those of the other columns."""
    dimension, rows = scorer.event.dimension, np.arange(size)
    best = scorer(rng.standard_normal((size, dimension)))
    columns = np.resize(rng.permutation(dimension), size)
    for step in _LINE_STEPS:
        tried = Particles.joined([best, _either_side(scorer, _Lines(best, columns), step)])
        # The first point in the set stays, as it is more typical than the deepest.
        best = tried.at(tried.score().clip(min=0).reshape(3, -1).argmin(axis=0) * size + rows)
    return _Lines(_dealt(best), columns)


def _either_side(scorer: Scorer, lines: _Lines, step: float | np.ndarray) -> Particles:
    normals = np.stack([lines.ends.normals] * 2)
    normals[:, np.arange(lines.ends.size), lines.columns] += np.array([[-1], [1]]) * step
    return scorer(np.concatenate(normals), np.tile(lines.ends.replicate, 2))


def _along_lines(
    scorer: Scorer,
    rng: np.random.Generator,
    lines: _Lines,
    counts: Callable[[Particles], np.ndarray],
) -> np.ndarray:
    """Each replicate's mean probability within a line. It weighs a slab too curved for any fit."""
    sums = np.zeros(REPLICATES)
    for longest in _LINE_STEPS:
        steps = longest / 2 ** rng.random(lines.ends.size)
        drawn = _either_side(scorer, lines, steps)
        density = norm.pdf(drawn.normals[np.arange(drawn.size), np.tile(lines.columns, 2)])
        weights = np.log(2) * np.tile(steps, 2) * density * np.exp(drawn.log_weight)
        sums += np.bincount(drawn.replicate, weights * counts(drawn), REPLICATES)
    return sums * REPLICATES / lines.ends.size


def _in_set(drawn: Particles) -> Particles:
    return drawn.at((drawn.score() < 0) & np.isfinite(drawn.log_weight))


def _dealt(particles: Particles) -> Particles:
    return particles._replace(replicate=np.arange(particles.size) * REPLICATES // particles.size)
