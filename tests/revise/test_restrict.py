"""restrict against closed forms and enumeration."""

import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.revise.restriction._assessor import Assessor
from ppc_bio.run.verification._agreement import Agreement

norm = stats.norm


def restricted(model, *checks, **options):
    return ppc.restrict(model, checks, **{"random_seed": 1, "cores": 1} | options)


def values(subset, name):
    return subset[name].values[0]


def assert_probability(subset, exact):
    """Within twice the interval, which a correct one misses once in 10,000 runs."""
    assert abs(subset.probability - exact) <= subset.ci_high - subset.ci_low < exact


def assert_follows(subset, sample, cdf):
    effective = subset.effective_draws * len(sample) / subset.report.table["draws"].iloc[0]
    assert stats.kstest(sample, cdf).statistic < 2 / np.sqrt(effective)


@pytest.fixture(scope="module")
def plain():
    with pm.Model() as model:
        x, y = pm.Normal("x"), pm.Normal("y")
        pm.Uniform("u")
        pm.Deterministic("s", x + y)
        pm.Deterministic("tiny", 1e-12 * x)
        pm.Deterministic("huge", 1e15 * y)
    return model


def test_rejection_is_exact(plain):
    subset = restricted(plain, Plausible("x", 1, 2), Plausible("u", upper=0.1))
    assert (subset.exact, subset.ok, subset.effective_draws) == (True, True, 1000)
    assert_probability(subset, 0.1 * (norm.cdf(2) - norm.cdf(1)))
    assert_follows(subset, values(subset, "x"), stats.truncnorm(1, 2).cdf)
    assert_follows(subset, values(subset, "y"), norm.cdf)


def test_proposals_sets_where_rejection_ends(plain):
    check = Plausible("x", 2.5)
    assert restricted(plain, check, draws=200).exact
    subset = restricted(plain, check, draws=200, proposals=1000)
    assert not subset.exact
    assert_probability(subset, norm.sf(2.5))


def test_splitting_reaches_one_in_a_trillion_whatever_the_units(plain):
    subset = restricted(plain, Plausible("tiny", 4.75e-12), Plausible("huge", upper=-4.75e15))
    assert (subset.exact, subset.ok) == (False, True)
    assert "not exact" in repr(subset)
    assert_probability(subset, norm.sf(4.75) ** 2)
    assert_follows(subset, values(subset, "x"), stats.truncnorm(4.75, np.inf).cdf)
    assert_follows(subset, values(subset, "u"), stats.uniform.cdf)


def test_both_modes_keep_their_shares():
    with pm.Model() as model:
        pm.Deterministic("s", pm.Normal("z", shape=10).sum() / np.sqrt(10))
    subset = restricted(model, Plausible(lambda draws: abs(draws["s"] + 0.1), 4.9), draws=2000)
    s = values(subset, "s")
    assert_probability(subset, norm.sf(4.8) + norm.sf(5))
    assert abs(np.mean(s < 0) - 0.2654) < 3.5 * 0.44 / np.sqrt(subset.effective_draws)
    assert (np.abs(s).mean(), np.abs(s).std()) == pytest.approx((5.0446, 0.2041), abs=0.02)


def test_a_region_that_no_distance_leads_to_is_not_quietly_lost(plain):
    either = Plausible(lambda draws: draws["x"].where(draws["y"] < 5.5, 9), 5.5)
    with pytest.warns(UserWarning, match="cannot be vouched for"):
        subset = restricted(plain, either, proposals=10_000)
    assert subset.ci_low < 2 * norm.sf(5.5) < subset.ci_high


def test_soft_checks_take_the_least_reweighting(plain):
    subset = restricted(
        plain,
        Plausible("x", 0.5, 0.6, quantile=0.5),
        Plausible("y", upper=0, tolerate=0.9),
        Plausible("u", 0.5),
    )
    x = values(subset, "x")
    assert subset.ok
    assert not subset.exact
    assert 0.5 <= np.median(x) <= 0.6
    assert len(np.unique(x)) > 900
    assert_probability(subset, 0.5)
    # Each side of a bound that binds keeps the prior's shape. A target that holds does nothing.
    sides = stats.truncnorm(-np.inf, 0.5), stats.truncnorm(0.5, np.inf)
    assert_follows(subset, x, lambda at: (sides[0].cdf(at) + sides[1].cdf(at)) / 2)
    assert_follows(subset, values(subset, "y"), norm.cdf)


