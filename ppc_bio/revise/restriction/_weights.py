"""The weights nearest to the given ones, in Kullback–Leibler divergence, that meet the targets.

A draw's weight is multiplied by exp(-penalty) for each row that it violates. The penalties solve
the convex dual problem, and are 0 for the rows whose targets hold anyway.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

LARGEST_PENALTY = 50.0
# By how much a weighted share may pass its target.
SHARE_TOLERANCE = 1e-5


class Reweighting(NamedTuple):
    """The `weights` sum to 1."""

    weights: np.ndarray
    penalties: np.ndarray

    @property
    def efficiency(self) -> float:
        """Kish's effective size, as a share of the draws."""
        return 1 / (len(self.weights) * np.square(self.weights).sum())

    def distinct_share(self, draws: int) -> float:
        """How much of a sample of that size can be had without repeats."""
        return np.minimum(self.weights, 1 / draws).sum()


def least_reweighting(
    violated: np.ndarray, tolerate: np.ndarray, log_weights: np.ndarray | float = 0.0
) -> Reweighting | None:
    """For `violated` over (draw, row). None if no weights on these draws meet the targets."""
    marks = violated.astype(float)

    def dual(penalties: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_weights - marks @ penalties
        weights = np.exp(logs - logs.max())
        total = weights.sum()
        return logs.max() + np.log(total) + penalties @ tolerate, tolerate - weights @ marks / total

    penalties = np.zeros(len(tolerate))
    if len(tolerate):
        penalties = minimize(
            dual,
            penalties,
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, LARGEST_PENALTY)] * len(tolerate),
            options={"ftol": 0, "gtol": SHARE_TOLERANCE / 100, "maxiter": 500, "maxls": 50},
        ).x
    weights = softmax(log_weights - marks @ penalties)
    met = (weights @ marks <= tolerate + SHARE_TOLERANCE).all()
    return Reweighting(weights, penalties) if met else None
