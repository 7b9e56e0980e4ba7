"""Known causes, through `check`."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import stats

import ppc_bio as ppc
from ppc_bio import Plausible


def said(explanation):
    return " ".join(explanation.sentences)


def test_noise_is_blamed_when_no_parameter_is(check):
    with pm.Model() as model:
        level = pm.LogNormal("level", 0, 0.3)
        pm.Normal("y", level, 0.5 * level)
    why = check(model, [Plausible("y", lower=0)]).explain()
    assert why.rule is None
    assert why.ranking.role.tolist() == ["far from the bound"]
    assert "That leaves the observation noise in y." in said(why)


def test_pathway_contrast(check):
    with pm.Model() as model:
        beta = pm.Normal("b", 0, 0.8) + pm.Normal("u", 0, 0.3, shape=4)
        pm.Normal("D", beta.mean(), 0.25)
    report = check(model, [Plausible("D", -1, 1)])
    why = report.explain()
    assert why.ranking.index[0] == "b"
    assert why.ranking.when["b"] == "either extreme"
    thresholds = [condition.threshold for condition in why.rule.conditions]
    assert thresholds == pytest.approx([-1, 1], abs=0.2)
    prior, noise = report.variance.loc["D", ["prior", "noise"]]
    assert f"{prior:.3g} from the prior and {noise:.3g} from observation noise" in said(why)
    assert "go below -1" in said(why)
    assert "go above 1" in said(why)
    assert why.worst.value.abs().iloc[0] == abs(report["D"]).max()


def test_a_hyperparameter_takes_the_blame_for_its_subjects(check):
    with pm.Model(coords={"subject": range(300)}) as model:
        eta = pm.Normal("eta", 0, pm.HalfNormal("omega", 0.3), dims="subject")
        other = pm.Normal("eta_v", 0, 0.2, dims="subject")
        pm.Deterministic("k", pt.exp(eta - other), dims="subject")
    why = check(model, [Plausible("k", upper=5)]).explain()
    assert why.ranking.role.to_dict() == {
        "omega": "through eta",
        "eta": "cause",
        "eta_v": "within a subject",
    }
    assert "eta_v is in the bottom" in said(why)
    assert "No subject stands out" in said(why)


def test_twenty_thousand_genes(check):
    with pm.Model(coords={"gene": [f"g{i}" for i in range(20_000)]}) as model:
        beta = pm.Normal("beta", dims="gene")
        pm.Deterministic("marker", beta[17])
        pm.Deterministic("peak", beta.max())
    report = check(model, [Plausible("marker", upper=1), Plausible("peak", upper=4.2)], draws=600)
    one, any_one = report.explain("marker"), report.explain("peak")
    assert one.ranking.index.tolist() == ["beta[g17]"]
    assert one.rule.conditions[0].threshold == pytest.approx(1, abs=0.03)
    assert any_one.ranking.index.tolist() == ["beta"]
    assert str(any_one.rule) == "max(beta) > 4.2"


def test_small_parameters_use_the_draws_that_large_ones_lack(check):
    with pm.Model() as model:
        pm.Deterministic("y", pm.Normal("a") + 0 * pm.Normal("wide", shape=2000).sum())
    report = check(model, [Plausible("y", upper=1)], memory="2MB")
    assert report["wide"].sizes["draw"] < 200
    why = report.explain()
    assert str(why.rule) == "a > 1.0"
    assert why.rule.caught + why.rule.missed == pytest.approx(
        report.table.violations.iloc[0] / 3, abs=1
    )
    assert "draws were kept of wide" in said(why)


def test_rare_violations_are_weighted_back_to_the_prior(check):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a"), 0.2)
    report = check(model, [Plausible("y", upper=3)], draws=600_000, memory="2MB")
    rule = report.explain().rule
    assert rule.weighted
    joint = stats.multivariate_normal([0, 0], [[1, 1], [1, 1.04]], abseps=1e-9)
    threshold = rule.conditions[0].threshold
    truth = joint.cdf([-threshold, -3]) / stats.norm.sf(threshold)
    low, high = rule.precision_interval
    assert low <= truth <= high < rule.caught / (rule.caught + rule.false_alarms)


def test_draws_flagged_for_another_check_do_not_bias_a_row(check):
    with pm.Model() as model:
        a, b = pm.Uniform("a"), pm.Uniform("b")
        pm.Deterministic("y", a + 0 * b)
    checks = [Plausible("y", upper=0.9), Plausible("b", upper=0.995)]
    plane = check(model, checks, draws=200_000, memory="300kB").explain().plane
    assert (plane.values["b"][plane.outcome == "violating"] > 0.995).mean() < 0.02


def test_unknown_draws_are_neither_violating_nor_fine(check):
    with pm.Model() as model:
        a, gate = pm.Normal("a"), pm.Normal("gate")
        pm.Deterministic("y", a + 0 * pt.sqrt(gate + 0.5))
    report = check(model, [Plausible("y", upper=1)])
    why = report.explain()
    assert why.ranking.importance["gate"] == 0
    assert (str(why.rule), why.rule.precision) == ("a > 1.0", 1)
    assert why.rule.unknown > 0
    assert why.rule.precision_interval[0] < stats.norm.cdf(0.5) + 0.05
    assert why.plane.totals["unknown"] == report.table.unknown.iloc[0]
    assert str(report.explain("failures").rule) == "gate < -0.50"


def test_count_overflow(check):
    with pm.Model() as model:
        pm.Normal("idle")
        pm.Poisson("n", pt.exp(pm.Normal("log_mean", 0, 20)))
    why = check(model).explain()
    assert why.ranking.role.to_dict() == {"log_mean": "cause", "idle": "not upstream"}
    assert why.rule.conditions[0].threshold == pytest.approx(np.log(2.0**63), abs=1)


def test_without_a_model_consequences_are_set_aside(check):
    kin, kout, idle = np.random.default_rng(0).lognormal(size=(3, 1, 4000))
    draws = {"ss": kin / kout, "y": 2 * kin / kout, "log_y": np.log(2 * kin / kout)}
    draws |= {"half_life": np.log(2) / kout, "kin": kin, "kout": kout, "idle": idle}
    prior = xr.Dataset({name: (("chain", "draw"), values) for name, values in draws.items()})
    why = check(xr.DataTree.from_dict({"prior": prior}), [Plausible("y", upper=10)]).explain()
    assert str(why.rule) == "kin / kout > 5.0"
    assert why.ranking.role.to_dict() == {
        "kin": "cause",
        "kout": "cause",
        "half_life": "same as kout",
        "idle": "no effect found",
        "ss": "derived",
        "log_y": "derived",
    }
    assert "without their model" in said(why)


def test_places_follow_where_and_by(check):
    with pm.Model(coords={"organ": ["gut", "liver", "brain"], "sex": ["f", "m"]}) as model:
        offsets = np.array([[0, 0], [1, 2], [9, 9]])
        pm.Deterministic("y", pm.Normal("a") + offsets, dims=("organ", "sex"))
    limits = {"upper": 3, "where": {"organ": ["gut", "liver"]}}
    report = check(model, [Plausible("y", **limits), Plausible("y", **limits, by="sex")])
    pooled, female = report.explain(0), report.explain(1)
    shares = pooled.places.set_index("label").share
    assert set(shares.index) == {"gut", "liver", "f", "m"}
    assert shares["liver"] == shares["m"] == 1
    assert shares["f"] == pytest.approx(stats.norm.sf(2) / stats.norm.sf(1), abs=0.05)
    assert "gather in organ=liver (100%)" in said(pooled)
    assert set(female.worst.sex) == {"f"}
    assert female.worst.value.to_numpy() == pytest.approx(female.worst.a + 1)


def test_a_function_of_the_draws(check):
    with pm.Model(coords={"gene": list("abcd")}) as model:
        pm.Normal("beta", dims="gene")
    contrast = Plausible(lambda d: d.beta.sel(gene=["b", "c"]) - d.beta.sel(gene="a"), upper=9.0)
    part = Plausible(lambda d: 2 * d.beta.sel(gene=["c"]), upper=3)
    why = check(model, [contrast, part]).explain()
    assert str(why.rule) == "beta[c] > 1.5"
    assert set(why.worst.gene) == {"c"}


def test_a_block_with_fixed_probabilities_has_only_itself_to_blame(check):
    network = ppc.Network({"source": list("aabc"), "target": list("bccd")})
    with pm.Model() as model:
        ppc.Edges("edges", network, p=0.3)
    why = check(model, [Plausible("edges.count", upper=2)]).explain()
    assert why.rule is None
    assert "the randomness of edges itself" in said(why)
