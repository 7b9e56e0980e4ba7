"""The rows of the engine's schedule that an event table's rows stand for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._design import OPTION_NAMES, DoseOptions, expected_range
from .._dose import in_range
from .._rows import FieldValue, ScheduleRow
from .._tracing import known_names
from ..engine import Action, Delivery, Field
from ._cells import if_covariate
from ._covariates import filled
from ._on_off import OnOffCompartments
from ._table import (
    DOSE_CODES,
    DURATION_NAMES,
    MODELLED_DURATION,
    MODELLED_RATE,
    OBSERVATION,
    ON,
    RESET_CODES,
    EventTable,
)

_RATE_CODES = {Field.RATE: MODELLED_RATE, Field.DURATION: MODELLED_DURATION}
# Columns under the names that NONMEM's and Monolix's models give to a dose's options.
_OPTION_COLUMNS = {Field.LAG: r"(?i)ALAG\d*|TLAG", Field.BIOAVAILABILITY: r"F[1-9]"}


class TableRows:
    """Those of one table. Each of its rows has an output."""

    def __init__(self, events: EventTable, on_off: OnOffCompartments) -> None:
        self.events, self._on_off = events, on_off
        self._items = list(events.items.itertuples())
        self._column_values: dict[tuple[Field, str], np.ndarray] = {}
        self._duration_column = events.source.find(*DURATION_NAMES) or ""

    def of_subject(
        self,
        records: np.ndarray,
        settings: Mapping[int, Sequence[FieldValue]],
        assignment_times: Sequence[float],
        dosing: DoseOptions,
        equilibrate: bool,
    ) -> Iterator[ScheduleRow]:
        """For the subject with these records. `settings` are parameters' values by record."""
        items = [self._items[record] for record in records]
        current: dict[int, FieldValue] = {}
        for item in items:
            if item.EVID in RESET_CODES:
                yield ScheduleRow(Action.RESET, item.TIME)
            # Between two rows the later row's value applies, so it is set before solving.
            for target, field_values in settings.items():
                if current.get(target) != field_values[item.Index]:
                    current[target] = field_values[item.Index]
                    yield ScheduleRow(
                        Action.SET, item.TIME, target, {Field.AMOUNT: current[target]}
                    )
            if item is items[0] or item.EVID in RESET_CODES:
                yield from self._on_off.begin(item.TIME, reset=item is not items[0])
                if equilibrate:
                    yield ScheduleRow(Action.EQUILIBRATE, item.TIME)
                for index, time in enumerate(assignment_times):
                    if time >= item.TIME:
                        delay = {Field.DELAY: FieldValue(time - item.TIME)}
                        yield ScheduleRow(Action.ASSIGN, item.TIME, index, delay)
            yield from self._event(item, dosing)

    def _event(self, item: Any, dosing: DoseOptions) -> Iterator[ScheduleRow]:
        """What a row does, and its output. An observation comes before the switch on its row."""
        output, switch = (
            ScheduleRow(Action.OBSERVE, item.TIME, item.Index),
            self.events.switches[item.Index],
        )
        if item.EVID in DOSE_CODES:
            dose = self._dose(item, dosing)
            yield from self._on_off.turn_on(dose.target, item, dose)
            yield dose
        elif switch and (state := _position(item.CMT, dosing.states)) is not None:
            if switch == ON:
                yield from self._on_off.turn_on(state, item, None)
            elif item.EVID == OBSERVATION:
                yield from (output, self._on_off.turn_off(state, item))
                return
            else:
                yield self._on_off.turn_off(state, item)
        yield output

    def _dose(self, item: Any, dosing: DoseOptions) -> ScheduleRow:
        state = state_of(self.events, item, dosing.states)
        factor = dosing.units.dose_factor(state)
        fields = {Field.AMOUNT: FieldValue(item.AMT * factor), Field.INTERVAL: FieldValue(item.II)}
        modelled = [f for f in (Field.LAG, Field.BIOAVAILABILITY) if dosing.has(f, state)]
        delivery = Delivery.RATE if item.RATE else Delivery.BOLUS
        if item.RATE > 0:
            fields[Field.RATE] = FieldValue(item.RATE * factor)
        elif item.RATE == MODELLED_RATE:
            modelled.append(Field.RATE)
        elif item.RATE == MODELLED_DURATION:
            modelled.append(Field.DURATION)
            delivery = Delivery.DURATION
        elif duration := self.events.durations[item.Index]:
            column = self._duration_column
            scale = dosing.units.dose_field(Field.DURATION, state, duration, column, column)[1]
            fields[Field.DURATION], delivery = FieldValue(duration * scale), Delivery.DURATION
        fields |= {field: self._modelled(field, state, item, dosing) for field in modelled}
        target = dosing.states.index(state)
        return ScheduleRow(Action.DOSE, item.TIME, target, fields, delivery, item.ADDL + 1, item.SS)

    def _modelled(self, field: Field, state: str, item: Any, dosing: DoseOptions) -> FieldValue:
        option, where = OPTION_NAMES[field], self.events.source.where(item.Index)
        if not dosing.has(field, state):
            raise ValueError(
                f"RATE is {item.RATE:g} on {where}, so the model must give it. "
                f"Pass {option}={{{state!r}: a value or a column's name}}."
            )
        column = dosing.column(field, state)
        if column is None:
            return dosing.modelled(field, state)
        if column not in self.events.columns:
            raise ValueError(
                f"The {option} of {state!r} is {column!r}, which is no column or parameter. "
                f"{known_names(column, self.events.columns)}"
            )
        if (field, state) not in self._column_values:
            self._column_values[field, state] = self._dose_column(column, field, state, dosing)
        value, expected = self._column_values[field, state][item.Index], expected_range(field)
        if not in_range(value, expected):
            raise ValueError(
                f"{column} is {value:g} on {where}. As a {option} it must be {expected}."
            )
        return FieldValue(value * dosing.units.dose_field(field, state, value, option, column)[1])

    def _dose_column(
        self, column: str, field: Field, state: str, dosing: DoseOptions
    ) -> np.ndarray:
        """A column that holds an option of the doses into a state. Other rows may be empty."""
        items, rule = self.events.items, self.events.empty.get(column)
        into_state = items["CMT"].isin([state, dosing.states.index(state) + 1])
        needed = items["EVID"].isin(DOSE_CODES) & into_state
        if field in _RATE_CODES:
            needed &= items["RATE"] == _RATE_CODES[field]
        source, never_zero = self.events.source, field in _RATE_CODES
        values = filled(source, column, items["ID"], needed.to_numpy(), rule, never_zero)
        return values * self.events.factors.get(column, 1)

    def check_option_columns(self, dosing: DoseOptions, params: Mapping[str, int]) -> None:
        for field, pattern in _OPTION_COLUMNS.items():
            given = [state for state in dosing.states if dosing.has(field, state)]
            alike = [c for c in self.events.columns if re.fullmatch(pattern, c) and c not in params]
            if len(alike) > len(given):
                used, option = [dosing.column(field, s) for s in given], OPTION_NAMES[field]
                column = next(column for column in reversed(alike) if column not in used)
                raise ValueError(
                    f"Column {column!r} of {self.events.source.name} looks like the {option} of "
                    f"doses, but the ODE has none for it. Pass {option}={{its state: {column!r}}}. "
                    f"{if_covariate(column)}."
                )

    def check_rate_column(self, dosing: DoseOptions) -> None:
        for field, code in _RATE_CODES.items():
            given = any(dosing.has(field, state) for state in dosing.states)
            if given and self.events.source.find("RATE") is None:
                raise ValueError(
                    f"{OPTION_NAMES[field]} applies to doses with RATE {code}, but "
                    f"{self.events.source.name} has no RATE column. Add one."
                )


def state_of(events: EventTable, item: Any, states: Sequence[str]) -> str:
    if (position := _position(item.CMT, states)) is None:
        raise ValueError(
            f"CMT on {events.source.where(item.Index)} is compartment {item.CMT!r}, "
            f"which is not a state. {known_names(item.CMT, states)}"
        )
    return states[position]


def _position(compartment: int | str, states: Sequence[str]) -> int | None:
    if isinstance(compartment, int):
        return compartment - 1 if compartment <= len(states) else None
    return states.index(compartment) if compartment in states else None