def test_targets_that_hold_anyway_leave_the_draws_exact(plain):
    assert restricted(plain, Plausible("x", upper=2, tolerate=0.2)).exact


def test_targets_are_met_where_the_prior_seldom_goes(plain):
    subset = restricted(plain, Plausible("x", 5, tolerate=0.5), Plausible("y", 3, tolerate=0.7))
    x, y = values(subset, "x"), values(subset, "y")
    assert subset.ok
    assert (np.mean(x >= 5), np.mean(y >= 3)) == pytest.approx((0.52, 0.32), abs=0.0201)
    assert len(np.unique(x)) > 900
    assert_follows(subset, x[x >= 5], stats.truncnorm(5, np.inf).cdf)
    assert_follows(subset, x[x < 5], norm.cdf)
    assert abs(np.corrcoef(x >= 5, y >= 3)[0, 1]) < 3.5 / np.sqrt(subset.effective_draws)


def test_extreme_quantiles_keep_the_draws_between_them(plain):
    checks = Plausible("x", 4, 4.1, quantile=0.9), Plausible("x", 5, 6, quantile=0.99)
    x = values(restricted(plain, *checks), "x")
    assert (np.mean(x >= 4), np.mean(x >= 5)) == pytest.approx((0.11, 0.02), abs=0.0101)


def test_a_count_reaches_a_remote_median():
    with pm.Model() as model:
        pm.Poisson("n", 2)
    subset, prior = restricted(model, Plausible("n", 16, quantile=0.5)), stats.poisson(2)
    n = values(subset, "n")
    assert subset.ok
    assert np.mean(n[n >= 16] == 16) == pytest.approx(prior.pmf(16) / prior.sf(15), abs=0.06)
    assert n[n < 16].mean() == pytest.approx(2, abs=0.3)


def test_a_heavy_tail_is_followed_though_its_first_stages_gain_little():
    with pm.Model() as model:
        pm.Cauchy("x", 0, 1)
    subset = restricted(model, Plausible("x", 1e9, quantile=0.5))
    assert subset.ok
    assert_follows(subset, (x := values(subset, "x"))[x >= 1e9], lambda at: 1 - 1e9 / at)


def test_a_target_beyond_a_hard_range_is_given_up_soon(plain):
    with pytest.warns(UserWarning, match="do not meet median of x >= 2"):
        subset = restricted(plain, Plausible("x", upper=1), Plausible("x", 2, quantile=0.5))
    assert subset._results.record.evaluations < 1_000_000


def test_a_target_that_whole_draws_cannot_meet_is_reported(plain):
    with pytest.warns(UserWarning, match="do not meet"):
        subset = restricted(plain, Plausible("x", 0, 0, quantile=0.5), draws=11)
    assert "no room to round" in repr(subset)


@pytest.mark.parametrize(
    ("impossible", "named"),
    [
        ([Plausible("u", 2, tolerate=0.5)], "reach this target, so it was left out: u >= 2."),
        (
            [Plausible("x", 1, tolerate=0.4), Plausible("x", upper=0, tolerate=0.4)],
            "together, so they were left out: x >= 1; x <= 0.",
        ),
        ([Plausible(lambda d: d["x"] > 6, 1, tolerate=0.5, label="high")], "high has no gradation"),
    ],
)
def test_targets_out_of_reach_are_named_and_the_rest_are_met(plain, impossible, named):
    with pytest.warns(UserWarning, match="do not meet"):
        subset = restricted(plain, Plausible("y", 0, tolerate=0.2), *impossible)
    assert not subset.ok
    assert named in " ".join(repr(subset).split())
    assert np.mean(values(subset, "y") < 0) <= 0.2


def test_a_conflict_is_narrowed_to_the_checks_that_it_needs(plain):
    checks = [Plausible("s", 3), Plausible("x", upper=1), Plausible("y", upper=1)]
    with pytest.raises(ValueError, match=r"together: s >= 3; x <= 1; y <= 1\. That is no proof"):
        restricted(plain, Plausible("u", 0.99), *checks)


