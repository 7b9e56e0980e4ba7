"""Every experiment of a problem in one solve, on one grid of times."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..._messages import first_few
from ...ode import engine
from ...ode._record import add_time_coord, check_names_are_free, register_solution
from ...ode._rows import FieldValue, ScheduleRow, pack
from ...ode.engine._schedule import Action, Field, Schedule
from ...ode.engine._system import System
from .._dynamics import SAVED_PREFIX, Dynamics
from .._errors import UnsupportedError
from .._events import NEVER, START, TimedAssignment, timed_assignments
from .._symbols import TIME, Node, is_number, symbols, uses_any
from .._tensors import to_array, to_tensors
from ._experiments import Experiment

MAX_GRID_POINTS = 1_000_000

CONDITION_DIM, TIME_DIM = "condition", "time"
ESTIMATED = "@estimated "


class JointSolve:
    """The schedule and inputs of all experiments. Those in `steady` end at a steady state."""

    def __init__(
        self,
        dynamics: Dynamics,
        experiments: Sequence[Experiment],
        times: Collection[float],
        steady: Collection[int],
    ) -> None:
        self.dynamics, self.times = dynamics, _grid(experiments, times)
        n_grid_slots = len(experiments) * len(self.times)
        self._steady_slots = {index: n_grid_slots + k for k, index in enumerate(sorted(steady))}
        self._n_slots = n_grid_slots + len(steady)
        periods = [
            [(time, dynamics.assignment(new, "concentration")) for time, new in e.later if new]
            for e in experiments
        ]
        changed = [name for own in periods for _, values in own for name in values]
        events = timed_assignments(dynamics, changed)
        changed += [name for event in events for name in event.values]
        self.changing = dict.fromkeys([*dynamics.derivatives, *changed])
        self.experiments = [replace(e, given=dict(e.given)) for e in experiments]
        self._assignments = [
            self._timeline(experiment, periods[index], events, index in steady)
            for index, experiment in enumerate(self.experiments)
        ]

    def slot(self, index: int, time: float) -> int:
        """Where the solution holds an experiment's values at `time`."""
        if time == math.inf:
            return self._steady_slots[index]
        return index * len(self.times) + int(np.searchsorted(self.times, time))

    def start_values(self, experiment: Experiment, formulas: Iterable[Node | str]) -> list[Node]:
        """Formulas at the start of an experiment, in terms of the estimated parameters."""
        given = {**experiment.given, START: self.dynamics.graph.constant(experiment.start)}
        values = self.dynamics.start(formulas, given, experiment.start)
        if unset := [name for name in symbols(values) if not name.startswith(ESTIMATED)]:
            raise ValueError(
                f"{first_few(map(repr, unset))} has no value in {experiment.label!r}. Give it one "
                "in the model, the parameter table or that condition."
            )
        return values

    def solve(
        self, name: str, outputs: Mapping[str, Node], value_of: Callable[[str], Any], **options: Any
    ) -> TensorVariable:
        """Put the trajectories in the model, and return every state and output by slot."""
        graph, states = self.dynamics.graph, list(self.dynamics.derivatives)
        check_names_are_free(name, [*states, *outputs], [TIME_DIM])
        assignments = list({_key(a): a.values for own in self._assignments for a in own}.values())
        formulas = [*self.dynamics.derivatives.values(), *outputs.values()]
        for values in assignments:
            formulas += [*map(graph.symbol, values), *values.values()]
        params = self.dynamics.parameters_in(formulas)
        names = [*states, *params]
        rows = [self.start_values(experiment, names) for experiment in self.experiments]
        fixed = {
            name: values[0]
            for name, values in zip(names, zip(*rows, strict=True), strict=True)
            if name not in self.changing and is_number(values[0]) and len(set(values)) == 1
        }
        system = self._system([p for p in params if p not in fixed], fixed, outputs, assignments)

        inputs = [[v for n, v in zip(names, row, strict=True) if n not in fixed] for row in rows]
        schedule = self._schedule(assignments, inputs)
        width, zero = max(map(len, inputs)), graph.constant(0)
        cells = [value for row in inputs for value in (*row, *[zero] * (width - len(row)))]
        matrix = to_array(cells, value_of, (len(inputs), width))
        solution = engine.solve(system, schedule, matrix, **options)

        add_time_coord(TIME_DIM, self.times)
        register_solution(
            name,
            solution,
            states=states,
            outputs=list(outputs),
            individual_dims=(CONDITION_DIM,),
            time_dim=TIME_DIM,
            t0=self.times[0],
            rtol=options["rtol"],
            extra_slots=True,
        )
        return solution.values

    def _timeline(
        self,
        experiment: Experiment,
        periods: list[tuple[float, dict[str, Node]]],
        events: list[TimedAssignment],
        ends_steady: bool,
    ) -> list[TimedAssignment]:
        graph, timeline = self.dynamics.graph, []
        for period, (time, values) in enumerate(periods):
            # Values known from the start become inputs, so that experiments share assignments.
            for name, value in values.items():
                if not uses_any(value, {TIME, *self.changing}):
                    saved = f"{SAVED_PREFIX}period {period} {name}"
                    experiment.given[saved], values[name] = value, graph.symbol(saved)
            timeline.append(TimedAssignment(graph.constant(time), values))
        times = self.start_values(experiment, (event.time for event in events))
        pairs = zip(times, events, strict=True)
        timeline += [event._replace(time=time) for time, event in pairs if not time.equals(NEVER)]
        if experiment.equilibrates:
            self._check_autonomous(experiment, [], bool(events))
        if ends_steady:
            self._check_autonomous(experiment, timeline, len(timeline) > len(periods))
        return timeline

    def _check_autonomous(
        self, experiment: Experiment, earlier: list[TimedAssignment], has_events: bool
    ) -> None:
        """The solver stops the clock during equilibration, so nothing may then depend on it."""
        graph, rates = self.dynamics.graph, list(self.dynamics.derivatives.values())
        if TIME in symbols(rates):
            for assignment in reversed(earlier):
                rates = graph.substitute(rates, assignment.values)
            params = self.dynamics.parameters_in(rates)
            values = self.start_values(experiment, params)
            rates = graph.substitute(rates, dict(zip(params, values, strict=True)))
        if has_events or TIME in symbols(rates):
            cause = "a timed event" if has_events else "equations that depend on time"
            raise UnsupportedError(
                f"{experiment.label!r} needs a steady state (pre-equilibration, or a "
                f"measurement at time inf) of a model with {cause}, which is not supported."
            )

    def _system(
        self,
        params: list[str],
        fixed: Mapping[str, Node],
        outputs: Mapping[str, Node],
        assignments: list[dict[str, Node]],
    ) -> System:
        derivatives = self.dynamics.derivatives
        inputs = {name: pt.dscalar(name) for name in (TIME, *derivatives, *params)}
        groups = [derivatives, outputs, *assignments]
        formulas = [formula for group in groups for formula in group.values()]
        formulas = self.dynamics.graph.substitute(formulas, fixed)
        graphs = iter(to_tensors(formulas, inputs.__getitem__))
        return System(
            inputs[TIME],
            tuple(inputs[name] for name in derivatives),
            tuple(inputs[name] for name in params),
            derivatives=tuple(next(graphs) for _ in derivatives),
            outputs=tuple(next(graphs) for _ in outputs),
            assignments=tuple({inputs[n]: next(graphs) for n in group} for group in assignments),
        )

    def _schedule(self, assignments: list[dict[str, Node]], inputs: list[list[Node]]) -> Schedule:
        """The rows of every experiment. Delays that are not numbers are appended to `inputs`."""
        numbers = {tuple(values.items()): number for number, values in enumerate(assignments)}
        designs = []
        for index, (experiment, own_inputs) in enumerate(
            zip(self.experiments, inputs, strict=True)
        ):
            start = experiment.start
            rows = [ScheduleRow(Action.EQUILIBRATE, start)] if experiment.equilibrates else []
            for assignment in self._assignments[index]:
                delay = assignment.time - start
                if is_number(delay):
                    field = FieldValue(delay.value)
                else:
                    field = FieldValue(1.0, len(own_inputs))
                    own_inputs.append(delay)
                number = numbers[_key(assignment)]
                rows.append(ScheduleRow(Action.ASSIGN, start, number, {Field.DELAY: field}))
            first, times = index * len(self.times), np.maximum(self.times, start).tolist()
            rows += [ScheduleRow(Action.OBSERVE, time, first + k) for k, time in enumerate(times)]
            if index in self._steady_slots:
                end, slot = times[-1], self._steady_slots[index]
                rows += [
                    ScheduleRow(Action.EQUILIBRATE, end),
                    ScheduleRow(Action.OBSERVE, end, slot),
                ]
            designs.append(rows)
        starts = [experiment.start for experiment in self.experiments]
        return pack(
            designs, range(len(designs)), start_time=starts, slot_offset=0, n_slots=self._n_slots
        )


def _key(assignment: TimedAssignment) -> tuple:
    return tuple(assignment.values.items())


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
