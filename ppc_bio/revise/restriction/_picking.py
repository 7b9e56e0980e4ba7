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

# The costs of one violation too many, beside keys that lie within a few units of each other.
UNSAFE_COST, EXCESS_COST = 1e2, 1e4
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
    room, safe_room = (
        np.array([tolerated(share, size) for share in tolerate]) - counts @ violated
        # A sample quantile lies between two draws, and one violation fewer puts both inside.
        for size in (draws, draws - 1)
    )
    counts[near[_cheapest(keys[near], violated[near], room, safe_room, wanted - sure)]] += 1
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


def _cheapest(
    keys: np.ndarray, violated: np.ndarray, room: np.ndarray, safe_room: np.ndarray, count: int
) -> np.ndarray:
    """That many of the rising keys, whose violations fit the safe room or at least the room."""

    def excess(chosen: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return np.maximum(violated[chosen].sum(axis=0) - limits, 0)

    best, aim, rows = np.arange(count), safe_room.copy(), len(room)
    for _ in range(MOST_ROUNDS):
        if not excess(best, safe_room).any():
            break
        shares = linprog(
            np.append(keys, np.repeat([UNSAFE_COST, EXCESS_COST], rows)),
            A_ub=np.hstack([violated.T, -np.eye(rows), -np.eye(rows)]),
            b_ub=aim,
            A_eq=np.append(np.ones(len(keys)), np.zeros(2 * rows))[None],
            b_eq=[count],
            bounds=[(0, most) for most in (*[1] * len(keys), *(room - safe_room), *[None] * rows)],
        ).x[: len(keys)]
        # A few draws come out as fractions. Where rounding them oversteps, the next aim is lower.
        chosen = np.argsort(-shares, kind="stable")[:count]
        aim -= excess(chosen, safe_room)
        best = min(best, chosen, key=lambda own: [excess(own, r).sum() for r in (room, safe_room)])
    return best
