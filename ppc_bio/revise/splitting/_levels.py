"""Splitting: the descent from the prior to one part of the set, through levels of its score.

At each level the chains run, the share of their states below the next level is counted, and new
chains start from those states. Replicates share their levels, but never their particles.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from ...run.record import SplitStop
from ._chains import Chains
from ._densities import REPLICATES
from ._event import NUMBERS_KEPT, Particles, Scorer, Weighted

FLOOR = 1e-13
_LEVEL_SHARE = 0.15
_FEWEST_MOVES, _MOST_MOVES, _MOST_ON_PLATEAU = 6, 24, 150
_ENOUGH_MIXING = 1.5
_KEPT_PER_CHAIN = 4
# Chains whose scores at the end still rank as those at the start have not moved to any purpose.
_STUCK_CORRELATION = 0.9
_FEWEST_SEEDS = 30


@dataclass(frozen=True)
class Effort:
    """The `chains` in each replicate, and a factor on their `length`."""

    chains: int
    length: float


class Descent:
    """`weights` are the replicates' estimates of the probability of a score below `level`.

    `particles` are a sample from there. The level is NaN while that is the whole prior.
    """

    def __init__(
        self, scorer: Scorer, rng: np.random.Generator, part: int, prior: Particles, effort: Effort
    ) -> None:
        self._scorer, self._rng, self._effort = scorer, rng, effort
        self._chains = Chains(scorer, rng, part)
        room = scorer.event.rows_in(NUMBERS_KEPT // prior.scores.shape[1]) // (2 * REPLICATES)
        self._kept = max(effort.chains, min(_KEPT_PER_CHAIN * effort.chains, room))
        self.part, self.particles = part, prior
        self.weights, self.level = np.ones(REPLICATES), math.nan
        self.stop: SplitStop | None = None
        self.stuck, self.unknown_at_least, self.evaluations = False, 0.0, 0

    @property
    def probability(self) -> float:
        return float(self.weights.mean())

    @property
    def sample(self) -> Weighted:
        """The particles, among which each replicate's weight is divided."""
        replicate = self.particles.replicate
        return Weighted(self.particles, self.weights[replicate] / np.bincount(replicate)[replicate])

    def advance(self) -> None:
        """Go down a level. In the set itself, run once more to spread the particles, and stop."""
        self._scorer.probability = self.probability
        starts = _starts(self.particles, self._effort.chains, self._rng)
        before = starts.score(self.part)
        target = max(float(np.quantile(before, _LEVEL_SHARE, method="lower")), 0.0)
        self._chains.start(starts, self.level, self.particles)
        hits, below = self._run(target)
        chains = self._chains
        self.evaluations += chains.moves * starts.size
        # Chains are reversible, so no more can flow to failed draws than those hold.
        met = self.probability * chains.unknown_met / (chains.moves * starts.size)
        self.unknown_at_least = max(self.unknown_at_least, met)
        if not below.size:
            self.stop = SplitStop.PLATEAU
            return
        if self.level == 0:
            self.stop = SplitStop.REACHED
            self.stuck |= _few_seeds(below.normals[:, self._scorer.event.is_seed])
        else:
            self.stuck |= _ranked_alike(before, chains.current.score(self.part))
        self.weights = self.weights * hits / (chains.moves * self._effort.chains)
        self.level, self.particles = target, below
        if target > 0 and self.probability < FLOOR:
            self.stop = SplitStop.FLOOR

    def _run(self, target: float) -> tuple[np.ndarray, Particles]:
        """How many states of each replicate lay below the target, and a sample of them."""
        chains, length = self._chains, self._effort.length
        hits, found, keys = np.zeros(REPLICATES), [], []
        while (
            chains.moves < _FEWEST_MOVES * length
            or (chains.moves < _MOST_MOVES * length and chains.mixing < _ENOUGH_MIXING * length)
            # Ties can leave far fewer states below the target than were aimed at.
            or (chains.moves < _MOST_ON_PLATEAU * length and hits.sum() < chains.current.size / 2)
        ):
            chains.advance()
            found.append(chains.current.at(chains.current.score(self.part) < target))
            keys.append(self._rng.random(found[-1].size))
            hits += np.bincount(found[-1].replicate, minlength=REPLICATES)
            if sum(map(len, keys)) > 2 * REPLICATES * self._kept:
                found, keys = _thinned(found, keys, self._kept)
        return hits, _thinned(found, keys, self._kept)[0][0]


def _thinned(
    found: list[Particles], keys: list[np.ndarray], most: int
) -> tuple[list[Particles], list[np.ndarray]]:
    """Each replicate's particles with the lowest random keys, in their order."""
    particles, key = Particles.joined(found), np.concatenate(keys)
    order = np.argsort(particles.replicate + key)
    replicate = particles.replicate[order]
    order = order[np.arange(len(order)) - np.searchsorted(replicate, replicate) < most]
    return [particles.at(order)], [key[order]]


def _starts(particles: Particles, chains: int, rng: np.random.Generator) -> Particles:
    """For each replicate that has any particles, `chains` of them, each used equally often."""
    own = (np.flatnonzero(particles.replicate == each) for each in range(REPLICATES))
    rows = [np.resize(rng.permutation(rows), chains) for rows in own if len(rows)]
    return particles.at(np.concatenate(rows))


def _ranked_alike(before: np.ndarray, after: np.ndarray) -> bool:
    if any((scores == scores[0]).all() for scores in (before, after)):
        return False
    return bool(np.corrcoef(rankdata(before), rankdata(after))[0, 1] > _STUCK_CORRELATION)


def _few_seeds(seeds: np.ndarray) -> bool:
    """Whether the particles descend from a few lucky values of a seed, which no move replaced."""
    shares = (np.unique(column, return_counts=True)[1] / len(column) for column in seeds.T)
    return any(share @ share > 1 / _FEWEST_SEEDS for share in shares)
