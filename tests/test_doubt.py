"""A solve that is in doubt decides nothing. The solver's results are spoilt on purpose."""

import json
import shutil
from pathlib import Path

import h5netcdf
import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio._contract import SolveStatus
from ppc_bio.ode.engine import Solve
from ppc_bio.ode.second_opinion import _op, _sampled_solution

DEFAULT_RTOL = 1e-6


def words(report):
    return " ".join(str(report).split())


def checked(model, *checks, **options):
    return ppc.check(model, checks, draws=40, random_seed=1, **options)


def causes(report):
    return [str(doubt.cause) for doubt in report._results.doubts]


@pytest.fixture
def spoil(monkeypatch):
    """Let `change(results, op)` alter what every solve with two states returns."""
    run = Solve.run

    def install(change):
        def spoilt(op, *arguments, **options):
            results = run(op, *arguments, **options)
            if len(op.system.states) == 2:
                change(results, op)
            return results

        monkeypatch.setattr(Solve, "run", spoilt)

    return install


def scaled(factor, *parts):
    def change(results, op):
        for part in results.keys() & set(parts):
            results[part] *= factor

    return change


def oral(t, y, p):
    return {"gut": -p.k * y.gut, "blood": p.k * (y.gut - y.blood)}, {"conc": y.blood / 10}


@pytest.fixture(scope="module")
def model():
    """conc is 10 k t exp(-k t), which peaks at 3.68 between the first two outputs."""
    with pm.Model() as model:
        k = pm.Uniform("k", 0.9, 1.1)
        options = {"params": {"k": k}, "times": [0, 4, 8]}
        conc = ppc.ODE("pk", oral, initial={"gut": 100, "blood": 0}, **options)["conc"]
        ppc.ODE("apart", lambda t, y, p: {"z": -p.k * y.z}, initial={"z": 1}, **options)
        pm.Deterministic("trough", conc[-1])
        pm.Normal("measured", conc, 0.1, dims="time")
    return model


ROWS = {
    ppc.Plausible("conc", upper=5): "pass",
    ppc.Plausible("conc.max", upper=1): "fail",
    ppc.Plausible("trough", upper=1): "pass",
    ppc.Plausible("measured", upper=9): "pass",
    ppc.Plausible(lambda d: d.blood * d.k, lower=0): "pass",
    ppc.Plausible("z", upper=2): "pass",
    ppc.Plausible("k", upper=1): "fail",
}
DOUBTED = ["undecided"] * 5 + ["pass", "fail"]


def test_a_sound_solve_is_not_doubted(model):
    report = checked(model, *ROWS)
    assert report.table.verdict.tolist() == list(ROWS.values())
    assert not causes(report)


def test_disagreement_leaves_undecided_all_that_follows_from_the_solve(model, spoil, tmp_path):
    spoil(scaled(1.01, "values", "low", "high"))
    report = checked(model, *ROWS)
    report.save(tmp_path / "report.nc")
    for each in (report, ppc.load(tmp_path / "report.nc"), ppc.check(report, ROWS)):
        assert each.table.verdict.tolist() == DOUBTED
        assert "SOLVERS DISAGREE on pk" in words(each)
        assert "Lower rtol=" in each._repr_html_()
    assert ppc.compare({"only": report}).table.verdict.tolist() == DOUBTED
    assert "these counts may be wrong" in words(report.explain(1))
    assert not checked(model, ppc.Plausible("conc", upper=5)).ok


def test_a_solve_that_picks_the_draws_puts_every_row_in_doubt(model, spoil):
    with model.copy() as weighted:
        pm.Potential("low", -weighted["trough"])
    spoil(scaled(1.01, "values", "low", "high"))
    check = ppc.Plausible("k", upper=2)
    assert checked(weighted, check, potentials="ignore").ok
    assert not checked(weighted, check, potentials="prior").ok


def test_a_borderline_draw_that_no_tighter_solve_settles_is_unknown(model, spoil):
    def stall(results, op):
        if op.rtol < DEFAULT_RTOL:
            results["status"][...] = SolveStatus.STEP_LIMIT
            for part in results.keys() - {"status"}:
                results[part][...] = np.nan

    nearest = checked(model)["trough"].max().item()
    spoil(stall)
    row = checked(model, ppc.Plausible("trough", upper=nearest * (1 + 1e-6))).table.iloc[0]
    assert (row.violations, row.unknown, row.verdict) == (0, 1, "undecided")


