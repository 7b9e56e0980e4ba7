"""Rodas5P, the Rosenbrock method of order 5 for stiff steps (Steinebach, BIT 63, 2023)."""

import numpy as np

from ._decay import from_logs, stage_slopes
from ._lanes import finite, where
from ._linear import factorise, solve
from ._linking import compiled
from ._work import Work, dot_with, dot_with_row, evaluate

_STAGES = 8
_GAMMA = 0.21193756319429014
# The last stage is the error of a solution of order 4, far above that of the one we keep.
_ERROR_SHARE = 0.1
# fmt: off
_SIXTH = [-7.502846399306121, 2.561846144803919, -11.627539656261098, -0.18268767659942256,
          0.030198172008377946]
_POINTS = [
    [],
    [3.0],
    [2.849394379747939, 0.45842242204463923],
    [-6.954028509809101, 2.489845061869568, -10.358996098473584],
    [2.8029986275628964, 0.5072464736228206, -0.3988312541770524, -0.04721187230404641],
    _SIXTH,
    [*_SIXTH, 1.0],
    [*_SIXTH, 1.0, 1.0],
]
_FEEDBACK = [
    [],
    [-14.155112264123755],
    [-17.97296035885952, -2.859693295451294],
    [147.12150275711716, -1.41221402718213, 71.68940251302358],
    [165.43517024871676, -0.4592823456491126, 42.90938336958603, -5.961986721573306],
    [24.854864614690072, -3.0009227002832186, 47.4931110020768, 5.5814197821558125,
     -0.6610691825249471],
    [30.91273214028599, -3.1208243349937974, 77.79954646070892, 34.28646028294783,
     -19.097331116725623, -28.087943162872662],
    [37.80277123390563, -3.2571969029072276, 112.26918849496327, 66.9347231244047,
     -40.06618937091002, -54.66780262877968, -9.48861652309627],
]
_TIMES = np.array([0, 0.6358126895828704, 0.4095798393397535, 0.9769306725060716,
                   0.4288403609558664, 1, 1, 1])
_DRIFTS = np.array([_GAMMA, -0.42387512638858027, -0.3384627126235924, 1.8046452872882734,
                    2.325825639765069, 0, 0, 0])
_DENSE = np.array([
    [25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204,
     0.524948541321073, 1.1241088310450404, 0.4272876194431874, -0.17202221070155493],
    [-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796,
     20.176138334709044, 15.98066361424651, -6.789040303419874, -6.710236069923372],
    [11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643,
     -52.072871366152654, -59.78993625266729, -0.15582684282751913, 4.883087185713722],
])
# fmt: on

_point_sum = dot_with_row(_POINTS)
_feedback_sum = dot_with_row(_FEEDBACK)
_change = dot_with(np.array([*_POINTS[-1], 1.0]))
# The same polynomial, nested as the explicit method's is.
_term_1, _term_2, _term_3 = map(dot_with, (_DENSE[0], _DENSE[1] + _DENSE[2], -_DENSE[2]))


@compiled
def rosenbrock_step(work: Work) -> None:
    """Fill `y_new` with the states one step on."""
    n, h, y, point, stages = work.n, work.step, work.y, work.point, work.stages
    inverse = 1.0 / h
    evaluate(work, work.linearise, y, work.factors)
    for i in range(n):
        work.damping[i] = abs(work.factors[work.diagonal[work.rank[i]]])
    for i in range(n if work.decaying else 0):
        pivot = work.diagonal[work.rank[i]]
        work.factors[pivot] -= where(work.inverse[i] == 0.0, 0.0, work.slope[i] * work.inverse[i])
    factorise(work, inverse * (1 / _GAMMA))
    drift, right_side = work.drift, work.right_side
    for i in range(n):
        drift[i] = where(finite(drift[i]), drift[i] * h * work.clock_rate, 0.0)
        right_side[i] = work.slope[i] + _DRIFTS[0] * drift[i]
    solve(work, stages)
    for stage in range(1, _STAGES):
        increment = stages + stage * n
        for i in range(n):
            point[i] = y[i] + _point_sum(stage, stages + i, n)
            increment[i] = inverse * _feedback_sum(stage, stages + i, n) + _DRIFTS[stage] * drift[i]
        point[-1] = y[-1] + _TIMES[stage] * h * work.clock_rate
        for i in range(n if stage == _STAGES - 1 else 0):
            work.y_new[i] = point[i]
        stage_slopes(work, point, right_side)
        for i in range(n):
            right_side[i] += increment[i]
        solve(work, increment)
    for i in range(n):
        last = stages[(_STAGES - 1) * n + i]
        work.y_new[i], work.error[i] = work.y_new[i] + last, _ERROR_SHARE * last
    if work.decaying:
        from_logs(work, work.y_new)


@compiled
def rosenbrock_polynomial(work: Work) -> None:
    """Fill `dense` and the errors.

    A stiff step can end on the solution and stray from it on the way, so the polynomial is put
    into the equations half way. That also exposes inaccurate factors.
    """
    n, h, dense, point, defect = work.n, work.step, work.dense, work.point, work.right_side
    for i in range(n):
        stages = work.stages + i
        dense[i] = _change(stages, n)
        dense[n + i] = _term_1(stages, n)
        dense[2 * n + i] = _term_2(stages, n)
        dense[3 * n + i] = _term_3(stages, n)
        inner = dense[n + i] + 0.5 * dense[2 * n + i] + 0.25 * dense[3 * n + i]
        point[i] = work.y[i] + 0.5 * dense[i] + 0.25 * inner
        dense[4 * n + i] = dense[5 * n + i] = dense[6 * n + i] = work.rough_error[i] = 0.0
    point[-1] = work.y[-1] + 0.5 * h * work.clock_rate
    stage_slopes(work, point, defect)
    inverse = 1.0 / h
    for i in range(n):
        defect[i] = 0.5 * (defect[i] - (dense[i] + 0.25 * dense[2 * n + i]) * inverse)
    solve(work, work.dense_error)
