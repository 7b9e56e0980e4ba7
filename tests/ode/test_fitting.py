import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

import ppc_bio as ppc
from ppc_bio._contract import is_part

TIMES = np.linspace(1, 20, 12)
TRUTH = {"k": 0.15, "V": 8.0}


@pytest.fixture(scope="module")
def study(base):
    exact = 100 / TRUTH["V"] * np.exp(-TRUTH["k"] * TIMES)
    observed = exact + np.random.default_rng(1).normal(0, 0.05, TIMES.size)
    with pm.Model() as model:
        params = {"k": pm.LogNormal("k", -2, 0.5), "V": pm.LogNormal("V", 2, 0.5)}
        solved = base(params=params, times=TIMES, doses=[ppc.Dose("A", 100)])
        pm.Normal("seen", solved["C"], 0.05, observed=observed, dims="time")
    return model


@pytest.mark.parametrize("sampler", ["pymc", "nutpie"])
def test_nuts_recovers_the_parameters_and_traces_no_record(study, sampler):
    options = {"compile_kwargs": {"mode": "FAST_COMPILE"}} if sampler == "pymc" else {}
    posterior = pm.sample(
        100,
        tune=150,
        chains=1,
        cores=1,
        model=study,
        nuts_sampler=sampler,
        random_seed=1,
        progressbar=False,
        compute_convergence_checks=False,
        **options,
    ).posterior
    for name, truth in TRUTH.items():
        assert_allclose(posterior[name].mean(), truth, rtol=0.02)
    assert posterior["C"].dims == ("chain", "draw", "time")
    assert not any(map(is_part, posterior.data_vars))


def test_gradients_reach_parameters_initial_values_and_dose_fields(base):
    with pm.Model(coords={"subject": range(2)}) as model:
        x = pm.math.exp(pm.Normal("x", shape=9))
        solved = base(
            initial={"A": x[0]},
            params={"k": 0.1 * x[1:3]},
            times=[1.3, 2.9, 7.7],
            dims="subject",
            doses=[ppc.Dose("A", x[3], time=x[4], duration=x[5], every=2 * x[6], count=3)],
            lag={"A": x[7] / 10},
            bioavailability={"A": x[8]},
        )
        pm.Normal("seen", solved["A"], observed=np.zeros((2, 3)))
    logp, slope = model.compile_logp(mode="FAST_COMPILE"), model.compile_dlogp(mode="FAST_COMPILE")
    point = np.linspace(-0.1, 0.1, 9)
    numeric = approx_fprime(point, lambda x: logp({"x": x}), 1e-5)
    assert_allclose(slope({"x": point}), numeric, rtol=2e-3)


def test_a_failed_solve_is_a_rejected_point(model):
    params = {"k": pm.Normal("k")}
    solved = ppc.ODE(
        "x", lambda t, y, p: {"y": p.k * y.y**2}, initial={"y": 1}, params=params, times=[1]
    )
    pm.Normal("seen", solved["y"], observed=[2.0])
    logp = model.compile_logp(mode="FAST_COMPILE")
    assert np.isfinite(logp({"k": 0.5}))
    assert not np.isfinite(logp({"k": 2.0}))


def test_an_intervention(study, value):
    fixed = pm.do(study, {"k": 0.0, "V": 4.0})
    assert_allclose(value(fixed["C"]), 25)


def test_the_model_graph_draws(study):
    assert "k --> C" in pm.model_to_mermaid(study)
    pytest.importorskip("graphviz")
    assert "k -> C" in pm.model_to_graphviz(study).source
