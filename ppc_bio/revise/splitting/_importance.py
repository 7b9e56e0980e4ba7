"""Importance sampling of the region that a fitted density covers, once splitting has arrived.

Alone it is confidently wrong wherever the fit misses some of the set. So it estimates only the
region in which its weights are moderate, and the particles of splitting say what share of the set
that is. This is bridge sampling (Meng and Wong, 1996).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ._densities import (
    REPLICATES,
    Gaussian,
    Histograms,
    OneExtreme,
    Spread,
    in_first_half,
    other_halves,
)
from ._event import Particles, Scorer
from ._levels import Descent, Effort

_MIXTURE_SHARES = np.array([0.4, 0.4, 0.1, 0.1])
_DRAWS_PER_CHAIN = 16
# A draw whose weight is this many times the probability is half covered.
_MODERATE_WEIGHT = 100


class Terms(NamedTuple):
    """Each replicate's unbiased estimates, of a whole part and of its covered region."""

    split: np.ndarray
    split_covered: np.ndarray
    sampled: np.ndarray
    sampled_covered: np.ndarray


@dataclass(frozen=True)
class _Mixture:
    densities: tuple[Gaussian | Histograms | Spread | OneExtreme, ...]

    @classmethod
    def fitted(cls, particles: Particles, is_seed: np.ndarray) -> Self:
        fits = (kind.fitted(particles, is_seed) for kind in (Gaussian, Histograms, Spread))
        return cls((*fits, OneExtreme(len(is_seed))))

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        sizes = zip(self.densities, rng.multinomial(size, _MIXTURE_SHARES), strict=True)
        return np.concatenate([density.draw(rng, own) for density, own in sizes])

    def log_weights(self, particles: Particles) -> np.ndarray:
        ratios = np.array([density.log_ratio(particles.normals) for density in self.densities])
        mixed = np.logaddexp.reduce(ratios + np.log(_MIXTURE_SHARES)[:, None])
        return particles.log_weight - mixed


def terms_of(
    descent: Descent, scorer: Scorer, rng: np.random.Generator, effort: Effort, acceptance: float
) -> Terms:
    """`acceptance` is the mean chance that the prior keeps a row."""
    particles, part = descent.particles, descent.part
    mixtures = [_Mixture.fitted(half, scorer.event.is_seed) for half in other_halves(particles)]

    def weights(rows: Particles) -> np.ndarray:
        first, logs = in_first_half(rows.replicate), np.empty(rows.size)
        for mixture, own in zip(mixtures, (first, ~first), strict=True):
            logs[own] = mixture.log_weights(rows.at(own))
        return np.exp(logs.clip(max=100)) / acceptance

    calls, found = round(_DRAWS_PER_CHAIN * effort.length), []
    halves = np.arange(REPLICATES).repeat(effort.chains).reshape(2, -1)
    for _ in range(calls):
        normals = np.concatenate([mixture.draw(rng, halves.shape[1]) for mixture in mixtures])
        drawn = scorer(normals, rng.permuted(halves, axis=1).ravel())
        drawn = drawn.at(drawn.counts_for(part))
        found.append((drawn.replicate, weights(drawn)))
    replicate, weight = map(np.concatenate, zip(*found, strict=True))
    own_weight, counted = weights(particles), particles.counts_for(part)
    sizes = np.bincount(particles.replicate, minlength=REPLICATES).clip(1)

    def by_splitting(values: np.ndarray) -> np.ndarray:
        sums = np.bincount(particles.replicate, counted * values, REPLICATES)
        return descent.weights * sums / sizes

    def by_sampling(values: np.ndarray) -> np.ndarray:
        return np.bincount(replicate, values, REPLICATES) / (calls * effort.chains)

    moderate = _MODERATE_WEIGHT * descent.probability
    return Terms(
        by_splitting(np.ones(particles.size)),
        by_splitting(moderate / (moderate + own_weight)),
        by_sampling(weight),
        by_sampling(weight * moderate / (moderate + weight)),
    )
