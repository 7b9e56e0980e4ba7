"""Margins as normal scores among one prior's own margins, so that units and saturation drop out."""

import numpy as np
from scipy.special import ndtr, ndtri

from ...diagnostics import Margins

KNOT_SCORES = np.linspace(-3, 3, 25)
# Margins that differ by a smaller share of their size may do so by the solver's error.
FINEST = 1e-9


class _Curve:
    """Rising through the origin and the sample's quantiles, and straight beyond them.

    Tied draws are spread over the scores that they share, so that a quantile of counts or booleans
    still moves with the prior. Unknown draws come first, or a search would hide in them.
    """

    def __init__(self, margins: np.ndarray) -> None:
        finite, count = margins[np.isfinite(margins)], len(margins)
        self._ends = finite.min(initial=0) - 1, finite.max(initial=0) + 1
        ordered = np.sort(self._filled(margins))
        quantiles = ordered[[0, *(ndtr(KNOT_SCORES) * count).astype(int), -1]]
        tied = ordered[1:][ordered[1:] == ordered[:-1]]
        self._knots = knots = np.unique(
            [*quantiles, *np.unique(tied), np.clip(0, *ordered[[0, -1]])]
        )
        edges = np.array([np.searchsorted(ordered, knots, side) for side in ("left", "right")])
        self._edges, self._tied = (edges + 0.5) / (count + 1), len(tied) > 0
        self._scores = ndtri(self._edges.T)
        width = max(np.ptp(knots), FINEST * abs(knots).max())
        self._slope = np.ptp(self._scores) / width if len(knots) > 1 else 1
        self._zero = self._scores[knots == 0, 0] if 0 in knots else self._smooth(np.zeros(1))

    def _filled(self, margins: np.ndarray) -> np.ndarray:
        lowest, highest = self._ends
        return np.nan_to_num(margins, nan=lowest, neginf=lowest, posinf=highest)

    def _smooth(self, margins: np.ndarray) -> np.ndarray:
        beyond = margins - margins.clip(self._knots[0], self._knots[-1])
        return (
            np.interp(margins, self._knots.repeat(2), self._scores.ravel()) + self._slope * beyond
        )

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        margins = self._filled(margins)
        scores = self._smooth(margins)
        if self._tied:
            knot = np.searchsorted(self._knots, margins).clip(max=len(self._knots) - 1)
            draws = np.flatnonzero(self._knots[knot] == margins)
            draws = draws[np.argsort(knot[draws], kind="stable")]
            first, stop = (np.searchsorted(knot[draws], knot[draws], s) for s in ("left", "right"))
            low, high = self._edges[:, knot[draws]]
            within = (np.arange(len(draws)) - first) / (stop - first)
            scores[draws] = ndtri(low + within * (high - low))
        return scores - self._zero


class Ruler:
    """Each side of each of the `rows` has a curve of its own. A margin keeps its sign."""

    def __init__(self, margins: Margins, rows: np.ndarray, two_sided: np.ndarray) -> None:
        self._two_sided = two_sided
        self._curves = {
            row: [_Curve(side) for side in self._sides(margins, row)]
            for row in np.flatnonzero(rows).tolist()
        }

    @np.errstate(invalid="ignore")
    def _sides(self, margins: Margins, row: int) -> list[np.ndarray]:
        lower, upper, overall = (each[:, row] for each in margins)
        if not self._two_sided[row]:
            return [overall]
        # An allowance can be used up by both sides together, though by neither alone.
        nearer = np.minimum(lower, upper)
        return [
            np.where(side > nearer, overall + side - nearer, overall) for side in (lower, upper)
        ]

    def __call__(self, margins: Margins) -> dict[int, list[np.ndarray]]:
        """For each row, the scores on each of its sides."""
        return {
            row: [
                curve(side) for curve, side in zip(curves, self._sides(margins, row), strict=True)
            ]
            for row, curves in self._curves.items()
        }
