"""The design of an ODE with an event table: an output per row, in each scenario."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from ..._contract import annotation_name
from ..._recording import add_dimension, record_annotation
from .._design import SCENARIO, Design, DoseOptions, by_scenario, dim_lengths, scenario_positions
from .._dose_times import MOST_PLOTTED
from .._inputs import InputMatrix, PerIndividual, ambiguous_axis, per_individual
from .._record import dim_length
from .._rows import FieldValue, pack
from .._values import LabelledValue, as_value
from ..engine import Schedule, System
from ._on_off import OnOffCompartments
from ._rows import TableRows, state_of
from ._table import (
    OBSERVATION,
    OFF,
    SUBJECT,
    EventTable,
)

_MOST_ANNOTATION_LEVELS = 50
_MOST_ANNOTATIONS = 30
_SHARED_ITEMS = ["ID", "TIME", "EVID"]


class TableDesign(Design):
    """Each subject is solved from their first row, and gives a value after each of their rows.

    The whole study is repeated for each scenario, or each combination of the `outer` dimensions.
    `tables` has the table of each repeat, and `events` is the first.
    """

    table = True
    _on_off: OnOffCompartments

    def __init__(
        self, doses: EventTable | Mapping[Any, EventTable], dims: Sequence[str], record_dim: str
    ) -> None:
        if SUBJECT in dims[:-1]:
            raise ValueError(f"`dims` is {tuple(dims)}. With an event table, {SUBJECT!r} is last.")
        dims = [dim for dim in dims if dim != SUBJECT]
        if isinstance(doses, Mapping):
            _require_same_rows(doses)
        labelled, dims = (
            by_scenario(doses, dims) if isinstance(doses, Mapping) else ({"": doses}, dims)
        )
        self.outer, distinct = dim_lengths(dims, record_dim), list(labelled.values())
        self.tables = [distinct[at % len(distinct)] for at in scenario_positions(self.outer)]
        self.events, self.time_dim = self.tables[0], record_dim
        self.columns = [c for c in self.events.columns if all(c in t.columns for t in distinct)]
        self.subjects = subjects = self.events.subjects_in_model_order()
        self.lengths = {**self.outer, SUBJECT: len(subjects)}
        positions = self.events.items.groupby("ID").indices
        self.records = [positions[subject] for subject in subjects]
        self.firsts = np.array([records[0] for records in self.records])
        # The parameters that may change from row to row, with positions over (repeat, record).
        self.by_record: dict[str, PerIndividual] = {}

        self.t0 = float(self.events["TIME"].min())
        self._check_record_dim()

    def param(self, name: str, given: Any) -> PerIndividual:
        what = f"The parameter {name!r}"
        if given is None and name in self.columns:
            column = np.stack([table.covariate(name) for table in self.tables])
            found = PerIndividual(column, np.arange(column.size).reshape(column.shape))
        elif over_records := self._over_records(value := as_value(given, what), what):
            found = over_records
        else:
            return per_individual(value, what, self.lengths)
        data, positions = found
        if not isinstance(data, np.ndarray) or any(
            np.ptp(data.flat[positions[:, records]], axis=1).any() for records in self.records
        ):
            self.by_record[name] = found
        return PerIndividual(data, positions[:, self.firsts].ravel())

    def _over_records(self, value: LabelledValue, what: str) -> PerIndividual | None:
        """A value that lies along the records, with positions over (repeat, record)."""
        shape, dim = (len(self.tables), len(self.events)), self.time_dim
        bare = value.names == (None,) and value.shape == shape[1:] and shape[1] > len(self.records)
        if bare and shape[1] in self.outer.values():
            if value.labels[0] is not None:
                return None
            raise ambiguous_axis(what, shape[1], [*self.outer, dim], "")
        if bare or value.names == (dim,):
            data = value.data
            data = data if isinstance(data, np.ndarray) else pt.specify_shape(data, shape[1])
            return PerIndividual(data, np.broadcast_to(np.arange(shape[1]), shape))
        if dim not in value.names or not set(value.names) <= {*self.outer, dim}:
            return None
        add_dimension(dim, np.arange(shape[1]))
        data, positions = per_individual(value, what, {**self.outer, dim: shape[1]})
        return PerIndividual(data, positions.reshape(shape))

    def with_on_off(self, system: System, states: Sequence[str], inputs: InputMatrix) -> System:
        """The system in which the table can switch compartments off. It adds to the parameters."""
        switched = {
            states.index(state_of(table, item, states))
            for table in set(self.tables)
            for item in table.items[table.switches == OFF].drop_duplicates("CMT").itertuples()
        }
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
        changing = {params[k]: self._field_values(v, inputs) for k, v in self.by_record.items()}
        row_lists = []
        for repeat, table in enumerate(self.tables):
            rows = TableRows(table, self._on_off)
            settings = {param: values[repeat] for param, values in changing.items()}
            row_lists += [
                list(rows.of_subject(records, settings, assignment_times, dosing, equilibrate))
                for records in self.records
            ]
            rows.check_rate_column(dosing)
            rows.check_option_columns(dosing, params)
        repeats, n_records = np.arange(len(self.tables)), len(self.events)
        return pack(
            row_lists,
            np.arange(len(row_lists)),
            start_time=np.tile(self.events["TIME"][self.firsts], len(repeats)),
            slot_offset=repeats.repeat(len(self.records)) * n_records,
            n_slots=len(repeats) * n_records,
        )

    def add_coords(self) -> None:
        model, events = pm.modelcontext(None), self.events
        if self.time_dim not in model.coords:
            model.add_coord(self.time_dim, range(len(events)))
        for label, item in [(SUBJECT, "ID"), ("time", "TIME"), ("EVID", "EVID")]:
            record_annotation(self.time_dim, label, events[item])
        for label, values in self._labels_of_observations():
            record_annotation(self.time_dim, label, values)
        for label, values in itertools.islice(self._groupings(), _MOST_ANNOTATIONS):
            record_annotation(self.time_dim, label, values)
            if all((values[records] == values[records[0]]).all() for records in self.records):
                record_annotation(SUBJECT, label, values[self.firsts])

    def plotted_individuals(self) -> dict[str, int]:
        """Each subject, in the first repeat of each scenario."""
        prefixes, firsts = [""], np.unique(scenario_positions(self.outer), return_index=True)[1]
        if SCENARIO in self.outer:
            labels = pm.modelcontext(None).coords[SCENARIO] or range(self.outer[SCENARIO])
            prefixes = [f"{label}, " for label in labels]
        return {
            f"{prefix}{subject}": int(first) * len(self.subjects) + position
            for prefix, first in zip(prefixes, firsts[:MOST_PLOTTED], strict=False)
            for position, subject in enumerate(self.subjects[:MOST_PLOTTED])
        }

    def _labels_of_observations(self) -> Iterator[tuple[str, np.ndarray]]:
        """What a visual predictive check needs, where it is the same in all scenarios."""
        events, tables = self.events, set(self.tables)
        if all(np.array_equal(own.time_after_dose, events.time_after_dose) for own in tables):
            yield "time_after_dose", events.time_after_dose
        several = events.items["CMT"][events["EVID"] == OBSERVATION].nunique() > 1
        if several and all(own.items["CMT"].equals(events.items["CMT"]) for own in tables):
            yield "CMT", events["CMT"]

    def _groupings(self) -> Iterator[tuple[str, np.ndarray]]:
        """The columns with few enough values to group by, which are the same in all scenarios."""
        for column in self.columns:
            if not column.isidentifier() or column.upper() in ("C", "DV") or column in self.outer:
                continue
            try:
                values, *others = (table[column] for table in dict.fromkeys(self.tables))
            except ValueError:
                continue  # A cell that cannot be read matters only in a column that is used.
            if not all(pd.Series(values).equals(pd.Series(own)) for own in others):
                continue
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

    def _field_values(self, values: PerIndividual, inputs: InputMatrix) -> list[list[FieldValue]]:
        """A parameter's value in each repeat at each record: fixed, or the input for that row."""
        data, positions = values
        if isinstance(data, np.ndarray):
            return [list(map(FieldValue, own)) for own in data.flat[positions].tolist()]
        longest = max(map(len, self.records))
        padded = np.array([np.resize(records, longest) for records in self.records])
        first = inputs.append(PerIndividual(data, positions[:, padded].reshape(-1, longest)))
        numbers = self.events.items.groupby("ID").cumcount()
        return [[FieldValue(1.0, first + number) for number in numbers]] * len(self.tables)


def _require_same_rows(tables: Mapping[Any, EventTable]) -> None:
    (first_label, first), *others = tables.items()
    for label, table in others:
        if len(table) != len(first):
            found = f"{len(table):,} rows, and {first_label!r} has {len(first):,}"
        elif (differs := table.items[_SHARED_ITEMS] != first.items[_SHARED_ITEMS]).any(axis=None):
            row, column = np.argwhere(differs)[0]
            item, where = _SHARED_ITEMS[column], table.source.where(row)
            found = f"another {item} than {first_label!r} on {where}"
        else:
            continue
        raise ValueError(
            f"The event table of scenario {label!r} has {found}. Scenarios share their records, so "
            "their tables need the same ID, TIME and EVID in each row. For a dose that one of them "
            "lacks, set AMT to 0 and keep EVID 1; for another design, add an ODE."
        )
