"""tail_probability against closed forms."""

import multiprocessing
import re
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.revise._scoring import Scoring
from ppc_bio.revise.splitting._densities import _normals
from ppc_bio.run.verification._agreement import Agreement
from ppc_bio.sampling import ProgressBar

norm = stats.norm


def tail(model, *checks, **options):
    return ppc.tail_probability(model, checks, **{"random_seed": 1, "cores": 1} | options)


def text(rare):
    return " ".join(repr(rare).split())


def assert_estimates(rare, exact):
    """Within twice a narrow interval, which a correct one misses once in 2,000 runs."""
    assert rare.reliable
    assert abs(rare.probability - exact) <= rare.ci_high - rare.ci_low < exact / 3


@pytest.fixture(scope="module")
def plain():
    with pm.Model() as model:
        pm.Normal("x"), pm.Normal("y")
    return model


def undefined_where(condition):
    with pm.Model() as model:
        x, y = pm.Normal("x"), pm.Normal("y")
        pm.Deterministic("value", pm.math.switch(condition(x, y), np.nan, x))
    return model


def decay():
    with pm.Model() as model:
        params = {"k": pm.LogNormal("k", 0, 0.5)}
        ppc.ODE(
            "pk", lambda t, y, p: {"C": -p.k * y.C}, initial={"C": 1}, params=params, times=[0, 1]
        )
    return model


def test_a_common_violation_is_counted(plain):
    rare = tail(plain, Plausible("x", upper=2))
    assert_estimates(rare, norm.sf(2))
    assert (rare.exact, rare.effective_draws, rare.ok) == (True, 500, False)
    assert "Counting" in text(rare)


def test_one_in_a_trillion_is_estimated_drawn_and_explained(plain):
    bound = norm.isf(1e-12)
    rare = tail(plain, Plausible(lambda draws: draws["x"] + 0 * draws["y"], upper=bound))
    assert_estimates(rare, 1e-12)
    assert (rare.exact, rare.ok, rare.unknown) == (False, False, 0)
    x, y = (rare.idata["prior"][name].values[0] for name in "xy")
    assert len(x) == 500
    assert x.min() > bound
    assert stats.kstest(x, stats.truncnorm(bound, np.inf).cdf).pvalue > 1e-3
    assert stats.kstest(y, norm.cdf).pvalue > 1e-3
    assert "violate when x is high" in str(rare.explain())
    # None of 10,000 plain draws: 1 - 0.025 ** (1 / 10_000).
    assert "puts the probability below 0.0369%" in " ".join(str(rare).split())


def test_each_bound_and_check_has_its_share_of_the_draws(plain):
    rare = tail(plain, Plausible("x", -5.2, 5), Plausible("y", upper=5.1), draws=2000)
    parts = norm.sf([5.2, 5, 5.1])
    assert_estimates(rare, parts.sum())
    shares = [float(each.mean()) for each in (rare["x"] < -5.2, rare["x"] > 5, rare["y"] > 5.1)]
    assert shares == pytest.approx(parts / parts.sum(), abs=0.03)


def test_overlapping_checks_count_a_draw_once(plain):
    assert_estimates(tail(plain, Plausible("x", upper=5), Plausible("x", upper=5.1)), norm.sf(5))


@pytest.mark.parametrize("options", [{}, {"by": "analyte"}, {"by": "analyte", "allow": {"one": 0}}])
def test_the_nearest_element_does_not_hide_a_wider_one(options):
    with pm.Model(coords={"analyte": ["narrow", "wide"], "one": [0]}) as model:
        total = pm.Normal("z", 0, 1 / np.sqrt(15), shape=(2, 1, 15)).sum(axis=2)
        level = np.array([[5], [0]]) + np.array([[1 / 6], [1.1]]) * total
        pm.Deterministic("level", level, dims=("analyte", "one"))
    assert_estimates(
        tail(model, Plausible("level", upper=6, **options)), norm.sf([6, 6 / 1.1]).sum()
    )


