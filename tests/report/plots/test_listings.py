"""The overview, forests, networks and causes."""

import numpy as np
import pymc as pm
import pytest
from arviz_base.labels import MapLabeller

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio._recording import record_names


@pytest.fixture(scope="module")
def genes():
    spread = np.where(np.arange(2000) == 1234, 5, 1)
    values = spread * np.random.default_rng(0).normal(size=(400, 2000))
    return {"coords": {"gene": [f"g{i}" for i in range(2000)]}, "x": (("gene",), values)}


def test_overview_draws_the_table(report_on, drawn):
    checks = [Plausible("x", upper=0.7), Plausible("x", upper=0.9, tolerate=0.2)]
    report = report_on(checks, x=np.linspace(0, 1, 500))
    plot, table = drawn(report, kind="overview"), report.table
    ends = plot.mark("interval")["x"].reshape(2, 3)[:, :2]
    np.testing.assert_allclose(ends, 100 * table[["ci_low", "ci_high"]])
    assert plot.mark("fail")["x"] == pytest.approx([30])
    assert plot.mark("pass")["x"] == pytest.approx([10])
    assert plot.mark("limit")["x"][[0, 3]].tolist() == [0, 20]


@pytest.mark.parametrize("kind", ["overview", "forest"])
def test_of_thousands_of_rows_the_worst_are_listed(report_on, drawn, genes, kind):
    plot = drawn(report_on([Plausible("x", -4, 4, by="gene")], **genes), "x", kind=kind, max_rows=5)
    labels = plot.setting("yticks")["labels"]
    assert len(labels) == 5
    assert "g1234" in labels[0]
    assert "worst 5 of 2,000 rows" in plot.caption


def test_of_thousands_of_elements_the_most_extreme_are_listed(report_on, drawn, genes):
    plot = drawn(report_on(**genes), "x", kind="forest")
    assert plot.setting("yticks")["labels"][0] == "g1234"
    expected = np.quantile(genes["x"][1][:, 1234], [0.05, 0.95], method="nearest")
    np.testing.assert_allclose(plot.mark("twig")["x"][:2], expected)
    assert "25 most extreme of 2,000" in plot.caption


@pytest.mark.parametrize("kind", ["dist", "forest"])
@pytest.mark.parametrize(
    ("draws", "allow", "label"),
    [
        (2, None, "a rare violation"),
        (300, None, "a value outside the range"),
        (2, {"gene": 0.001}, "a value outside the range"),
    ],
)
def test_ticks_are_called_rare_only_when_few_draws_violate(
    report_on, drawn, kind, draws, allow, label
):
    values = np.random.default_rng(0).random((400, 500))
    values[np.arange(draws), np.arange(draws)] = 1.2
    report = report_on([Plausible("x", upper=1, allow=allow)], x=(("gene",), values))
    assert drawn(report, "x", kind=kind).mark("rug")["label"] == label


def test_a_matrix_is_listed_by_both_labels(report_on, drawn):
    values = np.broadcast_to([[1.0, 2], [3, 4]], (5, 2, 2))
    report = report_on(
        [], {"organ": ["liver", "lung"], "day": [1, 7]}, x=(("organ", "day"), values)
    )
    plot = drawn(report, "x")
    assert plot.setting("yticks")["labels"][1:3] == ["liver, day 7", "lung, day 1"]
    assert plot.mark("point_estimate")["x"].tolist() == [1, 2, 3, 4]


def test_a_network_shows_count_density_and_degrees(five_nodes, drawn):
    with pm.Model() as model:
        ppc.Edges("edges", five_nodes, p=0.5)
    plot = drawn(ppc.check(model, draws=2000, random_seed=1))
    labels = [plot.setting("xlabel", panel)["string"] for panel in range(3)]
    assert labels == ["edges.count", "edges.density", "degree"]
    np.testing.assert_allclose(plot.bars(panel=0)[0] / 10, plot.bars(panel=1)[0], atol=1e-12)
    binomial = 100 * np.array([1, 4, 6, 4, 1]) / 16
    np.testing.assert_allclose(plot.mark("curve", 2)["y"], binomial, atol=2)


