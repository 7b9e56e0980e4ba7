"""What `calibrate` leaves alone, says, prints and refuses."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.revise.calibration import _descent

SMALL = Plausible("x", -1, 1, tolerate=0.05, label="small")


def calibrated(model, checks, free, **options):
    return ppc.calibrate(model, checks, free, random_seed=1, progressbar=False, **options)


def words(fit):
    return " ".join(repr(fit).split())


@pytest.fixture
def model():
    with pm.Model() as model:
        pm.Normal("x", 0, 2)
        pm.Normal("z", 0, 1)
    return model


def test_what_need_not_move_stays_and_the_old_model_is_untouched(model):
    fit = calibrated(model, [SMALL, Plausible("z", -5, 5, tolerate=0.01)], ["x", "z"])
    moved = fit.changes[fit.changes.old != fit.changes.new]
    assert moved.index.tolist() == [("x", "sigma")]
    assert moved.forced_by.item() == ["small"]
    assert not ppc.check(model, [SMALL], random_seed=1).ok
    assert ppc.check(fit.model, [SMALL], draws=100_000, random_seed=2).ok


def test_a_prior_that_passes_comes_back_unchanged(model):
    fit = calibrated(model, [Plausible("x", -5, 5, tolerate=0.05)], ["x"])
    assert fit.ok
    assert fit.distance == 0
    assert fit.changes.old.equals(fit.changes.new)
    assert "nothing changed" in words(fit)


def test_conflicts_and_rows_out_of_reach_are_named(model):
    checks = [
        Plausible("x", lower=1, tolerate=0.1, label="high"),
        Plausible("x", upper=0, tolerate=0.1, label="low"),
        Plausible("z", upper=0, tolerate=0.1, label="other"),
    ]
    fit = calibrated(model, checks, ["x"])
    assert not fit
    assert fit.report.table.verdict.tolist() == ["fail", "pass", "fail"]
    assert '"high" conflicts with "low"' in words(fit)
    assert 'No freed value reaches "other"' in words(fit)


def test_one_level_in_conflict_leaves_the_others_met():
    with pm.Model(coords={"arm": list("abc")}) as model:
        pm.Deterministic("x", pm.Normal("k") + np.array([0, 0, 10]), dims="arm")
    fit = calibrated(model, [Plausible("x", -1, 1, by="arm", tolerate=0.05)], ["k"])
    assert fit.report.table.verdict.tolist() == ["pass", "pass", "fail"]
    assert '[arm=c]" conflicts with' in words(fit)


def test_a_check_out_of_reach_does_not_hold_another_back(model):
    with model:
        pm.Deterministic("total", model["x"] + model["z"])
    checks = [Plausible("total", -1, 1, tolerate=0.05), Plausible("x", lower=1, tolerate=0.05)]
    fit = calibrated(model, checks, ["x"])
    assert fit.report.table.verdict.tolist() == ["fail", "pass"]
    assert fit.changes.new["x", "sigma"] > 0.1


def test_rare_failures_that_nothing_reaches_are_no_conflict_and_no_pass(model):
    with model:
        pm.Normal("y", 0, pm.Normal("sd", 2.5, 1))
    fit = calibrated(model, [Plausible("y", -1e9, 1e9, label="finite"), SMALL], ["x"])
    assert not fit.ok
    assert fit.report.table.verdict.tolist() == ["undecided", "pass"]
    assert 'No freed value reaches "finite"' in words(fit)


def test_a_hard_check_moves_only_what_decides_its_sign():
    with pm.Model() as model:
        pm.Deterministic("made", pm.LogNormal("kin", 2, 0.3) * (1 - pm.Uniform("emax", 0, 2.4) / 2))
    fit = calibrated(model, [Plausible("made", lower=0)], ["kin", "emax"])
    assert fit.changes.new.tolist() == [2, 0.3, 0, pytest.approx(1.98, abs=0.02)]


def test_a_conflict_that_squeezes_a_range_shut_ends():
    with pm.Model() as model:
        pm.Uniform("x", 0, 10)
    fit = calibrated(model, [Plausible("x", upper=3), Plausible("x", 5, quantile=0.5)], ["x"])
    assert "conflicts with" in words(fit)


def test_a_hard_check_on_unbounded_support_moves_nothing(model):
    fit = calibrated(model, [Plausible("x", upper=2)], ["x"])
    assert not fit.ok
    assert fit.distance == 0
    assert all(remedy in words(fit) for remedy in ("tolerate=", "bounded prior", "ppc.restrict"))


def test_the_printed_lines_build_the_new_model():
    with pm.Model(coords={"arm": ["a", "b"]}) as model:
        dose = pm.Data("dose", 10.0)
        rate = pm.Gamma("rate", 2, [1.0, 0.5], dims="arm")
        pm.Deterministic("exposure", dose * rate, dims="arm")
    checks = [Plausible("exposure", upper=20, by="arm", tolerate=0.05, label="a\nb = 1 / 0")]
    fit = calibrated(model, checks, ["dose", "rate"])
    with pm.Model(coords=model.coords) as pasted:
        exec(repr(fit).split("\n\n")[1], {"pm": pm, "np": np})
    for name in ("dose", "rate"):
        ours, theirs = (pm.draw(own[name], 5, random_seed=1) for own in (fit.model, pasted))
        np.testing.assert_allclose(ours, theirs)
    new = fit.changes.new
    shares = stats.gamma.sf(
        20 / new["dose", "value"], new["rate", "alpha"], 0, 1 / new["rate", "beta"]
    )
    assert fit.ok
    assert 0.03 < shares.max() <= 0.05


def test_a_line_never_leans_on_how_a_parameter_was_written():
    with pm.Model() as model:
        pm.Normal("x", 0, tau=np.linspace(0.2, 0.3, 30))
    fit = calibrated(model, [SMALL], {"x": "sigma"})
    with pm.Model() as pasted:
        exec(repr(fit).split("\n\n")[1], {"pm": pm, "fit": fit})
    ours, theirs = (pm.draw(own["x"], random_seed=1) for own in (fit.model, pasted))
    np.testing.assert_allclose(ours, theirs)


def test_a_line_leaves_room_for_arguments_that_it_cannot_write():
    with pm.Model() as model:
        pm.ZeroSumNormal("x", 2, shape=(3, 4), n_zerosum_axes=2)
    assert repr(calibrated(model, [SMALL], ["x"])).split("\n\n")[1].endswith(", ...)")


def test_data_changes_its_sign_only_if_it_must():
    with pm.Model() as model:
        pm.Normal("x", pm.Data("shift", 1.0), 1)
    fit = calibrated(model, [Plausible("x", upper=0, tolerate=0.05)], ["shift"])
    assert fit.ok
    assert -1.9 < fit.changes.new.item() < stats.norm.ppf(0.05)


def test_a_knowledge_block_through_its_data():
    with pm.Model() as model:
        sets = ppc.GeneSets({"P": list("abcd")})
        ppc.PathwayEffects("beta", sets, pm.Data("shared", 0.8), 0.3)
    fit = calibrated(model, [Plausible("beta", -1, 1, by="gene", tolerate=0.05)], ["shared"])
    assert fit.ok
    assert 0.03 < 2 * stats.norm.sf(1 / np.hypot(fit.changes.new.item(), 0.3)) <= 0.05


def test_a_petab_problem():
    problem = Path(__file__).parents[2] / "notebooks" / "petab_example"
    model = ppc.read_petab(next(problem.glob("*.yaml")))
    before = ppc.check(model, random_seed=1, draws=1000)
    bound = float(before["simulation"].max("measurement").median())
    free = [variable.name for variable in model.free_RVs]
    fit = calibrated(model, [Plausible("simulation", upper=bound, tolerate=0.2)], free)
    assert fit.ok
    assert not fit.before.ok


def test_workers_change_nothing():
    with pm.Model() as model:
        pm.Normal("x", 0, 2, shape=400)
    alone = calibrated(model, [SMALL], {"x": "sigma"}, cores=1)
    with ThreadPoolExecutor(2) as pool:
        shared = calibrated(model, [SMALL], {"x": "sigma"}, executor=pool)
    assert alone.ok
    assert repr(shared) == repr(alone)


def test_ctrl_c_gives_the_best_so_far_with_its_own_verdict(model, monkeypatch):
    solved = _descent.Survey.solved

    def interrupted(survey, *arguments):
        if survey.point.any():
            raise KeyboardInterrupt
        return solved(survey, *arguments)

    monkeypatch.setattr(_descent.Survey, "solved", interrupted)
    fit = calibrated(model, [Plausible("x", -0.1, 0.1, tolerate=0.05)], ["x"])
    assert fit.partial
    assert not fit.ok
    assert fit.changes.new["x", "sigma"] < 2
    assert "interrupted" in words(fit)


def test_the_notebook_form_and_the_plot(model):
    fit = calibrated(model, [Plausible("x", -1, 1, tolerate=0.05, label="<b>")], ["x"])
    assert "pm.Normal(" in fit._repr_html_()
    assert "<b>" not in fit._repr_html_()
    fit.plot()
    assert {"old", "new"} <= {label.get_text() for label in plt.gcf().axes[0].get_yticklabels()}
    plt.close("all")


@pytest.mark.parametrize(
    ("checks", "free", "message"),
    [
        ([SMALL], ["y"], "not the name of a variable"),
        ([SMALL], [], "must name from 1"),
        ([], ["x"], "no checks"),
        ([Plausible("x", upper=1, tolerate=1e-8)], ["x"], "tail_probability"),
    ],
)
def test_refusals(model, checks, free, message):
    with pytest.raises(ValueError, match=message):
        calibrated(model, checks, free)
