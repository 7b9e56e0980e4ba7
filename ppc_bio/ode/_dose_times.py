"""When doses and assignments act, so that plots can mark them and draw their jumps."""

from collections.abc import Iterator, Mapping

import numpy as np
from pytensor.graph.basic import Variable

from .._contract import part_name
from .._recording import add_dimension, record_draws
from ..blocks.ode import JumpCause, JumpTimes
from ._inputs import InputMatrix
from ._jumps import channels_reached
from .engine import Action, Delivery, Field, Schedule, System

# Of scenarios, of a table's subjects in each, and of each individual's times.
MOST_PLOTTED = 200
TIMING = (Field.DELAY, Field.LAG, Field.INTERVAL)

# Each is a fixed time, and then the weight of each input that adds to it.
type Times = list[list[float]]
type _Change = tuple[tuple[Variable, ...], JumpCause]


class DoseTimes:
    """The times of the `individuals` that stand for the panels of a plot, by each panel's label."""

    def __init__(self, system: System, schedule: Schedule, individuals: Mapping[str, int]) -> None:
        self._system, self._schedule = system, schedule
        self._counts = {label: _counts(schedule, at) for label, at in individuals.items()}
        rows = [row for counts in self._counts.values() for row in counts]
        sources = schedule.sources[rows][:, TIMING]
        self._inputs: list[int] = np.unique(sources[sources >= 0]).tolist()

    def given(self) -> dict[str, list[float]]:
        """The fixed times at which doses are given, before any lag."""
        times: dict[str, list[float]] = {}
        for label, counts in self._counts.items():
            doses = (row for row in counts if self._schedule.action[row] == Action.DOSE)
            terms = (time for row in doses for time in self._times(row, counts[row], lagged=False))
            times[label] = sorted({own[0] for own in terms if not any(own[1:])})[:MOST_PLOTTED]
        return times if any(times.values()) else {}

    def jumps(self) -> list[JumpTimes]:
        """The times of boluses, steady states and assignments, by what they change."""
        found: dict[_Change, dict[str, Times]] = {}
        for label, counts in self._counts.items():
            for row, count in counts.items():
                for change, times in self._changes(row, count):
                    own = found.setdefault(change, {})
                    own[label] = sorted(own.get(label, []) + times)[:MOST_PLOTTED]
        if triggers := self._system.triggers:
            targets = (target for own in triggers for target in (*own.held, *own.assignment))
            found[tuple(targets), "trigger"] = {}
        return [
            JumpTimes(channels_reached(self._system, changed, ()), times, cause)
            for (changed, cause), times in found.items()
        ]

    def record_inputs(self, name: str, inputs: InputMatrix) -> None:
        """Store with each draw any random or individual times, lags and intervals."""
        if self._inputs:
            add_dimension(dim := part_name(name, "timing_input"), len(self._inputs))
            values = inputs.matrix()[:, self._inputs].T.reshape((-1, *inputs.lengths.values()))
            record_draws(name, "timing", values, (dim, *inputs.lengths))

    def _changes(self, row: int, count: int) -> Iterator[tuple[_Change, Times]]:
        s, states = self._schedule, self._system.states
        if s.action[row] == Action.ASSIGN:
            targets = self._system.assignments[s.target[row]]
            yield (tuple(targets), "assignment"), self._times(row, count)
            return
        if s.steady_state[row]:
            yield (tuple(states), "dose"), self._times(row, 1, lagged=False)
        if s.delivery[row] == Delivery.BOLUS:
            yield ((states[s.target[row]],), "dose"), self._times(row, count)

    def _times(self, row: int, count: int, lagged: bool = True) -> Times:
        s, terms = self._schedule, np.zeros((count, 1 + len(self._inputs)))
        terms[:, 0] = s.time[row]
        for field, multiple in zip(TIMING, (1, lagged, np.arange(count)), strict=True):
            if value := s.values[row, field]:
                source = s.sources[row, field]
                terms[:, 0 if source < 0 else 1 + self._inputs.index(source)] += multiple * value
        return terms.tolist()


def _counts(s: Schedule, individual: int) -> dict[int, int]:
    """How often each row may act, up to the last output or a reset or steady state that ends it."""
    rows = np.arange(s.first_row[individual], s.stop_row[individual])
    rows = rows[rows <= rows[s.action[rows] == Action.OBSERVE].max(initial=-1)]
    cancels = (s.action[rows] == Action.RESET) | (s.steady_state[rows] == 1)
    counts = {}
    for stretch in filter(len, np.split(rows, np.flatnonzero(cancels))):
        end = s.time[stretch[-1] : min(stretch[-1] + 2, rows[-1] + 1)].max()
        acting = (s.action[stretch] == Action.DOSE) | (s.action[stretch] == Action.ASSIGN)
        for row in stretch[acting][:MOST_PLOTTED].tolist():
            interval = s.values[row, Field.INTERVAL] * (s.sources[row, Field.INTERVAL] < 0)
            times = s.time[row] + interval * np.arange(min(max(s.count[row], 1), MOST_PLOTTED))
            counts[row] = int((times <= end).sum())
    return counts
