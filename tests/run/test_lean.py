"""Batches that do without records give the report that whole batches give."""

from concurrent.futures import Executor, Future

import arviz as az
import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr

import ppc_bio as ppc
from models import biomarker_pymc_ode, neutropenia_dose_holds
from ppc_bio.ode.engine import Solve
from ppc_bio.run import _stored
from ppc_bio.run._batches import picked
from ppc_bio.run._sources import DrawSource
from ppc_bio.run.record import Recheck
from ppc_bio.sampling import Sampler, _batch_size
from tests.ode.generated.generate import generate
from tests.ode.generated.script import script

P = ppc.Plausible


def oral(t, y, p):
    rates = {"gut": -p.ka * y.gut, "blood": p.ka * y.gut - p.k * y.blood / (1 + y.blood / 50)}
    return rates, {"conc": y.blood / 10, "share": y.gut / (y.gut + y.blood)}


def dosed(k, **options):
    params = {"ka": pm.LogNormal("ka", 0, 0.4), "k": k}
    return ppc.ODE("pk", oral, initial={"gut": 0, "blood": 0}, params=params, **options)


def population():
    with pm.Model(coords={"subject": range(3)}) as model:
        doses = {f"{n} mg": [ppc.Dose("gut", n, every=12, count=3)] for n in (50, 100)}
        k = pm.LogNormal("k", -1, 0.4, dims="subject")
        dosed(k, times=np.linspace(0, 36, 13), doses=doses, dims="subject", rtol=1e-4)
        pm.Normal("seen", model["conc"][0, 0, 1:4], 0.5, observed=[2, 1, 0.5])
        pm.Deterministic("root", pt.sqrt(model["conc"] - 0.01 * (model["ka"] > 1.8)))
    return model, [
        P("conc", 0, 8, by="scenario", allow={"subject": 0.4}),
        P("conc", upper=7, where={"time": slice(13, 20)}),
        P("conc.auc", upper=50, where={"time": slice(12, 24)}),
        P("root", upper=3),
        P(lambda d: d["conc.final"].mean("subject"), upper=1, label="mean trough"),
        P("seen", lower=0),
    ]


def table():
    rows = {"ID": [1, 1, 1, 2, 2, 2], "TIME": [0, 5, 10, 0, 10, 20], "AMT": [100, 0, 0, 50, 200, 0]}
    with pm.Model() as model:
        events = ppc.read_events(pd.DataFrame(rows), compartments=["gut", "blood"])
        dosed(pm.LogNormal("k", -1, 0.4), doses=events)
    return model, [P("conc.max", upper=15, by="subject"), P("blood.rate", upper=350)]


def failing():
    with pm.Model() as model:
        params = {"r": pt.log(pm.Normal("a", 1.5, 0.8))}
        times = np.linspace(0, 1.5, 16)
        ppc.ODE(
            "boom",
            lambda t, y, p: {"x": p.r * y.x**2},
            initial={"x": 1},
            params=params,
            times=times,
        )
    return model, [P("x.final", upper=5), P("a", upper=3)]


def unnamed_noise():
    with pm.Model() as model:
        dosed(pm.LogNormal.dist(-1, 0.4), times=range(9), doses=[ppc.Dose("gut", 100)])
    return model, [P("conc", upper=6.5)]


