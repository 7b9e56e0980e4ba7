"""What the record of a solve says of the paths in one panel: their doses, events and jumps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...blocks import OdeBlock
from ...blocks.ode import JumpTimes
from ...diagnostics.time import Timeline
from ._facets import Facet
from ._jumps import OutputIntervals, Sides, before, borrowed_sides, rescaled, state_sides
from ._lines import Lines
from ._shown import ShownDraws

# A steady state or an event may set hundreds of states, and each one tried takes time.
MOST_STATES_TRIED = 6
DRAWS_SCREENED, INTERVALS_COMPARED = 30, 10
# A jump at no known time must be this share of the path's size, or it may be the solver's error.
SMALLEST_UNTIMED = 0.01
# Relative to a time: more than round-off, and less than "just after" it, as `t > 5` acts.
SAME_TIME = 3e-12


@dataclass(frozen=True)
class SolvedPanel:
    """A quantity that follows from no solve has no doses, events or jumps."""

    facet: Facet
    timeline: Timeline

    @property
    def shown(self) -> ShownDraws:
        return self.facet.shown

    @cached_property
    def positions(self) -> np.ndarray:
        return self.shown.positions(self.timeline.dim)

    @cached_property
    def times(self) -> np.ndarray:
        return self.timeline.times[self.positions].astype(float)

    @cached_property
    def runs(self) -> list[np.ndarray]:
        """The outputs of each occasion, which ends at an event table's reset."""
        if np.ndim(self.timeline.start) == 0:
            return [np.argsort(self.times, kind="stable")]
        resets = self._gathered(self.timeline.resets[self._records], np.logical_or)
        return np.split(np.arange(len(self.times)), np.flatnonzero(resets[1:]) + 1)

    @cached_property
    def _block(self) -> OdeBlock | None:
        block, schema = self.timeline.solve, self.shown.results.schema
        if block is None or not self.timeline.exact:
            return None
        alone = len(schema.blocks_of(OdeBlock)) == 1
        return block if alone or self._channels_read(block) else None

    def _channels_read(self, block: OdeBlock) -> set[int]:
        results, name = self.shown.results, self.shown.name
        variable = results.catalogue.variable_behind(name)
        found = (results.schema.dependence or {}).get(variable)
        reads = [variable] if variable in block.quantities else found and found.reads
        if reads is None and variable in block.time_axes(results.schema):
            reads = list(block.quantities)
        offset = len(block.quantities) * (name == f"{variable}.rate")
        return {at + offset for at, own in enumerate(block.quantities) if own in (reads or ())}

    def _own[T](self, by_label: dict[str, list[T]]) -> list[T]:
        assert self._block is not None
        return by_label.get(self._block.panel_label(self.facet.levels), by_label.get("", []))

    @cached_property
    def doses(self) -> np.ndarray:
        return np.array(self._own(self._block.dose_times) if self._block else [], float)

    @property
    def dose_label(self) -> str:
        return "dose due, maybe held" if self._block and self._block.decided_doses else "dose"

    @cached_property
    def _all_jumps(self) -> list[JumpTimes]:
        if (block := self._block) is None:
            return []
        if block.jump_times is not None:
            return block.jump_times
        # An older record times only the doses that fall on outputs.
        return [
            JumpTimes(jump.channels, {"": [[t] for t in self.doses if t in times]})
            for jump in block.jumps or ()
            for times in [self.timeline.times[jump.positions]]
        ]

    @cached_property
    def _jumps(self) -> list[JumpTimes]:
        """Those that reach the quantity. `X.before` is one side of each, so it has none."""
        if self._block is None or self.shown.name.endswith((".before", ".cumulative_auc")):
            return []
        channels = self._channels_read(self._block)
        return [jump for jump in self._all_jumps if channels.intersection(jump.channels)]

    @property
    def has_events(self) -> bool:
        """Whether drawing it takes the solve's record: for its jumps, or to mark assignments."""
        return bool(self._jumps) or any(jump.cause != "dose" for jump in self._all_jumps)

    @cached_property
    def has_extremes(self) -> bool:
        return bool((quantity := self.shown.quantity()) and quantity.extremes)

    @property
    def extremes_need_a_check(self) -> bool:
        found = (self.shown.results.schema.dependence or {}).get(self.shown.name)
        return bool(found and found.continuous and not self.has_extremes)

    @cached_property
    def fixed_jumps(self) -> list[float]:
        return [
            t for jump in self._jumps for t, *weights in self._own(jump.times) if not any(weights)
        ]

    def events(self, flagged: bool, draws: np.ndarray) -> np.ndarray:
        """The times of assignments over (draw, individual, event), NaN where there is none."""
        events = [jump for jump in self._all_jumps if jump.cause != "dose"]
        shape = len(draws), self.shown.size // len(self.times)
        found = [
            np.broadcast_to(t, (*shape, t.shape[-1])) for t in self._timed(events, flagged, draws)
        ]
        return np.concatenate([np.empty((*shape, 0)), *found], axis=-1)

    def lines(self, flagged: bool, draws: np.ndarray) -> Lines:
        """The paths of some of the first draws, or of some flagged ones."""
        values = self._paths(self.shown.results.get(self.shown.name, flagged).values[draws])
        if not self._jumps:
            return Lines.without_jumps(self.times, values)
        first, last = self._first_and_last(flagged, draws)
        opens, closes = before(self.times), self.times
        joined = opens < closes
        joined[[run[0] for run in self.runs]] = False
        with np.errstate(all="ignore"):
            own, at, sides = self._sides(values, ~np.isnan(last).all(axis=(0, 1)), flagged, draws)
        first, last, opens, closes = (each[..., at] for each in (first, last, opens, closes))
        near, size = own.take((..., at)), np.fmax.reduce(np.abs(values), axis=-1, keepdims=True)
        untimed = sides.proved & (near.high - near.low > SMALLEST_UNTIMED * size)
        when = np.where(np.isnan(last) & untimed, (opens + closes) / 2, last)
        when[sides.smooth | near.flat | np.isnan(near.end) | ~joined[at]] = np.nan
        left, right = (
            np.select([first != last, side < 0, side > 0], [np.nan, near.low, near.high], np.nan)
            for side in (sides.before, sides.after)
        )
        left = np.where(when == opens, near.start, left)
        whole = np.full((3, *values.shape), np.nan)
        whole[..., at] = when, left, np.where(when == closes, near.end, right)
        return Lines(self.times, own, *whole)

    def _sides(
        self, values: np.ndarray, timed: np.ndarray, flagged: bool, draws: np.ndarray
    ) -> tuple[OutputIntervals, np.ndarray, Sides]:
        """The quantity's intervals, the positions of some, and the sides of jumps in those.

        They are the `timed` ones, any where the first draws prove a jump, and a few others.
        """
        own, lengths = (
            self._intervals(self.shown.name, flagged, draws),
            self.times - before(self.times),
        )
        chosen, states = timed.copy(), []
        chosen[:: max(1, len(chosen) // INTERVALS_COMPARED)] = True
        for name in self._jumping_states():
            state = self._intervals(name, flagged, draws)
            rate = self._intervals(f"{name}.rate", flagged, draws)
            if state and rate and (own := own or rescaled(state, values)):
                few = slice(DRAWS_SCREENED)
                screened = state_sides(state.take(few), rate.take(few), lengths)
                chosen |= screened.proved.any(axis=(0, 1))
                states.append((name, state, rate))
        own, at = own or OutputIntervals.joining(values), np.flatnonzero(chosen)
        sides, index = Sides.unknown((*values.shape[:2], len(at))), (..., at)
        for name, state, rate in states:
            found = state_sides(state.take(index), rate.take(index), lengths[at])
            if name != self.shown.name:
                found = borrowed_sides(own.take(index), state.take(index), found)
            sides = sides.otherwise(found)
        return own, at, sides

    def _jumping_states(self) -> list[str]:
        assert self._block is not None
        if self.shown.name in (states := self._block.states):
            return [self.shown.name]
        # A bolus reaches one state, which is the likeliest to be the one that is followed.
        jumps = sorted(self._jumps, key=lambda jump: len(jump.channels))
        found = [states[at] for jump in jumps for at in jump.channels if at < len(states)]
        return list(dict.fromkeys(found))[:MOST_STATES_TRIED] if self._like_the_states else []

    @cached_property
    def _like_the_states(self) -> bool:
        """Whether the quantity has a path for each individual of the solve, in their order."""
        assert self._block is not None
        coords, dims = self.shown.results.schema.coords, self._block.trajectory_dims
        shape = tuple(len(coords.get(dim, ())) for dim in dims)
        return self.shown.array.shape[1:] == shape and self.shown.dims[-1] == self.timeline.dim

    def _intervals(self, name: str, flagged: bool, draws: np.ndarray) -> OutputIntervals | None:
        results = self.shown.results
        quantity = results.quantity(name, flagged) if name in results.catalogue else None
        if quantity is None or quantity.extremes is None:
            return None
        every = replace(self.shown, picks={**self.shown.picks, self.timeline.dim: self._records})
        low, high = (every.paths(self.timeline.dim, end[draws]) for end in quantity.extremes)
        values = self._paths(quantity.values.values[draws])
        return OutputIntervals.of(
            values, self._gathered(low, np.minimum), self._gathered(high, np.maximum)
        )

    def _paths(self, values: np.ndarray) -> np.ndarray:
        return self.shown.paths(self.timeline.dim, values)

    @cached_property
    def _records(self) -> np.ndarray:
        """The outputs from the first shown to the last, with any that `coords` leaves out."""
        who, between = (
            self.timeline.individuals,
            np.arange(self.positions[0], self.positions[-1] + 1),
        )
        return between[np.isin(who[between], who[self.positions])]

    def _gathered(self, values: np.ndarray, ufunc: np.ufunc) -> np.ndarray:
        """From the intervals of `_records` to those between the outputs that are shown."""
        starts = np.append(0, self._records.searchsorted(self.positions[:-1]) + 1)
        return ufunc.reduceat(values, starts, axis=-1)

    def _timed(
        self, jumps: list[JumpTimes], flagged: bool, draws: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Times that broadcast over (draw, individual, jump)."""
        for jump in jumps:
            if jump.cause == "trigger":
                if (times := self._part("event_times", flagged, draws)) is not None:
                    yield np.where(np.isfinite(times), times, np.nan)
            elif (terms := np.array(self._own(jump.times))).size:
                fixed, weights = terms[:, 0], terms[:, 1:]
                inputs = self._part("timing", flagged, draws) if weights.any() else None
                if inputs is None:
                    yield fixed[None, None, ~weights.any(axis=1)]
                else:
                    yield fixed + inputs @ weights.T

    def _part(self, part: str, flagged: bool, draws: np.ndarray) -> np.ndarray | None:
        """Numbers that each individual records, over (draw, individual, number)."""
        block, results = self._block, self.shown.results
        assert block is not None
        if block.part(part) not in results.schema.variables or not self._like_the_states:
            return None
        values = np.moveaxis(results.whole_draws(flagged).dense(block.part(part))[draws], 1, -1)
        if block.table:
            subject = results.schema.annotations[block.time_dim]["subject"][self.positions[0]]
            values = values[..., list(results.schema.coords["subject"]).index(subject), :]
        every = {**self.shown.picks, self.timeline.dim: np.arange(values.shape[-1])}
        return replace(self.shown, picks=every).paths(self.timeline.dim, values)

    def _first_and_last(self, flagged: bool, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The times of the first and the last jump in each interval."""
        channels = np.array([at for jump in self._jumps for at in jump.channels])
        two_sided = self.timeline.two_sided(channels)[self._records]
        two_sided = self._gathered(two_sided, np.logical_or)
        steps = np.diff(self.timeline.times[self._records], append=np.inf)
        repeated = steps[self._records.searchsorted(self.positions)] == 0
        first = last = np.full((1, 1, len(self.times)), np.nan)
        for times in self._timed(self._jumps, flagged, draws):
            ends = np.full((2, *times.shape[:2], len(self.times)), np.nan)
            for run in self.runs:
                outputs = self.times[run]
                at = outputs.searchsorted(times - SAME_TIME * np.abs(times))
                nearest = at.clip(max=len(run) - 1)
                ties = np.isclose(times, outputs[nearest], SAME_TIME, 0)
                # In a table, a row at a dose's time may come before the dose's own row.
                later = ties & ~two_sided[run[nearest]]
                at += later
                inside = (at > 0) & (at < len(run)) & (~later | repeated[run[nearest]])
                index = *np.nonzero(inside)[:2], run[at[inside]]
                for ufunc, end in zip((np.fmin, np.fmax), ends, strict=True):
                    ufunc.at(end, index, np.where(ties, outputs[nearest], times)[inside])
            first, last = np.fmin(first, ends[0]), np.fmax(last, ends[1])
        return first, last
