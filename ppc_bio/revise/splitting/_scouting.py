"""A search for regions of the set to which no score leads.

Draws of a widened prior land in the set wherever it is near, whatever the score does on the way.
Chains bring them to the typical points of their regions, and importance sampling weighs those that
splitting has not seen.
"""

from typing import NamedTuple

import numpy as np

from ._chains import Chains
from ._densities import REPLICATES, other_halves
from ._event import NUMBERS_PER_CALL, Particles, Scorer
from ._importance import MODERATE_WEIGHT, Mixture

_LEAST_WIDENING, _MOST_WIDENING = 1.5, 3.5
_CALLS, _DRAWS_PER_CALL = 4, 1000
_MOST_SCOUTS, _FEWEST_SCOUTS = 200, 8
_MOST_ROUNDS, _MOVES_PER_ROUND = 8, 15
# Scouts have settled once a round leaves this much of their mean square.
_SETTLED = 0.93


class Outlying(NamedTuple):
    """What a fit to the known points omits: their `share`, and each replicate's `estimates`."""

    share: float
    estimates: np.ndarray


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
    if not (seen.size and held_out.size) or (scouts := _scouts(scorer, rng, size)) is None:
        return None
    fit = Mixture.fitted(seen, is_seed)

    def is_outlying(rows: Particles) -> np.ndarray:
        return fit.log_weights(rows) > np.log(MODERATE_WEIGHT * probability * acceptance)

    if (scouts := scouts.at(is_outlying(scouts))).size < _FEWEST_SCOUTS:
        return None
    mixture, sums = Mixture.fitted(_dealt(scouts), is_seed), np.zeros(REPLICATES)
    for _ in range(2 * _CALLS):
        drawn = scorer(mixture.draw(rng, size), rng.integers(REPLICATES, size=size))
        drawn = drawn.at((drawn.score() < 0) & is_outlying(drawn))
        sums += np.bincount(drawn.replicate, np.exp(mixture.log_weights(drawn)), REPLICATES)
    estimates = sums * REPLICATES / (2 * _CALLS * size * acceptance)
    return Outlying(float(is_outlying(held_out).mean()), estimates)


def _scouts(scorer: Scorer, rng: np.random.Generator, size: int) -> Particles | None:
    """Points of the set, from the least widening that gives enough of them."""
    event, found = scorer.event, list[Particles]()
    for widening in np.linspace(_LEAST_WIDENING, _MOST_WIDENING, _CALLS * size).reshape(_CALLS, -1):
        scales = np.where(event.is_seed, 1, widening[:, None])
        drawn = scorer(scales * rng.standard_normal((size, event.dimension)))
        found.append(drawn.at((drawn.score() < 0) & np.isfinite(drawn.log_weight)))
    scouts = Particles.joined(found)
    if scouts.size < _FEWEST_SCOUTS:
        return None
    scouts = _dealt(scouts.at(np.arange(min(_MOST_SCOUTS, size)) % scouts.size))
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


def _dealt(particles: Particles) -> Particles:
    return particles._replace(replicate=np.arange(particles.size) * REPLICATES // particles.size)
