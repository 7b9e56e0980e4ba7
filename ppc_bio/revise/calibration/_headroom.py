"""How far each row is from its tolerance, as a number that moves smoothly with the prior."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ...diagnostics import Margins
from ._ruler import Ruler

# A quantile is averaged over this many levels, within this window of its own normal score.
LEVELS, WINDOW = 15, 0.35


class Headroom(NamedTuple):
    """For each row, `room` is a quantile of the margin, and so is negative if too many violate.

    `spread` is its change for a unit of the level's normal score. `lean` is by how much the upper
    bound alone has more room than the lower alone, and 0 without both.
    """

    room: np.ndarray
    spread: np.ndarray
    lean: np.ndarray


class SoftGauge:
    """Measures the soft rows of priors near the one that has these `margins`."""

    def __init__(
        self, margins: Margins, scores: np.ndarray, soft: np.ndarray, two_sided: np.ndarray
    ) -> None:
        self._ruler = Ruler(margins, soft, two_sided)
        # A row that is far from met is averaged up to its median, since its tail may be saturated.
        shares = np.mean(~(margins.overall >= 0), axis=0)
        widest = np.maximum(ndtri(shares.clip(max=0.5)) - scores - WINDOW, WINDOW)
        # A prior wholly beyond one bound must move first. Narrowing would only help its tail.
        beyond = (margins.lower < 0).all(axis=0) | (margins.upper < 0).all(axis=0)
        middle = np.where(beyond, np.maximum(-scores, 0), 0)
        self._offsets = np.linspace(
            middle - WINDOW, np.maximum(widest, middle + WINDOW), LEVELS, axis=1
        )

    def __call__(self, margins: Margins, scores: np.ndarray) -> Headroom:
        """At the levels with these normal `scores`."""
        found = Headroom(*np.zeros((3, len(scores))))
        places = (ndtr(scores[:, None] + self._offsets) * len(margins.overall) - 1e-9).astype(int)
        for row, sides in self._ruler(margins).items():
            quantiles = [np.sort(side)[places[row]] for side in sides]
            if len(sides) == 2:
                found.lean[row] = np.mean(quantiles[1] - quantiles[0])
                quantiles = [np.sort(np.minimum(*sides))[places[row]]]
            found.room[row] = np.mean(quantiles - self._offsets[row])
            found.spread[row] = np.ptp(quantiles) / np.ptp(self._offsets[row])
        return found


def hard_headroom(margins: Margins, two_sided: np.ndarray, unknown_counts: np.ndarray) -> Headroom:
    """The least margin, less the mean violation, which moves even where the margins tie."""

    def room(side: np.ndarray) -> np.ndarray:
        finite = np.isfinite(side)
        lowest = side.min(axis=0, where=finite, initial=0) - 1
        highest = side.max(axis=0, where=finite, initial=0) + 1
        passes = (side > 0) | np.isnan(side) & ~unknown_counts
        side = np.where(finite, side, np.where(passes, highest, lowest))
        return side.min(axis=0) + side.clip(max=0).mean(axis=0)

    lower, upper, overall = map(room, margins)
    return Headroom(overall, np.zeros_like(overall), np.where(two_sided, upper - lower, 0))
