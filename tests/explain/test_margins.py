"""Causes that only the margin shows, and those that it must not invent."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.blocks import Draws
from ppc_bio.diagnostics import CheckSet
from ppc_bio.explain._row_values import RowValues


def said(explanation):
    return " ".join(explanation.sentences)


def normals(seed, draws=2000):
    return dict(zip("abc", np.random.default_rng(seed).normal(size=(3, draws)), strict=True))


@pytest.fixture(scope="module")
def genes():
    with pm.Model(coords={"gene": range(2000)}) as model:
        sd, batch = pm.LogNormal("sd", np.log(2), 0.25), pm.Normal("batch", 0, 0.01)
        pm.Deterministic("lfc", batch + sd * pm.Normal("z", dims="gene"), dims="gene")
    return model


def test_one_sd_is_named_where_every_draw_violates(check, genes):
    report = check(genes, [Plausible("lfc", -3, 3)], draws=500)
    assert report.table.violations.iloc[0] == 500
    why = report.explain()
    assert why.ranking.loc["sd", ["role", "when"]].tolist() == ["cause", "high"]
    assert why.ranking.importance["sd"] > 0.7
    assert why.ranking.role["batch"] == "no effect found"
    assert why.rule is None
    assert "units" not in said(why)
    reach = abs(report["lfc"]).max("gene").values.ravel()
    assert f"the mildest misses the range by {reach.min() - 3:.3g}" in said(why)
    assert (
        pytest.approx(np.array([report["sd"].values.ravel(), 3 - reach]))
        == why.plane.values.to_numpy().T
    )
    assert report.plot(kind="cause", backend="none") is not None


def test_two_sides_that_violate_only_together_are_explained_together(check, genes):
    why = check(genes, [Plausible("lfc", -3, 3, allow={"gene": 0.1})], draws=300).explain()
    assert why.sides.empty
    (condition,) = why.rule.conditions[:1]
    assert condition.term == "sd"
    assert condition.threshold == pytest.approx(3 / stats.norm.isf(0.05), abs=0.06)


def test_a_vague_logistic_prior_has_the_same_causes_for_every_seed(check):
    dose, site = np.linspace(-2.3, 2.3, 30), np.arange(30) % 6
    with pm.Model() as model:
        effect = pm.Normal("effect", 0, pm.HalfNormal("site_sd", 1), shape=6)
        logit = pm.Normal("intercept", 0, 10) + pm.Normal("slope", 0, 10) * dose + effect[site]
        pm.Deterministic("p", pm.math.sigmoid(logit))
    for seed in range(5):
        why = check(model, [Plausible("p", 0.01, 0.99)], draws=1000, random_seed=seed).explain()
        assert set(why.ranking.index[why.ranking.role == "cause"]) == {"intercept", "slope"}
        assert why.sides.when.to_dict() == {
            ("below", "intercept"): "low",
            ("above", "intercept"): "high",
            ("below", "slope"): "either extreme",
            ("above", "slope"): "either extreme",
        }


def test_each_side_has_its_own_causes(check):
    with pm.Model() as model:
        pm.Deterministic("y", pt.stack([pm.Normal("a") - 9, pm.Normal("b") + 9]))
    why = check(model, [Plausible("y", -10, 11)]).explain()
    assert why.sides.when.to_dict() == {("below", "a"): "low", ("above", "b"): "high"}
    assert why.sides.importance.to_numpy() == pytest.approx(1, abs=0.1)
    shares = stats.norm.sf([1, 2]) / stats.norm.sf([1, 2]).sum()
    assert why.ranking.importance.to_numpy() == pytest.approx(shares, abs=0.06)
    assert str(why.rule) == "a < -1.0 or b > 2.0"


def test_causes_that_cannot_be_told_apart_are_said_to_be(check):
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Deterministic("even", a + b)
        pm.Deterministic("uneven", a + 0.4 * b)
    report = check(model, [Plausible("even", upper=2), Plausible("uneven", upper=2)], draws=2000)
    assert "cannot tell which of" in said(report.explain("even"))
    assert "cannot tell which of" not in said(report.explain("uneven"))


def test_importance_is_the_sobol_index_of_the_score_whatever_the_tails(fit):
    # Half of the draws violate, so the score is a standard normal clipped at ±1.
    draws = normals(0, 6000)
    ranking, _ = fit(draws, np.sinh(9 * (0.8 * draws["a"] + 0.6 * draws["b"])))
    noise = stats.norm.ppf((np.arange(500) + 0.5) / 500)

    def first_order(weight):
        def squared_mean(x):
            return np.clip(weight * x + np.sqrt(1 - weight**2) * noise, -1, 1).mean() ** 2

        total = integrate.quad(lambda x: squared_mean(x) * stats.norm.pdf(x), -6, 6, epsabs=1e-4)
        return total[0] / np.square(noise.clip(-1, 1)).mean()

    alone = np.array([first_order(0.8), first_order(0.6)])
    assert ranking.alone[["a", "b"]].to_numpy() == pytest.approx(alone, abs=0.05)
    assert ranking.importance[["a", "b"]].to_numpy() == pytest.approx(1 - alone[::-1], abs=0.05)


@pytest.mark.parametrize(
    "margin",
    [
        lambda a, b: np.exp(b) * (1.5 - a),
        lambda a, b: np.exp(b) * (2.3 - a),
        lambda a, b: np.exp(b) * (-2 - a),
        lambda a, b: np.where(a > 1.5, -1, np.exp(b)),
    ],
)
def test_what_takes_no_draw_across_the_bound_is_no_cause(fit, margin):
    draws = normals(1)
    ranking, rule = fit(draws, margin(draws["a"], draws["b"]))
    assert ranking.role[["a", "b"]].tolist() == ["cause", "far from the bound"]
    assert ranking.importance["a"] > 0.7
    assert [condition.term for condition in rule.conditions] == ["a"]


@pytest.mark.parametrize("seed", range(3))
def test_a_few_violations_give_both_suspects_and_clear_nobody(fit, seed):
    draws = normals(seed)
    total = draws["a"] + 0.5 * draws["b"]
    ranking, rule = fit(draws, np.sort(total)[-4] - total)
    assert ranking.role.to_dict() == {"a": "suspect", "b": "suspect", "c": "too few draws"}
    assert rule is None


def test_no_effect_is_found_only_where_one_would_have_shown(fit):
    for size, role in [(400, "too few draws"), (6000, "no effect found")]:
        draws, noise = normals(0, size), np.random.default_rng(9).normal(size=size)
        ranking, _ = fit(draws, 2 - draws["a"] - noise)
        assert ranking.role[["a", "b"]].tolist() == ["cause", role]


def test_a_precision_matrix_never_has_both_of_its_causes_cleared(check):
    rows, columns = np.triu_indices(30, 1)

    def model(sd):
        with pm.Model() as model:
            weights = pm.Bernoulli("edge", 0.1, shape=435) * pm.Normal("weight", 0, sd, shape=435)
            upper = pt.zeros((30, 30))[rows, columns].set(weights)
            pm.MvNormal("x", 0, tau=(precision := upper + upper.T + pt.eye(30)))
            pm.Deterministic("least", pt.linalg.eigh(precision)[0][0])
        return model

    report = check(model(0.2), [Plausible("least", lower=0)], draws=1000)
    assert report.explain("failures").ranking.role[["edge", "weight"]].eq("too few draws").all()
    ranking = report.explain("least").ranking
    assert ranking.when["edge"] == "sum(edge) high"
    assert ranking.role["weight"] != "no effect found"


def test_a_boolean_function_is_explained_by_its_verdicts(check):
    with pm.Model() as model:
        pm.Deterministic("y", pm.Normal("a") + 0 * pm.Normal("b"))
    checks = [Plausible(lambda d, at=at: d.y < at, lower=1, label=str(at)) for at in (1, -9)]
    report = check(model, checks, draws=1000)
    assert report.explain("1").ranking.role.to_dict() == {"a": "cause", "b": "no effect found"}
    assert set(report.explain("-9").ranking.role) == {"nothing to compare"}


def test_margins_of_kept_draws_are_those_of_the_check(check):
    coords = {"subject": range(10), "arm": ["low", "high"]}
    with pm.Model(coords=coords) as model:
        pm.Data("site", np.arange(10) // 2, dims="subject")
        pm.Normal("y", dims=("subject", "arm"))
        ppc.ODE(
            "ode",
            lambda t, y, p: {"A": -p.k * y.A},
            initial={"A": 0},
            params={"k": pm.LogNormal("k", 0, 0.5, dims="subject")},
            doses=[ppc.Dose("A", 10, time=0.5)],
            times=[0, 1, 2, 3],
            dims="subject",
        )
    checks = [
        Plausible("y", -1, 2),
        Plausible("y", -1, 1, by="arm", allow={"subject": 0.3}),
        Plausible("y", upper=0.5, where={"site": [0, 2, 3]}, allow={"site": 0.4}),
        Plausible("A", 0.5, 9, where={"time": slice(0.7, 2.5)}, allow={"subject": 0.2}),
        Plausible("A", upper=2, allow={"time": 0.3}, by="site"),
    ]
    results = check(model, checks, draws=60)._results
    draws = Draws(results.schema, results.whole_draws().batch)
    check_set = CheckSet(checks, draws)
    for row in results.rows:
        expected = check_set.margins(draws, check_set.checks[row.index])
        found = RowValues(results, row).margins(np.arange(60))
        assert np.array(found) == pytest.approx(np.array(expected)[..., row.position], abs=1e-6)


def test_a_bound_that_no_draw_violates_gives_no_cause(check):
    with pm.Model() as model:
        pm.Deterministic("y", pt.stack([pm.Uniform("a"), pm.Normal("b") + 9]))
    why = check(model, [Plausible("y", 0, 11.5)], draws=1000).explain()
    assert why.sides.index.tolist() == [("above", "b")]
    assert why.ranking.role["a"] in ("no effect found", "too few draws")


def test_margins_come_from_the_few_kept_draws_of_a_large_quantity(check, genes):
    report = check(genes, [Plausible("lfc", -3, 3)], draws=600, memory="4MB")
    assert report["lfc"].sizes["draw"] < 150
    assert report.explain().ranking.loc["sd", ["role", "when"]].tolist() == ["cause", "high"]


def test_sides_are_those_of_the_table_where_draws_violate_both(check):
    with pm.Model(coords={"gene": range(20)}) as model:
        pm.Deterministic("y", pm.Normal("z", dims="gene"), dims="gene")
    checks = [Plausible("y", -1.5, 2), Plausible("y", -1, 1, allow={"gene": 0.2})]
    report = check(model, checks, draws=500)
    for at, row in enumerate(report.table.itertuples()):
        text = said(report.explain(at))
        for side in ("below", "above"):
            share = 100 * getattr(row, side) / row.violations
            assert f"{share:.3g}% of the violating draws go {side}" in text
    lowest = report["y"].min("gene").values
    typical = np.quantile(lowest[lowest < -1.5], 0.5, method="nearest")
    assert f"below -1.5, typically to {typical:.3g}" in said(report.explain(0))


def test_exchangeable_genes_are_alike_and_extreme_at_both_ends(check, genes):
    text = said(check(genes, [Plausible("lfc", -0.6, 0.6)], draws=300).explain())
    assert "No gene stands out" in text
    assert "z is in the most extreme" in text
    assert "out of range in 1,5" in text


@pytest.mark.parametrize("seed", range(3))
def test_a_cause_is_described_by_its_own_push_and_not_by_its_company(fit, seed):
    a, noise = np.random.default_rng(seed).normal(size=(2, 1000))
    b = 0.9 * a + 0.44 * noise
    margin = 1 - a + 0.5 * b
    assert b[margin < 0].mean() > 1
    assert fit({"a": a, "b": b}, margin)[0].when.to_dict() == {"a": "high", "b": "low"}


def test_a_vector_of_many_small_effects_is_not_cleared(fit):
    random = np.random.default_rng(1)
    a, weights = random.normal(size=3000), random.normal(size=(3000, 300))
    score = weights @ np.resize([1, -1], 300) / np.sqrt(300)
    ranking, _ = fit({"a": a, "weights": weights}, 2 - 1.7 * a - score)
    assert ranking.role.to_dict() == {"a": "cause", "weights": "too few draws"}


def test_an_aggregate_that_only_follows_the_sd_is_given_no_direction(check):
    with pm.Model() as model:
        effect = pm.Normal("effect", 0, pm.HalfNormal("sd", 2), shape=500)
        pm.Deterministic("y", (effect + pm.Normal("base", shape=500)).max())
        pm.Normal("seen", model["y"], 0.3)
    for seed in range(6):
        why = check(model, [Plausible("seen", upper=3)], draws=400, random_seed=seed).explain()
        assert why.ranking.index[0] == "sd"
        assert "min(effect) is" not in said(why)
        assert why.ranking.role["base"] != "no effect found"


def test_elements_to_blame_are_not_blamed_again_as_a_whole(check):
    with pm.Model(coords={"pk": ["CL", "V", "ka"], "subject": range(30)}) as model:
        chol, *_ = pm.LKJCholeskyCov("omega", n=3, eta=2, sd_dist=pm.HalfNormal.dist(0.6))
        eta = pm.MvNormal("eta", np.zeros(3), chol=chol, dims=("subject", "pk"))
        pm.Deterministic("k", pt.exp(eta[:, 0] - eta[:, 1]), dims="subject")
    ranking = check(model, [Plausible("k", 0.1, 10)], draws=2000).explain().ranking
    sds = {name for name in ranking.index if name.startswith("omega_stds")}
    assert sds == {"omega_stds[CL]", "omega_stds[V]"}


def test_one_category_is_one_condition(fit):
    random = np.random.default_rng(1)
    category, c = random.integers(4, size=4000), random.normal(size=4000)
    _, rule = fit({"category": category, "c": c}, 3 - c - 3 * (category == 2))
    assert set(map(str, rule.conditions)) == {"category == 2", "c > 0.0"}


def test_failures_point_to_the_priors_before_the_units(check):
    with pm.Model() as model:
        pm.Deterministic("always", pt.sqrt(pm.Normal("a", -9)))
    text = said(check(model, [], draws=200).explain())
    assert "Suspect the prior of a, and then" in text
    assert "check the number behind it" in text
    with pm.Model() as model:
        pm.Deterministic("mostly", pt.sqrt(pm.Normal("a", stats.norm.ppf(0.007))))
    why = check(model, [], draws=5000).explain()
    assert why.ranking.role["a"] == "cause"
    assert "Nearly every draw fails" in said(why)
    assert "units" not in said(why)


def test_what_the_direct_causes_clear_is_not_blamed_beside_their_hyperparameters(check):
    with pm.Model() as model:
        effect = pm.Normal("effect", 0, pm.HalfNormal("sd"), shape=50)
        others = [pm.Normal(f"other{at}") for at in range(20)]
        pm.Deterministic("y", effect.max() + 1e-9 * sum(others))
    report = check(model, [Plausible("y", upper=at) for at in (1, 2, 3, 4)], draws=300)
    for row in range(4):
        ranking = report.explain(row).ranking
        assert set(ranking.index[ranking.importance > 0]) == {"sd", "effect"}
