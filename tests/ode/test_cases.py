"""Situations that other tools have got wrong, as `check` reports them."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import ppc_bio as ppc


def within_error(row, expected):
    return abs(row.probability - expected) < 4 * np.sqrt(expected * (1 - expected) / row.draws)


def test_failed_draws_count_towards_the_probability(model):
    times = np.linspace(0, 1, 5)
    params = {"k": pm.Uniform("k", 0, 2)}
    ppc.ODE("x", lambda t, y, p: {"y": p.k * y.y**2}, initial={"y": 1}, params=params, times=times)
    report = ppc.check(model, [ppc.Plausible("y", upper=10)], draws=1000, random_seed=1)
    k = report["k"].values[0]
    assert within_error(report.table.iloc[0], 0.55)
    assert len(report.failures) == (k > 1).sum()
    np.testing.assert_array_equal(np.isnan(report["y"].values[0]), np.outer(k, times) > 1)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_round_off_is_neither_a_violation_nor_a_failure(model, scale):
    def equations(t, y, p):
        drive = (y.C / p.scale) ** 1.5
        return {"C": -p.k * y.C, "E": drive / (1 + drive)}

    params = {"k": pm.Uniform("k", 1, 1.5), "scale": scale}
    ppc.ODE("x", equations, initial={"C": scale, "E": 0}, params=params, times=[1, 50, 100])
    report = ppc.check(model, [ppc.Plausible("C", lower=0)], draws=50, random_seed=1)
    assert report.ok
    assert_allclose(report["E.final"], np.log(2) / 1.5 / report["k"], rtol=1e-5)
    assert "confirmed 5 of 5" in " ".join(str(report).split())


@pytest.mark.parametrize("amounts", [[100, 0, 100], [100, 100, 0]])
def test_checks_see_both_sides_of_a_dose_in_either_row_order(model, base, amounts):
    events = ppc.read_events(pd.DataFrame({"ID": 1, "TIME": [0, 12, 12], "AMT": amounts}))
    base(params={"V": pm.Uniform("V", 10, 10 + 1e-9)}, doses=events)
    report = ppc.check(model, draws=5)
    assert_allclose(report["C.min"], 3.01194, rtol=1e-5)
    assert_allclose(report["C.max"], 13.01194, rtol=1e-5)


def test_a_random_dose_time_is_seen_between_outputs(model, base):
    base(times=[0, 20], doses=[ppc.Dose("A", 100, time=pm.Uniform("when", -5, 35))])
    report = ppc.check(model, [ppc.Plausible("C", upper=9.99)], draws=400, random_seed=1)
    when, row = report["when"].values, report.table.iloc[0]
    assert (row.violations, row.unknown) == (((when > 0) & (when < 20)).sum(), (when < 0).sum())
    assert set(report.failures.reason) == {"invalid input"}


def test_troughs_of_a_population_by_scenario(base):
    with pm.Model(coords={"subject": range(20)}) as model:
        k = 0.1 * pm.math.exp(0.3 * pm.Normal("eta", dims="subject"))
        doses = {amount: [ppc.Dose("A", amount, every=24, count=7)] for amount in (100, 300)}
        base(params={"k": k}, times=np.arange(0, 169, 12), doses=doses, dims="subject")
    day_7 = {"time": slice(144, 168)}
    check = ppc.Plausible("C", lower=0.5, where=day_7, by="scenario", allow={"subject": 0.05})
    report = ppc.check(model, [check], draws=100, random_seed=1)
    left = np.exp(-2.4 * np.exp(0.3 * report["eta"].values[0]))
    troughs = np.multiply.outer([10, 30], left * (1 - left**7) / (1 - left))
    before_last = np.multiply.outer([10, 30], left * (1 - left**6) / (1 - left))
    expected = [((trough < 0.5).sum(axis=-1) > 1).sum(axis=-1) for trough in (troughs, before_last)]
    assert (expected[0] <= report.table.violations).all()
    assert (report.table.violations <= expected[1]).all()


def test_draws_cut_along_time_are_refused(model, base):
    base(times=[0, 1, 2], doses=[ppc.Dose("A", 100, time=0.5)])
    draws = ppc.sample_prior_predictive(3, random_seed=1)
    with pytest.raises(ValueError, match="time"):
        ppc.check(draws.isel(time=[0, 2]), [ppc.Plausible("A", upper=99)])
