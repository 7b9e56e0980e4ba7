"""Dormand and Prince's explicit method of order 8, with SciPy's copy of its coefficients."""

import numpy as np
from scipy.integrate import DOP853

from .._layout import STAGES
from ._lanes import larger, spread, where
from ._linking import compiled
from ._work import Work, dot_with, dot_with_row, evaluate

# Stages 0 to 11 make the step, 12 is the slope at its end, and the rest serve the polynomial.
END = 12
_WEIGHTS = np.zeros((STAGES, STAGES))
_WEIGHTS[:END, :END], _WEIGHTS[END, :END], _WEIGHTS[END + 1 :] = DOP853.A, DOP853.B, DOP853.A_EXTRA
_TIMES = np.concatenate([DOP853.C, [1.0], DOP853.C_EXTRA])
# The polynomial's error is about this share of its last term's coefficient.
_LAST_TERM = 0.001

_stage_sum = dot_with_row(_WEIGHTS)
_mean_slope = dot_with(DOP853.B)
_error = dot_with(DOP853.E5)
_rough_error = dot_with(0.1 * DOP853.E3)
_term_3, _term_4, _term_5, _term_6 = map(dot_with, DOP853.D)


@compiled
def _run_stages(work: Work, first: int, stop: int) -> None:
    n, h, y, stages = work.n, work.step, work.y, work.stages
    for stage in range(first, stop):
        point = work.ahead if stage == END else work.point
        for i in range(n):
            point[i] = y[i] + h * _stage_sum(stage, stages + i, n)
        if stage != END:
            point[-1] = y[-1] + _TIMES[stage] * h * work.pace
            evaluate(work, work.rates, point, stages + stage * n)


@compiled
def explicit_step(work: Work) -> None:
    """Fill `ahead` with the states one step on."""
    for i in range(work.n):
        work.stages[i] = work.slope[i]
    _run_stages(work, 1, END + 1)


@compiled
def explicit_polynomial(work: Work) -> None:
    """Fill `dense` and the errors, once the slope at the step's end is known."""
    n, h, dense = work.n, work.step, work.dense
    # The last stage and the step's end share a time, so their slopes differ by the states alone.
    # That shows stiffness which is spread over many states, as no single row of the Jacobian does.
    rise, run = spread(0.0), spread(0.0)
    for i in range(work.n_states):
        rise = larger(rise, abs(work.stages[END * n + i] - work.stages[(END - 1) * n + i]))
        run = larger(run, abs(work.ahead[i] - work.point[i]))
    work.stiffness = larger(work.stiffness, where(run > 0.0, 0.6 * rise / run, 0.0))
    _run_stages(work, END + 1, STAGES)
    for i in range(n):
        stages = work.stages + i
        change = h * _mean_slope(stages, n)
        dense[i] = change
        dense[n + i] = h * stages[0] - change
        dense[2 * n + i] = 2.0 * change - h * (stages[0] + stages[END * n])
        dense[3 * n + i] = h * _term_3(stages, n)
        dense[4 * n + i] = h * _term_4(stages, n)
        dense[5 * n + i] = h * _term_5(stages, n)
        dense[6 * n + i] = h * _term_6(stages, n)
        work.error[i] = h * _error(stages, n)
        work.rough_error[i] = h * _rough_error(stages, n)
        work.dense_error[i] = _LAST_TERM * dense[6 * n + i]
