"""ArviZ on models with our blocks, against twins in plain PyMC and against closed forms."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import ppc_bio as ppc

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape", "ignore:DataTree.ds")
KITE = {"source": list("ABC"), "target": list("BCD")}


def as_posterior(model):
    """The densities are functions of any values, so prior draws save the sampling."""
    names = [each.name for each in model.free_RVs]
    prior = ppc.sample_prior_predictive(200, model, names, random_seed=1, cores=1).prior
    return xr.DataTree.from_dict({"posterior": prior.to_dataset()})


def with_densities(idata, model):
    idata = idata.copy()
    for compute in (pm.compute_log_likelihood, pm.stats.compute_log_prior):
        compute(idata, model=model, progressbar=False, compile_kwargs={"mode": "FAST_COMPILE"})
    return idata


def assert_same_diagnostics(ours, theirs):
    assert az.loo(ours).elpd == pytest.approx(az.loo(theirs).elpd, rel=1e-5)
    tables = [az.psense_summary(each)[["prior", "likelihood"]] for each in (ours, theirs)]
    assert (tables[1].prior > 0).any()
    np.testing.assert_allclose(*tables, atol=2e-3)


def by_formula(idata, log_prior, log_likelihood):
    groups = {"log_prior": log_prior, "log_likelihood": log_likelihood}
    made = az.from_dict({group: {"all": values} for group, values in groups.items()})
    made["posterior"] = idata["posterior"]
    return made


@pytest.mark.parametrize("kind", ["ode", "events"])
def test_a_solve_gives_what_its_closed_form_gives(twins, kind):
    models = twins(kind)
    idata = as_posterior(models[0])
    idata["posterior"]["k"] = 0.37 * idata.posterior["k"] ** 0.02
    assert_same_diagnostics(*(with_densities(idata, model) for model in models))


def test_a_petab_problem_has_the_densities_of_its_tables(washout):
    model = ppc.read_petab(washout, rtol=1e-9)
    idata = as_posterior(model)
    idata["posterior"]["k"] = 0.51 * idata.posterior["k"] ** 0.01
    ours = with_densities(idata, model)
    k = idata.posterior["k"].values[..., None]
    x, measured = 10 * np.exp(-k * [1, 2, 4]), np.array([6.1, 3.7, 1.3])
    rows = stats.loglaplace(1 / (0.01 * np.log(10)), scale=x).logpdf(measured)
    rows[..., 0] = stats.norm(x[..., 0], 0.05).logpdf(measured[0])
    parts = [a.rename({a.dims[-1]: "row"}) for a in ours.log_likelihood.data_vars.values()]
    ours["log_likelihood"] = xr.concat(parts, "row").sortby("row").to_dataset(name="all")
    np.testing.assert_allclose(ours.log_likelihood["all"], rows, atol=1e-5)
    assert_same_diagnostics(ours, by_formula(idata, stats.loguniform(0.1, 1).logpdf(k), rows))


def test_knowledge_priors_have_their_stated_densities():
    network, measured = ppc.Network(KITE), np.array([1, 0, 0.5, -1])
    with pm.Model() as model:
        sets = ppc.GeneSets({"P": list("ABC"), "Q": list("D")})
        beta = ppc.PathwayEffects("beta", sets, 0.8, 0.3)
        smooth = ppc.NetworkEffects("smooth", network, 0.5, 0.6)
        edges = ppc.Edges("edges", network, p=0.3)
        active = ppc.MRF("active", network, -1, 0.5)
        pm.Normal("y", beta + smooth + active + edges.sum(), 2, observed=measured, dims="gene")
    idata = as_posterior(model)
    drawn = ppc.sample_prior_predictive(200, model, random_seed=1, cores=1).prior
    shared, own, smooth, edges, active, beta = (
        drawn[name].values
        for name in ("beta_shared", "beta_deviation", "smooth", "edges", "active", "beta")
    )
    linked = np.eye(4, k=1) + np.eye(4, k=-1)
    covariance = 0.25 * np.linalg.inv(np.diag(linked.sum(0)) - 0.6 * linked)
    log_prior = (
        stats.norm(0, 0.8).logpdf(shared).sum(-1)
        + stats.norm(0, 0.3).logpdf(own).sum(-1)
        + stats.multivariate_normal(cov=covariance).logpdf(smooth)
        + stats.bernoulli(0.3).logpmf(edges).sum(-1)
        - active.sum(-1)
        + 0.5 * (active[..., 1:] * active[..., :-1]).sum(-1)
    )
    rows = stats.norm(beta + smooth + active + edges.sum(-1, keepdims=True), 2).logpdf(measured)
    assert_same_diagnostics(with_densities(idata, model), by_formula(idata, log_prior, rows))


def test_prior_and_posterior_are_plotted_from_reports_without_the_records(twins):
    model, _ = twins("ode")
    idata = as_posterior(model)
    idata["posterior"]["k"] = 0.37 * idata.posterior["k"] ** 0.02
    both = ppc.check(idata, model=model, cores=1).idata
    both.update(ppc.check(model, draws=200, random_seed=1, cores=1).idata)
    assert not [name for name in both.prior.data_vars if "@" in name]
    plotted = az.plot_prior_posterior(both, var_names=["k", "x"], backend="none").data
    for group in ("prior", "posterior"):
        k, x = (plotted[name].sel(group=group) for name in ("k", "x"))
        np.testing.assert_allclose(
            x.sel(subject=2, time=4), 20 * np.exp(-4 * k.sel(subject=2)), 1e-5
        )
    assert k.std() < 0.02 < plotted["k"].sel(group="prior").std()


def test_labels_of_rows_do_not_stop_a_summary_of_prior_draws(washout):
    prior = ppc.sample_prior_predictive(2000, ppc.read_petab(washout), random_seed=1, cores=1)
    table = az.summary(prior, ["k", "simulation"], group="prior", kind="stats", round_to=3)
    assert table["mean"]["k"] == pytest.approx(stats.loguniform(0.1, 1).mean(), abs=0.02)
