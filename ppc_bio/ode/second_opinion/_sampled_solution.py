"""Extremes, areas and first negatives of a solve, from its dense output on an adaptive mesh."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ._accuracy import ERROR_PER_TOLERANCE, Accuracy
from ._dense_output import DenseOutput, DenseStep, turning_points
from ._integrate import SegmentSolver, WorkLimit
from ._system import ScipySystem, changes

_REFINEMENTS, _SUBDIVISIONS = 8, 8
# An output that moves by this share of its peak between two points gets more for its area.
_STEEP = 0.03
# A peak is resolved once the points beside it are within this share of it.
_RESOLVED = 3e-4
# Far enough from a time, relative to its size, to be on one side of a switch there.
_ONE_SIDE = 1e-13
# The share of the whole span by which a time that the engine reports may be off.
_TIME_SLACK = 1e-5


class _Points(NamedTuple):
    """The channels at some points, how far each may be off, and the outputs' indicators."""

    times: np.ndarray
    values: np.ndarray
    noise: np.ndarray
    indicators: np.ndarray


class _Segment(NamedTuple):
    """Steps from number `first` on, which lie between two times and share their settings."""

    first: int
    start: float
    end: float
    p: np.ndarray
    inflow: np.ndarray


@dataclass
class StepHistory:
    """All steps of one individual, and the slot, position and time of each of its outputs.

    `crossings` are the times at which states crossed a trigger's threshold.
    """

    steps: list[DenseStep] = field(default_factory=list)
    segments: list[_Segment] = field(default_factory=list)
    outputs: list[tuple[int, float, float]] = field(default_factory=list)
    crossings: list[float] = field(default_factory=list)

    def add_instant(
        self, slot: int, time: float, y: np.ndarray, p: np.ndarray, inflow: np.ndarray
    ) -> None:
        self.outputs.append((slot, 2 * len(self.steps), time))
        self.segments.append(_Segment(len(self.steps), time, time, p.copy(), inflow))
        self.steps.append(DenseStep.instant(time, y))

    def add_segment(
        self, segment: SegmentSolver, end: float, slots: np.ndarray, times: np.ndarray
    ) -> None:
        """Add the steps, and those of the outputs that they reach."""
        if not (steps := segment.steps):
            return
        ends = np.array([step.origin + step.end for step in steps])
        for slot, time, index in zip(slots, times, ends.searchsorted(times), strict=True):
            if index < len(steps):
                step = steps[index]
                share = (time - step.origin - step.start) / max(step.end - step.start, 1e-300)
                position = 2 * (len(self.steps) + index) + min(max(share, 0), 1)
                self.outputs.append((slot, position, time))
        self.segments.append(
            _Segment(len(self.steps), steps[0].origin, end, segment.p, segment.inflow)
        )
        self.steps += steps


