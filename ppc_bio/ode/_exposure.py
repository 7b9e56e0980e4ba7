"""The further solves behind `X.before`, `X.cumulative_auc` and the summaries of a window."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.traversal import toposort
from pytensor.tensor import TensorVariable

from .._nodes import dependent_nodes
from ..blocks.ode import (
    BeforeRequest,
    CumulativeAreaRequest,
    WindowRecord,
    WindowRequest,
    WindowSlot,
)
from ._elementwise import Formula
from ._occasions import (
    Occasion,
    SampledRun,
    WindowRun,
    before_runs,
    cumulative_runs,
    opening_runs,
    window_runs,
)
from ._stretches import rows_of, schedule_of
from .engine import Action, Field, Schedule, Solution, Solve, System

# A window is solved twice, this many times apart in tolerance, to show what is lost in noise.
TIGHTENING = 100
LOOSEST_RTOL, TIGHTEST_RTOL = 1e-6, 1e-10
# As a share of the time on the clock, a lag that the solver resolves and no result shows.
BRIEF_LAG = 1e-10
_PIECEWISE = (ps.LogicalComparison, ps.Switch, ps.Maximum, ps.Minimum, ps.Clip, ps.Floor, ps.Ceil)

type Runs[R] = Sequence[tuple[int, R]]


def before_record(formula: Formula, request: BeforeRequest) -> TensorVariable:
    gated, gate = _gated(formula)

    def opening(occasions: list[Occasion]) -> list[SampledRun]:
        sampled = {row for run in before_runs(occasions) for row in run.outputs}
        return opening_runs(occasions, sampled, len(gated.params) - 1)

    later, first = _runs(formula, before_runs), _runs(formula, opening)
    # No trigger may act on the values before the first doses, which the model never shows it.
    triggers = tuple(
        replace(each, condition=(pt.neq(each.condition, 0) & (gate > 0.5)).astype("float64"))
        for each in gated.triggers
    )
    system = replace(gated, triggers=triggers)
    schedule, inputs = _posed(formula, system, [*later, *first])
    if first and schedule.steady_state.any():
        schedule, inputs = _with_opening_doses_lagged(schedule, inputs, len(later))
    solve = Solve(system, schedule).replace(tolerance=formula.solve.op.tolerance)
    return Solution(*solve(inputs)).values[-1, _slots(formula, [*later, *first])]


def _with_opening_doses_lagged(
    s: Schedule, inputs: TensorVariable, first: int
) -> tuple[Schedule, TensorVariable]:
    """Put off the steady-state doses of the runs from `first` on, so that they show the trough."""
    values, floors = s.values.copy(), np.zeros((len(s.start_time), s.sources.max() + 1), bool)
    lag = BRIEF_LAG * max(np.abs(s.time).max(), s.values[:, Field.INTERVAL].max())
    for run in range(first, len(s.start_time)):
        for row in reversed(rows_of(s, run)):
            if s.action[row] == Action.RESET:
                break
            if s.steady_state[row] and (source := s.sources[row, Field.LAG]) >= 0:
                floors[run, source] = True
            elif s.steady_state[row] and values[row, Field.AMOUNT]:
                values[row, Field.LAG] = max(values[row, Field.LAG], lag)
    if floors.any():
        at = floors.nonzero()
        inputs = inputs[at].set(pt.maximum(inputs[at], lag))
    return replace(s, values=values), inputs


def cumulative_area_record(formula: Formula, request: CumulativeAreaRequest) -> TensorVariable:
    """The area is one more state, which feeds back on nothing."""
    gated, gate = _gated(formula)
    system = replace(
        gated,
        states=(*gated.states, pt.dscalar("area")),
        derivatives=(*gated.derivatives, pt.switch(gate > 0.5, 0.0, formula.expression)),
        outputs=(),
    )
    runs = _runs(formula, lambda occasions: cumulative_runs(occasions, len(gated.params) - 1))
    schedule, inputs = _posed(formula, system, runs)
    tolerance = formula.solve.op.tolerance
    tolerance = replace(tolerance, atol=tolerance.atol and (*tolerance.atol, 0.0))
    areas = Solution(*Solve(system, schedule).replace(tolerance=tolerance)(inputs)).values[-1]

    slots, courses = _slots(formula, runs), np.array([course for course, _ in runs])
    total, run = areas[slots], schedule.slot_offset.searchsorted(slots, "right") - 1
    # Each occasion carries on from the last slot of those before it.
    or_zero = pt.concatenate([areas, np.zeros(1)])
    for back in range(np.bincount(courses).max() - 1):
        has_one = (run > back) & (courses[(run - back - 1).clip(0)] == courses[run])
        total += or_zero[np.where(has_one, schedule.slot_offset[(run - back).clip(0)] - 1, -1)]
    return total


def window_record(formula: Formula, request: WindowRequest) -> TensorVariable:
    """The solver's own area and time of maximum, of outputs that are blank before the window.

    So a late window's area is summed from zero, and is as accurate as the variable is there.
    """
    gated, gate = _gated(formula)
    blanked = (pt.switch(gate > 0.5, blank, formula.expression) for blank in (0.0, -np.inf))
    system = replace(gated, outputs=(formula.expression, *blanked))
    window, n = request.window, len(system.states)
    runs = _runs(formula, lambda occasions: window_runs(occasions, window, len(gated.params) - 1))
    if not runs:
        raise ValueError(
            f"The window {window} of {request.variable!r} lies before the start of the solve, or "
            "opens after the last output and has no end. Give a window that holds some of its time."
        )
    schedule, inputs = _posed(formula, system, runs)
    own = formula.solve.op.tolerance
    rtol = float(np.clip(own.rtol, TIGHTEST_RTOL, LOOSEST_RTOL))
    # Without an atol, a state keeps its relative accuracy however far it has decayed.
    rough, fine = (
        Solution(*Solve(system, schedule, tolerance, max_steps=3 * own.max_steps)(inputs))
        for tolerance in (rtol, rtol / TIGHTENING)
    )
    slots = schedule.slot_offset + np.arange(len(WindowSlot))[:, None]
    margins = np.array([run.margin for _, run in runs])
    unsolved_area = margins * fine.values[n, slots[WindowSlot.CLOSE]]
    record = WindowRecord(
        values=fine.values[n, slots],
        rough_values=rough.values[n, slots],
        low=fine.low[n, slots],
        high=fine.high[n, slots],
        area=fine.auc[n + 1, None] + unsolved_area,
        rough_area=rough.auc[n + 1, None] + unsolved_area,
        peak_time=fine.time_of_max[n + 2, None],
        length=np.array([[run.length for _, run in runs]]),
        elapsed=np.array([[run.elapsed for _, run in runs]]),
        step=np.array([[run.step for _, run in runs]]),
        piecewise=np.full((1, len(runs)), float(_is_piecewise(formula))),
        solved=np.ones((1, len(runs))),
    )
    # A last column of zeros fills up the courses that have fewer occasions in the window.
    columns = pt.concatenate(record)
    columns = pt.concatenate([columns, np.zeros((WindowRecord.n_rows(), 1))], axis=1)
    courses = np.array([course for course, _ in runs])
    places = np.full((len(formula.individuals), np.bincount(courses).max()), -1)
    places[courses, np.arange(len(runs)) - courses.searchsorted(courses)] = np.arange(len(runs))
    return columns[:, places.reshape(*formula.course_shape, -1)]


def _is_piecewise(formula: Formula) -> bool:
    """Whether the formula switches, as an indicator does, and so may be exactly zero for a time."""
    moving = [formula.system.time, *formula.system.states]
    nodes = dependent_nodes(toposort([formula.expression]), moving)
    return any(isinstance(getattr(node.op, "scalar_op", None), _PIECEWISE) for node in nodes)


def _gated(formula: Formula) -> tuple[System, TensorVariable]:
    """The formula's system with the gate as its last parameter."""
    system, gate = formula.system_with_it, pt.dscalar("gate")
    return replace(system, params=(*system.params, gate)), gate


