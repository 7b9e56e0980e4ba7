"""Simulation-based calibration: each fit must see the simulated data, and only those."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc

simuk = pytest.importorskip("simuk")
UNCOMPILED = {"compile_kwargs": {"mode": "FAST_COMPILE"}}
SHORT = {"draws": 10, "tune": 30, "chains": 1, "cores": 1, "nuts_sampler": "pymc", **UNCOMPILED}


def calibration(model, sample_kwargs=(), **options):
    settings = SHORT | {"nuts": {"max_treedepth": 4}} | dict(sample_kwargs)
    sbc = simuk.SBC(
        model, num_simulations=2, sample_kwargs=settings, seed=3, progress_bar=False, **options
    )
    sbc.run_simulations()
    # simuk logs an error and carries on with fewer fits.
    assert len(sbc.posteriors) == 2
    return sbc


def assert_recovers(sbc, name, **tolerance):
    for number, posterior in enumerate(sbc.posteriors):
        truth = sbc.ref_params[name].isel(sample=number)
        np.testing.assert_allclose(posterior[name].median("sample"), truth, **tolerance)


def test_a_petab_problem_is_fitted_to_each_simulation(washout):
    sbc = calibration(ppc.read_petab(washout))
    assert abs(sbc.ref_params["k"] / 0.5 - 1).max() > 0.3, "too near the real data to tell"
    assert_recovers(sbc, "k", rtol=0.1)
    assert sbc.simulations["prior_sbc"]["k"].shape == (1, 2)


def test_pymc_simulates_a_petab_problem_as_its_tables_say(washout):
    draws = pm.sample_prior_predictive(300, ppc.read_petab(washout), random_seed=1, **UNCOMPILED)
    k, noisy = draws.prior["k"].values[0], draws.prior_predictive
    plain = noisy["observation_normal"].values[0, :, 0] - 10 * np.exp(-k)
    logged = np.log10(noisy["observation_log_laplace"].values[0, :, 1] / (10 * np.exp(-4 * k)))
    laws = stats.loguniform(0.1, 1), stats.norm(0, 0.05), stats.laplace(0, 0.01)
    for values, law in zip((k, plain, logged), laws, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > 0.005


def test_an_event_table_with_a_simulator_of_the_users_own(twins):
    def simulator(x, seed, **_):
        return {"y": np.random.default_rng(seed).lognormal(np.log(x[[1, 2, 4, 5]]), 0.02)}

    model, _ = twins("events")
    everything = {"var_names": [each.name for each in model.unobserved_RVs]}
    assert_recovers(calibration(model, everything, simulator=simulator), "k", rtol=0.15)


def test_knowledge_priors_are_fitted_to_each_simulation():
    with pm.Model() as model:
        beta = ppc.PathwayEffects("beta", ppc.GeneSets({"P": ["A", "B"]}), 2, 0.1)
        network = ppc.Network({"source": ["A"], "target": ["B"]})
        smooth = ppc.NetworkEffects("smooth", network, 0.1, 0.5)
        pm.Normal("y", beta + smooth, 0.1, observed=[50, 50], dims="gene")
    assert_recovers(calibration(model), "beta", atol=0.5)
