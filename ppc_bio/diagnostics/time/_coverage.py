"""Which time a check covers, and what the draws say of exactly that time.

Each element of a trajectory stands for its output and the interval that leads up to it. A check
covers that interval whole, not at all, or in a span, which needs a further solve.
"""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from ...blocks import Draws, Pair, Quantity
from ...blocks.ode import TimeSpan, read_extremes


@dataclass(frozen=True)
class TimeCoverage:
    """Positions along the time `axis` of a quantity's draws, among the elements that were chosen.

    `points` are those whose interval is not covered whole, and `missed` those of them whose own
    output is not covered either. The record `answer`, if the draws have it, holds the extremes of
    the `spans`. Two lists pair an element with the output before it: `gaps` where the time between
    them belongs to neither's level, and `cut_short` where a span closes before the element's own
    output, and so takes the earlier one's labels.
    """

    axis: int = 0
    points: list[int] = field(default_factory=list)
    missed: list[int] = field(default_factory=list)
    spans: list[TimeSpan] = field(default_factory=list)
    gaps: list[tuple[int, int]] = field(default_factory=list)
    cut_short: list[tuple[int, int]] = field(default_factory=list)
    answer: str | None = None

    def _at(self, positions: Any) -> tuple:
        return (*[slice(None)] * self.axis, positions)

    def labels(self, labels: np.ndarray) -> np.ndarray:
        """Labels along time, as the check reads them."""
        source = np.arange(len(labels))
        for position, earlier in self.cut_short:
            source[position] = earlier
        return labels[source]

    def times(self, times: np.ndarray) -> np.ndarray:
        """The time at which each element's coverage ends."""
        times = times.astype(float) if self.spans else times
        for span in self.spans:
            times[span.position] = span.closes
        return times

    def narrowed(self, quantity: Quantity, draws: Draws) -> Quantity:
        """The quantity with each span in place of its interval.

        Without its answer, a span has no value. It keeps what it surely reached as its extremes,
        and has the whole interval's as its bounds.
        """
        if not self.spans:
            return quantity
        values = quantity.values.values.astype(float)
        low, high = (end.copy() for end in quantity.extremes or (values, values))
        positions = [span.position for span in self.spans]
        at, bounds = self._at(positions), None
        if self.answer is not None:
            low[at], high[at], values[at] = read_extremes(draws, self.answer, self.axis)
        else:
            bounds = self._enclosing(quantity)
            cut = self._at(np.intersect1d(positions, self.points).astype(int))
            low[cut] = high[cut] = values[cut]
            low[self._at(self.missed)] = high[self._at(self.missed)] = values[at] = np.nan
        return Quantity(quantity.values.copy(data=values), bounds, (low, high))

    def _enclosing(self, quantity: Quantity) -> Pair | None:
        """The extremes of each interval that holds all of its span and was solved to its end."""
        if quantity.extremes is None:
            return None
        values = quantity.values.values
        at = self._at([span.position for span in self.spans if span.enclosed])
        floor, ceiling = np.full((2, *values.shape), np.nan)
        floor[at], ceiling[at] = (
            np.where(np.isnan(values[at]), np.nan, end[at]) for end in quantity.extremes
        )
        return floor, ceiling

    def whole(self, length: int) -> np.ndarray:
        """Where the check covers just the interval that the solve recorded."""
        whole = np.ones(length, bool)
        whole[[*self.points, *(span.position for span in self.spans)]] = False
        return whole

    def between(self, length: int) -> np.ndarray:
        """Where the extremes of a `narrowed` quantity count, and not only its values."""
        between = self.whole(length)
        between[[span.position for span in self.spans]] = True
        return between

    def reached(self, narrowed: Quantity) -> Pair:
        """The lowest and highest value that each element surely took in the time covered."""
        values = narrowed.values.values
        if narrowed.extremes is None:
            return values, values
        between = self._along(self.between(values.shape[self.axis]), values.ndim)
        low, high = (np.where(between, end, values) for end in narrowed.extremes)
        return low, high

    def _along(self, vector: np.ndarray, ndim: int) -> np.ndarray:
        return vector.reshape([-1 if axis == self.axis else 1 for axis in range(ndim)])

    def unrecorded(self, quantity: Quantity) -> Quantity:
        """A trajectory without its extremes, which has no value where an interval is covered."""
        values = quantity.values.values.astype(float)
        known = quantity.extremes or (values, values)
        whole = self._along(self.whole(values.shape[self.axis]), values.ndim)
        values = np.where(whole, np.nan, values)
        return Quantity(quantity.values.copy(data=values), extremes=known)

    def with_gaps_unknown(self, narrowed: Quantity, whole: Quantity, limits: Pair) -> Quantity:
        """Without a value on both sides of each gap that may violate where neither side does."""
        if not self.gaps:
            return narrowed
        after, before = (self._at(list(side)) for side in zip(*self.gaps, strict=True))
        own = whole.values.values

        def inside(low: np.ndarray, high: np.ndarray) -> np.ndarray:
            return (low >= limits[0]) & (high <= limits[1])

        unclaimed = inside(own[before], own[before]) & inside(own[after], own[after])
        if whole.extremes is not None:
            unclaimed &= ~inside(*(end[after] for end in whole.extremes))
        values = narrowed.values.values.astype(float)
        bounds = narrowed.bounds and (narrowed.bounds[0].copy(), narrowed.bounds[1].copy())
        for array, side in product([values, *(bounds or ())], (before, after)):
            array[side] = np.where(unclaimed, np.nan, array[side])
        return Quantity(narrowed.values.copy(data=values), bounds, narrowed.extremes)
