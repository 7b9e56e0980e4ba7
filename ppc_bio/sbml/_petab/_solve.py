"""Every experiment of a problem as one solve, a unit each, on one grid of times."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ...ode import engine
from ...ode._record import add_time_coord, check_names_are_free, register_solution
from ...ode._rows import FieldValue, ScheduleRow, pack
from ...ode.engine._schedule import Action, Field, Schedule
from ...ode.engine._system import System
from .._dynamics import Dynamics
from .._errors import UnsupportedError
from .._events import HELD_PREFIX, NEVER, START, Change, timed_changes
from .._expression import TIME, Expr, depend_on, substitute, symbols
from .._functions import minus
from .._tensors import to_array, to_tensors
from ._experiments import Experiment

MAX_GRID_POINTS = 1_000_000

CONDITION_DIM, TIME_DIM = "condition", "time"
ESTIMATED = "@estimated "


@dataclass(frozen=True)
class Unit:
    """An experiment as the solver sees it. `given` holds the values that its changes read too."""

    experiment: Experiment
    given: dict[str, Expr]
    changes: list[Change]
    steady_slot: int | None


class Plan:
    """The rows and inputs of every experiment. `steady` numbers those measured at steady state."""

    def __init__(
        self,
        dynamics: Dynamics,
        experiments: Sequence[Experiment],
        times: Collection[float],
        steady: Collection[int],
    ) -> None:
        self.dynamics = dynamics
        self.times = _grid(experiments, times)
        n_grid_slots = len(experiments) * len(self.times)
        later = [
            [
                Change(time, dynamics.assignment(new, "concentration"))
                for time, new in e.later
                if new
            ]
            for e in experiments
        ]
        changed = [name for changes in later for change in changes for name in change.values]
        events = timed_changes(dynamics, changed)
        changed += [name for change in events for name in change.values]
        self.changing = dict.fromkeys([*dynamics.derivatives, *changed])
        slots = {unit: n_grid_slots + place for place, unit in enumerate(sorted(steady))}
        self.n_slots = n_grid_slots + len(slots)
        self.units = [
            self._unit(experiment, later[index], events, slots.get(index))
            for index, experiment in enumerate(experiments)
        ]

    def slot(self, unit: int, time: float) -> int:
        steady_slot = self.units[unit].steady_slot
        if time == math.inf and steady_slot is not None:
            return steady_slot
        return unit * len(self.times) + int(np.searchsorted(self.times, time))

    def start_values(self, unit: Unit, exprs: Sequence[Expr]) -> list[Expr]:
        """Formulas at the start of an experiment, in terms of the estimated parameters."""
        held = {name: 0.0 for name in symbols(exprs) if name.startswith(HELD_PREFIX)}
        values = self.dynamics.start(exprs, held | unit.given, unit.experiment.start)
        if unset := [name for name in symbols(values) if not name.startswith(ESTIMATED)]:
            raise ValueError(
                f"{', '.join(map(repr, unset))} has no value in {unit.experiment.label!r}. Give "
                "it one in the model, the parameter table or that condition."
            )
        return values

    def solve(
        self, name: str, outputs: Mapping[str, Expr], value_of: Callable[[str], Any], **options: Any
    ) -> TensorVariable:
        """Put the trajectories in the model, and return every state and output by slot."""
        states = list(self.dynamics.derivatives)
        check_names_are_free(name, [*states, *outputs], [TIME_DIM])
        assignments = list({_key(c): c.values for u in self.units for c in u.changes}.values())
        formulas = [*self.dynamics.derivatives.values(), *outputs.values()]
        formulas += [expr for values in assignments for expr in (*values, *values.values())]
        params = [s for s in symbols(formulas) if s != TIME and s not in self.dynamics.derivatives]
        names = [*states, *params]
        rows = [self.start_values(unit, names) for unit in self.units]
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        fixed = {
            name: values[0]
            for name, values in columns.items()
            if name not in self.changing and isinstance(values[0], float) and len(set(values)) == 1
        }
        system = self._system([p for p in params if p not in fixed], fixed, outputs, assignments)

        inputs = [[v for n, v in zip(names, row, strict=True) if n not in fixed] for row in rows]
        schedule = self._schedule(assignments, inputs)
        width = max(map(len, inputs))
        cells = [value for row in inputs for value in (*row, *[0.0] * (width - len(row)))]
        matrix = to_array(cells, (len(inputs), width), value_of)
        solution = engine.solve(system, schedule, matrix, **options)

        add_time_coord(TIME_DIM, self.times)
        register_solution(
            name,
            solution,
            states=states,
            outputs=list(outputs),
            unit_dims=[CONDITION_DIM],
            time_dim=TIME_DIM,
            t0=self.times[0],
            rtol=options["rtol"],
            extra_slots=True,
        )
        return solution.values

    def _unit(
        self, experiment: Experiment, later: list[Change], events: list[Change], slot: int | None
    ) -> Unit:
        # Values known from the start become inputs, so that experiments share their assignments.
        given, changes = dict(experiment.given), []
        for period, (time, values) in enumerate(later):
            moves = depend_on(values.values(), [TIME, *self.changing])
            held = {
                name: f"{HELD_PREFIX}period {period} {name}"
                for name, move in zip(values, moves, strict=True)
                if not move
            }
            given |= {held[name]: values[name] for name in held}
            changes.append(Change(time, {**values, **held}))
        unit = Unit(experiment, given, changes, slot)
        moments = substitute((event.time for event in events), {START: experiment.start})
        for moment, event in zip(self.start_values(unit, moments), events, strict=True):
            if moment != NEVER:
                changes.append(Change(moment, event.values))
        if experiment.equilibrates:
            self._check_autonomous(unit, [], bool(events))
        if slot is not None:
            self._check_autonomous(unit, changes, len(changes) > len(later))
        return unit

    def _check_autonomous(self, unit: Unit, changes: list[Change], has_events: bool) -> None:
        """The solver holds the clock during equilibration, so nothing may then depend on it."""
        rates = list(self.dynamics.derivatives.values())
        if any(depend_on(rates, [TIME])):
            for change in reversed(changes):
                rates = substitute(rates, change.values)
            params = [s for s in symbols(rates) if s != TIME and s not in self.dynamics.derivatives]
            rates = substitute(
                rates, dict(zip(params, self.start_values(unit, params), strict=True))
            )
        if has_events or any(depend_on(rates, [TIME])):
            cause = "a timed event" if has_events else "equations that depend on time"
            raise UnsupportedError(
                f"{unit.experiment.label!r} needs a steady state (pre-equilibration, or a "
                f"measurement at time inf) of a model with {cause}, which is not supported."
            )

    def _system(
        self,
        params: list[str],
        fixed: Mapping[str, Expr],
        outputs: Mapping[str, Expr],
        assignments: list[dict[str, Expr]],
    ) -> System:
        derivatives = self.dynamics.derivatives
        inputs = {name: pt.dscalar(name) for name in (TIME, *derivatives, *params)}
        groups = [derivatives, outputs, *assignments]
        formulas = substitute((formula for group in groups for formula in group.values()), fixed)
        graphs = iter(to_tensors(formulas, inputs.__getitem__))
        return System(
            inputs[TIME],
            tuple(inputs[name] for name in derivatives),
            tuple(inputs[name] for name in params),
            derivatives=tuple(next(graphs) for _ in derivatives),
            outputs=tuple(next(graphs) for _ in outputs),
            assignments=tuple({inputs[n]: next(graphs) for n in group} for group in assignments),
        )

    def _schedule(self, assignments: list[dict[str, Expr]], inputs: list[list[Expr]]) -> Schedule:
        """The rows of every unit. Delays that are not numbers are appended to `inputs`."""
        numbers = {tuple(values.items()): number for number, values in enumerate(assignments)}
        designs = []
        for index, (unit, own_inputs) in enumerate(zip(self.units, inputs, strict=True)):
            start = unit.experiment.start
            rows = [ScheduleRow(Action.EQUILIBRATE, start)] if unit.experiment.equilibrates else []
            for change in unit.changes:
                delay = minus(change.time, start)
                if isinstance(delay, float):
                    term = FieldValue(delay)
                else:
                    term = FieldValue(1.0, len(own_inputs))
                    own_inputs.append(delay)
                rows.append(
                    ScheduleRow(Action.ASSIGN, start, numbers[_key(change)], {Field.DELAY: term})
                )
            first, times = index * len(self.times), np.maximum(self.times, start).tolist()
            rows += [ScheduleRow(Action.OBSERVE, time, first + k) for k, time in enumerate(times)]
            if unit.steady_slot is not None:
                end = times[-1]
                rows += [
                    ScheduleRow(Action.EQUILIBRATE, end),
                    ScheduleRow(Action.OBSERVE, end, unit.steady_slot),
                ]
            designs.append(rows)
        starts = [unit.experiment.start for unit in self.units]
        return pack(
            designs, range(len(designs)), start_time=starts, slot_offset=0, n_slots=self.n_slots
        )


def _key(change: Change) -> tuple:
    return tuple(change.values.items())


def _grid(experiments: Sequence[Experiment], times: Collection[float]) -> np.ndarray:
    periods = [time for experiment in experiments for time, _ in experiment.later]
    starts = [experiment.start for experiment in experiments]
    grid = np.unique([*times, *periods, *starts])
    grid = grid[np.isfinite(grid) & (grid >= min(starts))]
    if len(experiments) * len(grid) > MAX_GRID_POINTS:
        raise ValueError(
            f"The problem has {len(experiments):,} conditions and {len(grid):,} distinct times, "
            f"and their product is past the limit of {MAX_GRID_POINTS:,}. Check it in parts, or "
            "round the times."
        )
    return grid
