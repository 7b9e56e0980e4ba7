"""Posteriors of Bambi models, against Bambi's own `predict`."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc

bmb = pytest.importorskip("bambi")
RUN = {"random_seed": 1, "cores": 1, "progressbar": False}
SHORT = {
    "draws": 20,
    "tune": 5,
    "chains": 1,
    "nuts": {"max_treedepth": 3, "early_max_treedepth": 3},
    "compile_kwargs": {"mode": "FAST_COMPILE"},
    "compute_convergence_checks": False,
    **RUN,
}


def predicted(model, idata, name, **options):
    return model.predict(idata, inplace=False, **options).posterior[name]


@pytest.fixture(scope="module")
def fitted(study):
    model = bmb.Model("y ~ dose + site + offset(weight) + (site|subject)", study)
    return model, model.fit(**SHORT)


def test_a_fit_is_checked_as_predict_sees_it(fitted, study):
    model, idata = fitted
    kept, mu = idata.copy(deep=True), predicted(model, idata, "mu")
    bound = float(mu.max("__obs__").median())
    checks = [ppc.Plausible("mu", upper=bound, where={"arm": arm}) for arm in ("low", "high")]
    for given in (model, bmb.Model(model.formula, study)):
        report = ppc.check(idata, checks, model=given, **RUN)
        np.testing.assert_allclose(report["mu"], mu)
        np.testing.assert_allclose(report["Intercept"], idata.posterior["Intercept"])
        over = (mu.values[0] > bound).reshape(20, 2, 12)
        assert report.table.violations.tolist() == over.any(2).sum(0).tolist()
        noise = (report["y"] - report["mu"]) / report["sigma"]
        assert float(noise.std()) == pytest.approx(1, abs=0.1)
        assert "new scenario" not in str(report)
    np.testing.assert_allclose(ppc.check(report, model=model, **RUN)["mu"], mu)
    assert idata.identical(kept)


def test_what_else_the_tree_holds_makes_no_difference(fitted, study):
    model, idata = fitted
    mixed = model.predict(idata, "response", data=study.head(3), inplace=False)
    mixed.update(ppc.sample_prior_predictive(5, model, **RUN))
    report = ppc.check(mixed, model=model, group="posterior", **RUN)
    np.testing.assert_allclose(report["mu"], predicted(model, idata, "mu"))


def test_other_data_are_a_new_scenario(fitted, study):
    model, idata = fitted
    doubled = study.assign(dose=2 * study.dose)
    report = ppc.check(idata, model=bmb.Model(model.formula, doubled), **RUN)
    np.testing.assert_allclose(report["mu"], predicted(model, idata, "mu", data=doubled))
    assert "new scenario" in str(report)
    assert report.observed.empty
    renamed = bmb.Model(model.formula, study.assign(site=study.site.replace("c", "d")))
    with pytest.raises(ValueError, match="levels of 'site'"):
        ppc.check(idata, model=renamed)


def test_a_transform_that_learns_from_the_data_allows_no_other_data(study):
    model = bmb.Model("y ~ I(scale(dose) ** 2)", study)
    idata = model.fit(**SHORT)
    mu = predicted(model, idata, "mu")
    np.testing.assert_allclose(ppc.check(idata, model=model, **RUN)["mu"], mu)
    # Twice the dose gives the same design, and so the same density.
    doubled = bmb.Model(model.formula, study.assign(dose=2 * study.dose))
    with pytest.raises(ValueError, match=r"meaning of scale\(dose\) depends"):
        ppc.check(idata, model=doubled)
    idata["fitted_data"] = study.to_xarray()
    report = ppc.check(idata, model=bmb.Model(model.formula, study), **RUN)
    np.testing.assert_allclose(report["mu"], mu)
    for other in (doubled, bmb.Model(model.formula, study.assign(dose=study.age))):
        with pytest.raises(ValueError, match=r"meaning of scale\(dose\) depends"):
            ppc.check(idata, model=other)


def test_the_inner_model_cannot_take_a_fit(fitted):
    model, idata = fitted
    with pytest.raises(ValueError, match="Give the Bambi model itself"):
        ppc.check(idata, model=model.backend.model)


def test_group_effects_are_redrawn_by_their_own_names(fitted, study):
    model, idata = fitted
    others = bmb.Model(model.formula, study.assign(subject=study.subject + 10))
    report = ppc.check(idata, model=others, redraw=["1|subject", "site|subject"], **RUN)
    scores = report["1|subject"].values / idata.posterior["1|subject_sigma"].values[..., None]
    assert scores.std() == pytest.approx(1, abs=0.2)
    np.testing.assert_allclose(report["Intercept"], idata.posterior["Intercept"])


def test_a_trace_of_the_inner_model_has_the_centred_intercept(study):
    model = bmb.Model("y ~ dose", study)
    model.build()
    idata = pm.sample(model=model.backend.model, nuts_sampler="pymc", **SHORT)
    idata["fitted_data"] = study.to_xarray()
    report = ppc.check(idata, model=model, **RUN)
    np.testing.assert_allclose(report["mu"], idata.posterior["mu"])
    assert "new scenario" not in str(report)
    with pytest.raises(ValueError, match="meaning of Intercept depends"):
        ppc.check(idata, model=bmb.Model("y ~ dose", study.assign(dose=study.age)))
    idata["posterior"].attrs = {}
    with pytest.raises(ValueError, match="lost their attributes"):
        ppc.check(idata, model=model)


@pytest.mark.filterwarnings("ignore:The intercept is omitted")
@pytest.mark.parametrize(
    ("formulas", "family"),
    [
        (["y ~ 1"], "gaussian"),
        (["y ~ dose * site", "sigma ~ age + (1|site)"], "gaussian"),
        (["site ~ dose + grade + cured + (1|subject)"], "categorical"),
        (["grade ~ dose"], "cumulative"),
        (["grade ~ dose"], "sratio"),
        (["p(events, trials) ~ dose + (dose|subject)"], "binomial"),
        (["censored(y, status) ~ dose"], "lognormal"),
    ],
)
def test_every_parameter_of_the_likelihood_is_that_of_predict(study, formulas, family):
    model = bmb.Model(bmb.Formula(*formulas), study, family)
    model.build()
    # Any values will do for a fit, so prior draws go through Bambi's own last step of one.
    inner = model.backend.model
    names = [x.name for x in inner.unobserved_RVs if x.name not in model.conditional_parameters]
    prior = ppc.sample_prior_predictive(10, inner, names, **RUN).prior.to_dataset()
    idata = model.backend._clean_results(xr.DataTree.from_dict({"posterior": prior}), True, False)
    report = ppc.check(idata, model=model, **RUN)
    for name in model.conditional_parameters:
        expected = predicted(model, idata, name)
        np.testing.assert_allclose(report[name], expected.transpose(*report[name].dims), atol=1e-9)
