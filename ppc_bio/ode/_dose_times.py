"""When doses and assignments act, so that plots can mark them and draw their jumps."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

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


class _Repeat(NamedTuple):
    """Repeat `number` of a row, from 0, which is not due before the time `earliest`."""

    earliest: float
    row: int
    number: int


class DoseTimes:
    """The times of the `individuals` that stand for the panels of a plot, by each panel's label."""

    def __init__(self, system: System, schedule: Schedule, individuals: Mapping[str, int]) -> None:
        self._system, self._schedule = system, schedule
        self._repeats = {
            label: sorted(_repeats(schedule, individual))[:MOST_PLOTTED]
            for label, individual in individuals.items()
        }
        rows = [repeat.row for own in self._repeats.values() for repeat in own]
        sources = schedule.sources[rows][:, TIMING]
        self._inputs: list[int] = np.unique(sources[sources >= 0]).tolist()

    def given(self) -> dict[str, list[float]]:
        """The fixed times at which doses are given, before any lag."""
        times: dict[str, list[float]] = {}
        for label, repeats in self._repeats.items():
            doses = (own for own in repeats if self._schedule.action[own.row] == Action.DOSE)
            terms = (self._time(dose, lagged=False) for dose in doses)
            times[label] = sorted({fixed for fixed, *weights in terms if not any(weights)})
        return times if any(times.values()) else {}

    def jumps(self) -> list[JumpTimes]:
        """The times of boluses, steady states and assignments, by what they change."""
        found: dict[tuple[tuple[Variable, ...], JumpCause], dict[str, list[list[float]]]] = {}
        for label, repeats in self._repeats.items():
            for repeat in repeats:
                for changed, cause, time in self._changes(repeat):
                    found.setdefault((changed, cause), {}).setdefault(label, []).append(time)
        if triggers := self._system.triggers:
            found[
                tuple(x for own in triggers for x in (*own.held, *own.assignment)), "trigger"
            ] = {}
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

    def _changes(
        self, repeat: _Repeat
    ) -> Iterator[tuple[tuple[Variable, ...], JumpCause, list[float]]]:
        s, states, row = self._schedule, self._system.states, repeat.row
        if s.action[row] == Action.ASSIGN:
            yield tuple(self._system.assignments[s.target[row]]), "assignment", self._time(repeat)
            return
        if s.steady_state[row] and not repeat.number:
            yield tuple(states), "dose", self._time(repeat, lagged=False)
        if s.delivery[row] == Delivery.BOLUS:
            yield (states[s.target[row]],), "dose", self._time(repeat)

    def _time(self, repeat: _Repeat, lagged: bool = True) -> list[float]:
        """A fixed time, and the weight of each input that adds to it."""
        s, row = self._schedule, repeat.row
        terms = [float(s.time[row])] + [0.0] * len(self._inputs)
        for field, multiple in zip(TIMING, (1, lagged, repeat.number), strict=True):
            source = s.sources[row, field]
            terms[0 if source < 0 else 1 + self._inputs.index(source)] += float(
                multiple * s.values[row, field]
            )
        return terms


def _repeats(s: Schedule, individual: int) -> Iterator[_Repeat]:
    """Up to the last output. A reset or a steady state ends the repeats of earlier doses."""
    rows = np.arange(s.first_row[individual], s.stop_row[individual])
    rows = rows[rows <= rows[s.action[rows] == Action.OBSERVE].max(initial=-1)]
    cancels = (s.action[rows] == Action.RESET) | (s.steady_state[rows] == 1)
    for stretch in filter(len, np.split(rows, np.flatnonzero(cancels))):
        end = s.time[stretch[-1] : min(stretch[-1] + 2, rows[-1] + 1)].max()
        acting = stretch[np.isin(s.action[stretch], [Action.DOSE, Action.ASSIGN])]
        for row in acting[:MOST_PLOTTED].tolist():
            interval = s.values[row, Field.INTERVAL] * (s.sources[row, Field.INTERVAL] < 0)
            times = s.time[row] + interval * np.arange(np.clip(s.count[row], 1, MOST_PLOTTED))
            yield from (_Repeat(t, row, n) for n, t in enumerate(times[times <= end].tolist()))
