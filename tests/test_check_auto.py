"""`draws="auto"`: where it stops, what it keeps, and that its intervals still hold."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import signal, stats

import ppc_bio as ppc
from ppc_bio.diagnostics import Count
from ppc_bio.run._sequential import looks_up_to
from ppc_bio.run._tally import Tally

LOOKS = looks_up_to(10**6)


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        u = pm.Uniform("u")
        pm.Normal("wide", shape=20)
        pm.Deterministic("root", pm.math.sqrt(u - 0.2))
    return model


def auto(model, *checks, **options):
    return ppc.check(model, checks, draws="auto", random_seed=1, progressbar=False, **options)


def share_above(share, tolerate):
    return ppc.Plausible("u", upper=1 - share, tolerate=tolerate)


def enumerated(share, tolerate):
    """Over every path of counts: P(interval too high), P(too low), P(pass), P(fail)."""
    going, first, drawn, totals = np.ones(1), 0, 0, np.zeros(4)
    for draws, tail in LOOKS:
        added = stats.binom(draws - drawn, share)
        step = np.arange(added.ppf(1e-12), added.isf(1e-12) + 1).astype(int)
        going, first, drawn = signal.convolve(going, added.pmf(step)), first + step[0], draws
        counts = [Count(first + at, 0, draws, tail) for at in range(len(going))]
        low, high = np.array([count.interval for count in counts]).T
        passes, fails = high <= tolerate, low > tolerate
        stops = passes | fails | (draws == LOOKS[-1].draws)
        totals += [going[stops & each].sum() for each in (low > share, high < share, passes, fails)]
        going = np.where(stops, 0, going)
    return totals


@pytest.mark.parametrize("tolerate", [0.001, 0.05, 0.5])
@pytest.mark.parametrize("errors", [0, -0.5, 1.5])
def test_intervals_and_verdicts_hold_wherever_it_stops(tolerate, errors):
    share = tolerate + errors * np.sqrt(tolerate * (1 - tolerate) / 4000)
    too_high, too_low, passes, fails = enumerated(share, tolerate)
    assert max(too_high, too_low) <= 0.025
    if errors:
        assert (passes if errors < 0 else fails) > 0.99
    else:
        # The worst case for both verdicts. The rule is not needlessly strict either.
        assert 0.008 < min(passes, fails) <= max(passes, fails) <= 0.025


def test_a_clear_check_takes_the_default_draws(model):
    report = auto(model, share_above(0.01, 0.05))
    plain = ppc.check(model, [share_above(0.01, 0.05)], random_seed=1)
    assert report.ok
    assert report["u"].equals(plain["u"])
    assert report.table.ci_high.item() > plain.table.ci_high.item()


def test_a_close_check_goes_on_until_it_is_decided(model, tmp_path):
    checks = [share_above(0.048, 0.05), ppc.Plausible("u", 0, 1)]
    report = auto(model, *checks, cores=1)
    hits, draws = report.table[["violations", "draws"]].iloc[0]
    assert report.ok
    assert not report.partial
    assert 16_000 <= draws < 10**6
    assert len(np.unique(report["u"])) == draws
    assert hits == (report["u"] > 0.952).sum()
    exact = stats.binomtest(hits, draws).proportion_ci(1 - 0.025 / 8)
    assert report.table[["ci_low", "ci_high"]].iloc[0].tolist() == pytest.approx(list(exact))
    assert 'draws="auto"' in str(report)
    assert f"{100 * exact.high:.3g}%" in report.explain().sentences[0]

    report.save(tmp_path / "report.nc")
    with ThreadPoolExecutor(3) as pool:
        pooled = auto(model, *checks, executor=pool)
    for same in (pooled, ppc.load(tmp_path / "report.nc"), ppc.check(report, checks)):
        pd.testing.assert_frame_equal(same.table, report.table)


def test_a_tie_stops_at_a_million():
    with pm.Model() as model:
        pm.Uniform("u")
    report = auto(model, ppc.Plausible("u", 0.5, quantile=0.5))
    assert report.table[["draws", "verdict"]].values.tolist() == [[10**6, "undecided"]]
    assert not report.partial


@pytest.mark.parametrize("checks", [[], [ppc.Plausible("u", 0, 1), ppc.Plausible("root", 0)]])
def test_without_soft_checks_it_is_the_default_run(model, checks):
    assert str(auto(model, *checks)) == str(ppc.check(model, checks, random_seed=1))


def test_it_stops_where_unknown_draws_keep_a_row_open(model):
    report = auto(model, ppc.Plausible("root", 0, tolerate=0.05), ppc.Plausible("root", 0))
    assert report.table[["draws", "verdict"]].values.tolist() == [[4000, "undecided"]] * 2
    # A fifth are unknown, which this tolerates only just.
    assert auto(model, ppc.Plausible("root", 0, tolerate=0.205)).ok


def test_it_stops_where_a_solve_is_in_doubt():
    def lorenz(t, y, p):
        return {"x": 10 * (y.y - y.x), "y": y.x * (p.r - y.z) - y.y, "z": y.x * y.y - 8 / 3 * y.z}

    with pm.Model() as chaos:
        params = {"r": pm.Uniform("r", 27, 29)}
        ppc.ODE("flow", lorenz, initial=dict.fromkeys("xyz", 1), params=params, times=[0, 30])
    report = auto(chaos, ppc.Plausible("x.final", upper=0, tolerate=0.5))
    assert report._results.doubts
    assert report.table[["draws", "verdict"]].values.tolist() == [[4000, "undecided"]]


@pytest.mark.parametrize("memory", ["300kB", "1MB", "4MB"])
@pytest.mark.parametrize("share", [0.01, 0.047])
def test_it_keeps_as_many_draws_as_a_run_of_that_length(model, share, memory):
    report = auto(model, share_above(share, 0.05), memory=memory)
    draws = report.table.draws.item()
    plain = ppc.check(model, [share_above(share, 0.05)], draws=draws, memory=memory)
    everything = auto(model, share_above(share, 0.05))
    for name in ("u", "wide"):
        kept = report[name].sizes["draw"]
        assert kept >= 0.9 * plain[name].sizes["draw"]
        assert report[name].equals(everything[name].isel(draw=slice(kept)))


def test_ctrl_c_between_looks_gives_a_partial_report(model, monkeypatch):
    add = Tally.add

    def interrupted(tally, *batch):
        if tally.sums.draws == 8000:
            raise KeyboardInterrupt
        add(tally, *batch)

    monkeypatch.setattr(Tally, "add", interrupted)
    report = auto(model, share_above(0.05, 0.05))
    assert report.partial
    assert report.table.draws.item() == report["u"].sizes["draw"] == 8000


def test_existing_draws_are_all_used_with_plain_intervals(model):
    with pytest.warns(UserWarning, match="failed"):
        tree = ppc.sample_prior_predictive(300, model, random_seed=1)
    check = share_above(0.05, 0.05)
    assert str(auto(tree, check)) == str(ppc.check(tree, [check]))


@pytest.mark.parametrize("most", [4000, 4001, 16_000, 20_000])
def test_max_draws_is_the_last_look(model, most):
    assert auto(model, share_above(0.05, 0.05), max_draws=most).table.draws.item() == most


def test_the_looks_spend_the_whole_error_rate_and_no_more():
    for most in (4001, 16_000, 2 * 10**7):
        assert sum(look.tail for look in looks_up_to(most)) == pytest.approx(0.025)


def test_another_word_or_too_low_a_ceiling_is_refused(model):
    with pytest.raises(ValueError, match="give draws=100"):
        auto(model, max_draws=100)
    with pytest.raises(ValueError, match='draws=4000, or "auto"'):
        ppc.check(model, draws="many")
