"""The Op under stock PyMC, whose compiled graphs are cached on disk."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

from ppc_bio.ode.engine import solve

TIMES = np.linspace(0.1, 1, 10)


@pytest.fixture(scope="module")
def model(engine):
    """Half of this prior blows up before the last observation."""
    system = engine.system(lambda t, y, p: [p[0] * y[0] ** 2], 1, 1)
    with pm.Model() as model:
        k = pm.Uniform("k", 0, 2, initval=0.5)
        values = solve(system, engine.schedule(TIMES), pt.stack([1.0, k])[None], varying=[1]).values
        pm.Normal("y", values[0], 0.2, observed=1 / (1 - 0.9 * TIMES))
    return model


@pytest.mark.filterwarnings("ignore")
def test_nuts_in_other_processes_rejects_failed_solves(model):
    options = {"chains": 2, "cores": 2, "progressbar": False, "compute_convergence_checks": False}
    draws = pm.sample(100, tune=200, model=model, nuts_sampler="pymc", random_seed=1, **options)
    assert_allclose(draws.posterior["k"].mean(), 0.9, atol=0.002)


def test_cached_graphs_are_told_apart(engine):
    x = pt.dmatrix()
    for rate, time in [(1, 1), (2, 1), (2, 3)]:
        system = engine.system(lambda t, y, p, rate=rate: [-rate * y[0]], 1)
        function = pytensor.function(
            [x], solve(system, engine.schedule([time]), x).values, mode="NUMBA"
        )
        assert_allclose(function([[1.0]]), np.exp(-rate * time), rtol=1e-5)
