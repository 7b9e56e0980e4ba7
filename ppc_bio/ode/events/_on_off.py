"""Compartments that an event table switches off, which stay empty until they are on again."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pytensor.tensor as pt

from ..._tables import Table
from .._inputs import InputMatrix
from .._rows import TIME_ROUND_OFF, FieldValue, ScheduleRow
from ..engine import Action, Delivery, Field, System
from ._table import OFF, ON


class OnOffCompartments:
    """The system with an on/off parameter for some states, and the rows that set it."""

    def __init__(
        self, system: System, states: Sequence[int], inputs: InputMatrix, source: Table
    ) -> None:
        self._source = source
        self._assignments: dict[tuple[int, int], int] = {}
        self._off: set[int] = set()
        self._known: set[int] = set()
        self._dosed_until: dict[int, float] = {}
        self._start = 0.0
        for state in states:
            is_on, derivatives = pt.dscalar("is_on"), list(system.derivatives)
            derivatives[state] = pt.switch(is_on > 0, derivatives[state], 0.0)
            zero, one = (pt.constant(value, dtype="float64") for value in (0, 1))
            first = len(system.assignments)
            self._assignments |= {(state, OFF): first, (state, ON): first + 1}
            changes = {system.states[state]: zero, is_on: zero}, {is_on: one}
            inputs.append(inputs.scalar_each(1.0, "A compartment's switch"))
            system = replace(
                system,
                params=(*system.params, is_on),
                derivatives=tuple(derivatives),
                assignments=(*system.assignments, *changes),
            )
        self.system = system

    def begin(self, time: float, reset: bool) -> Iterator[ScheduleRow]:
        """At a subject's start and at a reset, everything is on and no dose is under way."""
        for state in sorted(self._off) if reset else ():
            yield ScheduleRow(Action.ASSIGN, time, self._assignments[state, ON])
        self._off, self._known, self._dosed_until, self._start = set(), set(), {}, time

    def turn_on(self, state: int, item: Any, dose: ScheduleRow | None) -> Iterator[ScheduleRow]:
        """For a dose into a state, or a row of EVID 2 that names it."""
        if (state, ON) not in self._assignments:
            return
        if dose is None and state not in self._known and self._start < item.TIME:
            raise ValueError(
                f"CMT on {self._source.where(item.Index)} switches on a compartment that no row "
                "has switched off. If it starts off, as a urine collection does, add a row with "
                "EVID 2 and a negative CMT at the subject's start. Otherwise set this CMT to 0."
            )
        self._known.add(state)
        if dose is not None:
            self._dosed_until[state] = max(self._dosed_until.get(state, -math.inf), _end(dose))
        if state in self._off:
            self._off.remove(state)
            yield ScheduleRow(Action.ASSIGN, item.TIME, self._assignments[state, ON])

    def turn_off(self, state: int, item: Any) -> ScheduleRow:
        """Empty a state and hold it at 0."""
        if self._dosed_until.get(state, -math.inf) > item.TIME + TIME_ROUND_OFF * abs(item.TIME):
            raise ValueError(
                f"CMT on {self._source.where(item.Index)} switches a compartment off while an "
                "earlier dose may still enter it, through ADDL, an infusion or a lag. End that "
                "dose first, at a fixed time."
            )
        self._off.add(state)
        self._known.add(state)
        return ScheduleRow(Action.ASSIGN, item.TIME, self._assignments[state, OFF])


def _end(dose: ScheduleRow) -> float:
    """When the last of a row's doses has entered, or infinity if the model decides."""

    def fixed(field: Field, default: float = 0.0) -> float:
        field_value = dose.fields.get(field, FieldValue(default))
        return field_value.factor if field_value.source < 0 else math.nan

    length = fixed(Field.DURATION)
    if dose.delivery == Delivery.RATE:
        length = fixed(Field.AMOUNT) * fixed(Field.BIOAVAILABILITY, 1.0) / fixed(Field.RATE)
    end = dose.time + (dose.doses - 1) * fixed(Field.INTERVAL) + fixed(Field.LAG) + length
    return math.inf if math.isnan(end) else end
