import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import LSODA

import ppc_bio as ppc
from ppc_bio._contract import SolveStatus
from ppc_bio.ode import engine, independent, tighter
from ppc_bio.ode._rows import FieldValue, ScheduleRow, pack_on_grid, with_outputs
from ppc_bio.ode.second_opinion._evaluate import GraphFunction
from ppc_bio.ode.second_opinion._lsoda import Lsoda


@pytest.fixture
def by_scipy(solve_node, value):
    """Solve by SciPy alone, for each value of the last input."""

    def solve(equations, initial, times, last_inputs, work=1e8, **options):
        with pm.Model():
            solved = ppc.ODE(
                "x", equations, initial=initial, params={"k": 1}, times=times, **options
            )
        node = solve_node(next(iter(solved.values())))
        inputs = np.repeat(value(node.inputs[0])[None], len(last_inputs), axis=0)
        inputs[:, 0, -1] = last_inputs
        op = independent(node.op, work=work)
        return engine.Solution(
            *op.perform_batch(node, [inputs], [True], len(inputs), None, [True] * 10)
        )

    return solve


def test_other_ops_pass_through():
    assert independent(pt.exp) is pt.exp
    assert tighter(pt.exp) is pt.exp


def test_both_stand_in_for_the_solve_in_a_graph(model, base, solve_node, value):
    node = solve_node(base(initial={"A": 1}, times=[30], rtol=1e-3)["A"])
    for swap in (tighter, independent):
        outputs = swap(node.op)(*node.inputs)
        assert [output.type for output in outputs] == [output.type for output in node.outputs]
        assert_allclose(value(outputs[0])[0], np.exp(-3), rtol=2e-6)


def test_failures_have_a_reason_and_a_time(by_scipy):
    solved = by_scipy(lambda t, y, p: {"y": p.k * y.y**2}, {"y": 1}, [0.25, 1], [0.5, 2, np.nan])
    assert solved.status[:, 0].tolist() == [0, SolveStatus.BLOW_UP, SolveStatus.INVALID_INPUT]
    assert_allclose(solved.failure_time[:, 0], [np.inf, 0.5, 0], rtol=1e-5)
    assert_allclose(solved.values[:, 0], [[8 / 7, 2], [2, np.nan], [np.nan] * 2], rtol=1e-6)


def test_undefined_equations(by_scipy):
    def equations(t, y, p):
        return {"x": -p.k, "y": pm.math.sqrt(y.x)}

    solved = by_scipy(equations, {"x": 1, "y": 0}, [0.75, 30], [1])
    assert solved.status == SolveStatus.UNDEFINED_EQUATIONS
    assert_allclose(solved.failure_time, 1, rtol=1e-3)
    assert_allclose(solved.values[0, 0], [0.25, np.nan])


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_round_off_below_zero_is_no_failure_at_any_scale(by_scipy, scale):
    def equations(t, y, p):
        return {"C": -p.k * y.C, "E": (y.C / scale) ** 1.5 / (1 + (y.C / scale) ** 1.5)}

    solved = by_scipy(equations, {"C": scale, "E": 0}, [1, 100], [1])
    assert_allclose(solved.values[0, 0, 0], scale / np.e, rtol=1e-6)
    assert_allclose(solved.values[0, 1, 1], np.log(2) / 1.5, rtol=1e-6)


def test_a_state_may_touch_the_edge_of_its_domain(by_scipy):
    solved = by_scipy(lambda t, y, p: {"y": -p.k * pm.math.sqrt(y.y)}, {"y": 1}, [0.25, 1], [4])
    assert_allclose(solved.values[0, 0], [0.25, 0], atol=1e-7)


def test_a_population_recovers_from_almost_nothing(by_scipy):
    solved = by_scipy(lambda t, y, p: {"n": p.k * (t - 10) * y.n}, {"n": 1}, [20], [1])
    assert_allclose(solved.values, 1, rtol=1e-4)


def test_it_gives_up_when_its_work_is_spent(by_scipy):
    def equations(t, y, p):
        return {"x": p.k * y.v, "v": -p.k * y.x}

    solved = by_scipy(equations, {"x": 1, "v": 0}, [1], [1e9, 1], work=1e5)
    assert solved.status[:, 0].tolist() == [SolveStatus.STEP_LIMIT, 0]