def test_the_start_of_a_trajectory_does_not_hide_its_end():
    with pm.Model() as model:
        params = {"k": 2.6 + pm.Normal("z", 0, 0.5 / np.sqrt(15), shape=15).sum()}
        initial = {"C": pm.Normal("start", 10, 0.1)}
        ppc.ODE(
            "pk", lambda t, y, p: {"C": -p.k * y.C}, initial=initial, params=params, times=[0, 1, 2]
        )

    def given_start(z):
        return norm.pdf(z) * norm.cdf(-np.log(10.6 / (10 + 0.1 * z)) / 2, 2.6, 0.5)

    exact = norm.sf(6) + integrate.quad(given_start, -6, 6, epsabs=0)[0]
    assert_estimates(tail(model, Plausible("C", upper=10.6)), exact)


def test_a_fixed_element_near_the_bound_does_not_stall_the_chains():
    with pm.Model() as model:
        pm.Deterministic("both", pm.math.stack([5.9, pm.Normal("x")]))
    assert_estimates(tail(model, Plausible("both", upper=6)), norm.sf(6))


def test_a_region_that_the_chains_missed_makes_the_estimate_unreliable(plain):
    check = Plausible(lambda d: np.maximum(5.9 + d["x"] / 60, 100 * d["y"] - 550), upper=6)
    with pytest.warns(UserWarning, match="cannot be vouched for"):
        rare = tail(plain, check, max_evaluations=400_000)
    assert not rare.reliable
    assert "UNRELIABLE" in text(rare)
    assert rare.ci_low <= norm.sf(6) + norm.sf(5.56) <= rare.ci_high


def test_scouts_find_a_region_that_takes_many_variables():
    with pm.Model() as model:
        total = pm.Normal("z", 0, 1 / np.sqrt(15), shape=(2, 15)).sum(axis=1)
        pm.Deterministic("highest", pm.math.maximum(5 + total[0] / 6, 1.1 * total[1]))
    with pytest.warns(UserWarning, match="cannot be vouched for"):
        rare = tail(model, Plausible("highest", upper=6), max_evaluations=400_000)
    assert rare.probability == pytest.approx(norm.sf([6, 6 / 1.1]).sum(), rel=0.3)


def assert_missed_region(model, probability):
    """`y` exceeds 6 with this probability, beside that of a standard normal."""
    with pytest.warns(UserWarning, match="cannot be vouched for"):
        rare = tail(model, Plausible("y", upper=6), max_evaluations=400_000)
    assert rare.ci_low <= probability <= rare.ci_high
    assert probability / 3 < rare.probability < 3 * probability


def test_scouts_find_many_switches_that_are_on_together():
    with pm.Model() as model:
        pm.Deterministic("y", pm.Normal("x") + 20 * pm.Bernoulli("on", 0.2, shape=11).prod())
    assert_missed_region(model, 0.2**11)


@pytest.mark.parametrize("curved", [False, True])
def test_scouts_find_a_pole(curved):
    with pm.Model() as model:
        gap = pm.Exponential("a", 1) - (pm.Exponential("b", 3) if curved else 1)
        pm.Deterministic("y", pm.Normal("x") + 1e-6 / gap)
    density_at_pole = 3 / 4 if curved else np.exp(-1)
    assert_missed_region(model, density_at_pole * 1e-6 * norm.expect(lambda x: 1 / (6 - x), ub=5))


def test_a_hurdle_that_few_replicates_cross():
    with pm.Model() as model:
        pm.HurdleLogNormal("x", psi=1e-6, mu=0, sigma=1)
    with pytest.warns(UserWarning, match="cannot be vouched for"):
        rare = tail(model, Plausible("x", upper=np.exp(3)), max_evaluations=400_000)
    assert rare.ci_low <= 1e-6 * norm.sf(3) <= rare.ci_high


def test_a_violation_in_any_row_counts():
    with pm.Model(coords={"gene": range(15)}) as model:
        pm.Normal("beta", dims="gene")
    assert_estimates(tail(model, Plausible("beta", upper=5, by="gene")), 15 * norm.sf(5))


def test_both_bounds_use_up_one_allowance():
    with pm.Model(coords={"subject": range(4)}) as model:
        pm.Normal("response", dims="subject")
    rare = tail(model, Plausible("response", -3.5, 3.5, allow={"subject": 0.25}))
    assert_estimates(rare, stats.binom.sf(1, 4, 2 * norm.sf(3.5)))


