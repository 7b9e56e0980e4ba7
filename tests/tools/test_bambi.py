"""Bambi models under every verb, against closed forms."""

import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc

bmb = pytest.importorskip("bambi")
RUN = {"random_seed": 1, "cores": 1, "progressbar": False}


def normal(mu, sigma):
    return bmb.Prior("Normal", mu=mu, sigma=sigma)


def line(data, formula="y ~ dose", **options):
    """With centring, mu at a dose d is N(10, 2² + (d - 5)²)."""
    priors = {"Intercept": normal(10, 2), "dose": normal(0, 1), "sigma": 1}
    return bmb.Model(formula, data, priors=priors, **options)


def above(bound, dose):
    return stats.norm(10, np.hypot(2, np.asarray(dose) - 5)).sf(bound)


def notes(model):
    (block,) = ppc.sample_prior_predictive(1, model).constant_data.coords["Bambi@spec"].values
    return block


@pytest.mark.parametrize("built", [False, True])
def test_rows_follow_the_closed_form_and_the_model_is_left_alone(study, built):
    model = line(study)
    if built:
        model.build()
    before = str(model), model.backend, built and list(model.backend.model.named_vars)
    checks = [
        ppc.Plausible("mu", upper=13, by="dose"),
        ppc.Plausible("y", upper=13, where={"subject": 2, "dose": 8}),
        ppc.Plausible("Intercept_centered", upper=13),
        ppc.Plausible("Intercept", upper=13),
    ]
    with pm.Model() as enclosing:
        table = ppc.check(model, checks, draws=20_000, **RUN).table
    expected = [*above(13, [2, 4, 6, 8]), stats.norm(10, 14**0.5).sf(13), *above(13, [5, 0])]
    np.testing.assert_allclose(table.probability, expected, atol=0.01)
    assert (str(model), model.backend, built and list(model.backend.model.named_vars)) == before
    assert model.built == built
    assert not enclosing.named_vars


def test_without_centring_the_intercept_has_its_stated_prior(study):
    prior = ppc.sample_prior_predictive(4000, line(study, center_predictors=False), **RUN).prior
    assert "Intercept_centered" not in prior
    assert prior["Intercept"].std() == pytest.approx(2, abs=0.1)


def test_columns_of_every_kind_select_the_rows_that_were_kept(study, tmp_path):
    data = study.assign(y=study.y.mask(np.arange(24) % 5 == 0))
    model, kept = line(data, dropna=True), data[data.y.notna()]
    picks = {"arm": "low", "grade": "M", "score": 2, "remark": "v", "flag": True}
    picks["day"] = np.datetime64("2020-01-03")
    checks = [ppc.Plausible("y", upper=12, where={key: x}) for key, x in picks.items()]
    checks.append(ppc.Plausible("y", upper=12, by="score"))
    masks = [(kept[key] == x).fillna(False).to_numpy(bool) for key, x in picks.items()]
    ppc.check(model, checks, draws=300, **RUN).save(tmp_path / "report.nc")
    report = ppc.load(tmp_path / "report.nc")
    over = report["y"].values[0] > 12
    counts = report.table.violations.tolist()
    assert counts[:6] == [over[:, mask].any(1).sum() for mask in masks]
    levels = kept.score.fillna(0).to_numpy(int)
    assert sorted(counts[6:]) == sorted(over[:, levels == k].any(1).sum() for k in range(3))
    assert "5 of the data's 24 rows" in str(report)


def test_a_wide_table_keeps_the_columns_that_a_check_names(study):
    genes = study[["dose"] * 300].set_axis([f"gene{k}" for k in range(300)], axis=1)
    wide = study.reset_index(drop=True).join(genes.reset_index(drop=True))
    report = ppc.check(line(wide), ppc.Plausible("mu", 0, by="gene299"), draws=10, **RUN)
    assert len(report.table) == 4
    assert "gene200" not in report["mu"].coords


def test_group_effects_are_selected_by_what_is_constant_in_a_group(study):
    model = line(study, "y ~ dose + (1|subject)")
    checks = [
        ppc.Plausible("1|subject", upper=3, where=w) for w in ({"arm": "high"}, {"subject": 1})
    ]
    report = ppc.check(model, checks, draws=300, **RUN)
    over = report["1|subject"].values[0] > 3
    assert report.table.violations.tolist() == [over[:, 3:].any(1).sum(), over[:, 1].sum()]
    with pytest.raises(ValueError, match="'dose', which is not a dimension"):
        ppc.check(model, ppc.Plausible("1|subject", 0, by="dose"), **RUN)


