"""An individual's rows in occasions, and the runs that measure its exposure in each.

A run repeats the earlier occasions just as they were, since they may have changed parameters.
In it, a parameter called the gate is 1 until the time to be measured begins, and then 0.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from ..blocks.ode import Window
from ._rows import TIME_ROUND_OFF
from ._stretches import CLOCK_STAYS, NewRow, just_before, rows_of, with_rows
from .engine import Action, Schedule

# The step of the finite differences that give a slope, as a share of the time solved.
SLOPE_STEP = 1e-7


@dataclass(frozen=True)
class Occasion:
    """The `rows` from the start or a reset on, with the clock at each, and those that are outputs.

    The solve may go on `until` the next occasion, or for ever if that turns the clock back.
    `history` is all of the individual's rows, and `scale` sets the round-off in their times.
    """

    schedule: Schedule
    history: range
    rows: range
    clock: list[float]
    outputs: list[int]
    start: float
    scale: float
    until: float = float("inf")

    @classmethod
    def all_of(cls, s: Schedule, individual: int) -> list["Occasion"]:
        history, t0 = rows_of(s, individual), float(s.start_time[individual])
        resets = [row for row in history if s.action[row] == Action.RESET]
        found: list[Occasion] = []
        for first, stop in pairwise([history.start, *resets, history.stop]):
            start = now = float(s.time[first]) if first in resets else t0
            clock, outputs = [], list[int]()
            for row in range(first, stop):
                if outputs and s.action[row] == Action.EQUILIBRATE:
                    break  # What follows is at time infinity.
                now = now if s.action[row] in CLOCK_STAYS else float(s.time[row])
                clock.append(now)
                if s.action[row] == Action.OBSERVE:
                    outputs.append(row)
            if outputs and found and found[-1].end <= start:
                found[-1] = replace(found[-1], until=start)
            if outputs:
                rows, scale = range(first, first + len(clock)), max(abs(t0), abs(start))
                found.append(cls(s, history, rows, clock, outputs, start, scale))
        return found

    @property
    def end(self) -> float:
        """The time of its last output."""
        return float(self.schedule.time[self.outputs[-1]])

    def precedes(self, earlier: float, later: float) -> bool:
        """Whether there is time between the two, to be just before the later one."""
        return earlier < later - 2 * just_before(later, self.scale)

    def output_at(self, time: float, slot: int) -> tuple[int, NewRow]:
        """A new output, after all that falls due by then."""
        passed = bisect_right(self.clock, time + TIME_ROUND_OFF * max(abs(time), self.scale))
        time = max(time, self.clock[passed - 1] if passed else self.start)
        return self.rows.start + passed, NewRow(self.outputs[0], Action.OBSERVE, time, slot)

    def output_before(self, time: float, slot: int) -> tuple[int, NewRow]:
        return self.output_at(time - just_before(time, self.scale), slot)

    def same_output(self, row: int, slot: int) -> tuple[int, NewRow]:
        return row, NewRow(row, Action.OBSERVE, self.schedule.time[row], slot)

    def gate_at(self, place: int, gate: int) -> tuple[int, NewRow]:
        """The fields of an output's row are 0, so that is the value set."""
        return place, NewRow(self.outputs[0], Action.SET, self.start, gate)

    @property
    def first_timed_row(self) -> int:
        """The first after any equilibration, which must run with the gate as it was."""
        rows = range(self.rows.start, self.outputs[0])
        before = (Action.RESET, Action.EQUILIBRATE)
        return max((r + 1 for r in rows if self.schedule.action[r] in before), default=rows.start)

    def run(self, added: list[tuple[int, NewRow]]) -> list[NewRow]:
        return with_rows(self.schedule, self.history, added)


class SampledRun(NamedTuple):
    """New rows, whose slots stand in order for the old `outputs`."""

    rows: list[NewRow]
    outputs: list[int]


def cumulative_runs(occasions: list[Occasion], gate: int) -> list[SampledRun]:
    runs = []
    for each in occasions:
        outputs = [each.same_output(row, slot) for slot, row in enumerate(each.outputs)]
        rows = each.run([each.gate_at(each.first_timed_row, gate), *outputs])
        runs.append(SampledRun(rows, each.outputs))
    return runs


def before_runs(occasions: list[Occasion]) -> list[SampledRun]:
    """Just before each output that has time before it: at a reset, an earlier occasion's."""
    s, wanted = occasions[0].schedule, [list[int]() for _ in occasions]
    for number, each in enumerate(occasions):
        for row in each.outputs:
            for at in range(number, -1, -1):
                if occasions[at].precedes(occasions[at].start, s.time[row]):
                    wanted[at].append(row)
                    break
                if not at or occasions[at - 1].until != occasions[at].start:
                    break
    return [
        SampledRun(each.run([each.output_before(s.time[r], k) for k, r in enumerate(rows)]), rows)
        for each, rows in zip(occasions, wanted, strict=True)
        if rows
    ]


def opening_runs(occasions: list[Occasion], sampled: set[int], gate: int) -> list[SampledRun]:
    """The outputs that are not `sampled` yet, without the doses and assignments of their instant.

    A steady-state dose stays, for the doses that came before it, and then so do the assignments.
    """
    s, runs = occasions[0].schedule, []
    for each in occasions:
        if outputs := [row for row in each.outputs if row not in sampled]:
            own = range(each.first_timed_row, outputs[-1])
            left_out = [Action.DOSE] if s.steady_state[own].any() else [Action.DOSE, Action.ASSIGN]
            added = [each.same_output(row, slot) for slot, row in enumerate(outputs)]
            rows = [
                new
                for new in each.run([each.gate_at(own.start, gate), *added])
                if new.row not in own or new.action not in left_out or s.steady_state[new.row]
            ]
            runs.append(SampledRun(rows, outputs))
    return runs


class WindowRun(NamedTuple):
    """New rows that write each `WindowSlot`.

    The window is `length` long and closes `elapsed` after the occasion's start. The slots for the
    slope are `step` apart, and the last slot comes a `margin` before the end.
    """

    rows: list[NewRow]
    length: float
    elapsed: float
    step: float
    margin: float


def window_runs(occasions: list[Occasion], window: Window, gate: int) -> list[WindowRun]:
    """A run for each occasion that has time in the window."""
    runs = []
    for each in occasions:
        opens = each.start if window.start is None else max(window.start, each.start)
        closes = each.end if window.stop is None else min(window.stop, each.until)
        if not (each.precedes(opens, closes) or (window.stop is None and opens <= closes)):
            continue
        margin = just_before(closes, each.scale)
        last = max(opens, closes - margin)
        step = min(max(SLOPE_STEP * (closes - each.start), 100 * margin), (last - opens) / 4)
        times = [each.start, opens, last - 2 * step, last - step, last, last]
        start, opening, *closing = map(each.output_at, times, range(len(times)))
        if window.stop is None:
            closing[-1] = each.same_output(each.outputs[-1], len(times) - 1)
        rows = each.run([start, opening, each.gate_at(opening[0], gate), *closing])
        runs.append(
            WindowRun(rows, closes - opens, closes - each.start, step, closes - rows[-1].time)
        )
    return runs