def test_a_sum_of_indicators():
    with pm.Model() as model:
        pm.Deterministic("total", pm.Bernoulli("on", 0.02, shape=12).sum())
    assert_estimates(tail(model, Plausible("total", upper=5)), stats.binom.sf(5, 12, 0.02))


def test_a_knowledge_block():
    with pm.Model() as model:
        ppc.PathwayEffects("beta", ppc.GeneSets({"P": list("abcd")}), 0.8, 0.3)

    def given_pathway(z):
        return norm.pdf(z) * stats.binom.sf(0, 4, norm.sf(5, 0.8 * z, 0.3))

    exact = integrate.quad(given_pathway, 0, 10, epsabs=0)[0]
    assert_estimates(tail(model, Plausible("beta", upper=5)), exact)


def test_a_potential_weights_the_prior():
    with pm.Model() as model:
        pm.Potential("shrunk", -(pm.Normal("x") ** 2) / 2)
    rare = tail(model, Plausible("x", upper=4), potentials="prior")
    assert_estimates(rare, norm.sf(4 * np.sqrt(2)))


def test_an_ode():
    rare = tail(decay(), Plausible("C", lower=1e-6))
    assert_estimates(rare, norm.sf(np.log(-np.log(1e-6)) / 0.5))
    assert (np.exp(-rare["k"]) < 1.001e-6).all()


def test_a_doubtful_solve_leaves_the_probability_unbounded(monkeypatch):
    monkeypatch.setattr(Agreement, "paths_differ", lambda self: np.ones(self.ours.size, bool))
    with pytest.warns(UserWarning, match="cannot be vouched for"):
        rare = tail(decay(), Plausible("C", lower=1e-3))
    assert (rare.reliable, rare.ci_low, rare.ci_high) == (False, 0, 1)


def test_beyond_reach_it_says_how_far_it_got(plain):
    rare = tail(plain, Plausible("x", upper=9), max_evaluations=400_000)
    assert np.isnan(rare.probability)
    assert (rare.ci_low, rare.ci_high) == (0, pytest.approx(1 - 0.025 ** (1 / 100_000)))
    assert (rare.ok, rare.idata["prior"].sizes["draw"]) == (False, 0)
    closest = rare._results.record.closest
    assert closest.probability < 1e-12
    assert np.log(closest.probability / norm.sf(9 - closest.margin)) == pytest.approx(0, abs=0.5)
    assert "does not show that there is none" in text(rare)
    assert "came within" in text(rare)


def test_a_boolean_check_is_estimated_within_reach_and_explained_beyond(plain):
    assert_estimates(tail(plain, Plausible(lambda draws: draws["x"] > 3.7, upper=0)), norm.sf(3.7))
    rare = tail(plain, Plausible(lambda draws: draws["x"] > 6, upper=0))
    assert np.isnan(rare.probability)
    assert rare.ci_high > norm.sf(6)
    assert "no gradation" in text(rare)


def test_a_stalled_bound_is_left_to_counting(plain):
    boolean = Plausible(lambda draws: draws["y"] > 5.5, upper=0)
    rare = tail(plain, Plausible("x", upper=6), boolean, max_evaluations=400_000)
    assert rare.ci_low < norm.sf(6) + norm.sf(5.5) < rare.ci_high
    assert "no gradation" in text(rare)


@pytest.mark.parametrize(
    ("condition", "unknown"),
    [
        pytest.param(lambda x, y: y > 2, norm.sf(2), id="common"),
        pytest.param(lambda x, y: (x > 5) & (x < 5.5), norm.sf(5) - norm.sf(5.5), id="on the way"),
        pytest.param(lambda x, y: y > 5, norm.sf(5), id="where no margin leads"),
    ],
)
def test_failed_draws_give_a_range(condition, unknown):
    rare = tail(undefined_where(condition), Plausible("value", upper=6), max_evaluations=400_000)
    assert rare.probability == pytest.approx(norm.sf(6), rel=0.1)
    assert rare.unknown == pytest.approx(unknown, rel=0.3)
    assert rare.ci_high > 0.98 * unknown
    assert (rare["value"] > 6).all()


