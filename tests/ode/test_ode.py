import math

import numpy as np
import pandas as pd
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pytensor.graph.traversal import toposort

import ppc_bio as ppc
from ppc_bio._contract import SolveStatus
from ppc_bio.blocks import OdeBlock
from ppc_bio.blocks._record import read_blocks
from ppc_bio.blocks.ode import Jump, JumpTimes

TIMES = np.array([0.0, 1.0, 2.0])
RATES = np.array([0.1, 0.2, 0.3])


def decayed(rates):
    return np.exp(-np.multiply.outer(rates, TIMES))


def ode(equations, initial=None, params=None, times=TIMES, **options):
    initial, params = initial or {"A": 1}, params or {"k": 0.1}
    return ppc.ODE("x", equations, initial=initial, params=params, times=times, **options)


def test_equations_are_traced_once(model, value):
    calls = []

    def equations(t, y, p):
        calls.append(t)
        return {"A": -p.k * y["A"]}, {"twice": 2 * y.A, "fixed": 3, "k_again": p["k"]}

    solved = ode(equations, times=[1, 1, 2])
    assert_allclose(value(solved["twice"]), 2 * np.exp([-0.1, -0.1, -0.2]), rtol=1e-5)
    assert_allclose(value(solved["fixed"]), 3)
    assert solved["A"] is model["A"]
    assert model.coords["time"] == (1, 1, 2)
    assert len(calls) == 1


def test_the_record_has_the_documented_layout(base):
    with pm.Model(coords={"subject": ["a", "b", "c"]}):
        doses = {"one": [ppc.Dose("A", 1)], "two": [ppc.Dose("A", 1, every=1, count=9)]}
        base(
            params={"k": pm.Gamma("k", 2, 2, dims="subject")},
            times=TIMES,
            doses=doses,
            dims="subject",
        )
        draws = pm.sample_prior_predictive(2, compile_kwargs={"mode": "FAST_COMPILE"})
    units = ("scenario", "subject")
    assert {name: var.dims[2:] for name, var in draws.prior.items() if name != "k"} == {
        "A": (*units, "time"),
        "C": (*units, "time"),
        "pk@rate": ("pk@state", *units, "time"),
        "pk@low": ("pk@channel", *units, "time"),
        "pk@high": ("pk@channel", *units, "time"),
        "pk@time_of_max": ("pk@quantity", *units),
        "pk@auc": ("pk@quantity", *units),
        "pk@first_negative": ("pk@quantity", *units),
        "pk@status": units,
        "pk@failure_time": units,
    }
    assert read_blocks(draws.constant_data.dataset) == [
        OdeBlock(
            name="pk",
            states=("A",),
            outputs=("C",),
            individual_dims=tuple(units),
            time_dim="time",
            n_times=3,
            t0=0,
            rtol=1e-6,
            atol=[0],
            max_steps=100_000,
            dose_times={"one": [0], "two": [0, 1, 2]},
            jumps=[Jump([0, 1, 2], [1, 2])],
            jump_times=[JumpTimes([0, 1, 2], {"one": [[0]], "two": [[0], [1], [2]]})],
        )
    ]
    k = draws.prior["k"]
    auc = draws.prior["pk@auc"].sel({"pk@quantity": "A", "scenario": "one"})
    assert_allclose(auc, (1 - np.exp(-2 * k)) / k, rtol=1e-4)


