import json

import numpy as np
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose
from pytensor.graph.traversal import ancestors

import ppc_bio as ppc
from ppc_bio._contract import SolveStatus, is_part
from ppc_bio.run._solves import accelerated

TIMES = np.array([0.5, 1.0, 2.0])


def pymc_ode(function, times=TIMES, n_states=1, n_theta=1, **options):
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        return pm.ode.DifferentialEquation(
            function, times, n_states=n_states, n_theta=n_theta, **options
        )


def pymc_solves(model):
    nodes = {var.owner for var in ancestors(model.named_vars.values()) if var.owner}
    return sum(isinstance(node.op, pm.ode.DifferentialEquation) for node in nodes)


@pytest.fixture(scope="module")
def chain():
    def equations(y, t, p):
        return [-p[0] * y[0], p[0] * y[0] - p[1] * y[1] + t]

    solver = pymc_ode(equations, n_states=2, n_theta=2, t0=0.25)
    with pm.Model(coords={"day": TIMES}) as model:
        k = pm.HalfNormal("k", initval=0.7)
        both = pm.Deterministic("both", solver(y0=[1.0, 0.0], theta=[k, pm.Data("k2", 0.5)]))
        pm.Deterministic("second", both[:, 1], dims="day")
        pm.Deterministic("scaled", 2 * both[:, 0])
        pm.Deterministic("last", both[-1])
        pm.Normal("seen", both[:, 1] + solver(y0=[2.0, 0.0], theta=[k, k])[:, 1], observed=TIMES)
    return model


def test_the_copy_gives_the_same_values(chain, value):
    copy = ppc.accelerate(chain)
    assert (pymc_solves(chain), pymc_solves(copy)) == (2, 0)
    assert {name for name in copy.named_vars if not is_part(name)} == set(chain.named_vars)
    assert copy.named_vars_to_dims["second"] == ("day",)
    assert copy.rvs_to_initial_values[copy["k"]] == 0.7
    for name in ("both", "second", "scaled", "last"):
        ours, theirs = (value(model[name], {model["k"]: 1.3}) for model in (copy, chain))
        assert_allclose(ours, theirs, rtol=1e-6, strict=True)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_copy_gives_the_same_gradient(chain):
    models = ppc.accelerate(chain), chain
    slopes = [model.compile_dlogp(mode="FAST_COMPILE")({"k_log__": 0.2}) for model in models]
    assert_allclose(*slopes, rtol=1e-5)


def test_plain_selections_are_recorded_as_trajectories(chain):
    coords = ppc.accelerate(chain).coords
    records = [json.loads(coords[f"{name}@spec"][0])["details"] for name in ("pm_ode", "pm_ode_2")]
    (record,) = [details for details in records if details["views"]]
    assert record["states"][1] == "second"
    assert record["views"] == {
        "both": {"time_axis": 0, "states": [0, 1]},
        "second": {"time_axis": 0, "states": 1},
    }


def test_a_blow_up_is_a_failure_and_not_stale_numbers(model, value):
    solver = pymc_ode(lambda y, t, p: p[0] * y**2)
    pm.Deterministic("y", solver(y0=[1.0], theta=[pm.Data("k", 1.25)]))
    copy = accelerated(model)
    assert_allclose(value(copy["y"])[:, 0], [8 / 3, np.nan, np.nan], rtol=1e-6)
    assert value(copy["pm_ode@status"]) == SolveStatus.BLOW_UP
    assert_allclose(value(copy["pm_ode@failure_time"]), 0.8, rtol=1e-4)


def test_a_function_may_read_data(model, value):
    rate = pm.Data("rate", 2.0)
    pm.Deterministic("y", pymc_ode(lambda y, t, p: -rate * p[0] * y[0])(y0=[1.0], theta=[1.0]))
    copy = ppc.accelerate(model)
    copy.set_data("rate", 3.0)
    assert pymc_solves(copy) == 0
    assert_allclose(value(copy["y"])[:, 0], np.exp(-3 * TIMES), rtol=1e-6)


def test_a_model_with_nothing_to_move(model):
    pm.Normal("x")
    assert accelerated(model) is model
    assert ppc.accelerate(model) is not model


def test_a_solve_that_cannot_move_says_so(model):
    backwards = pymc_ode(lambda y, t, p: -p[0] * y[0], times=[-1.0, -2.0])
    pm.Deterministic("y", backwards(y0=[1.0], theta=[pm.HalfNormal("k")]))
    with pytest.warns(UserWarning, match="stays with PyMC"):
        copy = ppc.accelerate(model)
    assert pymc_solves(copy) == 1


def test_a_solve_inside_a_scan_says_so(model):
    solver = pymc_ode(lambda y, t, p: -p[0] * y[0])
    rates = pm.HalfNormal("k", shape=2)
    solved = pytensor.map(lambda k: solver(y0=[1.0], theta=[k]), [rates], return_updates=False)
    pm.Deterministic("y", solved)
    with pytest.warns(UserWarning, match="inside a scan"):
        accelerated(model)


def test_a_function_that_reads_a_changed_name_stays_with_pymc(value):
    rate = 1
    solver = pymc_ode(lambda y, t, p: -rate * p[0] * y[0])
    rate = 3
    with pm.Model() as model:
        pm.Deterministic("y", solver(y0=[1.0], theta=[pm.Data("k", 1.0)]))
    with pytest.warns(UserWarning, match="has changed since"):
        assert_allclose(value(ppc.accelerate(model)["y"])[:, 0], np.exp(-TIMES), rtol=1e-5)


def test_equality_means_what_it_does_in_pymc(value):
    solver = pymc_ode(lambda y, t, p: -(5 if p[0] == 1 else 1) * p[0] * y[0])
    with pm.Model() as model:
        y = pm.Deterministic("y", solver(y0=[1.0], theta=[pm.Data("k", 1.0)]))
    copy = ppc.accelerate(model)
    assert pymc_solves(copy) == 0
    assert_allclose(value(copy["y"]), value(y), rtol=1e-5)