def test_failures_that_hide_every_violation():
    rare = tail(undefined_where(lambda x, y: x > 5), Plausible("value", upper=6))
    assert np.isnan(rare.probability)
    assert rare.unknown == pytest.approx(norm.sf(5), rel=0.1)
    assert rare.ci_high > norm.sf(5)


def assert_same(one, other):
    assert (one.probability, one.ci_high) == (other.probability, other.ci_high)
    assert np.array_equal(one["k"], other["k"])


def test_the_seed_decides_whatever_the_workers():
    model, check = decay(), Plausible("C", lower=1e-3)
    alone = tail(model, check)
    assert_same(alone, tail(model, check, cores=2))
    with ThreadPoolExecutor(3) as executor:
        assert_same(alone, tail(model, check, cores=None, executor=executor))
    assert alone.probability != tail(model, check, random_seed=2).probability


@pytest.mark.conformance
def test_a_process_pool_gives_the_same_answer():
    model, check = decay(), Plausible(lambda draws: 2 * draws["C"], lower=1e-3)
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as executor:
        assert_same(tail(model, check), tail(model, check, executor=executor))


def test_progress_names_the_level(plain, monkeypatch):
    captions = []
    monkeypatch.setattr(ProgressBar, "show", lambda self, done, text="": captions.append(text))
    tail(plain, Plausible("x", upper=5))
    assert any(re.search("draws, at a level of probability .e-07", each) for each in captions)


def test_an_interrupt_gives_a_partial_result(plain, monkeypatch):
    score = Scoring._score

    def interrupted(self, normals):
        if self.evaluations > 100_000:
            raise KeyboardInterrupt
        return score(self, normals)

    monkeypatch.setattr(Scoring, "_score", interrupted)
    rare = tail(plain, Plausible("x", upper=7))
    assert "PARTIAL" in text(rare)
    assert rare.ci_low < norm.sf(7) < rare.ci_high


def test_memory_does_not_grow_with_the_evaluations(plain):
    tracemalloc.start()
    rare = tail(plain, Plausible("x", upper=3), precision=0.01, max_evaluations=6_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "6,010,000 draws" in text(rare)
    assert peak < 30e6


@pytest.mark.parametrize(
    ("checks", "options", "message"),
    [
        ([Plausible("x", 0)], {"draws": 0}, "draws must be a whole number"),
        ([Plausible("x", 0)], {"precision": 5}, "Write 5% as 0.05"),
        ([Plausible("x", 0)], {"max_evaluations": -1}, "max_evaluations must be a whole number"),
        ([Plausible("x", 0, 1, quantile=0.5)], {}, "no single draw violates"),
        ([Plausible("x", bound) for bound in range(9)], {}, "at most 8"),
        ([], {}, "There are no checks"),
    ],
)
def test_bad_arguments(plain, checks, options, message):
    with pytest.raises(ValueError, match=message):
        tail(plain, *checks, **options)


def test_variables_that_no_check_follows_from_cost_nothing_and_keep_their_prior():
    def model(size):
        with pm.Model() as model:
            x = pm.Normal("x")
            pm.Potential("narrower", -(pm.Normal("w") ** 2))
            pm.Normal("a_noisy", x, 2, shape=size)
        return model

    check = ppc.Plausible("x", upper=5)
    few, many = (tail(model(size), check, potentials="prior") for size in (1, 500))
    assert_estimates(many, stats.norm.sf(5))
    assert many.probability == few.probability
    draws = many.idata["prior"]
    noise = (draws["a_noisy"] - draws["x"]).values.ravel()
    assert stats.kstest(noise, stats.norm(0, 2).cdf).pvalue > 1e-4
    assert draws["w"].std() == pytest.approx(3**-0.5, rel=0.15)


def test_the_normals_of_wide_models_are_normal_and_independent():
    normals = _normals(np.random.default_rng(1), 20_001, 101)
    tails = np.geomspace(1e-5, 0.4, 30)
    shares = np.r_[0, tails, 1 - tails[::-1], 1]
    found = np.histogram(normals, stats.norm.ppf(shares))[0]
    assert stats.chisquare(found, np.diff(shares) * normals.size).pvalue > 1e-4
    for values in (normals, normals**2):
        assert abs(np.corrcoef(values.T) - np.eye(101)).max() < 5 / np.sqrt(len(normals))
