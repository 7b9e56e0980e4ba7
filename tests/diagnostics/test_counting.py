import numpy as np
import pytest
from scipy import stats

from ppc_bio.diagnostics import Count
from ppc_bio.report._numbers import percent


@pytest.mark.parametrize(
    ("hits", "draws", "mcse"), [(1200, 5000, 0.00604), (1000 / 6, 1000, 0.01179)]
)
def test_monte_carlo_error_of_the_tutorials(hits, draws, mcse):
    assert Count(hits, 0, draws).mcse == pytest.approx(mcse, abs=5e-6)


@pytest.mark.parametrize(("hits", "unknown"), [(0, 0), (1, 0), (17, 5), (0, 200), (200, 0)])
def test_interval_is_clopper_pearson_with_unknown_draws_at_the_upper_end(hits, unknown):
    low = stats.binomtest(hits, 200).proportion_ci().low
    high = stats.binomtest(hits + unknown, 200).proportion_ci().high
    assert Count(hits, unknown, 200).interval == pytest.approx((low, high), abs=1e-9)


@pytest.mark.parametrize("draws", [10, 100, 1000])
def test_exact_coverage_is_at_least_95_percent_near_zero_and_one_too(draws):
    hits = np.arange(draws + 1)
    low, high = np.array([Count(k, 0, draws).interval for k in hits]).T
    for truth in [1e-5, 1e-3, 0.004, 0.03, 1 / 6, 0.5, 0.97, 0.999, 1 - 1e-5]:
        assert stats.binom.pmf(hits, draws, truth) @ ((low <= truth) & (truth <= high)) >= 0.95


@pytest.mark.parametrize(
    ("hits", "unknown", "tolerate", "verdict"),
    [
        (0, 0, 0, "pass"),
        (1, 0, 0, "fail"),
        (1, 9, 0, "fail"),
        (0, 1, 0, "undecided"),
        (20, 0, 0.05, "pass"),
        (45, 0, 0.05, "undecided"),
        (55, 0, 0.05, "undecided"),
        (80, 0, 0.05, "fail"),
        (20, 40, 0.05, "undecided"),
        (1000, 0, 1, "pass"),
    ],
)
def test_verdicts(hits, unknown, tolerate, verdict):
    assert Count(hits, unknown, 1000).verdict(tolerate) == verdict


@pytest.mark.parametrize(("hits", "tolerate"), [(45, 0.05), (57, 0.05), (0, 0.001)])
def test_the_suggested_draws_usually_settle_it(hits, tolerate):
    needed = Count(hits, 0, 1000).draws_to_settle(tolerate)
    reruns = np.random.default_rng(0).binomial(needed, hits / 1000, 400)
    assert np.mean([Count(k, 0, needed).verdict(tolerate) != "undecided" for k in reruns]) > 0.7


def test_no_number_of_draws_settles_what_failures_leave_open():
    assert Count(10, 100, 1000).draws_to_settle(0.05) is None


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1, "100%"), (1 / 6, "16.7%"), (0.99999, "99.999%"), (3e-8, "0.0000030%")],
)
def test_percentages_never_round_to_certainty(share, text):
    assert percent(share) == text
