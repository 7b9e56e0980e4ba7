"""`check` on ordinary PyMC models: verdicts, failures, memory and executors."""

import gc
import multiprocessing
import weakref
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc
from ppc_bio.run._tally import Tally


@pytest.fixture(scope="module")
def contrast():
    with pm.Model(coords={"gene": list("abcd")}) as model:
        shared = pm.Normal("b", 0, 0.8)
        beta = pm.Deterministic("beta", shared + pm.Normal("u", 0, 0.3, dims="gene"), dims="gene")
        pm.Normal("D", beta.mean(), 0.25)
    return model


CHECKS = [ppc.Plausible("D", -1, 1, tolerate=0.05, rationale="standardised")]


def test_table_has_the_documented_columns_and_the_right_answer(contrast):
    report = ppc.check(contrast, CHECKS, draws=50_000, random_seed=1)
    row = report.table.iloc[0]
    columns = (
        "violations below above unknown draws probability mcse ci_low ci_high verdict rationale"
    )
    assert list(report.table) == columns.split()
    assert row.probability == pytest.approx(0.2402, abs=4 * row.mcse)
    assert row.violations == (abs(report["D"]) > 1).sum()
    assert (row.verdict, row.rationale, report.ok) == ("fail", "standardised", False)
    assert report.summary.loc["D", "sd"] == pytest.approx(0.725**0.5, rel=0.02)
    assert report.summary.loc["u[c]", "99%"] == pytest.approx(0.3 * 2.326, rel=0.04)
    split = report.variance.loc["D"]
    assert (split.prior, split.noise) == pytest.approx((0.6625, 0.0625), rel=0.03)


def test_a_report_is_as_true_as_it_is_ok_and_can_be_checked_again(contrast):
    report = ppc.check(contrast, ppc.Plausible(contrast["D"], -1, 1), random_seed=1)
    assert not report
    assert "beta" in report
    assert "gamma" not in report
    assert ppc.check(report, ppc.Plausible("D", -9, 9))


def test_a_heavy_tail_gets_no_variance_split():
    with pm.Model() as model:
        pm.Normal("y", pm.Cauchy("level", 0, 1), 1)
    report = ppc.check(model, random_seed=1)
    assert not report.variance.steady.item()
    assert "no reliable split" in " ".join(str(report).split())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_values_too_large_to_hold_leave_no_variance_split():
    with pm.Model() as model:
        pm.Poisson("count", pm.LogNormal("rate", 0, 20))
        pm.Normal("level", pm.LogNormal("mean", 0, 500), 1)
    assert ppc.check(model, draws=20_000, random_seed=1).variance.steady.tolist() == [False] * 2


def test_without_checks_there_is_a_description_and_no_verdict(contrast):
    report = ppc.check(contrast, random_seed=1)
    assert report.table.empty
    assert report.failures.empty
    assert not report.ok
    assert "no verdict" in str(report)
    assert "D: median" in str(report)


def test_an_undecided_check_says_how_many_draws_would_settle_it(contrast):
    report = ppc.check(contrast, [ppc.Plausible("D", -9, 9, tolerate=1e-3)], draws=500)
    assert report.table.verdict.iloc[0] == "undecided"
    assert "3,900 draws would probably settle it" in str(report)


def test_intervals_cover_the_truth_over_many_seeds():
    with pm.Model() as model:
        pm.Uniform("x")
    truths = np.array([0.002, 0.3, 0.998])
    checks = [ppc.Plausible("x", lower=truth) for truth in truths]
    tables = [ppc.check(model, checks, draws=400, random_seed=seed).table for seed in range(100)]
    covered = np.sum([(t.ci_low <= truths) & (truths <= t.ci_high) for t in tables], axis=0)
    assert (covered >= stats.binom.ppf(0.001, 100, 0.95)).all()


@pytest.fixture(scope="module")
def sometimes_invalid():
    with pm.Model() as model:
        rate = pm.Uniform("rate", -1, 3)
        pm.Poisson("count", rate)
    return model


def test_failures_are_unknown_only_downstream(sometimes_invalid):
    checks = [ppc.Plausible("count", lower=0), ppc.Plausible("rate", upper=3)]
    report = ppc.check(sometimes_invalid, checks, random_seed=1)
    invalid = np.flatnonzero(report["rate"].values[0] < 0)
    assert report.table.unknown.tolist() == [len(invalid), 0]
    assert report.table.verdict.tolist() == ["undecided", "pass"]
    assert report.failures.draw.tolist() == invalid.tolist()
    assert (report.failures.rate < 0).all()
    assert set(report.failures.variable) == {"count"}
    assert report.summary.loc["count", "failed"] == len(invalid)


