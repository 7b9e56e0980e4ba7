"""The design of an ODE with an event table: an individual per subject, an output per row."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..._contract import annotation_name
from ..._recording import record_annotation
from .._design import OPTION_NAMES, Design, DoseOptions, expected_range
from .._dose import in_range
from .._inputs import InputMatrix, PerIndividual, per_individual
from .._record import dim_length
from .._rows import FieldValue, ScheduleRow, pack
from .._tracing import known_names
from .._values import as_value
from ..engine import Action, Delivery, Field, Schedule, System
from ._cells import if_covariate
from ._covariates import filled
from ._on_off import OnOffCompartments
from ._table import (
    DOSE_CODES,
    DURATION_NAMES,
    MODELLED_DURATION,
    MODELLED_RATE,
    OBSERVATION,
    OFF,
    ON,
    RESET_CODES,
    SUBJECT,
    EventTable,
)

_MOST_ANNOTATION_LEVELS = 50
_MOST_ANNOTATIONS = 30
_RATE_CODES = {Field.RATE: MODELLED_RATE, Field.DURATION: MODELLED_DURATION}
# Columns under the names that NONMEM's and Monolix's models give to a dose's options.
_OPTION_COLUMNS = {Field.LAG: r"(?i)ALAG\d*|TLAG", Field.BIOAVAILABILITY: r"F[1-9]"}


class TableDesign(Design):
    """Each subject is solved from their first row, and gives a value after each of their rows."""

    table = True
    _on_off: OnOffCompartments

    def __init__(self, events: EventTable, record_dim: str) -> None:
        self.events, self.time_dim, self.columns = events, record_dim, events.columns
        self.subjects = subjects = events.subjects_in_model_order()
        self.lengths = {SUBJECT: len(subjects)}
        positions = events.items.groupby("ID").indices
        self.records = [positions[subject] for subject in subjects]
        self.firsts = np.array([records[0] for records in self.records])
        self.by_record: dict[str, np.ndarray | TensorVariable] = {}
        self._column_values: dict[tuple[Field, str], np.ndarray] = {}
        self._duration_column = events.source.find(*DURATION_NAMES) or ""

        self.t0 = float(events["TIME"].min())
        self._check_record_dim()

    def param(self, name: str, given: Any) -> PerIndividual:
        what = f"The parameter {name!r}"
        if given is None and name in self.columns:
            values = self.events.covariate(name)
        else:
            value = as_value(given, what)
            unnamed = value.names == (None,) and len(self.events) > len(self.records)
            if not (
                value.names == (self.time_dim,) or (unnamed and value.shape == (len(self.events),))
            ):
                return per_individual(value, what, self.lengths)
            values = value.data
        if not isinstance(values, np.ndarray):
            values = self.by_record[name] = pt.specify_shape(values, len(self.events))
        elif any(np.ptp(values[records]) != 0 for records in self.records):
            self.by_record[name] = values
        return PerIndividual(values, self.firsts)

    def with_on_off(self, system: System, states: Sequence[str], inputs: InputMatrix) -> System:
        """The system in which the table can switch compartments off. It adds to the parameters."""
        off = self.events.items[self.events.switches == OFF].drop_duplicates("CMT")
        switched = {states.index(self._state(item, states)) for item in off.itertuples()}
        self._on_off = OnOffCompartments(system, sorted(switched), inputs, self.events.source)
        return self._on_off.system

    def schedule(
        self,
        inputs: InputMatrix,
        dosing: DoseOptions,
        params: Mapping[str, int],
        assignment_times: Sequence,
        equilibrate: bool,
    ) -> Schedule:
        if not all(isinstance(time, Real) for time in assignment_times):
            raise TypeError("With an event table, each assignment's time must be one fixed number.")
        settings = {
            params[name]: self._field_values(v, inputs) for name, v in self.by_record.items()
        }
        items = list(self.events.items.itertuples())
        row_lists = [
            list(
                self._rows(
                    [items[r] for r in records], settings, assignment_times, dosing, equilibrate
                )
            )
            for records in self.records
        ]
        self._check_rate_column(dosing)
        self._check_option_columns(dosing, params)
        return pack(
            row_lists,
            np.arange(len(row_lists)),
            start_time=self.events["TIME"][self.firsts],
            slot_offset=0,
            n_slots=len(self.events),
        )

    def add_coords(self) -> None:
        model, events = pm.modelcontext(None), self.events
        if self.time_dim not in model.coords:
            model.add_coord(self.time_dim, range(len(events)))
        for label, item in [(SUBJECT, "ID"), ("time", "TIME"), ("EVID", "EVID")]:
            record_annotation(self.time_dim, label, events[item])
        for label, values in itertools.islice(self._groupings(), _MOST_ANNOTATIONS):
            record_annotation(self.time_dim, label, values)
            if all((values[records] == values[records[0]]).all() for records in self.records):
                record_annotation(SUBJECT, label, values[self.firsts])

    def plotted_individuals(self) -> dict[str, int]:
        return {str(subject): individual for individual, subject in enumerate(self.subjects)}

    def _groupings(self) -> Iterator[tuple[str, np.ndarray]]:
        """The columns with few enough values to group by, such as DVID or a study arm."""
        for column in self.columns:
            if not column.isidentifier() or column.upper() in ("C", "DV"):
                continue
            try:
                values = self.events[column]
            except ValueError:
                continue  # A cell that cannot be read matters only in a column that is used.
            if values.dtype.kind == "f":
                whole = np.nan_to_num(values, nan=0, posinf=0, neginf=0)  # As NONMEM reads ".".
                if np.isnan(values).any() and column.upper() not in ("DVID", "MDV"):
                    continue
                values = whole.astype(int) if (whole % 1 == 0).all() else whole
            if len(pd.unique(values)) <= _MOST_ANNOTATION_LEVELS:
                yield column, values

    def _check_record_dim(self) -> None:
        model, dim = pm.modelcontext(None), self.time_dim
        earlier = [
            v for k, v in model.root.named_vars.items() if k.endswith(annotation_name(dim, "time"))
        ]
        differs = any(not np.array_equal(v.get_value(), self.events["TIME"]) for v in earlier)
        if differs or (dim in model.coords and dim_length(dim) != len(self.events)):
            raise ValueError(
                f"The model's dimension {dim!r} does not hold the {len(self.events):,} rows of "
                f"this event table. Give them their own dimension with time_dim=."
            )

    def _field_values(
        self, values: np.ndarray | TensorVariable, inputs: InputMatrix
    ) -> list[FieldValue]:
        """A parameter's value at each record: fixed, or the subject's input for that row."""
        if isinstance(values, np.ndarray):
            return [FieldValue(value) for value in values.tolist()]
        longest = max(map(len, self.records))
        padded = np.array([np.resize(records, longest) for records in self.records])
        first = inputs.append(PerIndividual(values, padded))
        return [FieldValue(1.0, first + n) for n in self.events.items.groupby("ID").cumcount()]

    def _rows(
        self,
        items: Sequence[Any],
        settings: Mapping[int, Sequence[FieldValue]],
        assignment_times: Sequence[float],
        dosing: DoseOptions,
        equilibrate: bool,
    ) -> Iterator[ScheduleRow]:
        """One subject's rows."""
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
        state = self._state(item, dosing.states)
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

    def _state(self, item: Any, states: Sequence[str]) -> str:
        if (position := _position(item.CMT, states)) is None:
            raise ValueError(
                f"CMT on {self.events.source.where(item.Index)} is compartment {item.CMT!r}, "
                f"which is not a state. {known_names(item.CMT, states)}"
            )
        return states[position]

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
        if column not in self.columns:
            raise ValueError(
                f"The {option} of {state!r} is {column!r}, which is no column or parameter. "
                f"{known_names(column, self.columns)}"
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
        return filled(source, column, items["ID"], needed.to_numpy(), rule, never_zero)

    def _check_option_columns(self, dosing: DoseOptions, params: Mapping[str, int]) -> None:
        for field, pattern in _OPTION_COLUMNS.items():
            given = [state for state in dosing.states if dosing.has(field, state)]
            alike = [c for c in self.columns if re.fullmatch(pattern, c) and c not in params]
            if len(alike) > len(given):
                used, option = [dosing.column(field, s) for s in given], OPTION_NAMES[field]
                column = next(column for column in reversed(alike) if column not in used)
                raise ValueError(
                    f"Column {column!r} of {self.events.source.name} looks like the {option} of "
                    f"doses, but the ODE has none for it. Pass {option}={{its state: {column!r}}}. "
                    f"{if_covariate(column)}."
                )

    def _check_rate_column(self, dosing: DoseOptions) -> None:
        for field, code in _RATE_CODES.items():
            given = any(dosing.has(field, state) for state in dosing.states)
            if given and self.events.source.find("RATE") is None:
                raise ValueError(
                    f"{OPTION_NAMES[field]} applies to doses with RATE {code}, but "
                    f"{self.events.source.name} has no RATE column. Add one."
                )


def _position(compartment: int | str, states: Sequence[str]) -> int | None:
    if isinstance(compartment, int):
        return compartment - 1 if compartment <= len(states) else None
    return states.index(compartment) if compartment in states else None
