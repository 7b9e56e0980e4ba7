"""Equally weighted draws from a weighted pool, with few repeats, that themselves meet the targets.

This is Pareto sampling (Rosén 1997), which takes the draws with the lowest random keys. Chance
would leave half of the shares over their targets, so a linear program takes instead the lowest
keys that keep within them.
"""

import math

import numpy as np
from scipy.optimize import linprog
from scipy.special import logit

from ...report.subset._record import tolerated

# The cost of one violation too many, beside keys that lie within a few units of each other.
EXCESS_COST = 1e4
MOST_ROUNDS = 20


def pick(
    weights: np.ndarray,
    violated: np.ndarray,
    tolerate: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Positions in the pool, in random order. `violated` is over (draw, row)."""
    chances, whole = np.modf(draws * weights)
    counts = whole.astype(int)
    keys = rng.logistic(size=len(weights)) - logit(chances.clip(1e-300))
    order, wanted = np.argsort(keys), draws - counts.sum()
    # Chance errors grow as the square root, so only keys that near to the last one are in question.
    reach = 500 + 20 * math.isqrt(draws)
    sure = max(0, wanted - reach)
    counts[order[:sure]] += 1
    near = order[sure : wanted + reach]
    room = np.array([tolerated(share, draws) for share in tolerate]) - counts @ violated
    counts[near[_cheapest(keys[near], violated[near], room, wanted - sure)]] += 1
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


def _cheapest(keys: np.ndarray, violated: np.ndarray, room: np.ndarray, count: int) -> np.ndarray:
    """That many of the rising keys, with no more violations than there is room for, if possible."""

    def excess(chosen: np.ndarray) -> np.ndarray:
        return np.maximum(violated[chosen].sum(axis=0) - room, 0)

    best, aim, rows = np.arange(count), room.copy(), len(room)
    for _ in range(MOST_ROUNDS):
        if not excess(best).any():
            break
        shares = linprog(
            np.append(keys, np.full(rows, EXCESS_COST)),
            A_ub=np.hstack([violated.T, -np.eye(rows)]),
            b_ub=aim,
            A_eq=np.append(np.ones(len(keys)), np.zeros(rows))[None],
            b_eq=[count],
            bounds=[(0, 1)] * len(keys) + [(0, None)] * rows,
        ).x[: len(keys)]
        # A few draws come out as fractions. Where rounding them oversteps, the next aim is lower.
        chosen = np.argsort(-shares, kind="stable")[:count]
        aim -= excess(chosen)
        best = min(best, chosen, key=lambda own: excess(own).sum())
    return best
