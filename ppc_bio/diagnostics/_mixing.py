"""How far Markov chains have mixed, and how many independent draws a share of them is worth.

R-hat and effective sample sizes are ArviZ's. Arrays here have the shape (chain, draw, element).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

# Among thousands of well-mixed elements, chance alone takes the largest R-hat past 1.01.
MOST_RHAT = 1.05
# Below this, the estimate of an effective size is itself too uncertain for an interval.
FEWEST_EFFECTIVE = 100
# An outcome met on fewer separate visits than this says too little about its own autocorrelation.
FEWEST_VISITS = 30
SHORTEST_CHAIN = 8
LEVELS = (0.05, 0.5, 0.95)
SUSPECTS_OF_A_KIND = 3
SCREENED_VALUES = 4_000_000
MOST_COMPARED = 16


@dataclass(frozen=True)
class Mixing:
    """The largest `rhat`, and the least of the bulk and tail effective sizes, with their elements.

    `divergences` are the sampler's own count, and `distinct` is the `distinct_share`.
    """

    rhat: float
    rhat_of: str
    effective_draws: float
    slowest: str
    divergences: int = 0
    distinct: float = 1.0

    @property
    def chains_agree(self) -> bool:
        return self.rhat <= MOST_RHAT

    @property
    def long_enough(self) -> bool:
        return self.effective_draws >= FEWEST_EFFECTIVE


def _arviz() -> Any:
    # It takes a second to import, which a check of a prior should not pay.
    from arviz_stats.base import array_stats

    return array_stats


def slow_elements(values: np.ndarray) -> np.ndarray:
    """The few elements whose centre or tails differ most between stretches of the chains.

    ArviZ takes milliseconds for each element, which for a genome is minutes.
    """
    chains, length, elements = values.shape
    if elements <= 2 * len(LEVELS) * SUSPECTS_OF_A_KIND or length < SHORTEST_CHAIN:
        return np.arange(min(elements, 2 * len(LEVELS) * SUSPECTS_OF_A_KIND))
    step = max(1, SCREENED_VALUES // (chains * length))
    parts = [_unevenness(values[..., at : at + step]) for at in range(0, elements, step)]
    return np.unique(np.argsort(np.hstack(parts), axis=1)[:, -SUSPECTS_OF_A_KIND:])


def _unevenness(values: np.ndarray) -> np.ndarray:
    """For each level and length of stretch, the share of an indicator's variance between them."""
    chains, length, elements = values.shape
    by_element = np.ascontiguousarray(_comparable(values).reshape(-1, elements).T)
    ascending, scores = np.sort(by_element, axis=1), []
    for level in LEVELS:
        cut = ascending[:, [int(level * chains * length)]]
        # Where most values tie at the top, only the strict comparison tells any apart.
        below = np.where(cut < ascending[:, -1:], by_element <= cut, by_element < cut)
        share = below.mean(axis=1)
        for stretches in (2, min(16, length // 4)):
            even = below.reshape(elements, chains, length)[..., : length - length % stretches]
            means = even.reshape(elements, chains * stretches, -1).mean(axis=2)
            scores.append(means.var(axis=1) / np.maximum(share * (1 - share), 1e-12))
    return np.array(scores)


def _comparable(values: np.ndarray) -> np.ndarray:
    """Failed values rank above all others."""
    return np.nan_to_num(values.astype(float), nan=1e300, posinf=1e300, neginf=-1e300)


def distinct_share(elements: Sequence[np.ndarray]) -> float:
    """What each draw is worth, given that some are copies. The elements lie over (chain, draw).

    A chain may stay at a continuous point, which autocorrelation shows, but it never comes back.
    Draws that do were resampled, joined twice or made from one seed.
    """
    if not elements:
        return 1.0
    points = _comparable(np.stack(elements[:MOST_COMPARED], axis=2))
    arrives = np.ones(points.shape[:2], bool)
    arrives[:, 1:] = (points[:, 1:] != points[:, :-1]).any(axis=2)
    copies = np.unique(points[arrives], axis=0, return_counts=True)[1]
    return float(copies.sum() / (copies @ copies))


def mixing_of(
    elements: Iterable[tuple[str, np.ndarray]], divergences: int, distinct: float = 1.0
) -> Mixing:
    """From the draws of named elements, over (chain, draw). Those that never move are stuck."""
    rhats, sizes = {}, {}
    for name, values in elements:
        rhats[name], sizes[name] = _rhat_and_size(_comparable(values))
    worst, slowest = max(rhats, key=rhats.__getitem__), min(sizes, key=sizes.__getitem__)
    size = max(1.0, sizes[slowest] * distinct)
    return Mixing(rhats[worst], worst, size, slowest, divergences, distinct)


def _rhat_and_size(values: np.ndarray) -> tuple[float, float]:
    chains, length = values.shape
    if length < SHORTEST_CHAIN or values.min() == values.max():
        return 1.0, 1.0
    arviz = _arviz()
    halves = values[0, length % 2 :].reshape(2, -1) if chains == 1 else values
    with np.errstate(all="ignore"):
        rhat = float(arviz.rhat(halves))
        tail = arviz.ess(values, method="tail", prob=(LEVELS[0], LEVELS[-1]))
        size = float(np.fmin(arviz.ess(values), tail))
    return np.inf if np.isnan(rhat) else rhat, min(size, values.size)


def efficiency(indicator: np.ndarray, slowest: float, distinct: float = 1.0) -> float:
    """How many independent draws each of these is worth, for the share in which it holds.

    `indicator` lies over (chain, draw), and `slowest` is that figure for the slowest parameter.
    """
    rarer = min(hits := int(indicator.sum()), indicator.size - hits)
    if not rarer or indicator.shape[1] < SHORTEST_CHAIN:
        return slowest
    own = distinct * min(1.0, float(_arviz().ess(indicator, method="mean", relative=True)))
    return own if rarer * min(own, slowest) >= FEWEST_VISITS else min(own, slowest)
