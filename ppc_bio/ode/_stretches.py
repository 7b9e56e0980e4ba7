"""A solve's schedule, with its output slots moved to the ends of other stretches of time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from ._rows import TIME_ROUND_OFF
from .engine import Action, Schedule

# Just far enough before a time that the solver tells the two apart, relative to their size.
JUST_BEFORE = 4 * TIME_ROUND_OFF
_CLOCK_STAYS = (Action.SET, Action.RESET, Action.EQUILIBRATE)
_PER_INDIVIDUAL = ("start_time", "first_row", "stop_row", "slot_offset", "n_slots")


class SlotWriters(NamedTuple):
    """The individual that writes each output slot, and the row that does."""

    individual: np.ndarray
    row: np.ndarray

    @classmethod
    def of(cls, schedule: Schedule) -> "SlotWriters":
        slots = cls(*np.zeros((2, schedule.n_slots), int))
        observes = schedule.action == Action.OBSERVE
        for individual, rows in enumerate(map(np.arange, schedule.first_row, schedule.stop_row)):
            own = rows[observes[rows]]
            written = schedule.target[own] + schedule.slot_offset[individual]
            slots.individual[written], slots.row[written] = individual, own
        return slots


class _NewRow(NamedTuple):
    """A row of the new schedule: a copy of `row`, with another action, time and target."""

    row: int
    action: int
    time: float
    target: int


# By the row of an output: where its stretch opens and closes, or None for its whole interval.
type Ends = Mapping[int, tuple[float, float] | None]


def rescheduled(
    schedule: Schedule, courses: Sequence[tuple[int, Ends]]
) -> tuple[Schedule, list[np.ndarray]]:
    """A schedule with an individual for each course, which runs the rows of an old individual.

    Also returns, for each course and each of its ends, the slot that covers just that stretch.
    """
    new_rows: list[_NewRow] = []
    row_lists: dict[tuple, tuple[int, int, dict[int, int]]] = {}
    bounds, offsets, slots = [], [0], []
    for individual, ends in courses:
        rows, start = (
            range(schedule.first_row[individual], schedule.stop_row[individual]),
            schedule.start_time,
        )
        key = (rows, start[individual], tuple(ends.items()))
        if key not in row_lists:
            own, closing = _rows_for(schedule, rows, start[individual], ends)
            row_lists[key] = len(new_rows), len(new_rows) + len(own), closing
            new_rows += own
        first, stop, closing = row_lists[key]
        bounds.append((first, stop))
        slots.append(offsets[-1] + np.array([closing[row] for row in ends]))
        offsets.append(slots[-1].max() + 1)
    copied, action, time, target = map(np.array, zip(*new_rows, strict=True))
    per_row = (field.name for field in fields(schedule) if field.name not in _PER_INDIVIDUAL)
    columns = {name: getattr(schedule, name)[copied] for name in per_row}
    columns |= {"action": action, "time": time, "target": target}
    return replace(
        schedule,
        **columns,
        start_time=schedule.start_time[[individual for individual, _ in courses]],
        first_row=np.array(bounds)[:, 0],
        stop_row=np.array(bounds)[:, 1],
        slot_offset=np.array(offsets[:-1]),
        n_slots=int(offsets[-1]),
    ), slots


def _rows_for(
    s: Schedule, rows: range, start: float, ends: Ends
) -> tuple[list[_NewRow], dict[int, int]]:
    """One individual's new rows, and the slot that closes the stretch of each output row."""
    outputs = sorted(_new_outputs(s, rows, start, ends), key=lambda output: output[0])
    new_rows, closing, row = [], {}, rows.start
    for slot, (place, time, owner) in enumerate(outputs):
        for row in range(row, place):  # noqa: B020
            if s.action[row] != Action.OBSERVE:
                new_rows.append(_NewRow(row, s.action[row], s.time[row], s.target[row]))
            elif row + 1 in rows and s.action[row + 1] in _CLOCK_STAYS:
                # The next row does not move the clock, so solve up to here first.
                new_rows.append(_NewRow(row, Action.ADVANCE, s.time[row], 0))
        row = place
        new_rows.append(_NewRow(owner, Action.OBSERVE, time, slot))
        closing[owner] = slot
    return new_rows, closing


def _new_outputs(
    s: Schedule, rows: range, start: float, ends: Ends
) -> Iterator[tuple[int, float, int]]:
    """The new outputs in order: the row that each precedes, its time, and whose stretch it ends."""
    after, clock = rows.start, start
    for row in (row for row in rows if s.action[row] == Action.OBSERVE):
        if (stretch := ends.get(row)) is not None:
            opens, closes = stretch
            opens -= _just_before(opens, start) if opens == closes else 0
            for time in (opens, closes):
                yield *_place(s, range(after, rows.stop), row, time, clock, start), row
        elif row in ends:
            yield row, s.time[row], row
        after, clock = row + 1, s.time[row]


def _just_before(time: float, start: float) -> float:
    return JUST_BEFORE * max(abs(time), abs(start))


def _place(
    s: Schedule, rows: range, output: int, time: float, clock: float, start: float
) -> tuple[int, float]:
    """Where an output at `time` goes: after every one of the rows that falls due by then."""
    resets = [row for row in range(rows.start, output) if s.action[row] == Action.RESET]
    time = max(time, min([clock, *s.time[resets]]))
    latest = time + TIME_ROUND_OFF * max(abs(time), abs(start))
    for row in rows:
        action, due = s.action[row], s.time[row]
        if row == output and due >= time - (latest - time):
            return row, due if due <= latest else time
        if row > output and action in (Action.OBSERVE, *_CLOCK_STAYS):
            # The occasion ends here, so what falls due as the next begins is no part of it.
            resumes = action == Action.RESET and abs(due - time) <= latest - time
            return row, time - _just_before(time, start) * resumes
        if action != Action.SET and due > latest:
            return row, time
    return rows.stop, time
