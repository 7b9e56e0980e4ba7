"""Deciding, draw by draw, whether a quantity violates its plausible range.

Each element gets a rank: the index of its time if it violates (0 without a time axis), then one
rank for unknown, then one for inside. "Any element" is then the lowest rank of a group, and
"more than k elements" the (k + 1)-th lowest, which also says when the draw began to violate.
Margins are pooled in the same way, so a margin is negative exactly where the rank is a time.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from .._arrays import per_draw_any
from .._messages import first_few
from ..blocks import Pair, Quantity, Schema
from ..blocks.ode import ExtremesRequest
from ._plausible import Plausible
from ._pooling import OrderStatistic
from ._selection import Labels
from .time import TimeCoverage, TimeLimitation, Timeline, TimeResolution, cover

MAX_ROWS = 100_000
MAX_MEMBERS = 20_000_000
# While margins are pooled, an unknown one lies between the negative ones and zero.
_UNKNOWN_MARGIN = -np.finfo(float).tiny

type Rising = Callable[[np.ndarray], np.ndarray]


class Margins(NamedTuple):
    """Signed distances to the bounds over (draw, row): negative if violated, and NaN if unknown.

    `lower` and `upper` take one bound alone, and are +inf without it. `overall` is the lesser of
    them, unless `allow=` excuses fewer elements than lie beyond the two together. A draw that
    failed has the distance that it is known to have reached.
    """

    lower: np.ndarray
    upper: np.ndarray
    overall: np.ndarray


class _Elements(NamedTuple):
    """The lowest and highest value seen of each chosen element, and its state."""

    low: np.ndarray
    high: np.ndarray
    violated: np.ndarray
    unknown: np.ndarray


class RangeTest:
    """One check, prepared for the labels of its quantity. `levels` has an entry per row.

    `requests` are for records that it could use, whether or not the draws have them. `where` is
    what is left of the check's own, if its quantity has taken a window from it. `sets` has the
    names of the gene sets that it covers, for each key of `by` and `allow` that stands for some.
    """

    def __init__(
        self,
        check: Plausible,
        example: xr.DataArray,
        schema: Schema,
        resolution: TimeResolution,
        where: Mapping[str, Any] | None = None,
    ) -> None:
        self.check, self.resolution = check, resolution
        self.dims = [str(dim) for dim in example.dims[1:]]
        if 0 in example.shape[1:]:
            raise ValueError(f"{check.name!r} has no elements to check. Widen its selection.")
        labels = Labels.of(schema.resolve(check.name), example, schema, callable(check.quantity))
        timeline = Timeline.find(labels, schema)
        self.time_dim = None if timeline is None else timeline.dim
        self.chosen = {dim: np.ones(example.sizes[dim], bool) for dim in self.dims}
        self.coverage = TimeCoverage()
        if timeline is not None and resolution.over_time:
            axis = 1 + self.dims.index(timeline.dim)
            chosen, self.coverage = cover(check, timeline, labels, axis, resolution.channels)
            self.chosen[timeline.dim] = chosen
        where = check.where or {} if where is None else where
        for key, selector in where.items():
            dim, _ = labels.find(key, "where")
            if dim != self.time_dim or not resolution.over_time:
                self.chosen[dim] &= labels.select(key, selector)
        self.sets: dict[str, list[str]] = {}
        for key in filter(labels.sets.__contains__, [*check.by_keys, *(check.allow or ())]):
            self._choose_sets(key, labels, where)
        if not all(chosen.any() for chosen in self.chosen.values()):
            raise ValueError(
                f"No element of {check.name!r} meets all of where={check.where!r}. Loosen one."
            )
        self._prepare_time(timeline)
        self._prepare_requests(timeline, schema)
        self._prepare_pooling(labels)

    def _choose_sets(self, key: str, labels: Labels, where: Mapping[str, Any]) -> None:
        """Those that `where` names, and not all that overlap them. Other genes are left out."""
        sets, (dim, names) = labels.sets[key], labels.by_key[key]
        chosen = np.ones(len(names), bool)
        aliases = [alias for alias in where if labels.sets.get(alias) is sets]
        for alias in aliases:
            chosen &= labels.select_labels(alias, where[alias])
        self.chosen[dim] &= sets.members(chosen)
        # Such a set would have no row, and the report could pass without it.
        empty = names[chosen & (sets.matrix @ self.chosen[dim] == 0)]
        if len(empty) and any(not isinstance(where[alias], slice) for alias in aliases):
            raise ValueError(
                f"where= names {first_few(map(repr, empty.tolist()))}, but {labels.name!r} has "
                "none of their genes among the elements selected. Leave those sets out."
            )
        self.sets[key] = names[chosen].tolist()

    @property
    def unknown_rank(self) -> int:
        return max(1, len(self.times))

    @property
    def single_valued(self) -> bool:
        """Whether each row judges one value of a draw: one element, at one instant."""
        if math.prod(map(len, self._entries.values())) > len(self.levels):
            return False
        if self.time_dim is None or not self.resolution.over_time:
            return True
        chosen, coverage = self.chosen[self.time_dim], self.coverage
        lasting = (span.opens < span.closes for span in coverage.spans)
        return not (chosen & coverage.whole(len(chosen))).any() and not any(lasting)

    def _shaped(self, dim: str, values: np.ndarray) -> np.ndarray:
        """The chosen part of a vector along `dim`, shaped to broadcast against one draw."""
        shape = [-1 if other == dim else 1 for other in self.dims]
        return values[self.chosen[dim]].reshape(shape)

    def _prepare_time(self, timeline: Timeline | None) -> None:
        self.times, self._time_rank = np.empty(0), np.zeros((), np.int8)
        self._between = np.array(True)
        if timeline is not None:
            times = self.coverage.times(timeline.times)
            self.times = np.unique(times[self.chosen[timeline.dim]])
            ranks = self._shaped(timeline.dim, np.searchsorted(self.times, times))
            self._time_rank = ranks.astype(np.min_scalar_type(-len(self.times) - 2))
            self._between = self._shaped(timeline.dim, self.coverage.between(len(times)))

    def _prepare_requests(self, timeline: Timeline | None, schema: Schema) -> None:
        resolution, coverage = self.resolution, self.coverage
        self.requests: list[ExtremesRequest] = []
        if timeline is not None and timeline.exact and coverage.spans:
            request = ExtremesRequest(
                resolution.variable, resolution.suffix == "rate", tuple(coverage.spans)
            )
            self.requests.append(request)
            if request.name in schema.variables:
                self.coverage = replace(coverage, answer=request.name)
        unanswered = coverage.spans and not self.coverage.answer
        whole = np.ones(1, bool)
        if timeline is not None:
            whole = self.chosen[timeline.dim] & coverage.whole(len(timeline.times))
        if (
            lacking := resolution.continuous
            and not resolution.recorded
            and (whole.any() or coverage.gaps)
        ):
            self.requests.append(ExtremesRequest(resolution.variable))
        counted = timeline and {timeline.key, timeline.dim} & {*(self.check.allow or ())}
        if lacking or unanswered or resolution.unanswered:
            self.limit = TimeLimitation.UNRECORDED
        elif resolution.solved and (counted or not resolution.continuous):
            self.limit = TimeLimitation.OUTPUTS
        else:
            self.limit = TimeLimitation.GAPS if coverage.gaps else TimeLimitation.NONE

    def _prepare_pooling(self, labels: Labels) -> None:
        by, allow = self.check.by_keys, self.check.allow or {}
        self._entries, set_codes = self._memberships(labels)
        keyed = [labels.find(key, "by") for key in by]
        for key in allow:
            dim, values = labels.find(key, "allow")
            # A share of a dimension counts its elements, even those that have the same label.
            keyed.append((dim, np.arange(len(values)) if key == dim else values))
        kept = {dim for dim, _ in keyed}
        axes = {dim: axis for axis, dim in enumerate(self.dims, 1) if dim not in kept}
        self._time_axis = tuple(axis for dim, axis in axes.items() if dim == self.time_dim)
        self._plain_axes = tuple(axis for dim, axis in axes.items() if dim != self.time_dim)
        self._poolings: list[OrderStatistic] = []
        self.levels: list[dict[str, Any]] = [{}]
        if not keyed:
            return
        grid = {dim: entries for dim, entries in self._entries.items() if dim in kept}
        if set_codes and (size := math.prod(map(len, grid.values()))) > MAX_MEMBERS:
            raise ValueError(
                f"by= and allow= for {self.check.name!r} count {size:,} members of gene sets, over "
                f"{first_few(map(repr, grid))}; the limit is {MAX_MEMBERS:,}. Select with where=."
            )
        by_key, levels, told_apart = [], [], set()
        for key, (dim, values) in zip([*by, *allow], keyed, strict=True):
            own, distinct = set_codes.get(key), values
            if own is None:
                # A dimension keeps its own order; numbers that only annotate it are sorted.
                annotated = key not in {dim, "subject"} and values.dtype.kind in "fiu"
                values = self.coverage.labels(values) if dim == self.time_dim else values
                chosen = values[self.chosen[dim]]
                own, distinct = pd.factorize(chosen, sort=annotated, use_na_sentinel=False)
                own = own[grid[dim]]
                told_apart |= {dim} if len(distinct) == len(chosen) else set()
            by_key.append(own.astype(np.int32).reshape([-1 if d == dim else 1 for d in grid]))
            levels.append(pd.Index(distinct).tolist())
        codes = np.stack([own.ravel() for own in np.broadcast_arrays(*by_key)], axis=1)
        shape = [int(self.chosen[dim].sum()) for dim in grid]
        columns = np.ravel_multi_index(np.ix_(*grid.values()), shape).ravel()
        # An allowance counts a label once. Where each has one element, there is nothing to join.
        singly = bool(allow) and told_apart == kept
        for dropped, share in list(enumerate([0, *reversed(list(allow.values()))]))[singly:]:
            width = len(keyed) - dropped
            grouping = codes[:, :width] if width else np.zeros((len(codes), 1), int)
            pooling, codes = OrderStatistic.over(grouping, columns, share)
            self._poolings.append(pooling)
            columns = np.arange(len(codes))
        if len(codes) > MAX_ROWS:
            raise ValueError(
                f"by={self.check.by!r} for {self.check.name!r} makes {len(codes):,} rows; the "
                f"limit is {MAX_ROWS:,}. Group by an annotation, or use allow= instead."
            )
        self.levels = [{key: levels[i][row[i]] for i, key in enumerate(by)} for row in codes]

    def _memberships(self, labels: Labels) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The chosen elements of each dimension, with a gene once for each set that it is in.

        Also the number of that set, for each key of `sets`.
        """
        entries = {dim: np.arange(chosen.sum()) for dim, chosen in self.chosen.items()}
        codes: dict[str, np.ndarray] = {}
        for key, chosen in self.sets.items():
            dim, names = labels.by_key[key]
            numbers = np.flatnonzero(pd.Index(names).isin(chosen))
            genes = np.flatnonzero(self.chosen[dim])[entries[dim]]
            sets, at = labels.sets[key].matrix[numbers][:, genes].nonzero()
            codes |= {k: own[at] for k, own in codes.items() if labels.by_key[k][0] == dim}
            entries[dim], codes[key] = entries[dim][at], numbers[sets]
        return entries, codes

    def _take(self, values: np.ndarray) -> np.ndarray:
        for axis, chosen in enumerate(self.chosen.values(), 1):
            if not chosen.all():
                values = np.compress(chosen, values, axis=axis)
        return values

    def ranks(
        self, quantity: Quantity, below: np.ndarray | float = 0, above: np.ndarray | float = 0
    ) -> np.ndarray:
        """The rank of each draw in each row, with the range widened by `below` and `above`."""
        elements = self._elements(quantity, *self._widened(below, above))
        violated, unknown = map(self._in_any, (elements.violated, elements.unknown))
        inside = self._time_rank.dtype.type(self.unknown_rank + 1)

        def ranked(at: np.ndarray | slice) -> np.ndarray:
            each = np.where(violated[at], self._time_rank, inside - unknown[at])
            return self._pooled(each, int(inside))

        if not self._time_axis:
            return ranked(slice(None))
        # Ranking costs several times what comparing does, and most draws never leave the range.
        ranks = np.full((len(violated), len(self.levels)), inside)
        if len(at := np.flatnonzero(per_draw_any(violated | unknown))):
            ranks[at] = ranked(at)
        return ranks

    def sides(self, quantity: Quantity, below: float = 0, above: float = 0) -> list[np.ndarray]:
        """Over (draw, row), what violates the lower bound alone, and the upper bound alone."""
        (lower, upper), (_, low, high) = self._widened(below, above), self._reached(quantity)
        masks = [low < lower, high > upper]
        if quantity.bounds is not None:
            floor, ceiling = map(self._take, quantity.bounds)
            masks = [masks[0] | (ceiling < lower), masks[1] | (floor > upper)]
        return [~self._pooled(~self._in_any(mask), True) for mask in masks]

    def margins(
        self, quantity: Quantity, below: float = 0, above: float = 0, scale: Rising = np.asarray
    ) -> Margins:
        """The same comparison and the same pooling as `ranks`, of distances along a `scale`."""
        lower, upper = self._widened(below, above)
        margin = partial(self._margin, quantity, scale)
        overall = margin(lower, upper)
        unbounded = np.full(overall.shape, np.inf)
        if self.check.upper is None:
            return Margins(overall, unbounded, overall)
        if self.check.lower is None:
            return Margins(unbounded, overall, overall)
        endless = np.full_like(lower, np.inf)
        return Margins(margin(lower, endless), margin(-endless, upper), overall)

    def element_margins(
        self, quantity: Quantity, of_lower: bool, below: float = 0, above: float = 0
    ) -> np.ndarray:
        """Over (draw, element), the margins to one bound before any pooling."""
        lower, upper = self._widened(below, above)
        endless = np.full_like(lower, np.inf)
        ends = (lower, endless) if of_lower else (-endless, upper)
        distance = self._distances(quantity, np.asarray, *ends)
        return np.where(distance == _UNKNOWN_MARGIN, np.nan, distance).reshape(len(distance), -1)

    def _margin(
        self, quantity: Quantity, scale: Rising, lower: np.ndarray, upper: np.ndarray
    ) -> np.ndarray:
        distance = self._distances(quantity, scale, lower, upper)
        pooled = self._pooled(distance.min(axis=self._plain_axes, keepdims=True), np.inf)
        return np.where(pooled == _UNKNOWN_MARGIN, np.nan, pooled)

    @np.errstate(invalid="ignore", over="ignore")
    def _distances(
        self, quantity: Quantity, scale: Rising, lower: np.ndarray, upper: np.ndarray
    ) -> np.ndarray:
        low, high, violated, unknown = self._elements(quantity, lower, upper)
        lower, upper, least = scale(lower), scale(upper), scale(low)
        distance = np.fmin(least - lower, upper - (least if high is low else scale(high)))
        if quantity.bounds is not None:
            floor, ceiling = (scale(self._take(end)) for end in quantity.bounds)
            # Of a violation the mildest that it can be, and of an inside value the closest.
            floor, ceiling = np.where(violated, (ceiling, floor), (floor, ceiling))
            distance = np.fmin(distance, np.fmin(floor - lower, upper - ceiling))
        return np.where(
            violated,
            np.fmin(distance, 2 * _UNKNOWN_MARGIN),
            np.where(unknown, _UNKNOWN_MARGIN, np.fmax(distance, 0)),
        )

    def _widened(self, below: np.ndarray | float, above: np.ndarray | float) -> Pair:
        (lower, upper), per_draw = self.check.limits, (-1, *[1] * len(self.dims))
        return np.reshape(lower - below, per_draw), np.reshape(upper + above, per_draw)

    def _in_any(self, mask: np.ndarray) -> np.ndarray:
        """Over the dimensions that are neither time, nor in `by` or `allow`."""
        return mask.any(axis=self._plain_axes, keepdims=True) if self._plain_axes else mask

    def _pooled(self, values: np.ndarray, all_excused: float) -> np.ndarray:
        values = values.min(axis=self._time_axis) if self._time_axis else values
        values = values.reshape(len(values), -1)
        for pooling in self._poolings:
            values = pooling(values, all_excused)
        return values

    def _reached(self, quantity: Quantity) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The value of each chosen element, and its lowest and highest in the time covered."""
        values = low = high = self._take(quantity.values.values)
        if quantity.extremes is not None and self._between.any():
            low, high = map(self._take, quantity.extremes)
            if not self._between.all():
                low, high = (np.where(self._between, end, values) for end in (low, high))
        return values, low, high

    def _elements(self, quantity: Quantity, lower: np.ndarray, upper: np.ndarray) -> _Elements:
        values, low, high = self._reached(quantity)
        unknown = np.isnan(values)
        if low is not values or high is not values:
            unknown |= np.isnan(low) | np.isnan(high)
        if self.check.upper is None:
            violated = low < lower
        else:
            violated = high > upper if self.check.lower is None else (low < lower) | (high > upper)
        if quantity.bounds is not None:
            floor, ceiling = map(self._take, quantity.bounds)
            violated |= (ceiling < lower) | (floor > upper)
            unknown &= ~((floor >= lower) & (ceiling <= upper))
        return _Elements(low, high, violated, unknown)