def test_a_function_finds_a_column_that_is_also_a_coefficient_and_a_groups_label(study):
    def contrast(d):
        means = d.mu.groupby("arm").mean()
        return means.sel(arm="low", drop=True) - means.sel(arm="high", drop=True)

    model = line(study.assign(draw=1), "y ~ dose + arm + (1|subject)")
    report = ppc.check(model, ppc.Plausible(contrast, 0), draws=50, **RUN)
    mu = report["mu"].values
    np.testing.assert_allclose(report["contrast"], mu[..., :12].mean(-1) - mu[..., 12:].mean(-1))


def test_a_slice_of_interleaved_labels_is_refused(study):
    with pytest.raises(ValueError, match="'site', whose labels are interleaved"):
        ppc.check(line(study), ppc.Plausible("mu", 0, where={"site": slice("a", "b")}))


def test_formulas_that_drop_different_rows_are_refused(study):
    data = study.assign(dose=np.r_[np.nan, study.dose[1:]], age=np.r_[study.age[:-1], np.nan])
    with pytest.raises(ValueError, match="drop different rows"):
        ppc.check(bmb.Model(bmb.Formula("y ~ dose", "sigma ~ age"), data, dropna=True))


@pytest.mark.parametrize(
    "response", ["censored(y, status)", "truncated(y, 0.1)", "weighted(y, weight)"]
)
def test_a_response_is_not_cut_at_observed_values(study, response):
    check = ppc.Plausible("y", upper=13, where={"subject": 0, "dose": 4})
    report = ppc.check(line(study, f"{response} ~ dose", auto_scale=False), check, **RUN)
    assert report.table.probability.item() == pytest.approx(stats.norm(10, 6**0.5).sf(13), abs=0.02)


def test_a_binomial_response_is_a_count(study):
    model = bmb.Model("p(events, trials) ~ 1", study, "binomial", {"Intercept": normal(0, 1e-6)})
    check = ppc.Plausible("events", upper=6, where={"subject": 0, "dose": 2})
    table = ppc.check(model, [check, ppc.Plausible("p", 0.49, 0.51, by="arm")], **RUN).table
    np.testing.assert_allclose(table.probability, [stats.binom(9, 0.5).sf(6), 0, 0], atol=0.015)


def test_the_report_names_the_priors_that_were_scaled_to_the_data(study):
    model = bmb.Model("y ~ dose + age + (1|subject)", study, priors={"dose": normal(0, 1)})
    assert "Intercept, age, 1|subject_sigma, sigma were scaled to the observed" in notes(model)
    model.set_priors({"sigma": bmb.Prior("HalfNormal", sigma=1), "age": normal(0, 1)})
    assert "of Intercept, 1|subject_sigma were scaled to the observed values of y" in notes(model)
    assert "scaled" not in notes(line(study))
    logistic = notes(bmb.Model("cured ~ dose", study, "bernoulli"))
    assert "of dose were scaled to the spread of the predictors" in logistic
    assert "cured is 1 for no" in logistic


def test_potentials_act_on_the_variables_that_bambi_gives_them(study):
    model = line(study, potentials=[("Intercept", lambda x: pm.math.switch(x > 10, 0, -np.inf))])
    with pytest.raises(ValueError, match="pot_0"):
        ppc.check(model)
    model.build()
    with model.backend.model as inner:
        pm.Potential("rising", pm.math.switch(inner["dose"] > 0, 0, -np.inf))
        pm.Deterministic("ratio", inner["dose"] / inner["Intercept"])
    prior = ppc.sample_prior_predictive(2000, model, potentials="prior", **RUN).prior
    assert prior["Intercept_centered"].min() > 10
    assert prior["dose"].mean() == pytest.approx(stats.halfnorm.mean(), abs=0.05)
    np.testing.assert_allclose(prior["ratio"], prior["dose"] / prior["Intercept_centered"])
    with inner:
        pm.Normal("extra")
    with pytest.raises(ValueError, match="'extra' was added"):
        ppc.check(model)


def test_restrict_and_tail_probability(study):
    model, row = line(study), {"dose": 8}
    population = ppc.restrict(model, ppc.Plausible("mu", upper=10, where=row), **RUN)
    assert population.probability == pytest.approx(0.5, abs=0.04)
    rare = ppc.tail_probability(
        model, ppc.Plausible("mu", upper=28, where=row), precision=0.2, **RUN
    )
    assert rare.probability == pytest.approx(above(28, 8), rel=0.5)

    # At other doses the members keep their lines, though the predictors' mean moves.
    higher = line(study.assign(dose=study.dose + 10))
    again = ppc.check(population, model=higher, **RUN)
    expected = population["Intercept"].values + 12 * population["dose"].values
    np.testing.assert_allclose(again["mu"].values[..., 0], expected)