def test_stock_draws_are_audited_only_with_their_model(sometimes_invalid):
    checks = [ppc.Plausible("count", lower=0)]
    draws = pm.sample_prior_predictive(400, sometimes_invalid, random_seed=1)
    assert "could not audit" in " ".join(str(ppc.check(draws, checks)).split())
    audited = ppc.check(draws, checks, model=sometimes_invalid)
    assert audited.table.unknown.iloc[0] == (draws.prior["rate"] < 0).sum() > 0


def test_our_own_saved_draws_keep_their_failures(sometimes_invalid, tmp_path):
    checks = [ppc.Plausible("count", upper=3)]
    ppc.sample_prior_predictive(999, sometimes_invalid, random_seed=1).to_netcdf(tmp_path / "d.nc")
    direct = ppc.check(sometimes_invalid, checks, draws=999, random_seed=1)
    for saved in (
        ppc.check(tmp_path / "d.nc", checks),
        ppc.check(tmp_path / "d.nc", checks, model=sometimes_invalid),
        ppc.check(direct.idata, checks),
    ):
        pd.testing.assert_frame_equal(saved.table, direct.table)
        assert saved.failures.reason.tolist() == direct.failures.reason.tolist()


def test_the_audit_refuses_what_stock_pymc_draws_wrongly():
    with pm.Model() as model:
        pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered)
    draws = pm.sample_prior_predictive(20, model, compile_kwargs={"mode": "FAST_COMPILE"})
    with pytest.raises(ValueError, match=r"'x'.*ppc.sample_prior_predictive"):
        ppc.check(draws, model=model)


def test_the_audit_refuses_draws_of_another_model(contrast):
    draws = ppc.sample_prior_predictive(20, contrast)
    draws["prior"]["beta"] = draws["prior"]["beta"] + 1
    with pytest.raises(ValueError, match="'beta' in the draws is not what the model computes"):
        ppc.check(draws, model=contrast)


def test_the_choice_about_potentials_is_recorded():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Potential("positive", pm.math.switch(x > 0, 0, -np.inf))
    checks = [ppc.Plausible("x", lower=0)]
    with pytest.raises(ValueError, match="positive"):
        ppc.check(model, checks)
    report = ppc.check(model, checks, potentials="prior", random_seed=1)
    assert report.ok
    assert "part of the prior: the Potential positive" in str(report)
    assert float(str(report).split("accepted ")[1].split("%")[0]) == pytest.approx(50, abs=3)


def test_counts_cover_every_draw_and_rare_violations_are_kept_within_the_budget():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Deterministic("wide", x + np.arange(50.0))
    checks = [ppc.Plausible("x", upper=3.8), ppc.Plausible("x", upper=0)]
    full = ppc.check(model, checks, draws=200_000, random_seed=1)
    small = ppc.check(model, checks, draws=200_000, random_seed=1, memory="1MB")
    pd.testing.assert_frame_equal(small.table, full.table)
    assert small.idata.nbytes < 1.5e6
    assert small["wide"].sizes["draw"] < small["x"].sizes["draw"] < 200_000
    assert f"keeps the first {small['wide'].sizes['draw']:,}" in " ".join(str(small).split())
    rare = np.flatnonzero(full["x"].values[0] > 3.8)
    assert len(rare) > 5
    np.testing.assert_array_equal(small.idata.flagged["wide"].sel(draw=rare), full["wide"][:, rare])


def test_a_discarded_report_frees_its_draws_at_once(contrast, tmp_path):
    gc.disable()
    try:
        report = ppc.check(contrast, CHECKS, draws=100_000)
        repr(report), report.summary, report.save(tmp_path / "report.nc")
        draws = weakref.ref(report._results.group("prior")["D"].values.base)
        del report
        assert draws() is None
    finally:
        gc.enable()


def test_ctrl_c_gives_a_partial_report(contrast, monkeypatch):
    add = Tally.add

    def interrupted(tally, *batch):
        if tally.sums.draws:
            raise KeyboardInterrupt
        add(tally, *batch)

    monkeypatch.setattr(Tally, "add", interrupted)
    report = ppc.check(contrast, [ppc.Plausible("D", -99, 99)], draws=10**7, memory="20MB")
    assert report.table.verdict.iloc[0] == "pass"
    assert report.partial
    assert not report.ok
    assert report.table.draws.iloc[0] == report["D"].sizes["draw"] < 10**7
    assert "PARTIAL" in str(report)


