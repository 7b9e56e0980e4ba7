"""Dormand and Prince's explicit method of order 8, with SciPy's copy of its coefficients."""

import numpy as np
from scipy.integrate import DOP853

from .._workspace import STAGES
from ._decay import from_logs, stage_slopes, to_log_slopes
from ._lanes import larger, spread, where
from ._linking import compiled
from ._work import Work, dot_with_row, product_with

# Stages 0 to 11 make the step, 12 is the slope at its end, and the rest serve the polynomial.
END = 12
_WEIGHTS = np.zeros((STAGES, STAGES))
_WEIGHTS[:END, :END], _WEIGHTS[END, :END], _WEIGHTS[END + 1 :] = DOP853.A, DOP853.B, DOP853.A_EXTRA
_TIMES = np.concatenate([DOP853.C, [1.0], DOP853.C_EXTRA])
# The polynomial's error is about this share of its last term's coefficient.
_LAST_TERM = 0.001

_stage_sum = dot_with_row(_WEIGHTS)
_MEAN, _FIRST, _LAST = _WEIGHTS[END], *np.eye(STAGES)[[0, END]]
_ERRORS = np.pad([DOP853.E5, 0.1 * DOP853.E3], ((0, 0), (0, STAGES - END - 1)))
# The polynomial's terms and then the three errors, as their rows lie in the block.
_terms_and_errors = product_with(
    np.vstack(
        [
            _MEAN,
            _FIRST - _MEAN,
            2 * _MEAN - _FIRST - _LAST,
            DOP853.D,
            _ERRORS,
            _LAST_TERM * DOP853.D[-1],
        ]
    )
)


@compiled
def _run_stages(work: Work, first: int, stop: int) -> None:
    n, h, y, stages = work.n, work.step, work.y, work.stages
    for stage in range(first, stop):
        point = work.y_new if stage == END else work.point
        for i in range(n):
            point[i] = y[i] + h * _stage_sum(stage, stages + i, n)
        if stage != END:
            point[-1] = y[-1] + _TIMES[stage] * h * work.clock_rate
            stage_slopes(work, point, stages + stage * n)
        elif work.decaying:
            from_logs(work, point)


@compiled
def explicit_step(work: Work) -> None:
    """Fill `y_new` with the states one step on."""
    for i in range(work.n):
        work.stages[i] = work.slope[i]
    _run_stages(work, 1, END + 1)


@compiled
def explicit_polynomial(work: Work) -> None:
    """Fill `dense` and the errors, once the slope at the step's end is known."""
    n, last = work.n, work.stages + END * work.n
    if work.decaying:
        for i in range(n):
            work.scratch[i] = last[i]
        to_log_slopes(work, work.y_new, last)
    # The last stage and the step's end share a time, so their slopes differ by the states alone.
    # That shows stiffness which is spread over many states, as no single row of the Jacobian does.
    rise, run = spread(0.0), spread(0.0)
    for i in range(work.n_states):
        rise = larger(rise, abs(last[i] - work.stages[(END - 1) * n + i]))
        run = larger(run, abs(work.y_new[i] - work.point[i]))
    work.stiffness = larger(work.stiffness, where(run > 0.0, 0.6 * rise / run, 0.0))
    _run_stages(work, END + 1, STAGES)
    for i in range(n):
        _terms_and_errors(work.stages + i, n, work.dense + i, n, work.step)
    for i in range(n if work.decaying else 0):
        last[i] = work.scratch[i]
