"""Quantiles of counts by adding up probabilities, which is far quicker than evaluating a CDF.

In Panjer's class, P(k + 1) / P(k) = (first + slope * k) / (k + 1).
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import special

# By the Op's name: `first` and `slope`.
_RATIOS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "poisson": lambda mu: (mu, 0.0),
    "binomial": lambda n, p: (n * p / (1 - p), -p / (1 - p)),
    "negative_binomial": lambda n, p: (n * (1 - p), 1 - p),
    "logit_negative_binomial": lambda n, x: (n * special.expit(-x), special.expit(-x)),
}
# A sum has an error of about 1e-13, too much for an upper tail that is smaller than this.
_LEAST_TAIL = 1e-6
_LARGEST_MEAN = 2000


def count_quantile(op: Any, values: Any, left: np.ndarray, level: np.ndarray) -> tuple[Any, Any]:
    """The quantiles, and where they are exact. The others are guesses or NaN."""
    if op.name not in _RATIOS:
        return np.full(left.shape, np.nan), np.zeros(left.shape, bool)
    first, slope = (np.broadcast_to(x, left.shape).flatten() for x in _RATIOS[op.name](*values))
    counts = _compiled()(first, slope, np.where(left, level, 1 - level).ravel())
    rest = np.isnan(counts)
    # Wilson and Hilferty's approximation, from the first three moments.
    first, slope, z = first[rest], slope[rest], special.ndtri(level.ravel()[rest])
    sixth = (1 + slope) / np.sqrt(first) / 6  # of the skewness
    x = np.where(left.ravel()[rest], z, -z) - sixth
    deviation = x * (1 + sixth * x + (sixth * x) ** 2 / 3)
    counts[rest] = np.rint((first + np.sqrt(first) * deviation) / (1 - slope))
    return counts.reshape(left.shape), ~rest.reshape(left.shape)


def _summed(first: np.ndarray, slope: np.ndarray, level: np.ndarray) -> np.ndarray:
    counts = np.full(len(level), np.nan)
    for i in range(len(level)):
        a, b = first[i], slope[i]
        if not (level[i] < 1 - _LEAST_TAIL and a < _LARGEST_MEAN * (1 - b) and b < 0.9999):
            continue
        term = math.exp(a * (math.log1p(-b) / b if b else -1.0))
        k, total = 0.0, term
        while total < level[i] and term > 1e-300:
            term *= (a + b * k) / (k + 1)
            total += term
            k += 1
        if total >= level[i]:
            counts[i] = k
    return counts


@cache
def _compiled() -> Any:
    from ..._kernel import kernel  # Numba is slow to import, and ordinary draws seldom need it

    return kernel(nogil=True, error_model="numpy")(_summed)
