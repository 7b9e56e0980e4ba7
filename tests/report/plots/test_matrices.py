"""Variance against mean, and correlation within against between sets."""

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio import Plausible

GENES = [f"g{n}" for n in range(300)]
SETS = ppc.GeneSets({f"P{k}": GENES[50 * k : 50 * k + 70] for k in range(5)})
MEAN = np.geomspace(1, 1000, 300)
DATA = np.random.default_rng(0).poisson(MEAN[:, None], (300, 40))
CHECKS = [
    Plausible("y.within_correlation", upper=0.001, tolerate=0.5),
    Plausible("y.between_correlation", -1, 1),
    Plausible("y.mean_variance_slope", 1, 2),
]


@pytest.fixture(scope="module")
def report():
    with pm.Model(coords={"gene": GENES, "donor": range(40)}) as model:
        ppc.PathwayEffects("beta", SETS)
        pm.NegativeBinomial("y", MEAN[:, None], 5, dims=("gene", "donor"), observed=DATA)
    return ppc.check(model, CHECKS, draws=60, random_seed=1)


def test_the_trend_is_that_of_the_noise_and_of_the_data(report, drawn):
    plot = drawn(report, kind="mean_variance")
    x, y = (plot.mark("median")[side] for side in "xy")
    np.testing.assert_allclose(y, x + x**2 / 5, rtol=0.15)
    assert plot.mark("observed") is None
    np.testing.assert_allclose(plot.mark("points")["y"], report["y"][0, 0].var("donor", ddof=1))
    plot = drawn(report, "y", kind="mean_variance", observed=True)
    np.testing.assert_allclose(plot.mark("observed")["y"], plot.mark("observed")["x"], rtol=0.35)
    np.testing.assert_allclose(plot.mark("observed_points")["x"], DATA.mean(axis=1))


def test_coords_pick_a_pathway(report, drawn):
    plot = drawn(report, "y", kind="mean_variance", coords={"pathway": "P1"}, observed=True)
    np.testing.assert_allclose(plot.mark("observed_points")["y"], DATA[50:120].var(axis=1, ddof=1))
    assert "in 70 genes and 40 samples" in plot.text
    assert "violated" not in plot.text


def test_each_draw_is_a_point_and_so_are_the_data(report, drawn):
    plot = drawn(report, "y", kind="within_between", observed=True)
    within, between = (report[f"y.{side}_correlation"][0].values for side in ("within", "between"))
    np.testing.assert_allclose(plot.mark("points")["x"], between[within <= 0.001])
    np.testing.assert_allclose(plot.mark("violating_points")["y"], within[within > 0.001])
    members = SETS.restrict(GENES).membership.toarray()
    sharing = np.triu(members.T @ members, 1) > 0
    expected = np.corrcoef(np.log1p(DATA))[sharing].mean()
    assert plot.mark("observed_points")["y"] == pytest.approx([expected])


def test_each_is_drawn_once_beside_its_checks(report, drawn):
    text = drawn(report).text
    assert text.count("y: variance against") == text.count("y: correlation within") == 1


@pytest.mark.parametrize("kind", ["mean_variance", "within_between"])
def test_a_vector_has_neither(report, drawn, kind):
    with pytest.raises(ValueError, match="'beta' is none"):
        drawn(report, "beta", kind=kind)


@pytest.mark.parametrize("kind", ["mean_variance", "within_between"])
def test_constant_counts_leave_a_message(drawn, kind):
    with pm.Model(coords={"gene": GENES, "donor": range(3)}) as model:
        pm.Poisson("y", 0, dims=("donor", "gene"))
    assert "No " in drawn(ppc.check(model, structure={"y": SETS}, draws=5), "y", kind=kind).text