def test_dosing_past_the_capacity_to_eliminate_has_no_steady_state(by_scipy):
    solved = by_scipy(
        lambda t, y, p: {"A": -p.k * y.A / (1 + y.A)},
        {"A": 0},
        [1],
        [0.5, 5],
        doses=[ppc.Dose("A", 1, every=1, steady_state=True)],
    )
    assert solved.status[:, 0].tolist() == [SolveStatus.NO_STEADY_STATE, 0]


def test_equilibration_settles_an_end_product(agreed):
    time, a, b, k = pt.dscalars("t", "a", "b", "k")
    system = engine.System(time, (a, b), (k,), (-k * a, k * a))
    rows = [
        ScheduleRow(engine.Action.EQUILIBRATE, 0),
        ScheduleRow(engine.Action.SET, 0, 0, {engine.Field.AMOUNT: FieldValue(2)}),
        ScheduleRow(engine.Action.DOSE, 0, 0, {engine.Field.AMOUNT: FieldValue(1)}),
    ]
    schedule = pack_on_grid([with_outputs(rows, np.ones(1))], [0], 0, 1)
    solved = engine.solve(system, schedule, np.array([[3, 0, 0.01]]))
    assert_allclose(agreed(solved.values)[:, 0], [np.exp(-2), 4 - np.exp(-2)], rtol=1e-5)


def test_the_record_between_outputs(by_scipy):
    def equations(t, y, p):
        return {"x": p.k * y.v, "v": -p.k * y.x}, {"square": y.x**2}

    solved = by_scipy(equations, {"x": 0, "v": 1}, [1, 2.5], [2])  # x = sin 2t
    assert_allclose(solved.high[0, [0, 2, 3], 0], [1, 1, 2], rtol=1e-4)
    assert_allclose(solved.low[0, [0, 3], 1], [-1, -2], rtol=1e-4)
    assert_allclose(solved.rate[0, 0], 2 * np.cos([2, 5]), rtol=1e-6)
    areas = [(1 - np.cos(5)) / 2, 1.25 - np.sin(10) / 8]
    assert_allclose(solved.auc[0, [0, 2], 0], areas, rtol=1e-6)
    assert_allclose(solved.time_of_max[0, 0], np.pi / 4, rtol=1e-2)
    assert_allclose(solved.first_negative[0, :, 0], [np.pi / 2, np.pi / 4, np.inf], rtol=1e-5)


def test_both_sides_of_a_dose_count(by_scipy):
    dose = ppc.Dose("A", 10, time=1)
    solved = by_scipy(lambda t, y, p: {"A": -p.k * y.A}, {"A": 1}, [1, 2], [1], doses=[dose])
    after = 10 + np.exp(-1)
    assert_allclose(solved.low[0, 0], [np.exp(-1), after / np.e], rtol=1e-6)
    assert_allclose(solved.high[0, 0], [after, after], rtol=1e-6)


@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        (lambda t, x: 1.0 * ((x > 40) & (x < 40.001)), 0.001),
        (lambda t, x: 1.0 * ((x - 40) ** 2 < 1e-6), 0.002),
        (lambda t, x: pt.maximum(0, 1 - abs(x - 40) / 0.01), 0.01),
        (lambda t, x: pt.exp(-(((x - 40) / 0.01) ** 2)), 0.01 * np.sqrt(np.pi)),
        (lambda t, x: 1.0 * (t % 24 < 0.001), 0.005),
        (lambda t, x: 1.0 * (pt.sin(t / 10) > np.cos(0.001)), 0.04),
        (
            lambda t, x: pt.as_tensor([0.0, 3.0, 0.0])[pt.clip(100 * (t - 7), 0, 2).astype(int)],
            0.03,
        ),
    ],
)
def test_a_brief_pulse_is_found_in_a_rate_and_in_an_output(by_scipy, monkeypatch, pulse, area):
    run = engine.Solve.run

    def without_hints(*arguments):
        results = run(*arguments)
        results["time_of_max"][...] = 0
        return results

    monkeypatch.setattr(engine.Solve, "run", without_hints)
    initial = {"x": 0, "total": 0}
    rate = by_scipy(lambda t, y, p: {"x": p.k, "total": pulse(t, y.x)}, initial, [100], [1])
    output = by_scipy(lambda t, y, p: ({"x": p.k}, {"on": pulse(t, y.x)}), {"x": 0}, [100], [1])
    assert_allclose(rate.values[0, 1], area, rtol=1e-5)
    assert_allclose(output.auc[0, 1], area, rtol=2e-3)
    assert output.high[0, 1] > 0.999