def test_calibrate_returns_a_bambi_model_and_the_lines_that_make_it(study):
    def written():
        spread = bmb.Prior("Normal", mu=0, sigma=bmb.Prior("HalfNormal", sigma=5))
        priors = {"Intercept": bmb.Prior("Normal", mu=10, tau=0.01), "1|subject": spread}
        return bmb.Model("y ~ dose + (1|subject)", study, priors=priors)

    model = written()
    checks = [
        ppc.Plausible("Intercept_centered", 8, 12, tolerate=0.1),
        ppc.Plausible("1|subject_sigma", upper=1, tolerate=0.1),
    ]
    fit = ppc.calibrate(model, checks, {"Intercept": ["sigma"], "1|subject_sigma": None}, **RUN)
    assert fit.ok
    exact = np.array([2, 1]) / stats.norm.isf(0.05)
    np.testing.assert_allclose(fit.changes.new.tolist(), exact, rtol=0.15)
    assert fit.changes.index.tolist() == [("Intercept", "sigma"), ("1|subject_sigma", "sigma")]
    assert str(model) == str(written())
    for text in str(fit).splitlines():
        if text.startswith("model.set_priors"):
            exec(text, {"model": model, "bmb": bmb})
    assert str(model) == str(fit.model) != str(written())
    with pytest.raises(ValueError, match=r"subject_offset', but the priors"):
        ppc.calibrate(model, checks, ["1|subject_offset"])


def test_bambis_own_prior_draws_are_audited(study):
    model = line(study, "y ~ dose + (dose|subject)")
    model.build()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pm, "sample_prior_predictive", ppc.sample_prior_predictive)
        draws = model.prior_predictive(50, random_seed=1)
    draws.attrs.clear()
    kept = draws.copy(deep=True)
    report = ppc.check(draws, ppc.Plausible("y", upper=12, by="arm"), model=model, **RUN)
    np.testing.assert_allclose(report["mu"], draws.prior["mu"])
    np.testing.assert_allclose(report["Intercept_centered"], draws.prior["Intercept"])
    over = draws.prior_predictive["y"].values[0].reshape(50, 2, 12) > 12
    assert sorted(report.table.violations) == sorted(over.any(2).sum(0))
    assert draws.identical(kept)


def test_bambi_is_not_imported_for_a_pymc_model():
    code = "import sys, ppc_bio as ppc; ppc.check, ppc.calibrate; assert 'bambi' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_slice_does_not_take_the_rows_for_the_order_of_levels(study):
    model = line(study.sort_values("grade", ascending=False))
    with pytest.raises(ValueError, match="ordered column 'grade'"):
        ppc.check(model, ppc.Plausible("mu", upper=12, where={"grade": slice("M", None)}))


def test_single_precision_labels(study):
    data = study.assign(tenth=(study.dose / 10).astype("float32"))
    report = ppc.check(line(data), ppc.Plausible("mu", upper=12, where={"tenth": 0.2}), **RUN)
    assert report.table.probability.item() == pytest.approx(above(12, 2), abs=0.025)


def test_notes_say_what_bambi_ignores_and_what_a_name_means(study):
    priors = {"1|subject": normal(3, bmb.Prior("HalfNormal", sigma=1))}
    slope = ppc.Plausible(lambda d: d.dose, upper=1, label="slope")
    for noncentered in (True, False):
        model = bmb.Model("y ~ dose + (1|subject)", study, priors=priors, noncentered=noncentered)
        text = " ".join(str(ppc.check(model, slope, draws=50, **RUN)).split())
        assert ("which Bambi ignores" in text) == noncentered
        assert "d['dose'] is the coefficient" in text


def test_a_report_is_checked_again_with_other_rows(study, tmp_path):
    first = ppc.check(line(study), ppc.Plausible("mu", upper=12, by="dose"), draws=200, **RUN)
    again = ppc.check(first.idata, ppc.Plausible("mu", upper=12, where={"dose": 2}), **RUN)
    assert again.table.violations.item() == first.table.violations.iloc[0]
    again.save(tmp_path / "again.nc")
    assert ppc.load(tmp_path / "again.nc").table.equals(again.table)