class SampledSolution:
    """The channels of an individual at sorted points: states, outputs and the states' rates.

    `noise` is how far each of the `values` may be off. The mesh is finer at the `named` times.
    """

    def __init__(
        self,
        history: StepHistory,
        equations: ScipySystem,
        accuracy: Accuracy,
        budget: WorkLimit,
        named: np.ndarray,
        points_per_step: int,
    ) -> None:
        self._history, self._equations, self._accuracy = history, equations, accuracy
        self._dense, self._budget = DenseOutput(history.steps), budget
        slots, self._output_positions, self._output_times = np.array(history.outputs).T
        self.slots = slots.astype(int)
        self._slack = _TIME_SLACK * (self._dense.end - self._dense.start).sum()
        named = np.unique(named[np.isfinite(named)])
        around = self._dense.positions((named[:, None] + self._slack * np.r_[-0.9, 0, 0.9]).ravel())
        positions = np.unique(
            np.r_[self._dense.mesh(points_per_step), self._output_positions, around]
        )
        self._refine(positions[positions <= self._output_positions[-1]])
        self.at_outputs: np.ndarray = np.atleast_1d(
            self._positions.searchsorted(self._output_positions)
        )
        self.n_quantities = len(self.values) - equations.n_states
        self._unsure = np.zeros(len(self.times), bool)

    def _refine(self, positions: np.ndarray) -> None:
        """Subdivide the unresolved cells of the mesh, round by round."""
        found = [columns := self._evaluate(positions)]
        everywhere = [positions]
        at = np.atleast_1d(positions.searchsorted(self._output_positions))
        low, high = (_by_output(columns.values, at, ufunc) for ufunc in (np.fmin, np.fmax))
        onsets = np.where(columns.values < -columns.noise, positions, np.inf).min(axis=1)
        adjacent = positions[1:] // 2 == positions[:-1] // 2
        for _ in range(_REFINEMENTS):
            cells = self._unresolved(positions, adjacent, columns, (low, high), onsets)
            if not cells.any():
                break
            shares = np.arange(_SUBDIVISIONS + 1) / _SUBDIVISIONS
            left, right = positions[:-1][cells, None], positions[1:][cells, None]
            positions = (left * (1 - shares) + right * shares).ravel()
            adjacent = np.arange(1, len(positions)) % len(shares) > 0
            found.append(columns := self._evaluate(positions))
            everywhere.append(positions)
            negative = columns.values < -columns.noise
            onsets = np.minimum(onsets, np.where(negative, positions, np.inf).min(axis=1))
        self._positions, kept = np.unique(np.concatenate(everywhere), return_index=True)
        self.times, self.values, self.noise, indicators = (
            np.hstack([each[field] for each in found])[..., kept] for field in range(4)
        )
        # An extreme at a jump or kink lies somewhere inside its last cell.
        widths = np.diff(self.times)
        cells = 1 + np.flatnonzero(changes(indicators[:, 1:-2], indicators[:, 2:-1]).any(axis=0))
        cells = cells[(widths[cells] > 0) & (widths[cells] < self._slack)]
        for point, beside in ((cells, cells - 1), (cells + 1, cells + 1)):
            slopes = (self.values[:, beside + 1] - self.values[:, beside]) / widths[beside]
            self.noise[:, point] += 2 * widths[cells] * np.nan_to_num(np.abs(slopes), posinf=0)

    def _unresolved(
        self,
        positions: np.ndarray,
        adjacent: np.ndarray,
        points: _Points,
        extremes: tuple[np.ndarray, np.ndarray],
        onsets: np.ndarray,
    ) -> np.ndarray:
        """Cells with an event, a steep output, a first negative value or a possible extreme."""
        times, values, noise, indicators = points
        n_states = self._equations.n_states
        outputs, quantities = slice(n_states, len(values) - n_states), slice(len(values) - n_states)
        peaks = np.fmax.reduce(np.abs(np.hstack(extremes)[outputs]), axis=1)[:, None]
        cells = changes(indicators[:, :-1], indicators[:, 1:]).any(axis=0)
        steep = np.abs(np.diff(values[outputs])) > _STEEP * peaks + 10 * noise[outputs, 1:]
        cells |= steep.any(axis=0) | np.isin(positions[1:], onsets[quantities])
        cells &= adjacent & (np.diff(times) > 1e-3 * self._slack)
        channel, point, bend, beside = turning_points(values, adjacent)
        value, slot = values[channel, point], self._output_positions.searchsorted(positions[point])
        low, high = (extreme[channel, slot] for extreme in extremes)
        matters = np.abs(bend) > _RESOLVED * np.abs(value) + noise[channel, point]
        matters &= np.where(bend < 0, value - bend >= high, value - bend <= low)
        cells[beside[:, matters]] = True
        return cells

    def _evaluate(self, positions: np.ndarray) -> _Points:
        equations, accuracy = self._equations, self._accuracy
        times, y = self._dense.at(positions)
        y = accuracy.without_round_off(y)
        error = ERROR_PER_TOLERANCE * (accuracy.rtol * np.abs(y) + accuracy.atol[:, None])
        if accuracy.pace != 1:
            ahead = (accuracy.pace - 1) * (times - self._dense.origin.min())
            error += np.abs(ahead * self._dense.slopes(positions))
        # A tiny state may be zero.
        shifts = np.where(error < np.abs(y), _shares(len(y)) * error, [error, -y])
        self._budget.charge_for_points(equations.channels, 3 * len(times))
        self._budget.work -= 2 * len(times) * (3 * len(y) + equations.n_outputs)
        results = []
        for segment, at in self._by_settings(positions):
            t = self._one_sided_times(times[at], positions[at])
            times[at], states = t, np.hstack([y[:, at], *(y[:, at] + s[:, at] for s in shifts)])
            own, *shifted = np.hsplit(equations.channels.along(np.tile(t, 3), states, segment.p), 3)
            noise = np.maximum(*(np.abs(each - own) for each in shifted))
            noise[np.isnan(noise)] = np.inf
            own[len(own) - len(y) :] += self._inflows(positions[at])
            results.append((own, noise, equations.output_indicators.along(t, y[:, at], segment.p)))
        channels, noise, indicators = map(np.hstack, zip(*results, strict=True))
        return _Points(times, np.vstack([y, channels]), np.vstack([error, noise]), indicators)

    def _segment_numbers(self, positions: np.ndarray) -> np.ndarray:
        firsts = [2 * segment.first for segment in self._history.segments]
        return np.searchsorted(firsts, positions, "right") - 1

    def _inflows(self, positions: np.ndarray) -> np.ndarray:
        return np.array([segment.inflow for segment in self._history.segments])[
            self._segment_numbers(positions)
        ].T

    def _by_settings(self, positions: np.ndarray) -> Iterator[tuple[_Segment, slice]]:
        """Runs of the sorted positions over which the parameters stay the same."""
        segments = self._history.segments
        changed = [b for a, b in pairwise(segments) if a.p.tobytes() != b.p.tobytes()]
        cuts = positions.searchsorted([2 * segment.first for segment in changed])
        spans = pairwise([0, *cuts, len(positions)])
        for segment, (start, stop) in zip([segments[0], *changed], spans, strict=True):
            if start < stop:
                yield segment, slice(start, stop)

    def _one_sided_times(self, times: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Outputs get their exact times. Other points keep to their side of doses and outputs."""
        offset = _ONE_SIDE * np.abs(times) + 1e-300
        limits = np.array([(segment.start, segment.end) for segment in self._history.segments])
        start, end = limits[self._segment_numbers(positions)].T
        times = np.where(start < end, np.clip(times, start + offset, end - offset), times)
        following = self._output_positions.searchsorted(positions)
        for side, output in ((1, following - 1), (-1, following)):
            exact = self._output_times[output]
            times = np.where(
                (output >= 0) & (np.abs(times - exact) < offset), exact + side * offset, times
            )
        return np.where(self._output_positions[following] == positions, exact, times)

    def allow_for_drift(self) -> None:
        """Add to each accumulator the integral of its rate's noise, which is large at a switch."""
        totals = np.flatnonzero(self._equations.accumulators)
        noise = np.nan_to_num(self.noise[self.n_quantities + totals], posinf=0)
        gathered = np.minimum(noise[:, 1:], noise[:, :-1]) * np.diff(self.times).clip(0)
        self.noise[totals, 1:] += 2 * gathered.cumsum(axis=1)

    def allow_for_event_times(self, slack: float) -> None:
        """An output within `slack` of a crossing may lie on either side of its event."""
        for crossing in self._history.crossings:
            self._slack = max(self._slack, slack)
            if (np.abs(self._output_times - crossing) <= slack).any():
                self._unsure |= np.abs(self.times - crossing) <= slack

    @property
    def leeway(self) -> np.ndarray:
        """The `noise`, which is infinite where the side of an event is unsure."""
        return np.where(self._unsure, np.inf, self.noise)

    def near(self, times: np.ndarray) -> np.ndarray:
        """For each quantity's time, the points that it may stand for."""
        return np.abs(self.times - times[:, None]) <= self._slack

    def areas(self) -> tuple[np.ndarray, np.ndarray]:
        """Each quantity's area by Simpson's rule, and how far it may be off."""
        positions, own = self._positions, slice(self.n_quantities)
        inside = positions[1:] // 2 == positions[:-1] // 2
        if not inside.any():
            return np.zeros(self.n_quantities), np.zeros(self.n_quantities)
        widths = np.diff(self._dense.elapsed(positions)[1])[inside]
        _, middle, noise, _ = self._evaluate((positions[1:] + positions[:-1])[inside] / 2)
        ends = (self.values[own, 1:] + self.values[own, :-1])[:, inside] / 2
        # An output may be undefined at an instant, as 0 / 0 is.
        ends = np.where(np.isfinite(ends), ends, middle[own])
        known = np.minimum(self.noise[own, 1:], self.noise[own, :-1])[:, inside]
        error = np.abs(ends - middle[own]) / 3 + np.fmax(noise[own], known)
        return (ends + 2 * middle[own]) / 3 @ widths, error @ widths

    def results(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The individual's part of a `Solution`, each with its noise."""
        values, noise, at, n = self.values, self.leeway, self.at_outputs, self.n_quantities
        negative, no_noise = (values < -self.noise)[:n], np.zeros(n)
        top = np.where(np.isnan(values[:n]), -np.inf, values[:n]).argmax(axis=1)
        first = np.where(negative.any(axis=1), self.times[negative.argmax(axis=1)], np.inf)
        low, high = _by_output(values, at, np.fmin), _by_output(values, at, np.fmax)
        below = low - _by_output(values - noise, at, np.fmin)
        above = _by_output(values + noise, at, np.fmax) - high
        return {
            "values": (values[:n, at], noise[:n, at]),
            "rate": (values[n:, at], noise[n:, at]),
            "low": (low, np.where(np.isnan(below), np.inf, below)),
            "high": (high, np.where(np.isnan(above), np.inf, above)),
            "time_of_max": (self.times[top], no_noise),
            "auc": self.areas(),
            "first_negative": (first, no_noise),
        }


@cache
def _shares(n_states: int) -> np.ndarray:
    """Two ways to perturb the states by unequal amounts, which no formula cancels."""
    shares = np.random.default_rng(0).uniform(0.3, 1, (2, n_states, 1))
    shares[0, 1::2] *= -1
    shares[1, ::2] *= -1
    return shares


def _by_output(values: np.ndarray, at: np.ndarray, ufunc: np.ufunc) -> np.ndarray:
    """Reduce over the points up to each output, from the one before, with both included."""
    return ufunc(ufunc.reduceat(values, np.r_[0, at[:-1]], axis=1), values[:, at])
