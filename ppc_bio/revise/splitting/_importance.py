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
from ._event import NUMBERS_KEPT, Particles, Scorer, Weighted
from ._levels import Descent, Effort

_MIXTURE_SHARES = np.array([0.4, 0.4, 0.1, 0.1])
_DRAWS_PER_CHAIN = 16
# A draw whose weight is this many times the probability is half covered.
MODERATE_WEIGHT = 100
# Where the fit covers less of a part, splitting stands alone.
_LEAST_COVERED = 0.2
_LARGEST_LOG_WEIGHT = 100


class Terms(NamedTuple):
    """Each replicate's unbiased estimates, of a whole part and of its covered region.

    Those of the region are 1 if it is too small to be of use. `unknown` is of the failed draws.
    """

    split: np.ndarray
    split_covered: np.ndarray
    sampled: np.ndarray
    sampled_covered: np.ndarray
    unknown: np.ndarray


@dataclass(frozen=True)
class Mixture:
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


def _by_replicate(particles: Particles, *weights: np.ndarray) -> list[np.ndarray]:
    return [np.bincount(particles.replicate, each, REPLICATES) for each in weights]


def bridged(
    descent: Descent,
    ahead: list[int],
    scorer: Scorer,
    rng: np.random.Generator,
    effort: Effort,
    acceptance: float,
) -> tuple[Terms, Weighted]:
    """The terms of a part that was reached, and a sample of it that uses both kinds of draw.

    It leaves out what lies in the parts `ahead` of it. `acceptance` is the mean chance that the
    prior keeps a row.
    """
    particles, part, event = descent.particles, descent.part, scorer.event
    mixtures = [Mixture.fitted(half, event.is_seed) for half in other_halves(particles)]
    moderate = MODERATE_WEIGHT * descent.probability

    def weights_and_cover(rows: Particles) -> tuple[np.ndarray, np.ndarray]:
        first, logs = in_first_half(rows.replicate), np.empty(rows.size)
        for mixture, own in zip(mixtures, (first, ~first), strict=True):
            logs[own] = mixture.log_weights(rows.at(own))
        weights = np.exp(logs.clip(max=_LARGEST_LOG_WEIGHT)) / acceptance
        return weights, moderate / (moderate + weights)

    calls, sums = round(_DRAWS_PER_CHAIN * effort.length), np.zeros((3, REPLICATES))
    kept = list[Weighted]()
    halves = np.arange(REPLICATES).repeat(effort.chains).reshape(2, -1)
    room = event.rows_in(NUMBERS_KEPT // particles.scores.shape[1])
    for _ in range(calls):
        normals = np.concatenate([mixture.draw(rng, halves.shape[1]) for mixture in mixtures])
        drawn = scorer(normals, rng.permuted(halves, axis=1).ravel())
        failed, drawn = drawn.at(drawn.unknown), drawn.at(drawn.counts_for(part, ahead))
        weights, cover = weights_and_cover(drawn)
        sums[:2] += _by_replicate(drawn, weights, weights * cover)
        if failed.size:
            sums[2:] += _by_replicate(failed, weights_and_cover(failed)[0])
        if sum(each.particles.size for each in kept) < room:
            kept.append(Weighted(drawn, weights * cover / effort.chains))

    own, cover = (
        descent.sample.weights * particles.counts_for(part, ahead),
        weights_and_cover(particles)[1],
    )
    whole, covered = _by_replicate(particles, own, own * cover)
    terms = Terms(whole, covered, *sums / (calls * effort.chains))
    if covered.sum() <= _LEAST_COVERED * whole.sum():
        ones = np.ones(REPLICATES)
        return terms._replace(split_covered=ones, sampled_covered=ones), Weighted(particles, own)
    sampled = Weighted.joined(kept)
    rest = own * (1 - cover) * terms.sampled_covered.sum() / covered.sum()
    pieces = [sampled._replace(weights=sampled.weights / len(kept)), Weighted(particles, rest)]
    return terms, Weighted.joined(pieces)
