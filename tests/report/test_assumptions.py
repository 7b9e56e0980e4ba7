"""What a page says was assumed, for every kind of result."""

import hashlib
import html
import re
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

import ppc_bio as ppc
from ppc_bio.report._assumptions import assumptions
from ppc_bio.sampling import with_hyperparameters

GMT = "P\t\ta\tb\nQ\t\tb\tc\n"
SMALL = ppc.Plausible("x", -1, 1, tolerate=0.05, rationale="<script>why</script>")


def facts(report):
    """The text of each row, by its name."""
    groups = (
        rows for topic in assumptions({"": report._results}).values() for rows in topic.values()
    )
    return {name: versions[0][1].text for rows in groups for name, versions in rows.items()}


@pytest.fixture
def words(tmp_path):
    def written(result, **options):
        result.to_html(tmp_path / "page.html", **options)
        page = (tmp_path / "page.html").read_text("utf-8")
        assert "<script" not in page
        assert str(tmp_path) not in page
        assert set(re.findall(r'(?:src|href)="([^",]*)', page)) <= {"data:image/png;base64"}
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())

    return written


@pytest.fixture
def model():
    with pm.Model() as model:
        x = pm.Normal("x", 0, tau=0.25)
        pm.Normal("y", x, 1, observed=[0.123, 0.456])
    return model


def test_a_saved_report_says_all_that_was_assumed(tmp_path, words):
    (tmp_path / "sets.gmt").write_text(GMT)
    sets, limit = ppc.read_gene_sets(tmp_path / "sets.gmt").restrict(["b", "c"]), 3

    def decay(t, y, p):
        return {"A": -p.k * y.A}  # </code><script>

    with pm.Model() as model:
        rate = pm.Deterministic("rate", pm.Data("size", 2.5) * pm.Gamma("k", mu=1, sigma=0.3))
        doses = [ppc.Dose("A", 5, every=2, count=3)]
        ppc.ODE("pk", decay, initial={"A": 0}, params={"k": rate}, times=[0, 6], doses=doses)
        ppc.PathwayEffects("beta", sets, 0.8, overlap="mean")
        pm.Potential("cap", pm.math.switch(rate < 9, 0, -np.inf))
    checks = [ppc.Plausible(lambda d: d.rate / limit, lower=0)]
    report = ppc.check(model, checks, draws=50, random_seed=1, potentials="prior")
    report.save(tmp_path / "report.nc")
    found = facts(loaded := ppc.load(tmp_path / "report.nc"))
    assert found == facts(report)
    assert (
        found.items()
        >= {
            "k": "Gamma(mu=1, sigma=0.3)",
            "rate": "size * k",
            "size": "2.5",
            "cap": "switch(rate < 9, 0, -inf)",
            "params": '{"k": rate}',
            "doses": '[Dose(state="A", amount=5, every=2, count=3)]',
            "States": "A",
            "overlap": '"mean"',
            "Source of lambda": "lambda d: d.rate / limit",
            "Values in lambda": "limit = 3",
            "sets.gmt": hashlib.sha256(GMT.encode()).hexdigest(),
        }.items()
    )
    assert "rtol 1e-06" in found["Solver"]
    assert 'Changed since reading by restrict(genes=["b", "c"])' in found["GeneSets"]
    assert '{"A": -p.k * y.A} # </code><script>' in words(loaded)


def test_a_block_says_when_its_variables_were_changed_after_the_call():
    with pm.Model() as model:
        ppc.PathwayEffects("beta", ppc.GeneSets({"P": ["a", "b"]}), 0.8, 0.3)
    narrower = with_hyperparameters(model, {("beta_shared", "sigma"): 0.5})
    before, after = (facts(ppc.check(each, draws=9)) for each in (model, narrower))
    assert not [name for name in before if "changed" in name]
    assert [name for name in after if "changed" in name] == ["beta_shared has changed"]
    assert after["beta_shared has changed"].endswith("it is Normal(mu=0, sigma=0.5).")
    fixed = facts(ppc.check(pm.do(model, {"beta_shared": [1.0]}), draws=9))
    assert fixed["beta_shared has changed"].endswith("a fixed value.")
    fixed = facts(ppc.check(pm.do(model, {"beta": [0.0, 1.0]}), draws=9))
    assert fixed["beta has changed"].endswith("a fixed value.")


def test_only_a_variable_with_data_is_called_an_observation(model):
    with model:
        pm.Gamma("last", mu=2, sigma=pm.math.exp(model["x"]))
    topics = assumptions({"": ppc.check(model, draws=9)._results})
    assert list(topics["Priors"][""]) == ["x", "last"]
    assert list(topics["Observations"][""]) == ["y"]


def test_a_model_given_beside_existing_draws_is_not_said_to_have_made_them(model):
    draws = ppc.sample_prior_predictive(9, model=model, random_seed=1)
    with pm.Model() as other:
        pm.Normal("y", pm.Normal("x", 50, 0.1), 1, observed=[0.123, 0.456])
    report = ppc.check(draws, model=other)
    for each in (report, ppc.check(report.idata)):
        assert "cannot tell whether they came from these priors" in facts(each)["Source"]
    assert "without their model" in facts(ppc.check(draws))["Source"]
    assert "Source" not in facts(ppc.check(model, draws=9))