def test_a_tighter_solve_that_moves_far_casts_doubt_on_the_draws_not_repeated(model, spoil):
    nearest = checked(model)["trough"].max().item()
    spoil(lambda results, op: op.rtol < DEFAULT_RTOL and scaled(0.9, "values")(results, op))
    report = checked(model, ppc.Plausible("trough", upper=nearest))
    assert (causes(report), report.ok) == (["tolerance too loose"], False)


@pytest.fixture
def scipy_gives_up(monkeypatch):
    monkeypatch.setattr(_op, "REVIEW_WORK", 0)


def test_a_tighter_solve_stands_in_where_scipy_gives_up(model, spoil, scipy_gives_up):
    check = ppc.Plausible("conc", upper=5)
    assert checked(model, check).ok
    spoil(
        lambda results, op: (
            op.rtol == DEFAULT_RTOL and scaled(1.01, "values", "low", "high")(results, op)
        )
    )
    assert "tolerance too loose" in causes(checked(model, check))


def test_a_solve_that_nothing_confirms_is_in_doubt(model, spoil, scipy_gives_up):
    def stall(results, op):
        if op.rtol < DEFAULT_RTOL:
            results["status"][...] = SolveStatus.STEP_LIMIT

    spoil(stall)
    report = checked(model, ppc.Plausible("conc", upper=5))
    assert (causes(report), report.ok) == (["unconfirmed"], False)


SAVED = Path(__file__).parent / "report" / "saved"


def test_a_disagreement_in_the_notes_of_format_1_reaches_its_verdicts(tmp_path):
    with h5netcdf.File(shutil.copy(SAVED / "format1.nc", tmp_path), "a") as file:
        run = json.loads(file.attrs["ppc_bio_run"])
        run["verification"]["draws"]["independent_differed"] = [3]
        file.attrs["ppc_bio_run"] = json.dumps(run)
    assert ppc.load(SAVED / "format1.nc").table.verdict.iloc[0] == "fail"
    assert ppc.load(tmp_path / "format1.nc").table.verdict.iloc[0] == "undecided"


def test_a_report_in_format_2_keeps_its_doubt():
    report = ppc.load(SAVED / "format2.nc")
    assert report.table.verdict.tolist() == DOUBTED
    assert report.table.violations.iloc[1] == 40


def test_a_difference_that_a_closer_look_cannot_clear_stands(model, spoil, monkeypatch):
    monkeypatch.setattr(_op, "CLOSE_REVIEW_FACTOR", 0)
    spoil(scaled(1.01, "values", "low", "high"))
    assert causes(checked(model, ppc.Plausible("conc", upper=5))) == ["solvers disagree"]


def test_an_error_of_scipy_is_no_disagreement(model, monkeypatch):
    monkeypatch.setattr(_op, "QUICK", _op.QUICK._replace(tightening=1e-4))
    monkeypatch.setattr(
        _sampled_solution, "ERROR_PER_TOLERANCE", 0
    )  # It does not know how rough it is.
    assert checked(model, ppc.Plausible("conc", upper=5), ppc.Plausible("conc.auc", upper=11)).ok


def missing_the_peak(results, op):
    if "high" in results:
        results["high"][..., 2, :] = np.fmin(results["high"][..., 2, :], 3.0)


def scaled_rates(results, op):
    for part in results.keys() & {"low", "high"}:
        results[part][..., 3:, :] *= 0.9


def going_negative(results, op):
    if "first_negative" in results:
        results["first_negative"][...] = 2.0


@pytest.mark.parametrize(
    ("check", "change"),
    [
        (ppc.Plausible("conc", upper=3.5), missing_the_peak),
        (ppc.Plausible("conc.max", upper=99), missing_the_peak),
        (ppc.Plausible("conc.max", upper=3.7), scaled(1.02, "high")),
        (ppc.Plausible("blood.rate", lower=-99), scaled_rates),
        (ppc.Plausible("blood.rate", lower=-99, where={"time": 4}), scaled(2, "rate")),
        (ppc.Plausible("conc.auc", upper=99), scaled(1.01, "auc")),
        (ppc.Plausible("conc.time_of_max", upper=99), scaled(1.2, "time_of_max")),
        (ppc.Plausible("conc.first_negative", lower=1), going_negative),
        (ppc.Plausible(lambda d: d["conc.auc"] * d.k, upper=99), scaled(1.01, "auc")),
    ],
)
def test_what_is_checked_is_compared(model, spoil, check, change):
    assert not causes(checked(model, check))
    spoil(change)
    assert causes(checked(model, check)) == ["solvers disagree"]


