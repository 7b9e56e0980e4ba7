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
from ...ode.engine._system import System, Trigger
from .._dynamics import SAVED_PREFIX, Dynamics
from .._errors import UnsupportedError
from .._events import translate_events
from .._symbols import TIME, Node, is_number, symbols, uses_any
from .._tensors import to_array, to_tensors
from ._experiments import Experiment

MAX_GRID_POINTS = 1_000_000

CONDITION_DIM, TIME_DIM = "condition", "time"
ESTIMATED = "@estimated "

# When a period starts, and the new values of states and parameters.
type _Period = tuple[float, dict[str, Node]]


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
        self._events = translate_events(dynamics)
        self._periods = [
            [(time, dynamics.assignment(new, "concentration")) for time, new in e.later if new]
            for e in experiments
        ]
        changed = [name for own in self._periods for _, values in own for name in values]
        changed += [name for event in self._events for name in event.targets]
        self.changing = dict.fromkeys([*dynamics.derivatives, *changed])
        self.experiments = list(map(self._with_inputs, experiments, self._periods))
        for index, experiment in enumerate(self.experiments):
            if experiment.equilibrates:
                self._check_autonomous(experiment, [])
            if index in steady:
                self._check_autonomous(experiment, self._periods[index])

    def slot(self, index: int, time: float) -> int:
        """Where the solution holds an experiment's values at `time`."""
        if time == math.inf:
            return self._steady_slots[index]
        return index * len(self.times) + int(np.searchsorted(self.times, time))

    def start_values(self, experiment: Experiment, formulas: Iterable[Node | str]) -> list[Node]:
        """Formulas at the start of an experiment, in terms of the estimated parameters."""
        values = self.dynamics.start(formulas, experiment.given, experiment.start)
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
        assignments = list({_key(new): new for own in self._periods for _, new in own}.values())
        formulas = [*outputs.values(), *self._formulas(), *map(graph.symbol, self.changing)]
        formulas += [formula for values in assignments for formula in values.values()]
        params = self.dynamics.parameters_in(formulas)
        names = [*states, *params]
        rows = [self.start_values(experiment, names) for experiment in self.experiments]
        fixed = {
            name: values[0]
            for name, values in zip(names, zip(*rows, strict=True), strict=True)
            if name not in self.changing and is_number(values[0]) and len(set(values)) == 1
        }
        system = self._system([p for p in params if p not in fixed], fixed, outputs, assignments)

        inputs = [v for row in rows for n, v in zip(names, row, strict=True) if n not in fixed]
        matrix = to_array(inputs, value_of, (len(rows), len(names) - len(fixed)))
        schedule = self._schedule(assignments)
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

    def _formulas(self) -> list[Node]:
        """The derivatives, and all that events compute."""
        of_events = [formula for event in self._events for formula in event.formulas]
        return [*self.dynamics.derivatives.values(), *of_events]

    def _with_inputs(self, experiment: Experiment, periods: list[_Period]) -> Experiment:
        """Make inputs of the values known from the start, so that experiments share assignments."""
        given = dict(experiment.given)
        for number, (_, values) in enumerate(periods):
            for name, value in values.items():
                if not uses_any(value, {TIME, *self.changing}):
                    saved = f"{SAVED_PREFIX}period {number} {name}"
                    given[saved], values[name] = value, self.dynamics.graph.symbol(saved)
        return replace(experiment, given=given)

    def _check_autonomous(self, experiment: Experiment, earlier: list[_Period]) -> None:
        """The solver stops the clock during equilibration, so nothing may then depend on it."""
        graph, formulas = self.dynamics.graph, self._formulas()
        if TIME not in symbols(formulas):
            return
        moving = {*self.dynamics.derivatives, *(n for event in self._events for n in event.targets)}
        for _, new in reversed(earlier):
            formulas = graph.substitute(formulas, {n: new[n] for n in new if n not in moving})
        params = [n for n in self.dynamics.parameters_in(formulas) if n not in moving]
        values = dict(zip(params, self.start_values(experiment, params), strict=True))
        if TIME in symbols(graph.substitute(formulas, values)):
            raise UnsupportedError(
                f"{experiment.label!r} needs a steady state (pre-equilibration, or a measurement "
                "at time inf) of events or equations that depend on time, which is not supported."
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

        def convert(formulas: Iterable[Node], dtype: str = "float64") -> tuple[TensorVariable, ...]:
            formulas = self.dynamics.graph.substitute(formulas, fixed)
            return tuple(to_tensors(formulas, inputs.__getitem__, dtype))

        def scalar(formula: Node, dtype: str) -> TensorVariable:
            return convert([formula], dtype)[0].astype("float64")

        def values(new: Mapping[str, Node]) -> dict[TensorVariable, TensorVariable]:
            return dict(zip(map(inputs.__getitem__, new), convert(new.values()), strict=True))

        graphs = convert([*derivatives.values(), *outputs.values()])
        return System(
            inputs[TIME],
            tuple(inputs[name] for name in derivatives),
            tuple(inputs[name] for name in params),
            derivatives=graphs[: len(derivatives)],
            outputs=graphs[len(derivatives) :],
            assignments=tuple(map(values, assignments)),
            triggers=tuple(
                Trigger(assignment=values(event.assignment), **event.trigger_fields(scalar, values))
                for event in self._events
            ),
        )

    def _schedule(self, assignments: list[dict[str, Node]]) -> Schedule:
        numbers = {_key(values): number for number, values in enumerate(assignments)}
        designs = []
        for index, experiment in enumerate(self.experiments):
            start = experiment.start
            rows = [ScheduleRow(Action.EQUILIBRATE, start)] if experiment.equilibrates else []
            for time, values in self._periods[index]:
                delay = {Field.DELAY: FieldValue(time - start)}
                rows.append(ScheduleRow(Action.ASSIGN, start, numbers[_key(values)], delay))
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


def _key(values: Mapping[str, Node]) -> tuple:
    return tuple(values.items())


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
