"""The figures of the mechanistic tutorial, from our own draws and from stock PyMC's."""

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from models import biomarker, biomarker_pymc_ode


@pytest.fixture(params=["ours", "stock"])
def source(request):
    if request.param == "ours":
        return lambda model, draws: model
    return lambda model, draws: pm.sample_prior_predictive(draws, model, random_seed=1)


def test_four_trajectories(source):
    with pm.Model() as model:
        emax = pm.Deterministic(
            "emax", pm.math.constant([0.4, 1.0, 1.6, 2.4])[pm.DiscreteUniform("i", 0, 3)]
        )
        params = {"kin": 12, "kout": 0.4, "ic50": 5, "drug": 5, "emax": emax}
        ppc.ODE("pd", biomarker.biomarker, initial={"C": 30}, params=params, times=[0, 3, 6])
    report = ppc.check(source(model, 40), draws=40, random_seed=1)
    which = report["i"].values[0]
    assert set(which) == {0, 1, 2, 3}
    expected = np.array([[25.81, 19.52, 13.23, 4.843], [24.54, 16.36, 8.177, -2.734]]).T
    np.testing.assert_allclose(report["C"].sel(time=[3, 6])[0], expected[which], rtol=3e-4)
    crossing = np.where(which == 3, 4.479, np.inf)
    np.testing.assert_allclose(report["C.first_negative"][0], crossing, rtol=2e-4)


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
@pytest.mark.parametrize("worked", [biomarker, biomarker_pymc_ode])
def test_probabilities_of_negative_values(source, worked):
    checks = [*worked.checks, ppc.Plausible("C", lower=0, where={"time": slice(0, 3)})]
    table = ppc.check(source(worked.build(), 3000), checks, draws=50_000, random_seed=1).table
    assert (abs(table.probability - [1 / 6, 0.08353, 0]) <= 4 * table.mcse).all()
    assert table.verdict.tolist() == ["fail", "fail", "pass"]
