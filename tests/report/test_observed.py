"""`report.observed`, and the data on plots."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import ppc_bio as ppc
from ppc_bio import Plausible

DATA = np.array([0.3, -1.2, 2.0, 0.7])
COUNTS = np.array([0, 1, 1, 0, 0, 1, 0])


def check(source, checks=(), **options):
    return ppc.check(source, checks, progressbar=False, **({"random_seed": 1} | options))


def normal_model(data=DATA):
    with pm.Model(coords={"site": list("abcd")}) as model:
        mu = pm.Normal("mu")
        pm.Data("weight", [1.0, 2, 3, 4], dims="site")
        y = pm.Normal("y", mu, 1, observed=data, dims="site")
        pm.Deterministic("total", y.sum())
        pm.Deterministic("residual", y - mu, dims="site")
    return model


CHECKS = [
    Plausible(lambda d: d.y.mean("site"), -9, 9, label="mean"),
    Plausible(lambda d: (d.y * d.weight).sum("site"), -99, 99, label="weighted"),
    Plausible(lambda d: d.y.mean("site") - d.mu, -9, 9, label="discrepancy"),
]


@pytest.fixture(scope="module")
def report():
    with normal_model() as model:
        pm.Deterministic("jittered", model["y"] + pm.Normal.dist(shape=4), dims="site")
    return check(model, CHECKS, draws=20_000, memory="200kB")


def test_shares_match_closed_forms_over_all_draws(report):
    table = report.observed
    assert list(table.index) == ["mean", "weighted", "total", "y[a]", "y[b]", "y[c]", "y[d]"]
    assert report["y"].sizes["draw"] < 5000
    assert (table.draws == 20_000).all()
    values = [DATA.mean(), DATA @ [1, 2, 3, 4], DATA.sum(), *DATA]
    np.testing.assert_allclose(table.value, values)
    exact = stats.norm.cdf(values, scale=np.sqrt([1.25, 130, 20, 2, 2, 2, 2]))
    np.testing.assert_allclose(table.below, exact, atol=0.012)
    np.testing.assert_allclose(table.below + table.above, 1)


def test_a_loaded_report_has_the_values_of_its_functions(report, drawn, tmp_path):
    report.save(tmp_path / "report.nc")
    loaded = ppc.load(tmp_path / "report.nc")
    assert loaded.observed.equals(report.observed)
    assert drawn(loaded, "mean", observed=True).text == drawn(report, "mean", observed=True).text


def test_a_prior_shows_nothing_of_the_data_unasked(drawn):
    one, other = (check(normal_model(data), CHECKS, draws=200) for data in (DATA, DATA + 50))
    assert str(one) == str(other)
    assert one.table.equals(other.table)
    assert drawn(one).text == drawn(other).text
    assert drawn(one, "y").mark("observed_points") is None


def test_ties_count_on_both_sides_despite_round_off():
    with pm.Model(coords={"toss": range(7)}) as model:
        pm.Bernoulli("y", 0.5, observed=COUNTS, dims="toss")
    spread = Plausible(lambda d: (d.y / 10).var("toss"), lower=0, label="variance")
    table = check(model, [spread], draws=8000).observed
    # No count of seven has a larger variance than three or four, in any order.
    assert table.below["variance"] == 1
    assert table.above["variance"] == pytest.approx(70 / 128, abs=0.02)
    assert table.above["y[0]"] == 1
    assert table.below["y[0]"] == pytest.approx(0.5, abs=0.02)


def test_failed_draws_stay_in_the_denominator(drawn):
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Uniform("sigma", -1, 3), observed=0.0)
    found = check(model)
    line = found.observed.loc["y"]
    assert line.unknown == len(found.failures) == pytest.approx(1000, abs=90)
    assert line.below == pytest.approx(0.375, abs=0.025)
    assert line.below + line.above + line.unknown / line.draws == pytest.approx(1)
    assert "with ≥3" in drawn(found, "y", observed=True).text


def test_a_failure_that_may_pass_for_a_number_is_unknown():
    mu, y = np.array([[np.nan, 0, 0, 0]]), np.array([[[0.0] * 2, [1] * 2, [2] * 2, [3] * 2]])
    groups = {
        "prior": {"mu": mu},
        "prior_predictive": {"y": y},
        "observed_data": {"y": np.full(2, 1.5)},
    }
    found = check(az.from_dict(groups, dims={"y": ["time"]}, coords={"time": [1, 2]}))
    for table in (found.observed, found.vpc(observed=True)):
        assert table[["below", "above", "unknown"]].drop_duplicates().values.tolist() == [
            [0.25, 0.5, 1]
        ]


def test_data_are_matched_by_label_and_missing_ones_have_no_shares():
    draws = xr.Dataset({"y": (("chain", "draw", "site"), np.zeros((1, 5, 3)))}, {"site": [*"abc"]})
    data = xr.Dataset({"y": ("site", [-1, np.nan, 1])}, {"site": [*"cba"]})
    tree = xr.DataTree.from_dict({"prior_predictive": draws, "observed_data": data})
    table = check(tree, [Plausible(lambda d: d.y.mean("site"), 0, 1, label="mean")]).observed
    np.testing.assert_array_equal(table.value, [np.nan, 1, np.nan, -1])
    np.testing.assert_array_equal(table.below, [np.nan, 1, np.nan, 0])


def test_a_function_that_refuses_the_data_changes_no_verdict():
    def picky(draws):
        if draws.y.values.max() > 40:
            raise RuntimeError
        return draws.y.max("site")

    found = check(normal_model(DATA + 50), [Plausible(picky, upper=40)], draws=100)
    assert found.ok
    assert np.isnan(found.observed.value["picky"])


def test_large_variables_are_compared_in_the_kept_draws(monkeypatch):
    monkeypatch.setattr("ppc_bio.diagnostics._observed.MOST_COUNTED_ELEMENTS", 3)
    found = check(normal_model(), draws=3000, memory="100kB")
    table, kept = found.observed, found["y"].values[0]
    assert table.draws.tolist() == [3000, *[len(kept)] * 4]
    np.testing.assert_array_equal(table.below[1:], (kept <= DATA).mean(axis=0))


def test_summaries_of_counts_have_observed_values(drawn):
    counts = np.array([[0, 0, 3, 1], [2, 0, 5, 1]])
    with pm.Model(coords={"cell": ["p", "q"], "gene": range(4)}) as model:
        pm.Poisson("Y", 1, observed=counts, dims=("cell", "gene"))
    found = check(model, [Plausible("Y.library_size", upper=99)])
    table = found.observed.loc[["Y.library_size[p]", "Y.library_size[q]"]]
    np.testing.assert_allclose(table.above, stats.poisson.sf([3, 7], 4), atol=0.02)
    zeros = drawn(found, "Y.zero_fraction", observed=True).mark("observed_points")
    assert zeros["x"].tolist() == [0.5, 0.25]


def test_histograms_and_forests_show_the_data(report, drawn):
    plot, line = drawn(report, "mean", observed=True), report.observed.loc["mean"]
    assert set(plot.mark("observed")["x"]) == {DATA.mean()}
    assert f"Data: 0.45, with {100 * line.below:.3g}% of draws at or below" in plot.text
    assert drawn(report, "y", observed=True).mark("observed_points")["x"].tolist() == [*DATA]
    one = drawn(report, "y", observed=True, coords={"site": "c"})
    assert f"{100 * report.observed.above['y[c]']:.3g}% at or above" in one.text
    pooled = drawn(report, "y", kind="dist", observed=True).mark("observed")
    assert pooled["y"].sum() / 2 == pytest.approx(100)
    assert "no value" in drawn(report, "discrepancy", observed=True).caption


def test_the_axis_reaches_data_far_from_the_draws(drawn):
    plot = drawn(check(normal_model(DATA + 50), draws=200), "total", observed=True)
    assert "100% of draws at or below, 0% at or above" in plot.text
    assert max(plot.setting("xlim")["lims"]) > DATA.sum() + 200


def test_a_posterior_shows_the_data_and_says_when_it_is_in_doubt(drawn):
    mu = np.random.default_rng(0).normal(DATA.sum() / 5, np.sqrt(0.2), (2, 1000))
    found = check(az.from_dict({"posterior": {"mu": mu}}), CHECKS[:1], model=normal_model())
    line = found.observed.loc["mean"]
    assert line.below == pytest.approx(stats.norm.cdf(0.45, 0.36, np.sqrt(0.45)), abs=0.035)
    assert not line.in_doubt
    assert drawn(found).mark("observed") is not None
    assert drawn(found, observed=False).mark("observed") is None
    unmixed = az.from_dict({"posterior": {"mu": mu + np.array([[0], [3]])}})
    assert check(unmixed, CHECKS[:1], model=normal_model()).observed.in_doubt.all()


def test_subjects_drawn_anew_stand_beside_the_data_only_in_the_same_design():
    def study(dose):
        with pm.Model(coords={"site": list("abcd")}) as model:
            eta = pm.Normal("eta", pm.Normal("mu"), dims="site")
            level = pm.Deterministic("level", dose * eta, dims="site")
            pm.Normal("y", level, observed=DATA, dims="site")
        return model

    rng = np.random.default_rng(0)
    eta = rng.normal(DATA, 0.01, (2, 1000, 4))
    fit = az.from_dict(
        {"posterior": {"mu": rng.normal(size=(2, 1000)), "eta": eta, "level": eta}},
        dims={"eta": ["site"], "level": ["site"]},
        coords={"site": list("abcd")},
    )
    fit["observed_data"] = xr.Dataset({"y": ("site", DATA)})
    table = check(fit, model=study(1), redraw="eta").observed
    np.testing.assert_allclose(table.below, stats.norm.cdf(DATA / np.sqrt(3)), atol=0.035)
    assert check(fit, model=study(2), redraw="eta").observed.empty


def test_a_degree_distribution_shows_that_of_an_observed_network(five_nodes, drawn):
    star = np.arange(10) < 4
    with pm.Model() as model:
        pm.Bernoulli("z", 0.5, observed=star)
    found = check(model, structure={"z": five_nodes}, draws=2000)
    assert found.observed.below["z.count"] == pytest.approx(stats.binom.cdf(4, 10, 0.5), abs=0.04)
    points = drawn(found, "z", kind="degree", observed=True).mark("observed_points")
    assert points["y"].tolist() == [0, 80, 0, 0, 20]


def test_quantiles_across_subjects_show_those_of_the_data(report, drawn):
    points = drawn(report, "y", across="site", observed=True).mark("observed_points")
    np.testing.assert_array_equal(
        points["x"], np.quantile(DATA, [0.05, 0.5, 0.95], method="nearest")
    )


def test_without_data_the_table_is_empty_and_a_plot_says_so(report_on, report):
    found = report_on(x=np.arange(5.0))
    assert found.observed.empty
    assert list(found.observed.columns) == list(report.observed.columns)
    with pytest.raises(ValueError, match="no data to show"):
        found.plot(observed=True)
    with pytest.raises(TypeError, match="True or False"):
        report.plot(observed=DATA)