CASES = {
    "population": population,
    "table": table,
    "failing": failing,
    "unnamed noise": unnamed_noise,
    "events": lambda: (neutropenia_dose_holds.build(), neutropenia_dose_holds.checks),
    "pm.ode": lambda: (biomarker_pymc_ode.build(), biomarker_pymc_ode.checks),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(_batch_size, "_MOST_SOLVED", 32)


def assert_same(ours, theirs):
    assert str(ours) == str(theirs)
    assert ours._results.run == theirs._results.run
    assert ours._results.groups.keys() == theirs._results.groups.keys()
    for name, group in ours._results.groups.items():
        xr.testing.assert_equal(group, theirs._results.groups[name])


@pytest.mark.parametrize("case", CASES)
def test_the_report_is_that_of_whole_batches(case, monkeypatch):
    model, checks = CASES[case]()
    size = sum(
        values[0].nbytes for values in Sampler(ppc.accelerate(model)).draw(1, 0, 1).values.values()
    )
    options = {"draws": 256, "random_seed": 1, "memory": 60 * size, "cores": 1}
    lean = ppc.check(model, checks, **options)
    assert {"extended", "flagged"} <= lean._results.groups.keys()
    assert (
        lean.idata["flagged"]["draw"].max() > lean.idata["prior"].sizes["draw"]
        or case != "population"
    )
    monkeypatch.setattr(DrawSource, "optional", frozenset())
    assert_same(lean, ppc.check(model, checks, **options))


@pytest.mark.parametrize("group", ["prior", "posterior"])
def test_existing_draws_give_the_report_of_whole_batches(group, monkeypatch):
    model, checks = population()
    with pytest.warns(UserWarning, match="draws failed"):
        draws = ppc.sample_prior_predictive(192, model, random_seed=1)
    if group == "posterior":
        values = {name: draws.prior[name].values[0] for name in ("k", "ka")}
        chains = {name: own.reshape(4, -1, *own.shape[1:]) for name, own in values.items()}
        draws = az.from_dict({"posterior": chains}, dims={"k": ["subject"]})
    monkeypatch.setattr(_stored, "BATCH_BYTES", 300_000)
    options = {"model": model, "random_seed": 1, "memory": "1MB", "cores": 1}
    asked = []
    monkeypatch.setattr(Solve, "briefly", lambda op: asked.append(op) or op.replace(brief=True))
    lean = ppc.check(draws, checks, **options)
    assert asked
    monkeypatch.setattr(DrawSource, "optional", frozenset())
    assert_same(lean, ppc.check(draws, checks, **options))


def test_flagged_draws_are_those_that_a_larger_memory_keeps():
    """At this tolerance many are borderline, and their record is that of the tighter solve."""
    with pm.Model() as model:
        dosed(pm.LogNormal("k", -1, 0.4), times=range(9), doses=[ppc.Dose("gut", 100)], rtol=3e-4)
    options = {"draws": 800, "random_seed": 1}
    rare = ppc.check(model, **options)["conc.max"].quantile(0.98).item()
    options["checks"] = P("conc", upper=rare)
    few, every = (ppc.check(model, memory=memory, **options) for memory in (300_000, "1GB"))
    flagged = few.idata["flagged"].to_dataset()
    tightened = few._results.run.verification.draws[Recheck.BORDERLINE_CONFIRMED]
    late = flagged["draw"].values[flagged["draw"] > few.idata["prior"].sizes["draw"] + 32]
    assert 0 < np.isin(late, tightened).sum() < len(late)
    for name in flagged:
        np.testing.assert_array_equal(
            flagged[name], every._results.by_chain(name)[:, flagged["draw"].values]
        )


class Copying(Executor):
    """Like another process, it shares no memory with the caller."""

    def submit(self, task, *arguments, **options):
        task, arguments, options = cloudpickle.loads(cloudpickle.dumps((task, arguments, options)))
        (future := Future()).set_result(task(*arguments, **options))
        return future


@pytest.mark.parametrize("running", [{"cores": 3}, {"executor": Copying()}])
def test_workers_that_hear_late_what_is_flagged_give_the_same_report(running):
    model, checks = table()
    options = {"draws": 320, "random_seed": 1, "memory": 200_000}
    assert_same(
        ppc.check(model, checks, **options, **running), ppc.check(model, checks, **options, cores=1)
    )


def test_a_solve_is_asked_only_for_what_is_read_or_kept(monkeypatch):
    asked, run = [], Solve.run

    def listed(op, inputs, *arguments):
        results = run(op, inputs, *arguments)
        asked.append((len(inputs), results.keys() - {"status", "failure_time"}, results))
        return results

    monkeypatch.setattr(Solve, "run", listed)
    with pm.Model() as model:
        dosed(pm.LogNormal("k", -1, 0.4), times=range(9), doses=[ppc.Dose("gut", 100)])
    for check, last in [
        (P("conc.final", 0), {"values"}),
        (P("conc", 0), {"values", "low", "high"}),
    ]:
        asked.clear()
        ppc.check(model, check, draws=160, random_seed=1, memory=30_000, cores=1)
        first, *_, (_, names, results) = (each for each in asked if each[0] == 32)
        assert "rate" in first[1]
        assert names == last
    assert (first[2]["low"].shape[1], results["low"].shape[1]) == (6, 4)


def test_a_record_that_the_model_reads_is_always_whole():
    with pm.Model() as model:
        dosed(pm.LogNormal("k", -1, 0.4), times=range(9), doses=[ppc.Dose("gut", 100)])
        pm.Deterministic("least", model["pk@low"].min())
    sampler = Sampler(model)
    assert "pk@low" not in sampler.optional
    lean, whole = (sampler.draw(1, 0, 4, without=x) for x in (sampler.optional, frozenset()))
    np.testing.assert_array_equal(lean.values["least"], whole.values["least"])
    assert (whole.values["least"] < 0).all()


@pytest.mark.parametrize("seed", range(310, 316))
def test_a_draw_solved_again_with_other_neighbours_is_the_same(seed):
    """Seed 313 has a far decay that a switch interrupts."""
    exec(script(generate(np.random.default_rng(seed))), scope := {})
    sampler, at = Sampler(scope["model"]), np.arange(1, 24, 5)
    first = picked(sampler.draw(1, 0, 24), at)
    for name, values in sampler.replay(first.values, len(at), 1, 9).values.items():
        np.testing.assert_array_equal(values, first.values[name], name)


def test_growing_batches_count_each_draw_once():
    with pm.Model() as model:
        params = {"k": pm.Uniform("k", 0, 1)}
        ppc.ODE(
            "decay", lambda t, y, p: {"y": -p.k * y.y}, initial={"y": 1}, params=params, times=[1]
        )
    options = {"checks": [P("y", lower=np.exp(-0.7))], "draws": 5001, "random_seed": 1}
    whole = ppc.check(model, cores=1, **options)
    k = whole["k"].values.ravel()
    assert len(np.unique(k)) == 5001
    assert whole.table.violations.item() == np.sum(k > 0.7)
    assert ppc.check(model, cores=2, memory="100kB", **options).table.equals(whole.table)
    shorter = ppc.check(model, **options | {"draws": 3000})["k"].values.ravel()
    np.testing.assert_array_equal(shorter, k[:3000])