def test_the_functions_behind_a_prior_are_given_and_its_own_name_is_not_believed():
    width = 7

    @pytensor.wrap_py([pt.dscalar], [pt.dscalar])
    def doubled(x):
        return np.asarray(2 * x)

    def spread(m, rng, size):
        return rng.normal(m, width, size)

    def shifted(m, size):
        return pm.Exponential.dist(2, size=size) + m

    def drift(x, k):
        return -k * x, 0.3

    with pm.Model() as model:
        a = pm.CustomDist("a", 1.0, random=spread, class_name="Normal")
        pm.Censored("b", pm.CustomDist.dist(a, dist=shifted, class_name="Mine"), None, 9)
        pm.EulerMaruyama("c", 0.1, drift, (a,), init_dist=pm.Normal.dist(), steps=2)
        pm.Deterministic("d", doubled(a))
    found = facts(ppc.check(model, draws=9))
    assert found["a"] == "CustomDist(1, random=spread)"
    assert found["b"] == "Censored(CustomDist(Exponential#1(lam=2) + a), upper=9)"
    assert found["c"].endswith("sde_pars=[a], dt=0.1, sde_fn=drift)")
    assert found["d"] == "doubled(a)"
    assert found["Values in spread"] == "width = 7"
    assert "-k * x, 0.3" in found["Source of drift"]
    assert "2 * x" in found["Source of doubled"]


def test_long_arrays_with_one_range_and_mean_are_told_apart():
    def checked(order):
        with pm.Model() as model:
            pm.Normal("x", np.arange(30)[::order] ** 2)
        return ppc.check(model, draws=9)._results

    versions = assumptions({"up": checked(1), "down": checked(-1), "again": checked(1)})
    assert [labels for labels, _ in versions["Priors"][""]["x"]] == ["up, again", "down"]


def test_the_data_are_on_a_priors_page_only_when_asked(model, words):
    data = np.array([0.123, 0.456])
    with model:
        pm.Deterministic("residual", (data - model["x"]) * pm.Data("copy", data))
    check = ppc.Plausible(lambda d: d.x - data.mean(), upper=9)
    report = ppc.check(model, check, draws=50, random_seed=1)
    assert "0.123" not in words(report)
    assert facts(report)["residual"] == "(<same values as the data of y> - x) * copy"
    assert re.search(r"The prior beside the data.*0\.123", words(report, observed=True))


def test_a_posteriors_page_says_so_and_shows_the_data(model, words):
    fit = az.from_dict({"posterior": {"x": np.random.default_rng(1).normal(0, 0.2, (4, 200))}})
    report = ppc.check(fit, [SMALL], model=model, random_seed=1)
    findings, _, assumed = words(report).partition("What was assumed")
    assert re.search(r"Posterior predictive check.*The posterior beside the data.*0\.123", findings)
    assert not re.search(r"\b[Pp]rior\b", findings + report._repr_html_())
    assert "Normal(mu=0, tau=0.25)" in assumed
    assert "0.123" not in words(report, observed=False)


def test_a_calibration_and_a_comparison_mark_what_differs(model, words):
    fit = ppc.calibrate(model, [SMALL], {"x": "sigma"}, random_seed=1, progressbar=False)
    sigma = fit.changes.new.item()
    differing = f"x old Normal(mu=0, tau=0.25) new Normal(mu=0, sigma={sigma}) Observations y"
    text = words(fit)
    assert f'x = pm.Normal("x", mu=0, sigma={sigma})' in text
    for page in (text, words(ppc.compare({"old": fit.before, "new": fit.report}))):
        assert differing in page
        assert page.count("Normal(mu=x, sigma=1)") == 1
        assert "<script>why</script>" in page


def test_a_restriction_and_a_tail_have_pages(model, words):
    options = {"random_seed": 1, "progressbar": False}
    restricted = ppc.restrict(model, [ppc.Plausible("x", lower=0)], draws=100, **options)
    never = ppc.Plausible(lambda d: d.x * 0, upper=1)
    nothing = ppc.tail_probability(model, never, max_evaluations=20_000, **options)
    for result, expected in (
        (restricted, "What the subset implies"),
        (nothing, "lambda d: d.x * 0"),
    ):
        text = words(result)
        assert str(result).splitlines()[0] in text
        assert expected in text
        assert f"Draws {result._results.record.evaluations:,} of the model" in text
        assert "Normal(mu=0, tau=0.25)" in text


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_earlier_formats_show_what_they_hold(version):
    report = ppc.load(Path(__file__).parent / "saved" / f"format{version}.nc")
    found, run = facts(report), report._results.run
    assert all(found[name] == run.variables[name].formula for name in run.parameters)
    assert found["Seed"] == str(run.seed)