def test_an_error_in_what_no_check_reads_casts_no_doubt(model, spoil):
    spoil(scaled(1.5, "auc", "time_of_max"))
    assert checked(model, ppc.Plausible("conc", upper=5)).ok


@pytest.mark.parametrize(
    ("check", "matters"),
    [
        (ppc.Plausible("virus.final", upper=1e-15), True),
        (ppc.Plausible(lambda d: np.log10(d.virus), lower=-14), True),
        (ppc.Plausible("virus", 0, 200), False),
        (ppc.Plausible("virus.final", upper=1e-3), False),
    ],
)
def test_an_error_in_a_vanishing_state_counts_where_a_check_needs_it(spoil, check, matters):
    def equations(t, y, p):
        return {"virus": -p.k * y.virus, "cleared": p.k * y.virus}

    def floored(results, op):
        for part in results.keys() & {"values", "low", "high"}:
            np.maximum(results[part][..., 0, :], 1e-11, out=results[part][..., 0, :])

    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 1.9, 2.1)}
        initial = {"virus": 100, "cleared": 0}
        ppc.ODE("o", equations, initial=initial, params=params, times=[0, 10, 22])
    spoil(floored)
    assert causes(checked(model, check)) == ["solvers disagree"] * matters


def test_the_one_draw_that_fails_a_hard_check_is_reviewed(model):
    k = checked(model)["k"].values[0, 20]

    def spike(op, inputs, *arguments):
        results = run(op, inputs, *arguments)
        if "high" in results and len(op.system.states) == 2:
            results["high"][inputs[..., 0, 2] == k] *= 2
        return results

    run = Solve.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Solve, "run", spike)
        row = checked(model, ppc.Plausible("conc", upper=5)).table.iloc[0]
    assert (row.violations, row.verdict) == (1, "undecided")


def test_chaos_is_undecided():
    def lorenz(t, y, p):
        return {"x": 10 * (y.y - y.x), "y": y.x * (p.r - y.z) - y.y, "z": y.x * y.y - 8 / 3 * y.z}

    with pm.Model() as model:
        params, initial = {"r": pm.Uniform("r", 27, 29)}, dict.fromkeys("xyz", 1)
        ppc.ODE("o", lorenz, initial=initial, params=params, times=[0, 45])
    report = ppc.check(model, ppc.Plausible("x.final", upper=99), draws=1, random_seed=1)
    assert report.table.verdict.item() == "undecided"


@pytest.mark.parametrize(
    ("equations", "check"),
    [
        # It falls to 1e-16 and grows back, all between two outputs.
        (lambda t, y, p: {"x": 1.0 * (t < 1) + 0.5 * (t - 12) * y.x}, ("x", 0, 1e99)),
        # Round-off below zero would be a large remainder.
        (lambda t, y, p: {"x": (1.0 * (t < 1) - 5 * y.x) - 0.1 * (y.x % 0.3)}, ("x", -1, 1)),
        (lambda t, y, p: ({"x": 1.0 * (t < 1) - 3 * y.x}, {"z": np.log(y.x)}), ("z.final", -99, 0)),
        (lambda t, y, p: ({"x": 0.1}, {"z": np.sin(t) % 0.6}), ("z.min", -1e-12, 1e-11)),
    ],
    ids=["regrowth", "remainder", "logarithm", "sawtooth"],
)
def test_what_is_hard_for_scipy_raises_no_false_alarm(equations, check):
    with pm.Model() as model:
        pm.Normal("spare")
        ppc.ODE("o", equations, initial={"x": 0}, params={}, times=[0.5, 26])
    report = ppc.check(model, ppc.Plausible(*check), draws=2)
    assert "confirmed 2 of 2" in words(report)


def one_channel_off(channel):
    def change(results, op):
        for part in results.keys() & {"values", "low", "high"}:
            results[part][..., channel, :] *= 1.01

    return change


