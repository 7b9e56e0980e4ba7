"""Checking a subset of the prior: its effective size, and the same draws in another model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ppc_bio as ppc
from ppc_bio.diagnostics import Count
from ppc_bio.report.subset import Estimate, Method, SubsetRecord
from ppc_bio.revise._margin_map import MarginMap
from ppc_bio.revise._members import subset_of

SIZE = 200
TYPICAL = ppc.Plausible("k", 0.8, 1.5)


def subset(model, checks, effective=SIZE, **options):
    margin_map = MarginMap.of(model, checks, 1, **options)
    normals = np.random.default_rng(0).standard_normal((2000, margin_map.prior.dimension))
    inside = (margin_map(normals)[0].overall >= 0).all(axis=1)
    estimate = Estimate(0.5, 0.4, 0.6)
    record = SubsetRecord(
        violating=False,
        evaluations=2000,
        effective_draws=effective,
        estimate=estimate,
        method=Method.COUNTING,
        exact=False,
    )
    return subset_of(margin_map, normals[inside][:SIZE], record, progressbar=False).idata


def decay(dose=10, times=(1, 2), measured="y"):
    with pm.Model() as model:
        k = pm.LogNormal("k", pm.Normal("log_k", 0, 0.3), 0.3)
        pk = ppc.ODE(
            "pk",
            lambda t, y, p: {"A": -p.k * y.A},
            initial={"A": 0},
            params={"k": k},
            times=list(times),
            doses=[ppc.Dose("A", dose)],
        )
        if measured:
            pm.Normal(measured, pk["A"], 0.01, dims="time")
    return model


def plain(sigma=0.5, shift=0.0, weight=70.0, dose=1.0, labels="ab", name="k", noise=1.0):
    with pm.Model(coords={"site": list(labels)}) as model:
        mu = pm.Normal("mu", 0, 0.1) + shift + np.log(pm.Data("weight", weight) / 70)
        k = pm.LogNormal(name, mu, sigma)
        effect = pm.Normal("effect", dims="site")
        level = pm.Deterministic("level", pm.Data("dose", dose) / k + effect.sum())
        pm.Normal("y", level, noise, observed=0.0)
    return model


@pytest.fixture(scope="module")
def patients():
    return subset(decay(), TYPICAL, effective=50)


@pytest.fixture(scope="module")
def members():
    return subset(plain(), TYPICAL)


def values(tree, name):
    return tree["prior" if name in tree["prior"] else "prior_predictive"][name].values[0]


def test_the_same_patients_get_another_dose_at_other_times(patients):
    other = decay(dose=30, times=(0.5, 1, 3))
    with other:
        pm.Deterministic("conc", other["A"] / pm.LogNormal("V", 0, 0.1), dims="time")
    checks = [ppc.Plausible("A", upper=10, where={"time": slice(1.1, 2)}), ppc.Plausible("conc", 0)]
    report = ppc.check(patients, checks, model=other, random_seed=1)
    k = values(patients, "k")
    assert_array_equal(report["k"][0], k)
    assert_allclose(report["A"][0], 30 * np.exp(-np.outer(k, [0.5, 1, 3])), rtol=1e-4)
    assert (report["y"] - report["A"]).std() == pytest.approx(0.01, rel=0.1)
    assert report.table.violations.tolist() == [np.sum(30 * np.exp(-1.1 * k) > 10), 0]
    assert report.table.verdict.tolist() == ["fail", "pass"]
    text = " ".join(str(report).split())
    assert "Drawn anew in each: y, V." in text
    assert "restricted subset of the prior, not the prior" in text
    assert "What the prior implies" not in text + report._repr_html_()


def test_a_measurement_is_held_only_while_what_it_measures_is_the_same(patients):
    same = ppc.check(patients, model=decay())
    assert_array_equal(same["y"][0], values(patients, "y"))
    assert "Drawn anew" not in str(same)
    # A change far below what comparing two solves could tell from their error.
    nudged = ppc.check(patients, model=decay(dose=10.00001))
    assert np.abs(nudged["y"][0] - values(patients, "y")).mean() > 0.005


def test_a_measurement_that_chose_the_draws_is_never_replaced():
    chosen = subset(decay(), ppc.Plausible("y", 0.5, 4))
    assert ppc.check(chosen, [ppc.Plausible("y", 0.5, 4)], model=decay()).ok
    for other in (decay(dose=20), decay(times=(1, 3)), decay(times=(1, 2, 3))):
        with pytest.raises(ValueError, match=r"chosen by the noisy 'y'.*another name"):
            ppc.check(chosen, model=other)
    renamed = ppc.check(chosen, model=decay(dose=20, measured="z"))
    assert_allclose(renamed["z"][0], 2 * values(chosen, "A"), atol=0.06)


def test_data_and_interventions_downstream_may_change(members):
    expected = 3 / values(members, "k") + values(members, "effect").sum(axis=1)
    changed = plain()
    pm.set_data({"dose": 3.0}, model=changed)
    for other in (plain(dose=3.0), changed, pm.do(plain(), {"dose": 3.0})):
        assert_allclose(ppc.check(members, model=other)["level"][0], expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sigma": 0.6}, r"'k' was drawn from LogNormal.*0\.5.*but is LogNormal.*0\.6"),
        ({"shift": 1e-9}, r"'k' was drawn from .*mu \+ 0 .*but is .*mu \+ 1e-09"),
        ({"weight": 80.0}, "'k' depends on constants, Data"),
        ({"name": "rate"}, "hold the random variable 'k', but the model has none"),
        ({"labels": "abc"}, r"'effect' has shape \(2,\) in the draws and \(3,\)"),
        ({"labels": "ba"}, "'effect' has other labels along 'site'"),
    ],
)
def test_another_prior_is_refused(members, changes, message):
    with pytest.raises(ValueError, match=message):
        ppc.check(members, model=plain(**changes))


def test_what_would_need_rejection_or_has_no_name_is_refused(members):
    with plain() as weighted:
        pm.Potential("small", -weighted["k"])
    with pytest.raises(ValueError, match="not made under the Potential 'small'"):
        ppc.check(members, model=weighted, potentials="prior")
    assert "Left out" in str(ppc.check(members, model=weighted, potentials="ignore"))
    with plain() as unnamed:
        pm.Deterministic("blurred", unnamed["k"] + pm.Normal.dist())
    with pytest.raises(ValueError, match="'blurred' has randomness without a name"):
        ppc.check(members, model=unnamed)
    with plain() as ordered:
        pm.Normal(
            "steps", [0, 1] * ordered["k"], [1, 2], transform=pm.distributions.transforms.ordered
        )
    with pytest.raises(ValueError, match="'steps' must be drawn anew"):
        ppc.check(members, model=ordered)


def test_ordinary_prior_draws_keep_the_strict_audit():
    draws = ppc.sample_prior_predictive(50, plain(), random_seed=1)
    with pytest.raises(ValueError, match="not what the model computes"):
        ppc.check(draws, model=plain(dose=30.0))


def test_what_one_model_drew_anew_the_next_holds_and_does_not_repeat(members):
    def extended(*names):
        with plain() as model:
            for name in names:
                pm.Normal(name)
        return model

    first = ppc.check(members, model=extended("a"), random_seed=1)
    second = ppc.check(first, model=extended("b", "a"), random_seed=1)
    assert_array_equal(second["a"], first["a"])
    assert abs(np.corrcoef(second["a"][0], second["b"][0])[0, 1]) < 0.3


def test_every_route_allows_for_the_effective_size(patients, tmp_path):
    # Half of 200 draws that are worth 50.
    check = ppc.Plausible("k", upper=np.median(values(patients, "k")), tolerate=0.6)
    report = ppc.check(patients, [check], model=decay(dose=5))
    report.save(tmp_path / "report.nc")
    patients.to_netcdf(tmp_path / "patients.nc", engine="h5netcdf")
    row = report.table.iloc[0]
    assert (row.violations, row.draws, row.verdict) == (100, 200, "undecided")
    assert row.mcse == pytest.approx(np.sqrt(0.25 / 50))
    assert [row.ci_low, row.ci_high] == pytest.approx(list(stats.binomtest(25, 50).proportion_ci()))
    for same in (
        ppc.check(patients, [check]),
        ppc.load(tmp_path / "report.nc"),
        ppc.check(report, [check]),
        ppc.check(tmp_path / "report.nc", [check], model=decay()),
        ppc.check(tmp_path / "patients.nc", [check], model=decay(dose=7)),
    ):
        pd.testing.assert_frame_equal(same.table, report.table)
        assert "effective size 50" in str(same)
    assert f"0% to {100 * (1 - 0.025 ** (1 / 50)):.3g}%): A" in " ".join(str(report).split())
    half = patients.isel(draw=slice(100), missing_dims="ignore")
    assert "effective size 25)" in str(ppc.check(half, [check]))


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5])
def test_an_interval_on_copies_of_draws_covers(share):
    # 60 independent draws, each held five times.
    intervals = [Count(5 * n, 0, 300, efficiency=0.2).interval for n in range(61)]
    covers = [low <= share <= high for low, high in intervals]
    assert stats.binom.pmf(range(61), 60, share)[covers].sum() >= 0.95


def test_resampled_draws_gain_nothing_from_their_copies(patients):
    tenfold = patients.isel(draw=np.tile(np.arange(20), 10), missing_dims="ignore")
    assert "effective size 5)" in str(ppc.check(tenfold, TYPICAL, model=decay(dose=5)))


def test_draws_taken_out_of_their_tree_are_refused(patients):
    parameters = xr.DataTree.from_dict({"prior": patients.prior.to_dataset()[["log_k", "k"]]})
    with pytest.raises(ValueError, match="Give the whole DataTree"):
        ppc.check(parameters, TYPICAL, model=decay(dose=5))
    assert "effective size" in str(ppc.check(patients.prior, TYPICAL, model=decay(dose=5)))


def test_a_cohort_can_be_chosen_from_reweighted_draws():
    population = ppc.restrict(plain(), ppc.Plausible("k", 1.2, tolerate=0.3), random_seed=1)
    k = population["k"].values[0]
    assert_array_equal(ppc.check(population, TYPICAL, model=plain(dose=2))["k"][0], k)
    cohort = population.idata.isel(draw=k > 1.5)
    assert_array_equal(ppc.check(cohort, TYPICAL, model=plain(dose=2))["k"][0], k[k > 1.5])
