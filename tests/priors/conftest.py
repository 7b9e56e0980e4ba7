import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc


@pytest.fixture(scope="session")
def stock():
    """Stock PyMC's draws, on the back end that needs no compiling."""

    def draw(model, draws=4000, **options):
        quick = {"mode": "FAST_COMPILE"}
        return pm.sample_prior_predictive(
            draws, model, random_seed=1, compile_kwargs=quick, **options
        )

    return draw


@pytest.fixture(params=["ours", "stock"])
def report_of(request, stock):
    """The report on a model, once from each sampler."""

    def check(model, checks=(), draws=4000):
        if request.param == "stock":
            return ppc.check(stock(model, draws), checks)
        return ppc.check(model, checks, draws=5 * draws, random_seed=1)

    return check


@pytest.fixture(scope="session")
def assert_mean():
    """Assert that the mean over draws is right to within Monte Carlo error."""

    def check(values, expected):
        values = np.asarray(values, dtype=float)
        error = values.std(axis=0) / np.sqrt(len(values))
        np.testing.assert_array_less(np.abs(values.mean(axis=0) - expected), 4.5 * error + 1e-9)

    return check


@pytest.fixture(scope="session")
def logp():
    return lambda variable, value: pm.logp(variable, value).eval(mode="FAST_COMPILE")


@pytest.fixture
def kite():
    """A triangle with a tail, and a node on its own."""
    table = {"source": list("ABCCD"), "target": list("BCADE"), "known": [1, 1, 0, 0, 0]}
    return ppc.Network(table, nodes=list("ABCDEF"))
