"""The engine's results for one individual, corrected where SciPy shows them to be wrong.

A result that both solvers allow is returned to the last bit, so that nothing computed from it can
differ, even through a comparison.
"""

from collections.abc import Mapping

import numpy as np

from ._sampled_solution import SampledSolution

type Results = Mapping[str, np.ndarray]

_NUMBERS = ("values", "rate", "low", "high", "auc")
# A solver that stops a state at zero passes it by up to this share of its peak.
_OVERSHOOT = 1e-10


def corrections(
    claimed: Results, sampled: SampledSolution, share: float, rougher: SampledSolution | None = None
) -> dict[str, np.ndarray]:
    """The results that are off by more than a `share` of their size and SciPy's own error.

    A `rougher` solve shows that error. Where the two disagree, it may be far larger.
    """
    own = sampled.results()
    rough = own if rougher is None else rougher.results()
    sizes = np.nan_to_num(np.fmax(-own["low"][0], own["high"][0]), posinf=0).max(1, keepdims=True)
    results = {}
    for name in _NUMBERS:
        claim, (value, noise) = claimed[name], own[name]
        allowed = np.nan_to_num(share * np.abs(value), posinf=0)
        error = np.nan_to_num(np.abs(value - rough[name][0]))
        noise = noise + np.where(error > allowed + noise, 100, 3) * error
        wrong = np.abs(claim - value) > allowed + noise
        if name in ("values", "low", "high"):
            wrong &= (claim != 0) | (value > 0) | (value < -_OVERSHOOT * sizes[: len(value)])
        results[name] = np.where(wrong, np.clip(claim, value - noise, value + noise), claim)
    for name, holds in (("time_of_max", _is_highest), ("first_negative", _is_first_negative)):
        solutions = [sampled] if rougher is None else [sampled, rougher]
        right = np.any([holds(each, claimed[name], share) for each in solutions], axis=0)
        results[name] = np.where(right | np.isnan(claimed[name]), claimed[name], own[name][0])
    return {k: v for k, v in results.items() if not np.array_equal(v, claimed[k], equal_nan=True)}


def _is_highest(sampled: SampledSolution, times: np.ndarray, share: float) -> np.ndarray:
    """Whether each quantity is within tolerance of its maximum at its time."""
    values, noise = sampled.values[: len(times)], sampled.leeway[: len(times)]
    there = np.fmax.reduce(np.where(sampled.near(times), values + noise, -np.inf), axis=1)
    top = np.fmax.reduce(values - noise, axis=1)
    return ~(there < top - share * np.abs(top))


def _is_first_negative(sampled: SampledSolution, times: np.ndarray, share: float) -> np.ndarray:
    """Nothing is clearly negative before the time, and nothing clearly positive at it."""
    values, near = sampled.values[: len(times)], sampled.near(times)
    sizes = np.nan_to_num(np.abs(values), posinf=0).max(axis=1, keepdims=True)
    clear = np.abs(values) > share * sizes + sampled.leeway[: len(times)]
    before = (near.cumsum(axis=1) == 0) & (values < 0) & clear
    reached = (near & ~((values > 0) & clear)).any(axis=1)
    return ~before.any(axis=1) & (reached | np.isinf(times))