def test_cause_separates_the_draws_in_the_leading_parameters(drawn):
    with pm.Model() as model:
        pm.Uniform("bystander")
        pm.Deterministic("least", pm.math.minimum(pm.Uniform("a"), pm.Uniform("b")))
    report = ppc.check(model, [Plausible("least", upper=0.6)], draws=1500, random_seed=1)
    plot = drawn(report, kind="cause")
    assert {plot.setting(axis)["string"] for axis in ("xlabel", "ylabel")} == {"a", "b"}
    red, others = plot.mark("violating_points"), plot.mark("points")
    assert np.minimum(red["x"], red["y"]).min() > 0.6 > np.minimum(others["x"], others["y"]).max()
    assert f"of {report.table.violations.item()} shown" in red["label"]


def test_of_many_checks_on_one_quantity_the_worst_are_drawn(report_on, drawn):
    checks = [Plausible("x", upper=1 - i / 100) for i in range(50)]
    plot = drawn(report_on(checks, x=np.linspace(0, 1, 99)), "x")
    assert len(plot.panels) == 12
    assert "x ≤ 0.51" in plot.text
    assert "worst 12 of 50 checks" in plot.caption


def test_a_draw_that_failed_in_any_element_is_counted(report_on, drawn):
    values = np.ones((10, 2))
    values[:2, 0] = values[7:, 1] = np.nan
    assert "5 of 10 draws (50%) failed" in drawn(report_on(x=(("site",), values)), "x").caption


@pytest.mark.parametrize("options", [{"kind": "dist"}, {"max_rows": 1}, {"compare": True}])
def test_linked_and_unlinked_pairs_are_never_pooled(drawn, options):
    layers = ppc.CrossLayer({"source": ["S", "T"], "target": ["a", "b"]})
    with pm.Model(coords={"donor": range(20), "tf": layers.sources}) as model:
        activity = pm.Normal("activity", dims=("donor", "tf"))
        effect = ppc.LinkEffects("effect", ppc.Links("links", layers, p=1), activity)
        pm.Normal("y", effect, 0.1, dims=("donor", "gene"))
    report = ppc.check(model, Plausible("y.link_correlation", upper=0.99), draws=50, random_seed=1)
    if "compare" in options:
        plot = drawn(ppc.compare({"one": report, "two": report}), "y.link_correlation")
    else:
        plot = drawn(report, "y.link_correlation", **options)
    assert "y.link_correlation [linked]" in plot.text
    assert "y.link_correlation [unlinked]" in plot.text
    assert "pooled" not in plot.caption


@pytest.fixture(scope="module")
def named():
    with pm.Model() as model:
        params = {"k": pm.LogNormal("mw1", 0, 0.4)}
        initial = {"mw3": pm.Uniform("mw2", 1, 3)}
        decay = lambda t, y, p: {"mw3": -p.k * y.mw3}  # noqa: E731
        ppc.ODE("net", decay, initial=initial, params=params, times=[0, 0.5, 1])
        record_names({"mw1": "decay rate", "mw2": "baseline", "mw3": "CRP"})
    checks = [Plausible("mw3", lower=0.5), Plausible("CRP.final", 0.1, 1), Plausible("mw1", 0.4)]
    return ppc.check(model, checks, draws=600, random_seed=1)


def test_a_skewed_positive_parameter_gets_a_log_axis_in_the_cause_plot(named, drawn):
    plot = drawn(named, kind="cause")
    scales = {plot.setting(f"{s}label")["string"]: plot.setting(f"{s}scale")["scale"] for s in "xy"}
    assert scales == {"decay rate": "log", "baseline": "linear"}


@pytest.mark.parametrize("kind", [None, "forest", "over_time", "cause", "comparison"])
def test_display_names_stand_for_ids_everywhere(named, drawn, kind):
    if kind == "comparison":
        plot = drawn(ppc.compare({"one": named, "two": named}), "CRP", kind="checks")
    else:
        plot = drawn(named, kind=kind)
    assert "CRP ≥ 0.5" in plot.text
    assert "mw" not in plot.text + str(plot.panels)


def test_a_labeller_knows_a_variable_by_either_name(named, drawn):
    labeller = MapLabeller(var_name_map={"mw1": "k", "CRP": "marker"})
    plot = drawn(named, ["mw1", "mw3"], labeller=labeller)
    assert (plot.setting("xlabel")["string"], plot.setting("ylabel", 1)["string"]) == (
        "k",
        "marker",
    )