class TestLiningUp:
    @pytest.fixture(autouse=True)
    def square(self):
        """Two dimensions of one length, so that only names can tell them apart."""
        with pm.Model(coords={"arm": list("abc"), "subject": [7, 8, 9], "pair": [0, 1]}):
            yield

    @pytest.fixture
    def solve(self, base, value):
        def run(k, dims=("arm", "subject")):
            return value(base(initial={"A": 1}, params={"k": k}, times=TIMES, dims=dims)["A"])

        return run

    @pytest.mark.parametrize(("dim", "shape"), [("arm", (3, 1)), ("subject", (1, 3))])
    def test_names_follow_arithmetic(self, solve, dim, shape):
        k = pt.exp(pt.log(pm.Data("k", RATES, dims=dim)) + 0 * pm.Normal("eta"))
        assert_allclose(solve(k), decayed(RATES.reshape(shape) * np.ones((3, 3))), rtol=1e-5)

    def test_transposed_names(self, solve):
        rates = np.outer(RATES, [1, 2, 4])
        k = pm.Data("k", rates, dims=("subject", "arm"))
        assert_allclose(solve(k), decayed(rates.T), rtol=1e-5)

    def test_names_follow_indexing_and_products(self, solve):
        etas = pm.Data("etas", np.c_[RATES, 0 * RATES], dims=("arm", "pair"))
        assert_allclose(solve((etas @ np.eye(2))[:, 0])[:, 0], decayed(RATES), rtol=1e-5)

    def test_variables_of_pymc_dims(self, solve):
        k = 0 * pmd.Normal("eta", dims="arm") + pmd.Data("k", RATES, dims="arm")
        assert_allclose(solve(k)[:, 0], decayed(RATES), rtol=1e-5)

    @pytest.mark.parametrize(
        "k",
        [
            {"c": 0.3, "a": 0.1, "b": 0.2},
            pd.Series([0.3, 0.1, 0.2], index=list("cab")),
            xr.DataArray([0.3, 0.1, 0.2], coords={"arm": list("cab")}),
            RATES[:, None],
        ],
    )
    def test_labels_decide_the_order(self, solve, k):
        assert_allclose(solve(k)[:, 1], decayed(RATES), rtol=1e-5)

    @pytest.mark.parametrize("index", [[9, 7, 8], [40, 0, 20]])
    def test_an_integer_index_counts_only_if_it_holds_the_labels(self, solve, index):
        k = pd.Series([0.3, 0.1, 0.2] if 9 in index else RATES, index=index)
        assert_allclose(solve(k, "subject"), decayed(RATES), rtol=1e-5)

    def test_a_list_may_mix_numbers_and_variables(self, solve):
        assert_allclose(solve([0.1, pm.Data("k", 0.2), 0.3], "arm"), decayed(RATES), rtol=1e-5)

    def test_a_bare_vector_that_fits_twice_is_refused(self, solve):
        with pytest.raises(ValueError, match=r"'k'.*could be over 'arm' or 'subject'"):
            solve(RATES)

    def test_a_vector_over_another_dimension_is_refused(self, solve):
        with pytest.raises(ValueError, match=r"p.k has shape \(3,\).*dims="):
            solve(pm.Data("k", RATES, dims="arm"), "subject")

    def test_a_missing_label_is_named(self, solve):
        with pytest.raises(ValueError, match="no value for arm 'c'"):
            solve({"a": 0.1, "b": 0.2}, "arm")

    def test_an_initial_value_of_the_wrong_length(self, base):
        with pytest.raises(ValueError, match=r"initial value of 'A' has shape \(2,\).*'arm': 3"):
            base(initial={"A": [1, 2]}, times=TIMES, dims="arm")

    def test_resized_data_is_an_error_and_not_a_shift(self, base, value):
        solved = base(params={"k": pm.Data("k", RATES)}, times=TIMES, dims="arm")
        pm.set_data({"k": np.ones(4)})
        with pytest.raises(AssertionError, match="shape"):
            value(solved["A"])

    def test_vector_parameters(self, value):
        k = pm.Data("k", np.c_[RATES, RATES].T / 2, dims=("pair", "arm"))
        solved = ode(lambda t, y, p: {"A": -(p.k[0] + p.k[1]) * y.A}, params={"k": k}, dims="arm")
        assert_allclose(value(solved["A"]), decayed(RATES), rtol=1e-5)


def test_the_graph_of_inputs_does_not_grow_with_fixed_values(base, solve_node):
    def size(n_doses):
        with pm.Model(coords={"subject": range(2)}):
            doses = [ppc.Dose("A", [n, n + 1], time=n / 100) for n in range(n_doses)]
            solved = base(
                params={"k": pm.HalfNormal("k")}, times=TIMES, doses=doses, dims="subject"
            )
        return len(list(toposort(solve_node(solved["A"]).inputs)))

    assert size(1) == size(50)


