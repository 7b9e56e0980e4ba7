"""Equally weighted draws from a weighted pool, with few repeats, that themselves meet the targets.

This is Pareto sampling (Rosén 1997), which takes the draws with the lowest random keys. Chance
would leave half of the shares over their targets, so a linear program takes instead the lowest
keys that keep within them. It also holds a share that was reweighted up at its target, or the
draws would be shifted further than they need be.
"""

import math

import numpy as np
from scipy.optimize import linprog
from scipy.special import logit

from ...report.subset._record import tolerated
from ._weights import Reweighting

# The costs of a violation too few or too many, beside keys that lie within a few units.
SPARE_COST, UNSAFE_COST, EXCESS_COST = 1.0, 1e2, 1e4
MOST_ROUNDS = 20


def pick(
    reweighting: Reweighting,
    violated: np.ndarray,
    tolerate: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Positions in the pool, in random order. `violated` is over (draw, row)."""
    weights, penalties = reweighting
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
    chosen = _cheapest(keys[near], violated[near], penalties > 0, room, safe_room, wanted - sure)
    counts[near[chosen]] += 1
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


def _cheapest(
    keys: np.ndarray,
    violated: np.ndarray,
    binding: np.ndarray,
    room: np.ndarray,
    safe_room: np.ndarray,
    count: int,
) -> np.ndarray:
    """That many of the rising keys, whose violations fit the safe room or at least the room."""

    def excess(chosen: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return np.maximum(violated[chosen].sum(axis=0) - limits, 0)

    if not count:
        return np.arange(0)
    tried, aim, rows = [], safe_room.copy(), len(room)
    slack = np.hstack([-np.eye(rows), -np.eye(rows), np.eye(rows)])
    for _ in range(MOST_ROUNDS):
        shares = linprog(
            np.hstack([keys, np.repeat([UNSAFE_COST, EXCESS_COST], rows), SPARE_COST * binding]),
            A_eq=np.block([[violated.T, slack], [np.ones(len(keys)), np.zeros(3 * rows)]]),
            b_eq=[*aim, count],
            bounds=[(0, x) for x in (*[1] * len(keys), *(room - safe_room), *[None] * 2 * rows)],
        ).x[: len(keys)]
        # A few draws come out as fractions. Where rounding them oversteps, the next aim is lower.
        tried.append(np.argsort(-shares, kind="stable")[:count])
        if not (over := excess(tried[-1], safe_room)).any():
            break
        aim -= over
    return min(tried, key=lambda own: [excess(own, r).sum() for r in (room, safe_room)])