def test_nan_in_a_comparison_is_a_failure(by_scipy):
    solved = by_scipy(lambda t, y, p: {"y": 1.0 * (y.y > pt.sqrt(p.k))}, {"y": 5}, [1], [-1, 1])
    assert solved.status[:, 0].tolist() == [SolveStatus.UNDEFINED_EQUATIONS, 0]


def test_a_steady_state_follows_a_rhythm_back_in_time(by_scipy):
    def equations(t, y, p):
        return {"A": -p.k * (1 + pt.sin(np.pi * t / 12)) * y.A}

    dose = ppc.Dose("A", 1, every=12, steady_state=True)
    solved = by_scipy(equations, {"A": 0}, [0], [0.1], doses=[dose])
    night = np.exp(-0.1 * (12 - 24 / np.pi))
    assert_allclose(solved.values[0, 0], (1 + night) / (1 - np.exp(-2.4)), rtol=1e-6)


def test_the_jacobian_matches_differences():
    time, a, b, k = pt.dscalars("t", "a", "b", "k")
    rates = (
        k * a * a * b / (1 + a**2.5) - pt.exp(-b * time) + pt.tanh(a) ** b,
        pt.switch(a > b, pt.sqrt(a), pt.log(b)) - pt.maximum(a, 2 * b) + pt.sqr(b) - abs(-a),
    )
    formulas = GraphFunction(engine.System(time, (a, b), (k,), rates), rates)
    function, jacobian = formulas.at(np.array([3.0])), formulas.jacobian_at(np.array([3.0]))
    for y in np.array([[0.7, 1.3], [2.9, 0.4]]):
        columns = [np.subtract(function(2, y + h), function(2, y - h)) for h in 1e-6 * np.eye(2)]
        assert_allclose(jacobian(2, y, ()), np.transpose(columns) / 2e-6, rtol=1e-6)


def test_a_peak_that_only_the_engine_saw_is_looked_for_where_it_says(by_scipy, monkeypatch):
    """The peak is in no way marked in the formula, and flat at all of SciPy's own points."""

    def equations(t, y, p):
        return {"x": p.k}, {"peak": (y.x * pt.exp(-y.x / 43) * np.e / 43) ** 1e9}

    run = engine.Solve.run

    def naming_the_time(*arguments):
        results = run(*arguments)
        results["time_of_max"][..., 1, :] = 43
        return results

    monkeypatch.setattr(engine.Solve, "run", naming_the_time)
    assert_allclose(by_scipy(equations, {"x": 1}, [100], [42 / 43]).high[0, 1], 1, rtol=1e-3)


@pytest.mark.parametrize("name", ["Boehm_JProteomeRes2014", "Zheng_PNAS2012"])
def test_stiff_published_models_are_confirmed(shared_data, name):
    model = ppc.read_petab(shared_data / "petab" / name / f"{name}.yaml")
    report = ppc.check(model, draws=5, random_seed=1)
    assert "confirmed 5 of 5" in " ".join(str(report).split())


def test_stepping_lsoda_directly_gives_the_steps_of_scipys_class():
    def rates(t, y):
        return [y[1], 50 * (1 - y[0] ** 2) * y[1] - y[0]]

    options = {"rtol": 1e-6, "atol": 1e-9, "first_step": 1e-4}
    ours = Lsoda(rates, None, 0.0, np.array([2.0, 0.0]), 60.0, **options)
    theirs = LSODA(rates, 0.0, np.array([2.0, 0.0]), 60.0, **options)
    while theirs.status == "running":
        theirs.step()
        assert ours.step()
        middle, (scale, powers) = (theirs.t_old + theirs.t) / 2, ours.polynomial()
        assert (ours.t, *ours.y, ours.jacobians) == (theirs.t, *theirs.y, theirs.njev)
        there = np.polynomial.polynomial.polyval((middle - ours.t) / scale, powers.T)
        np.testing.assert_allclose(there, theirs.dense_output()(middle), rtol=1e-9)
    assert ours.t == 60
    assert ours.jacobians