def test_equations_may_close_over_model_variables(model, agreed):
    scale, rates = pm.Data("scale", 2.0), pm.Data("rates", RATES)
    solved = ode(lambda t, y, p: {"A": -scale * (rates * y.A).sum()})
    assert_allclose(agreed(solved["A"]), decayed(1.2), rtol=1e-5)
    pm.set_data({"scale": 1.0})
    assert_allclose(agreed(solved["A"]), decayed(0.6), rtol=1e-5)


def test_two_odes_nested_and_chained(model, base, value):
    with pm.Model("first"):
        first = base(initial={"A": 1}, times=TIMES)
    with pm.Model("second"):
        second = base(initial={"A": first["A"][-1]}, times=[3], time_dim="later", t0=2)
    assert_allclose(value(second["A"]), np.exp(-0.3), rtol=1e-5)
    assert {"first::C", "second::C", "second::pk@status"} <= set(model.named_vars)


def test_clashes_name_their_remedy_and_leave_the_model_alone(model, base):
    base(times=TIMES)
    before = set(model.named_vars)
    with pytest.raises(ValueError, match="already has an ODE named 'pk'"):
        base(times=TIMES)
    with pytest.raises(ValueError, match=r"'A'.*pm.Model\('other'\)"):
        base("other", times=TIMES)
    with pytest.raises(ValueError, match="time_dim="):
        ode(lambda t, y, p: {"B": 0}, initial={"B": 0}, times=[5])
    assert set(model.named_vars) == before


@pytest.mark.parametrize(
    ("inflow", "total"),
    [
        (lambda t, p: pm.math.switch((t > p.on) & (t < p.on + 0.001), 1000, 0), 1),
        (lambda t, p: 100.0 * (t % 24 < 0.01) * (t < p.never), 5),
        (lambda t, p: pm.math.exp(-(((t - p.on) / 0.01) ** 2)), 0.01 * math.sqrt(math.pi)),
        (lambda t, p: pt.interp(t, [50, 50.5, 51], [0, 4, 0]), 2),
    ],
)
def test_brief_inputs_are_not_stepped_over(model, agreed, inflow, total):
    params = {"on": 37.3, "never": np.inf}
    solved = ode(lambda t, y, p: {"A": inflow(t, p)}, params=params, times=[100])
    assert_allclose(agreed(solved["A"]), 1 + total, rtol=1e-5)


def test_assignments_change_states_and_parameters(model, base, agreed):
    assignments = [
        (pm.Data("when", 1.5), lambda t, y, p: {"A": 2 * y.A}),
        (1, lambda t, y, p: {"k": 3 * p.k}),
    ]
    solved = base(initial={"A": 1}, times=TIMES, assignments=assignments)
    assert_allclose(agreed(solved["A"]), [1, np.exp(-0.1), 2 * np.exp(-0.4)], rtol=1e-5)


def test_outputs_need_no_state(model, agreed):
    solved = ppc.ODE("x", lambda t, y, p: ({}, {"z": t**2}), initial={}, params={}, times=TIMES)
    assert_allclose(agreed(solved["z"]), TIMES**2)


def test_equality_is_symbolic(model, value):
    def equations(t, y, p):
        return {"A": -0.1 * (1 + (p.sex == 1) + 5 * (2 * p.sex != 2)) * y.A}

    assert_allclose(value(ode(equations, params={"sex": 1})["A"]), decayed(0.2), rtol=1e-5)
    assert (pt.scalar() == 1) is False


def test_a_bad_unit_never_harms_the_others(base, agreed, value):
    with pm.Model(coords={"unit": range(3)}) as model:
        solved = base(initial={"A": 1}, params={"k": [0.1, 1e6, np.nan]}, times=TIMES, dims="unit")
    expected = [decayed(0.1), [1, 0, 0], [np.nan] * 3]
    assert_allclose(agreed(solved["A"]), expected, rtol=1e-5, atol=1e-9)
    assert value(model["pk@status"]).tolist() == [0, 0, SolveStatus.INVALID_INPUT]


