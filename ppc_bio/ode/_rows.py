"""Rows written one at a time, and their packing into the engine's schedule."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .engine import Action, Delivery, Field, Schedule

# Times closer than this, relative to their size, differ only by round-off.
TIME_ROUND_OFF = 1e-12


class FieldValue(NamedTuple):
    """A number of a row: `factor`, times the individual's input `source` unless that is -1."""

    factor: float
    source: int = -1


class ScheduleRow(NamedTuple):
    """One row of a schedule. Fields left out are 0, but bioavailability is 1."""

    action: Action
    time: float
    target: int = 0
    fields: Mapping[Field, FieldValue] = MappingProxyType({})
    delivery: Delivery = Delivery.BOLUS
    doses: int = 1
    steady_state: int = 0
    amount_formula: int = -1


def with_outputs(rows: Sequence[ScheduleRow], times: np.ndarray) -> list[ScheduleRow]:
    """Merge rows with an output at each time. At a tie, rows keep their order and come first.

    Rows after the last output change nothing and are left out.
    """
    own_times = np.array([row.time for row in rows], dtype=float)
    slots = np.searchsorted(times, own_times - TIME_ROUND_OFF * np.abs(own_times))
    keyed = [
        ((slot, 0, row.time), row._replace(time=min(row.time, times[slot])))
        for row, slot in zip(rows, slots.tolist(), strict=True)
        if slot < len(times)
    ]
    keyed += [
        ((slot, 1, t), ScheduleRow(Action.OBSERVE, t, slot))
        for slot, t in enumerate(times.tolist())
    ]
    return [row for _, row in sorted(keyed, key=lambda pair: pair[0])]


def pack(
    row_lists: Sequence[Sequence[ScheduleRow]],
    list_of_individual: ArrayLike,
    *,
    start_time: ArrayLike,
    slot_offset: ArrayLike,
    n_slots: int,
) -> Schedule:
    """The schedule in which each individual runs one of the lists of rows."""
    rows = [row for row_list in row_lists for row in row_list]
    values = np.zeros((len(rows), len(Field)))
    values[:, Field.BIOAVAILABILITY] = 1.0
    sources = np.full(values.shape, -1, dtype=np.int64)
    for index, row in enumerate(rows):
        for field, field_value in row.fields.items():
            values[index, field], sources[index, field] = field_value

    which = np.asarray(list_of_individual, dtype=np.int64)
    bounds = np.cumsum([0, *map(len, row_lists)])
    return Schedule(
        action=np.array([row.action for row in rows], dtype=np.int64),
        time=np.array([row.time for row in rows], dtype=np.float64),
        target=np.array([row.target for row in rows], dtype=np.int64),
        delivery=np.array([row.delivery for row in rows], dtype=np.int64),
        count=np.array([row.doses for row in rows], dtype=np.int64),
        steady_state=np.array([row.steady_state for row in rows], dtype=np.int64),
        values=values,
        sources=sources,
        start_time=np.full(which.shape, start_time, dtype=np.float64),
        first_row=bounds[which],
        stop_row=bounds[which + 1],
        slot_offset=np.full(which.shape, slot_offset, dtype=np.int64),
        n_slots=n_slots,
        amount_formula=np.array([row.amount_formula for row in rows], dtype=np.int64),
    )


def pack_on_grid(
    row_lists: Sequence[Sequence[ScheduleRow]],
    list_of_individual: ArrayLike,
    t0: float,
    n_times: int,
) -> Schedule:
    """The schedule of individuals that all start at `t0` and fill `n_times` slots each."""
    n_individuals = np.size(list_of_individual)
    return pack(
        row_lists,
        list_of_individual,
        start_time=t0,
        slot_offset=np.arange(n_individuals) * n_times,
        n_slots=n_individuals * n_times,
    )