@pytest.mark.parametrize("name", ["conc", "trough", "measured"])
@pytest.mark.parametrize(("channel", "is_read"), [(0, False), (2, True)])
def test_only_the_trajectories_behind_a_row_are_compared(model, spoil, name, channel, is_read):
    spoil(one_channel_off(channel))
    assert checked(model, ppc.Plausible(name, upper=9)).ok != is_read


def test_a_tiny_state_is_compared_on_the_scale_of_its_bound(spoil):
    with pm.Model() as model:
        params, initial = {"k": pm.Uniform("k", 1, 2)}, {"large": 1e6, "tiny": 1e-12}

        def decay(t, y, p):
            return {"large": -p.k * y.large, "tiny": -p.k * y.tiny}

        ppc.ODE("o", decay, initial=initial, params=params, times=[0, 1])
    spoil(one_channel_off(1))
    assert causes(checked(model, ppc.Plausible("tiny", upper=5e-12))) == ["solvers disagree"]


def emptying(t, y, p):
    return {"x": pm.math.switch(y.x >= 0, -p.k, 0), "z": pm.math.switch(y.z <= 4, p.k, 0)}


def leaving_at_once(t, y, p):
    return {"x": 1.0 * (y.z >= 2), "z": -p.k}


def twins_apart(t, y, p):
    return {"x": abs(y.z - y.w), "z": 5 - p.k * y.z, "w": 5 - 0.3 * p.k * y.w - 0.7 * p.k * y.w}


def recovering(t, y, p):
    return {"x": 1.0 * (y.z < 2), "z": p.k * (2 - y.z) - y.w, "w": -y.w}


@pytest.mark.parametrize(
    ("equations", "initial", "checks"),
    [
        (emptying, {"x": 2, "z": 2}, [("x", 0, 3), ("z", 0, 5)]),
        (leaving_at_once, {"x": 0, "z": 2}, [("x", 0, 1)]),
        (twins_apart, {"x": 0, "z": 2, "w": 2}, [("x", 0, 0.01)]),
        (recovering, {"x": 0, "z": 2, "w": 1}, [("z", 0, 3), ("x", 0, 71), ("x.auc", 0, 2500)]),
    ],
)
def test_a_state_on_a_threshold_raises_no_false_alarm(equations, initial, checks):
    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 1, 2)}
        ppc.ODE("o", equations, initial=initial, params=params, times=[0, 70])
    assert checked(model, *(ppc.Plausible(*check) for check in checks)).ok


def test_a_function_that_crosses_its_bound_by_the_solvers_error_is_unknown():
    def inhibited(t, y, p):
        return {"drug": -p.k * y.drug, "R": 3 / (1 + y.drug) - 0.3 * y.R}

    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 0.5, 1.5)}
        ppc.ODE("o", inhibited, initial={"drug": 9, "R": 10}, params=params, times=[0, 10, 300])
    at_rest = ppc.Plausible(lambda d: d.R - 10 + 1e-7, upper=0, label="noise")
    fallen = ppc.Plausible(lambda d: d.R - 10, lower=0, label="real")
    functions = {  # Intervals have no rule for a power or an equality.
        lambda d: d.R <= 10 - 1e-7: 0,
        lambda d: d.R**2 <= 100 - 1e-6: 0,
        lambda d: d.R.isel(time=0) ** 2 < d.R.isel(time=2) ** 2 - 1e-5: 0,
        lambda d: d.R <= 9.99: 40,
        lambda d: d.R**2 <= 99: 40,
        lambda d: d.R == 3: 40,
        lambda d: -d.R / (0 * d.k): 40,
    }
    report = checked(model, at_rest, fallen, *(ppc.Plausible(f, lower=1) for f in functions))
    violations = [0, 40, *functions.values()]
    assert report.table.violations.tolist() == violations
    assert report.table.unknown.tolist() == [40 - count for count in violations]
    assert "none failed" in words(report)
    assert words(report).count("the solver's error could be the cause") == 4


def test_a_draw_that_underflows_casts_no_doubt_on_the_others(model):
    first = checked(model)["k"].values[0, 0]

    def underflowing(op, inputs, *arguments):
        results = run(op, inputs, *arguments)
        if len(op.system.states) == 2:
            results["status"][inputs[..., 0, 2] == first] = SolveStatus.UNDERFLOW
        return results

    run = Solve.run
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Solve, "run", underflowing)
        report = checked(model, ppc.Plausible("conc", upper=5))
    assert "1 failed" in words(report)
    assert not causes(report)
