"""The design of an ODE with shared output times: scenarios, subjects and lists of doses."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._design import Design, DoseOptions, by_scenario, delay_from, dim_lengths, scenario_positions
from ._dose import MAX_DOSES, Dose
from ._dose_times import MOST_PLOTTED
from ._inputs import InputMatrix, PerIndividual, per_individual
from ._record import add_time_coord
from ._rows import TIME_ROUND_OFF, FieldValue, ScheduleRow, pack_on_grid, with_outputs
from ._tracing import known_names
from ._values import as_value
from .engine import Action, Delivery, Field, Schedule


def checked_times(times: Any, t0: float) -> np.ndarray:
    """Output times as floats, once they are known to be finite, in order and from `t0` on."""
    if times is None:
        raise ValueError("`times` is missing. Pass the output times, or an event table as `doses`.")
    if not np.isfinite(t0):
        raise ValueError(f"`t0` is {t0}. It must be finite.")
    values = as_value(times, "`times`").data
    if not isinstance(values, np.ndarray):
        raise TypeError("`times` is a model variable, but output times must be fixed numbers.")
    values = np.atleast_1d(values)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"`times` has shape {values.shape}. Expected a list of one or more times.")
    if not np.isfinite(values).all():
        at = int(np.isfinite(values).argmin())
        raise ValueError(f"`times` must be finite, but times[{at}] is {values[at]}.")
    if (np.diff(values) < 0).any():
        at = int((np.diff(values) < 0).argmax()) + 1
        raise ValueError(
            f"`times` must be sorted in increasing order, but times[{at}] is {values[at]:g}, "
            f"after {values[at - 1]:g}. Sort them; repeats are allowed."
        )
    if values[0] < t0:
        raise ValueError(f"`times` starts at {values[0]:g}, before t0 = {t0:g}. Lower `t0`.")
    return values


class GridDesign(Design):
    """Every combination of scenario and `dims` is solved from `t0` to the same output times."""

    def __init__(self, times: Any, doses: Any, dims: Sequence[str], time_dim: str, t0: float):
        self.has_scenarios = isinstance(doses, Mapping)
        doses, dims = by_scenario(doses, dims) if self.has_scenarios else ({"": doses}, dims)
        self.regimens = {label: _dose_list(own) for label, own in doses.items()}
        self.times, self.t0, self.time_dim = checked_times(times, t0), float(t0), time_dim
        listed = (dose for regimen in self.regimens.values() for dose in regimen)
        self.amounts = list(
            dict.fromkeys((d.state, d.amount) for d in listed if callable(d.amount))
        )
        self.lengths = dim_lengths(dims, time_dim)

    def param(self, name: str, given: Any) -> PerIndividual:
        return per_individual(given, f"The parameter {name!r}", self.lengths)

    def schedule(
        self,
        inputs: InputMatrix,
        dosing: DoseOptions,
        params: Mapping[str, int],
        assignment_times: Sequence,
        equilibrate: bool,
    ) -> Schedule:
        scenario = scenario_positions(self.lengths) * self.has_scenarios

        # Deferring all of them from the start keeps their order at a tie.
        delays = [delay_from(self.t0, t, "An assignment's time", inputs) for t in assignment_times]
        timed = [
            ScheduleRow(Action.ASSIGN, self.t0, i, {Field.DELAY: d}) for i, d in enumerate(delays)
        ]

        first = [ScheduleRow(Action.EQUILIBRATE, self.t0)] if equilibrate else []
        row_lists: list[list[ScheduleRow]] = []
        list_of_individual = np.empty(inputs.n_individuals, dtype=int)
        for index, doses in enumerate(self.regimens.values()):
            rows = [self._row(dose, inputs, dosing) for dose in doses]
            self._check_steady_states(rows)
            individuals = np.flatnonzero(scenario == index)
            distinct, which = np.unique(
                _counts(doses, inputs)[individuals], axis=0, return_inverse=True
            )
            list_of_individual[individuals] = len(row_lists) + which.ravel()
            for counts in distinct.tolist():
                counted = [row._replace(doses=n) for row, n in zip(rows, counts, strict=True)]
                # A steady state replaces the states, so it precedes other doses at its time.
                counted.sort(key=lambda row: row.steady_state != 1)
                rows_in_all = [*first, *timed, *counted]
                row_lists.append([*with_outputs(rows_in_all, self.times), *self._late(rows_in_all)])
        return pack_on_grid(row_lists, list_of_individual, self.t0, len(self.times))

    def _late(self, rows: Sequence[ScheduleRow]) -> list[ScheduleRow]:
        """The rows after the last output, which matter to a window that reaches past it."""
        late = (row for row in rows if row.time - TIME_ROUND_OFF * abs(row.time) > self.times[-1])
        return sorted(late, key=lambda row: row.time)

    def add_coords(self) -> None:
        add_time_coord(self.time_dim, self.times)

    def plotted_individuals(self) -> dict[str, int]:
        """The first individual of each scenario."""
        _, firsts = np.unique(scenario_positions(self.lengths), return_index=True)
        return dict(zip(map(str, self.regimens), firsts[:MOST_PLOTTED].tolist(), strict=False))

    def _row(self, dose: Dose, inputs: InputMatrix, dosing: DoseOptions) -> ScheduleRow:
        if dose.state not in dosing.states:
            raise ValueError(
                f"A dose goes into {dose.state!r}, which is not a state. "
                f"{known_names(dose.state, dosing.states)}"
            )

        def field_value(field: Field, attribute: str) -> FieldValue:
            given, what = getattr(dose, attribute), dose.describe(attribute)
            return dosing.field_value(field, dose.state, given, what)

        if callable(dose.amount):
            formula = self.amounts.index((dose.state, dose.amount))
            fields = {Field.AMOUNT: FieldValue(dosing.units.dose_factor(dose.state))}
        else:
            formula, fields = -1, {Field.AMOUNT: field_value(Field.AMOUNT, "amount")}
        if dose.every is not None:
            fields[Field.INTERVAL] = field_value(Field.INTERVAL, "every")
        if dose.rate is not None:
            fields[Field.RATE] = field_value(Field.RATE, "rate")
        elif dose.duration is not None:
            fields[Field.DURATION] = field_value(Field.DURATION, "duration")
        modelled = [Field.LAG, Field.BIOAVAILABILITY]
        if dose.rate is None and dose.duration is None:
            modelled += [Field.RATE, Field.DURATION]
        fields |= {
            field: dosing.modelled(field, dose.state)
            for field in modelled
            if dosing.has(field, dose.state)
        }
        if Field.RATE in fields and Field.DURATION in fields:
            raise ValueError(
                f"{dose.state!r} has both an infusion_rate and an infusion_duration. Keep one."
            )
        delivery = Delivery.DURATION if Field.DURATION in fields else Delivery.BOLUS
        delivery = Delivery.RATE if Field.RATE in fields else delivery

        time, delay = self._timing(dose, inputs, dosing)
        if delay is not None:
            fields[Field.DELAY] = delay
        steady_state = 2 if dose.steady_state == "add" else int(dose.steady_state)
        target = dosing.states.index(dose.state)
        return ScheduleRow(Action.DOSE, time, target, fields, delivery, 1, steady_state, formula)

    def _timing(
        self, dose: Dose, inputs: InputMatrix, dosing: DoseOptions
    ) -> tuple[float, FieldValue | None]:
        """A dose's row time, and its delay from `t0` where that differs by individual or draw."""
        what = dose.describe("time")
        if (
            not self.lengths
            and isinstance(dose.time, Sequence | np.ndarray)
            and np.size(dose.time) > 1
        ):
            raise ValueError(
                f"{what} has {np.size(dose.time)} values. For several doses, give `every` and "
                f"`count`, or a list: [Dose({dose.state!r}, amount, time=t) for t in dose_times]."
            )
        magnitude, factor = dosing.units.dose_field(Field.DELAY, dose.state, dose.time, what)
        delay = delay_from(self.t0, magnitude if factor == 1 else magnitude * factor, what, inputs)
        if delay.source < 0:
            return float(as_value(magnitude, what).data.item() * factor), None
        return self.t0, delay

    def _check_steady_states(self, rows: Sequence[ScheduleRow]) -> None:
        """A steady state replaces all that came before, which must not lose a dose unnoticed."""
        starts = [(row.time, row.fields.get(Field.DELAY)) for row in rows if row.steady_state == 1]
        if len(set(starts)) < len(starts):
            raise ValueError(
                "Two doses with steady_state=True start together, and the second would replace "
                "the first. For linear kinetics give it steady_state='add'; otherwise repeat "
                "both doses until the states settle."
            )


def _dose_list(doses: Any) -> list[Dose]:
    listed = list(doses) if isinstance(doses, list | tuple) else [] if doses is None else [doses]
    for dose in listed:
        if not isinstance(dose, Dose):
            raise TypeError(
                f"`doses` holds a {type(dose).__name__}. Expected a list of ppc.Dose, the "
                "result of ppc.read_events, or a dict by scenario that holds only one of the two."
            )
    return listed


def _counts(doses: Sequence[Dose], inputs: InputMatrix) -> np.ndarray:
    """How often each individual gets each dose."""
    counts = np.ones((inputs.n_individuals, len(doses)), dtype=int)
    for column, dose in enumerate(doses):
        values = inputs.scalar_each(dose.count, dose.describe("count"))
        counts[:, column] = values.data.ravel()[values.positions]
    if (total := counts.sum(axis=1).max()) > MAX_DOSES:
        raise ValueError(
            f"The doses expand to {total:,}, past the limit of {MAX_DOSES:,}. Use "
            f"steady_state=True or an infusion in place of so many repeats."
        )
    return counts