def test_a_seed_gives_one_report_on_any_executor(contrast):
    from distributed import Client

    checks = [*CHECKS, ppc.Plausible(lambda d: d.beta.mean("gene"), upper=1)]

    def run(**options):
        return str(ppc.check(contrast, checks, draws=300_000, random_seed=3, **options))

    expected = run(cores=1)
    assert run(cores=3) == expected
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        assert run(executor=pool) == expected
    with Client(n_workers=1, dashboard_address=None, host="127.0.0.1") as client:
        assert run(executor=client.get_executor()) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws=0"),
        ({"draws": 10.5}, "whole number"),
        ({"memory": "lots"}, "memory='lots'"),
        ({"checks": ["D"]}, "not a Plausible"),
        ({"checks": 500}, "draws="),
    ],
)
def test_bad_arguments_are_named(contrast, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ppc.check(contrast, **options)


def test_failures_follow_their_draws_through_thinning(sometimes_invalid):
    with pytest.warns(UserWarning, match="failed"):
        draws = ppc.sample_prior_predictive(200, sometimes_invalid, random_seed=1)
    report = ppc.check(draws.isel(draw=slice(20, None, 3)))
    assert report.failures.draw.tolist() == np.flatnonzero(report["rate"][0] < 0).tolist()
    assert report.failures.reason.str.startswith("invalid parameter").all()


def test_overflowed_counts_stay_failed_and_stay_counts_by_every_route():
    with pm.Model(coords={"sample": [1, 2], "gene": list("abc")}) as model:
        mean = pm.LogNormal("mean", 42, 2)
        counts = pm.NegativeBinomial("counts", mu=mean, alpha=0.5, dims=("sample", "gene"))
        pm.Deterministic("logged", pm.math.log(1.0 + counts))
    checks = [ppc.Plausible("logged", lower=0), ppc.Plausible("counts.zero_fraction", 0, 1)]
    with pytest.warns(UserWarning, match="overflow"):
        draws = ppc.sample_prior_predictive(200, model, random_seed=1)
    failed = draws.prior["counts"].isnull().any(["sample", "gene"]).sum().item()
    for given in (None, model):
        assert ppc.check(draws, checks, model=given).table.unknown.tolist() == [failed] * 2


def test_a_function_may_combine_indicators_that_failed():
    with pm.Model() as model:
        root = pm.math.sqrt(pm.Uniform("x", -1, 3))
        pm.Deterministic("low", root < 0.5)
        pm.Deterministic("high", root > 1)
    check = ppc.Plausible(lambda d: ~d.low & ~d.high, upper=0)
    report = ppc.check(model, check, draws=200, random_seed=1)
    x = report["x"].values
    expected = [((x >= 0.25) & (x <= 1)).sum(), (x < 0).sum()]
    for each in (report, ppc.check(report, check)):
        assert each.table.iloc[0][["violations", "unknown"]].tolist() == expected


def test_the_audit_refuses_reordered_labels(contrast):
    draws = ppc.sample_prior_predictive(20, contrast).isel(gene=[3, 2, 1, 0])
    with pytest.raises(ValueError, match="another order along 'gene'"):
        ppc.check(draws, model=contrast)


def test_stock_edges_with_an_invalid_probability_are_unknown_and_not_negative():
    with pm.Model() as model:
        network = ppc.Network({"source": ["a", "b"], "target": ["b", "c"]})
        ppc.Edges("edges", network, p=pm.Uniform("p", 0, 2))
    draws = pm.sample_prior_predictive(40, model, compile_kwargs={"mode": "FAST_COMPILE"})
    row = ppc.check(draws, ppc.Plausible("edges", 0, 1)).table.iloc[0]
    assert (row.violations, row.unknown) == (0, (draws.prior["p"] > 1).sum())


def test_a_count_of_edges_is_traced_to_the_background_probability():
    with pm.Model() as model:
        network = ppc.Network({"source": ["a"], "target": ["b"]}, nodes=list("abcdefgh"))
        ppc.Edges("edges", network, p=0.5, background_p=pm.Uniform("background"))
    report = ppc.check(model, ppc.Plausible("edges.count", upper=14), draws=500, random_seed=1)
    assert report.explain().ranking.index[0] == "background"


def test_draws_can_be_chosen_from_a_report_with_flagged_ones(tmp_path):
    with pm.Model() as model:
        pm.Normal("x")
    check = ppc.Plausible("x", upper=1)
    report = ppc.check(model, check, draws=500, random_seed=1)
    x = report["x"].values[0]
    report.idata.isel(draw=x > 0).to_netcdf(tmp_path / "chosen.nc")
    for chosen in (report.idata.sel(draw=np.flatnonzero(x > 0)), tmp_path / "chosen.nc"):
        row = ppc.check(chosen, check).table.iloc[0]
        assert (row.draws, row.violations) == ((x > 0).sum(), (x > 1).sum())