def test_a_check_with_no_gradation_gets_a_message(plain):
    with pytest.raises(ValueError, match=r"^high has no gradation.*proposals="):
        restricted(plain, Plausible(lambda d: d["x"] > 6, 1, label="high"), Plausible("u", 0.5))


@pytest.mark.parametrize(("bound", "fails_above"), [(1, 0.5), (4.5, 0.5), (4.5, 0.9999999)])
def test_failed_draws_are_no_members_and_raise_the_upper_end(bound, fails_above):
    with pm.Model() as model:
        pm.Normal("x")
        pm.Normal("unchecked", 0, fails_above - pm.Uniform("u"))
    subset = restricted(model, Plausible("x", bound))
    assert not np.isnan(values(subset, "unchecked")).any()
    assert subset.probability == pytest.approx(fails_above * norm.sf(bound), rel=0.1)
    assert subset.unknown == pytest.approx((1 - fails_above) * norm.sf(bound), rel=0.2, abs=1e-12)
    assert subset.ci_high > 0.98 * norm.sf(bound)


def test_a_model_that_always_fails_is_refused():
    with pm.Model() as model:
        pm.Normal("y", 0, -pm.HalfNormal("sigma"))
    with pytest.raises(ValueError, match="failed or could not be judged"):
        restricted(model, Plausible("y", 0))


def test_a_range_in_which_every_draw_fails_is_not_called_a_plain_conflict():
    with pm.Model() as model:
        pm.Normal("y", 0, 2 - pm.Normal("x"))
    with pytest.raises(ValueError, match=r"x >= 2\.5.*Some draws failed"):
        restricted(model, Plausible("x", 2.5))


@pytest.mark.parametrize("bound", [1, 3.5])
def test_a_potential_is_part_of_the_prior(bound):
    with pm.Model() as model:
        x, y = pm.Normal("x"), pm.Normal("y")
        pm.Potential("narrower", -(x**2 + y**2) / 2)
    checks = Plausible("x", bound), Plausible("y", 2.5, tolerate=0.5)
    subset, prior = restricted(model, *checks, potentials="prior"), norm(0, 0.5**0.5)
    assert_probability(subset, prior.sf(bound))
    assert_follows(subset, values(subset, "x"), lambda at: 1 - prior.sf(at) / prior.sf(bound))
    y = values(subset, "y")
    assert_follows(subset, y[y < 2.5], prior.cdf)


def test_discrete_variables():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Bernoulli("on", 0.05, shape=20).sum())
    subset, total = restricted(model, Plausible("total", 9)), stats.binom(20, 0.05)
    assert_probability(subset, total.sf(8))
    assert np.mean(values(subset, "total") == 9) == pytest.approx(
        total.pmf(9) / total.sf(8), abs=0.04
    )


def test_by_and_allow():
    with pm.Model(coords={"gene": list("abcd")}) as model:
        pm.Normal("beta", dims="gene")
    subset = restricted(model, Plausible("beta", 2.5, allow={"gene": 0.25}))
    assert_probability(subset, stats.binom(4, norm.sf(2.5)).sf(2))
    subset = restricted(model, Plausible("beta", 0.3, 0.4, quantile=0.5, by="gene"))
    assert np.median(values(subset, "beta"), axis=0) == pytest.approx([0.35] * 4, abs=0.05)


def test_a_knowledge_block():
    with pm.Model() as model:
        ppc.Edges("edges", ppc.Network([(f"a{i}", f"b{i}") for i in range(12)]), p=0.1)
    subset = restricted(model, Plausible("edges.count", 9))
    assert_probability(subset, stats.binom(12, 0.1).sf(8))
    assert values(subset, "edges.count").min() == 9


def test_structure_gives_a_plain_variable_its_summaries():
    network = ppc.Network([(f"a{i}", f"b{i}") for i in range(4)])
    with pm.Model() as model:
        pm.Bernoulli("on", 0.5, shape=4)
    subset = restricted(model, Plausible("on.count", 3), structure={"on": network})
    assert_probability(subset, 5 / 16)


def turnover(doses=(), times=(0,)):
    with pm.Model() as model:
        params = {name: pm.LogNormal(name, 0, 0.5) for name in ("kin", "kout")}
        ppc.ODE(
            "patient",
            lambda t, y, p: {"C": p.kin - p.kout * y.C},
            initial={"C": 1},
            params=params,
            times=times,
            doses=doses,
            equilibrate=True,
        )
    return model