def test_tolerances_reach_the_solver(model, base, solve_node):
    op = solve_node(base(times=TIMES, rtol=1e-9, atol={"A": 1e-3})["A"]).op
    assert (op.rtol, op.atol) == (1e-9, (1e-3,))


@pytest.mark.parametrize(
    ("equations", "error", "message"),
    [
        (lambda t, y, p: {}, ValueError, "state 'A' has no derivative"),
        (lambda t, y, p: {"A": 0, "B": 0}, ValueError, "'B', which is not a state"),
        (lambda t, y, p: [0], TypeError, "Return a dict of derivatives"),
        (lambda t, y, p: {"A": None}, TypeError, "derivative of 'A' is None"),
        (lambda t, y, p: ({"A": 0}, {"A": 1}), ValueError, "both a state and an output"),
        (lambda t, y, p: {"A": 1 if y.A > 0 else 0}, TypeError, "`if`.*pm.math.switch.*y.A > 0"),
        (lambda t, y, p: {"A": 1 if y.A == 0 else 0}, TypeError, "pm.math.switch"),
        (lambda t, y, p: {"A": 1 if y.A / p.k != t else 0}, TypeError, "pm.math.switch"),
        (lambda t, y, p: {"A": max(y.A, 0)}, TypeError, "pm.math.maximum"),
        (lambda t, y, p: {"A": np.minimum(y.A, 0)}, TypeError, "pm.math.minimum"),
        (lambda t, y, p: {"A": np.where(t > 1, y.A, 0)}, TypeError, "pm.math.switch"),
        (lambda t, y, p: {"A": math.exp(y.A)}, TypeError, "pm.math.exp"),
        (lambda t, y, p: {"A": np.interp(t, [0, 1], [0, 1])}, TypeError, "interp"),
        (lambda t, y, p: {"A": p.K}, AttributeError, "p.K.*not in `params`.*Did you mean 'k'"),
        (lambda t, y, p: {"A": y.B}, AttributeError, "y.B.*not in `initial`"),
        (lambda t, y, p: {"A": y[0]}, KeyError, "names are: A"),
    ],
)
def test_mistakes_in_equations(model, equations, error, message):
    with pytest.raises(error, match=message):
        ode(equations)
    assert not model.named_vars


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [0, 5, 3]}, r"sorted.*times\[2\] is 3"),
        ({"times": [0, np.nan]}, r"finite.*times\[1\] is nan"),
        ({"times": [0, np.inf]}, "finite.*inf"),
        ({"times": []}, "one or more"),
        ({"times": None}, "`times` is missing"),
        ({"times": [-1, 2]}, "starts at -1, before t0"),
        ({"dims": "subject"}, "'subject', which the model lacks"),
        ({"params": {"k": "fast"}}, "parameter 'k' is 'fast'"),
        ({"rtol": 0}, "rtol is 0"),
        ({"atol": {"B": 1}}, "`atol` names 'B'"),
    ],
)
def test_mistakes_in_arguments(model, base, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        base(**{"times": TIMES} | options)


@pytest.mark.parametrize(
    "times",
    [
        pd.to_timedelta([0, 1], "h"),
        pd.Series(pd.to_timedelta([0, 1], "h")),
        pd.date_range("2020-01-01", periods=2),
        pd.date_range("2020-01-01", periods=2, tz="UTC"),
        [np.timedelta64(1, "D")],
    ],
)
def test_dates_and_durations_are_not_read_as_numbers(model, base, times):
    with pytest.raises(TypeError, match="dates or durations"):
        base(times=times)


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        (lambda y, t, p: {"A": -y.A}, r"take \(y, t, p\), but are called with \(t, y, p\)"),
        (lambda t, y: {"A": -y.A}, r"take \(t, y\), but"),
        (lambda t, y, p: {"A": -y[0]}, "index y by position"),
        (lambda t, y, p: {"A": -np.maximum(y.A, 0)}, "NumPy's `where`"),
    ],
)
def test_habits_from_other_solvers_are_named(model, equations, message):
    with pytest.raises((TypeError, KeyError), match=message):
        ppc.ODE("pk", equations, initial={"A": 1}, params={}, times=[1])
