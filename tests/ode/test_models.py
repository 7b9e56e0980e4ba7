import numpy as np
import pytest
from scipy.integrate import solve_ivp

import ppc_bio as ppc
from models import biomarker, biomarker_pymc_ode, dose_ranging, neutropenia_dose_holds


@pytest.mark.parametrize("worked", [biomarker, biomarker_pymc_ode])
def test_both_biomarker_models_find_the_same_draws(worked):
    report = ppc.check(worked.build(), worked.checks, draws=2000, random_seed=1)
    emax = report["emax"].values
    crosses_by_day_6 = 2 / -np.expm1(-2.4)
    assert report.table.violations.tolist() == [(emax > 2).sum(), (emax > crosses_by_day_6).sum()]


def test_only_the_top_dose_of_the_study_risks_high_exposure():
    report = ppc.check(dose_ranging.build(), dose_ranging.checks, draws=100, random_seed=1)
    peaks = report.table[report.table.index.str.startswith("peak exposure")]
    assert peaks.verdict.tolist() == ["pass", "pass", "pass", "fail"]
    assert report.failures.empty


def neutropenia_by_scipy(cl, slope, mtt, gamma, baseline):
    """The ANC on each day, the nadir, the days in grade 4, the dose intensity and the last dose."""

    def rates(t, y):
        depot, central, proliferating, *_, anc = y
        growth = (1 - slope * central / 300) * (baseline / anc) ** gamma
        cells = np.r_[proliferating * (growth - 1), -np.diff(y[2:])] * 4 / mtt
        return np.r_[-12 * depot, 12 * depot - cl / 300 * central, cells]

    # A hold, a recovery, either end of grade 4, and a turn in the count.
    events = [lambda t, y, at=at: y[-1] - at for at in (1, 1.5, 0.5)] + [lambda t, y: y[-2] - y[-1]]
    y, dose, held, given = np.r_[0, 0, [baseline] * 5], 100, False, 0
    daily, turns, grade_4 = [baseline], [], []
    for day in range(56):
        y[0] += 0 if held else dose
        given += 0 if held else dose
        solved = solve_ivp(rates, (day, day + 1), y, "DOP853", events=events, rtol=1e-9, atol=1e-9)
        y = solved.y[:, -1]
        # The rule only changes later doses, and the count needs days to get between its levels.
        if len(solved.t_events[0]):
            held = True
        elif len(solved.t_events[1]) and held:
            held, dose = False, 0.75 * dose
        daily.append(y[-1])
        grade_4 += list(solved.t_events[2])
        turns += [at[-1] for at in solved.y_events[3]]
    spells = np.reshape(grade_4 + [56] * (len(grade_4) % 2), (-1, 2))
    return daily, min(daily + turns), np.diff(spells).sum(), given / 5600, dose


def test_held_and_resumed_doses_match_a_plain_simulation():
    worked = neutropenia_dose_holds
    report = ppc.check(worked.build(), worked.checks, draws=16, random_seed=1)
    priors = (report[name].values.ravel() for name in ("CL", "slope", "mtt", "gamma", "baseline"))
    expected = map(np.array, zip(*map(neutropenia_by_scipy, *priors), strict=True))
    anc, nadir, grade_4, intensity, last_dose = expected
    assert {100, 75} < set(last_dose)
    assert grade_4.any()
    np.testing.assert_allclose(report["anc"].values.reshape(anc.shape), anc, rtol=1e-4)
    found = (
        report[x].values.ravel() for x in ("anc.min", "in_grade_4.auc", "dose_intensity.final")
    )
    np.testing.assert_allclose(list(found), [nadir, grade_4, intensity], rtol=1e-4)
    violations = [0, (nadir < 0.5).sum(), (grade_4 > 7).sum(), (intensity < 0.75).sum()]
    assert report.table.violations.tolist() == violations
    assert not report.table.unknown.any()
    assert not report._results.doubts