def _runs[R](formula: Formula, plan: Callable[[list[Occasion]], list[R]]) -> Runs[R]:
    """Each run with its course. Individuals with one design share their runs."""
    schedule, plans, runs = formula.solve.op.schedule, {}, []
    for course, individual in enumerate(formula.individuals):
        if (key := (rows_of(schedule, individual), schedule.start_time[individual])) not in plans:
            plans[key] = plan(Occasion.all_of(schedule, individual))
        runs += [(course, run) for run in plans[key]]
    return runs


def _posed(
    formula: Formula, system: System, runs: Runs[SampledRun | WindowRun]
) -> tuple[Schedule, TensorVariable]:
    solved = [(formula.individuals[course], run.rows) for course, run in runs]
    courses = np.array([course for course, _ in runs])
    return formula.posed(system, schedule_of(formula.solve.op.schedule, solved), courses)


def _slots(formula: Formula, runs: Runs[SampledRun]) -> np.ndarray:
    """The slot that stands for each element of the variable, over (*the other axes, time)."""
    n_rows = len(formula.solve.op.schedule.action)
    written = np.concatenate([course * n_rows + np.array(run.outputs) for course, run in runs])
    wanted, order = formula.courses * n_rows + formula.written.row[formula.slots], written.argsort()
    return order[written.searchsorted(wanted, sorter=order)].reshape(*formula.other_shape, -1)
