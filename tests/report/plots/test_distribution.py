import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ppc_bio as ppc
from ppc_bio import Plausible

EVEN = (np.arange(1000) + 0.5) / 1000


def test_tails_and_red_bars_are_the_shares_outside(report_on, drawn):
    plot = drawn(report_on([Plausible("x", 0.1, 0.75)], x=EVEN), "x")
    assert "10% below 0.1" in plot.text
    assert "25% above 0.75" in plot.text
    centres, red = plot.bars("violating_dist")
    assert red[centres < 0.1].sum() == pytest.approx(10)
    assert red[centres > 0.75].sum() == pytest.approx(25)
    assert plot.bars()[1].sum() == pytest.approx(100)


def test_probabilities_count_draws_that_were_not_kept(report_on, drawn):
    values = np.r_[np.random.default_rng(0).uniform(size=49_995), np.full(5, 1.5)]
    plot = drawn(report_on([Plausible("x", upper=1)], x=values, memory="20kB"), "x")
    assert "0.01% above 1" in plot.text
    assert "Drawn from the first" in plot.caption
    assert plot.mark("rug")["x"].tolist() == [1.5] * 5


def test_failed_draws_stay_in_the_denominator(report_on, drawn):
    plot = drawn(report_on([Plausible("x", upper=0.4)], x=np.where(EVEN > 0.5, np.nan, EVEN)), "x")
    assert plot.bars()[1].sum() == pytest.approx(50)
    assert "≥10% above 0.4" in plot.text
    assert "500 of 1,000 draws (50%) failed" in plot.caption


@pytest.mark.parametrize("step", [1, 1 / 7])
def test_counts_and_densities_get_a_bar_for_each_value(report_on, drawn, step):
    counts = np.random.default_rng(0).binomial(7, 0.5, 2000)
    centres, heights = drawn(report_on(x=counts * step), "x").bars()
    np.testing.assert_allclose(centres, np.arange(8) * step, atol=1e-12)
    np.testing.assert_allclose(heights, np.bincount(counts) / 20)


def test_wide_counts_put_as_many_whole_numbers_in_each_bin(report_on, drawn):
    plot = drawn(report_on([Plausible("x", upper=700)], x=np.arange(1000)), "x")
    assert np.ptp(plot.bars()[1][1:-1]) == 0
    assert set(plot.mark("dist")["x"] % 1) == {0.5}
    assert 700.5 in plot.mark("dist")["x"]


@pytest.mark.parametrize(
    ("draw", "scale"),
    [
        (lambda rng: rng.normal(size=20_000), "linear"),
        (lambda rng: rng.lognormal(0, 4, 20_000), "log"),
        (lambda rng: rng.standard_cauchy(20_000), "symlog"),
        (lambda rng: rng.poisson(rng.lognormal(2, 2.5, 20_000)), "symlog"),
    ],
)
def test_heavy_tails_get_a_scale_that_spreads_them(report_on, drawn, draw, scale):
    plot = drawn(report_on(x=draw(np.random.default_rng(0))), "x")
    assert plot.setting("xscale")["scale"] == scale
    assert plot.bars()[1].max() < 30
    assert plot.bars()[1].sum() > 99.7


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (np.full(10, np.nan), "Every draw failed"),
        (np.full(10, 3.5), "Every finite value is 3.5"),
        (np.r_[EVEN, np.full(3000, np.inf)], "75% are +∞"),
        (np.r_[EVEN - 0.5, EVEN - 0.5, 1e9], "Off the axis: 1 value"),
    ],
)
def test_what_has_no_bar_is_said(report_on, drawn, values, said):
    plot = drawn(report_on(x=values), "x")
    assert said in plot.text


@settings(max_examples=60)
@given(
    arrays(float, st.integers(1, 30), elements=st.floats() | st.integers(-5, 5000)),
    st.floats(-10, 10),
    st.sampled_from([None, "linear", "log", "symlog"]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning:ppc_bio.report")
def test_any_values_are_drawn_or_accounted_for(report_on, drawn, values, bound, scale):
    report = report_on([Plausible("x", upper=bound)], x=values)
    plot = drawn(report, "x", scale=scale)
    if np.isfinite(values).any() and "Off the axis" not in plot.caption:
        assert plot.bars()[1].sum() == pytest.approx(100 * np.isfinite(values).mean())
    report.plot("x", scale=scale, kind="forest", backend="none")


def test_a_function_of_the_draws_is_plotted_by_its_label(report_on, drawn):
    check = Plausible(lambda draws: 2 * draws.x, upper=1.5, label="twice")
    assert "25% above 1.5" in drawn(report_on([check], x=EVEN), "twice").text


def test_unsettled_mrf_draws_are_drawn_as_bounds(five_nodes, drawn):
    with pm.Model() as model:
        ppc.MRF("active", five_nodes, logit_p=-3, coupling=1.5, max_sweeps=2)
    report = ppc.check(model, draws=300, random_seed=1)
    assert report["active.count"].isnull().any()
    plot = drawn(report, "active")
    centres, heights = plot.bars()
    assert centres @ heights / 100 == pytest.approx(report["active.lower_count"].mean().item())
    assert plot.mark("outline")["label"] == "upper bound"
    assert "both bounds are drawn" in plot.caption


@pytest.mark.parametrize("values", [EVEN, np.arange(2000) % 401 / 400])
def test_no_bar_reaches_past_the_values(report_on, drawn, values):
    x = drawn(report_on([Plausible("x", 0.1, 0.63)], x=values), "x").mark("dist")["x"]
    assert -0.002 < x.min() < x.max() < 1.002


def test_round_off_is_drawn_as_zero_but_small_values_are_not(report_on, drawn):
    mixed = drawn(report_on(x=np.r_[1e-17 * EVEN, 1e-17 * EVEN, 1 + EVEN]), "x")
    assert mixed.setting("xscale")["scale"] == "linear"
    assert mixed.bars()[1][0] == pytest.approx(200 / 3)
    small = drawn(report_on(x=1e-17 * EVEN), "x")
    assert small.setting("xlim")["lims"][1] < 2e-17


def test_tails_are_exact_although_few_draws_are_kept(report_on, drawn):
    x = np.repeat([0, -2, 2], [7000, 1000, 2000])
    plot = drawn(report_on([ppc.Plausible("x", -1, 1)], memory="2kB", x=x), "x")
    assert "10% below −1 20% above 1" in plot.text


def test_a_quantile_is_drawn_once_with_both_of_its_bounds(report_on, drawn):
    report = report_on([ppc.Plausible("x", 0.5, 0.6, quantile=0.9)], x=np.arange(1, 1001) / 1000)
    plot = drawn(report, "x")
    assert len(plot.panels) == 1
    assert plot.mark("violating_dist") is None
    assert np.nanmax(plot.mark("median")["x"]) == 0.9
    assert "below 0.5 in 49.9%" in plot.text
    assert "above 0.6 in 40%" in plot.text
