"""PreliZ distributions as priors, against PreliZ's own probabilities."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc

pz = pytest.importorskip("preliz")
RUN = {"random_seed": 1, "cores": 1, "progressbar": False}


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        (lambda: pz.Gamma(mu=0.5, sigma=0.25), stats.gamma(4, scale=1 / 8)),
        (lambda: pz.LogNormal(-1, 0.5).to_pymc(), stats.lognorm(0.5, scale=np.exp(-1))),
        (lambda: pz.Truncated(pz.Normal(0, 1), 0.2, 2), stats.truncnorm(0.2, 2)),
    ],
)
def test_a_petab_prior(washout, prior, law):
    check = ppc.Plausible("x", lower=10 * np.exp(-4 * 0.5), where={"time": 4})
    report = ppc.check(ppc.read_petab(washout, priors={"k": prior()}), check, **RUN)
    assert report.table.probability.item() == pytest.approx(law.sf(0.5), abs=0.025)


def test_what_cannot_be_a_petab_prior_is_refused(washout):
    for prior, message in [
        (pz.Gamma(), "no parameters"),
        (pz.LogLogistic(1, 3), "cannot turn into a PyMC"),
        (pz.Normal([0, 1], 1), "one number"),
        (pz.AsymmetricLaplace(kappa=0.5, mu=1, b=2), "another density"),
    ]:
        with pytest.raises(ValueError, match=message):
            ppc.read_petab(washout, priors={"k": prior})


def test_calibrate_frees_its_parameters(washout):
    model = ppc.read_petab(washout, priors={"k": pz.LogNormal(0, 1)})
    fit = ppc.calibrate(model, ppc.Plausible("k", 0.5, 2, tolerate=0.1), {"k": ["sigma"]}, **RUN)
    assert fit.ok
    assert fit.changes.new.item() == pytest.approx(np.log(2) / stats.norm.isf(0.05), rel=0.1)


def test_blocks_take_it_as_a_variable():
    sets = ppc.GeneSets({"P": ["A"]})
    with pm.Model() as model:
        spread = pz.Gamma(mu=1, sigma=0.5)
        with pytest.raises(TypeError, match=r"pathway_sigma of 'beta' is a PreliZ.*to_pymc"):
            ppc.PathwayEffects("beta", sets, spread)
        with pytest.raises(TypeError, match=r"'k' is a PreliZ.*to_pymc"):
            ppc.ODE(
                "pk", lambda t, y, p: {"x": p.k}, initial={"x": 0}, params={"k": spread}, times=[1]
            )
        ppc.PathwayEffects("beta", sets, spread.to_pymc("spread"), gene_sigma=0.5)
    beta = ppc.sample_prior_predictive(20_000, model, **RUN).prior["beta"]
    assert float(beta.var()) == pytest.approx(1 + 0.5**2 + 0.5**2, rel=0.05)