def test_virtual_patients_can_be_dosed():
    subset = restricted(turnover(), Plausible("C", 12, 13), draws=300)
    baseline = values(subset, "kin") / values(subset, "kout")
    assert_probability(subset, np.diff(norm(0, 0.5**0.5).cdf(np.log([12, 13]))).item())
    assert baseline == pytest.approx(12.5, abs=0.5001)
    trial = turnover([ppc.Dose("C", 10)], times=[0, 1])
    report = ppc.check(subset.idata, Plausible("C.final", upper=20, tolerate=0.5), model=trial)
    expected = baseline + 10 * np.exp(-values(subset, "kout"))
    assert report["C.final"].values[0] == pytest.approx(expected, rel=1e-4)
    row = report.table.iloc[0]
    variance = row["probability"] * (1 - row["probability"])
    assert row["mcse"] == pytest.approx(np.sqrt(variance / subset.effective_draws))


def test_a_range_as_narrow_as_the_solvers_error_is_refused():
    with pm.Model() as model:
        ppc.ODE(
            "growth",
            lambda t, y, p: {"u": p.k * y.u * (1 - y.u / 100)},
            initial={"u": 1},
            params={"k": pm.Normal("k", 0.5, 0.1)},
            times=[0, 10],
            rtol=1e-4,
            atol=1e-6,
        )
    with pytest.raises(ValueError, match=r"solved more tightly.*lower rtol="):
        restricted(model, Plausible("u.final", 50, 50.0005))


def test_a_doubtful_solve_reaches_the_result(monkeypatch):
    monkeypatch.setattr(Agreement, "paths_differ", lambda self: np.ones(self.ours.size, bool))
    with pytest.warns(UserWarning, match="cannot be vouched for"):
        subset = restricted(turnover(), Plausible("C", 1, 1.01), draws=200)
    assert (subset.ok, subset.exact, subset.ci_low, subset.ci_high) == (False, False, 0, 1)
    assert not ppc.check(subset.idata, Plausible("kin", 0)).ok


def test_the_seed_decides_whatever_the_workers(plain):
    checks = Plausible("x", 1), Plausible("y", 2, tolerate=0.5)
    alone = values(restricted(plain, *checks), "s")
    assert np.array_equal(alone, values(restricted(plain, *checks, cores=2), "s"))
    assert not np.array_equal(alone, values(restricted(plain, *checks, random_seed=2), "s"))


@pytest.mark.conformance
def test_a_process_pool_gives_the_same_draws(plain):
    checks = Plausible(lambda draws: draws["x"] ** 3, 70), Plausible("y", 1, tolerate=0.5)
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as executor:
        shipped = restricted(plain, *checks, executor=executor)
    assert np.array_equal(values(shipped, "s"), values(restricted(plain, *checks), "s"))


def test_an_interrupt_gives_the_members_so_far(plain, monkeypatch):
    assess = Assessor.__call__

    def interrupted(self, normals, **options):
        if self.evaluations > 100_000 and len(normals) > 1000:
            raise KeyboardInterrupt
        return assess(self, normals, **options)

    monkeypatch.setattr(Assessor, "__call__", interrupted)
    subset = restricted(plain, Plausible("x", 3))
    assert "PARTIAL" in repr(subset)
    assert not subset.ok
    assert 0 < subset.effective_draws == len(values(subset, "x")) < 1000
    with pytest.raises(KeyboardInterrupt):
        restricted(plain, Plausible("x", 6))


def test_memory_does_not_grow_with_the_proposals(plain):
    tracemalloc.start()
    subset = restricted(plain, Plausible("x", 3.5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert subset.exact
    assert peak < 40e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be a whole number"),
        ({"proposals": 0.5}, "proposals must be a whole number"),
        ({"draws": 10**9}, "holds only"),
    ],
)
def test_bad_arguments(plain, options, message):
    with pytest.raises(ValueError, match=message):
        restricted(plain, Plausible("x", 0), **options)


def test_too_many_soft_rows():
    with pm.Model(coords={"gene": range(201)}) as model:
        pm.Normal("beta", dims="gene")
    with pytest.raises(ValueError, match="201 rows; the limit is 200"):
        restricted(model, Plausible("beta", 0, tolerate=0.4, by="gene"))
