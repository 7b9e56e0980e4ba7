"""A solve's schedule, with its output slots moved to the ends of other stretches of time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from ._rows import TIME_ROUND_OFF
from .engine import Action, Schedule

# Just far enough before a time that the solver tells the two apart, relative to their size.
JUST_BEFORE = 4 * TIME_ROUND_OFF
CLOCK_STAYS = (Action.SET, Action.RESET, Action.EQUILIBRATE)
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


class NewRow(NamedTuple):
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
    plans: dict[tuple, tuple[list[NewRow], dict[int, int]]] = {}
    runs, slots = [], []
    for individual, ends in courses:
        rows, start = rows_of(schedule, individual), schedule.start_time[individual]
        if (key := (rows, start, tuple(ends.items()))) not in plans:
            outputs = sorted(_new_outputs(schedule, rows, start, ends), key=lambda each: each[0])
            observing = [
                (place, NewRow(owner, Action.OBSERVE, time, slot))
                for slot, (place, time, owner) in enumerate(outputs)
            ]
            plans[key] = (
                with_rows(schedule, rows, observing),
                {new.row: new.target for _, new in observing},
            )
        runs.append((individual, plans[key][0]))
        slots.append(np.array([plans[key][1][row] for row in ends]))
    new = schedule_of(schedule, runs)
    return new, [own + offset for own, offset in zip(slots, new.slot_offset, strict=True)]


def rows_of(schedule: Schedule, individual: int) -> range:
    return range(schedule.first_row[individual], schedule.stop_row[individual])


def with_rows(s: Schedule, rows: range, added: Iterable[tuple[int, NewRow]]) -> list[NewRow]:
    """An individual's rows without its outputs, up to the last that is added.

    Each of those comes with the old row that it precedes.
    """
    new_rows, done = [], rows.start
    for place, new in added:
        for row in range(done, place):
            if s.action[row] != Action.OBSERVE:
                new_rows.append(NewRow(row, s.action[row], s.time[row], s.target[row]))
            elif row + 1 in rows and _ends_an_instant(s, row):
                new_rows.append(NewRow(row, Action.ADVANCE, s.time[row], 0))
        done = max(done, place)
        new_rows.append(new)
    return new_rows


def _ends_an_instant(s: Schedule, output: int) -> bool:
    """Whether the next row needs the output to have moved the clock, or tested the triggers."""
    action, time = s.action[output + 1], s.time[output + 1]
    return action in CLOCK_STAYS or (action != Action.OBSERVE and time <= s.time[output])


def schedule_of(old: Schedule, runs: Sequence[tuple[int, list[NewRow]]]) -> Schedule:
    """The schedule with an individual for each run: an old one's start, and new rows.

    Runs that have the very same list share their rows.
    """
    lists = {id(rows): rows for _, rows in runs}
    firsts = dict(zip(lists, accumulate(map(len, lists.values()), initial=0), strict=False))
    copied, action, time, target = map(np.array, zip(*chain(*lists.values()), strict=True))
    per_row = (field.name for field in fields(old) if field.name not in _PER_INDIVIDUAL)
    columns = {name: getattr(old, name)[copied] for name in per_row}
    columns |= {"action": action, "time": time, "target": target}
    first_row = np.array([firsts[id(rows)] for _, rows in runs])
    stop_row = first_row + [len(rows) for _, rows in runs]
    outputs_before = np.r_[0, np.cumsum(action == Action.OBSERVE)]
    n_slots = outputs_before[stop_row] - outputs_before[first_row]
    return replace(
        old,
        **columns,
        start_time=old.start_time[[individual for individual, _ in runs]],
        first_row=first_row,
        stop_row=stop_row,
        slot_offset=np.cumsum(n_slots) - n_slots,
        n_slots=int(n_slots.sum()),
    )


def _new_outputs(
    s: Schedule, rows: range, start: float, ends: Ends
) -> Iterator[tuple[int, float, int]]:
    """The new outputs in order: the row that each precedes, its time, and whose stretch it ends."""
    after, clock = rows.start, start
    for row in (row for row in rows if s.action[row] == Action.OBSERVE):
        if (stretch := ends.get(row)) is not None:
            opens, closes = stretch
            opens -= just_before(opens, start) if opens == closes else 0
            for time in (opens, closes):
                yield *_place(s, range(after, rows.stop), row, time, clock, start), row
        elif row in ends:
            yield row, s.time[row], row
        after, clock = row + 1, s.time[row]


def just_before(time: float, start: float) -> float:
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
        if row > output and action in (Action.OBSERVE, *CLOCK_STAYS):
            # The occasion ends here, so what falls due as the next begins is no part of it.
            resumes = action == Action.RESET and abs(due - time) <= latest - time
            return row, time - just_before(time, start) * resumes
        if action != Action.SET and due > latest:
            return row, time
    return rows.stop, time
