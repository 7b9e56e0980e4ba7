"""What all blocks share: their description, their one writer, and their way into a report."""

import subprocess
import sys
from dataclasses import dataclass, replace

import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio._recording import write_record
from ppc_bio.blocks import Block, BlockFailure, BlockRecord, Quantity, Summary
from ppc_bio.blocks._record import read_blocks

NETWORK = ppc.Network(
    pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "kind": ["x", "y"]})
)


@dataclass(frozen=True, kw_only=True)
class BudgetBlock(Block):
    kind = "test_budget"
    default_plots = ("total",)

    most: float

    def summaries(self, schema):
        weights = schema.constants[self.part("weight")].values

        def total(draws):
            return Quantity(schema.label(draws.dense(self.name) @ weights))

        yield Summary(f"{self.name}.total", self.name, "the weighted sum", total)

    def failures(self, draws):
        over = draws.dense(self.name).max(axis=1) > self.most
        yield BlockFailure(np.flatnonzero(over), self.name, "over budget")


def test_a_new_block_needs_only_its_class(tmp_path):
    with pm.Model() as model, pm.Model("liver"):
        block = BudgetBlock(name="liver::flux", notes=("Two routes.",), most=0.9)
        routes = {"route": np.array(["in", "out"])}
        write_record(BlockRecord(block, routes, {"weight": ("route", np.array([1.0, 2.0]))}))
        pm.Uniform("flux", dims="route")
    checks = [ppc.Plausible("liver::flux.total", upper=2)]
    ppc.check(model, checks, random_seed=1).save(tmp_path / "report.nc")
    report = ppc.load(tmp_path / "report.nc")
    assert report.table.probability.item() == pytest.approx(0.25, abs=0.03)
    assert len(report.failures) == (report["liver::flux"].max("route") > 0.9).sum()
    assert "liver::flux: Two routes." in repr(report)
    texts = ppc.check(model).plot(backend="none").get_viz("figure")["texts"]
    assert texts[0]["text"] == "liver::flux.total"


def test_a_declared_variable_gets_the_record_that_its_block_writes():
    with pm.Model() as built:
        ppc.Edges("z", NETWORK, p=0.5)
    with pm.Model(coords={"z_edge": ["a--b", "b--c"]}) as by_hand:
        pm.Bernoulli("z", 0.5, dims="z_edge")
    ours, theirs = (
        report.idata.constant_data.to_dataset()
        for report in (
            ppc.check(built, draws=9),
            ppc.check(by_hand, draws=9, structure={"z": NETWORK}),
        )
    )
    assert read_blocks(theirs)[0] == replace(read_blocks(ours)[0], declared=True)
    assert ours.drop_dims("z@spec").equals(theirs.drop_dims("z@spec"))


def test_a_block_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match=r"kind 'later'.*Upgrade"):
        Block.from_json("x", '{"kind": "later", "details": {}, "notes": []}')


def test_records_stay_out_of_the_posterior_of_a_model_unpickled_elsewhere():
    with pm.Model() as model:
        params = {"k": pm.LogNormal("k"), "scale": pm.LogNormal("scale")}
        ppc.ODE("pk", lambda t, y, p: {"A": -p.k * y.A}, initial={"A": 1}, params=params, times=[1])
    code = (
        "import pickle, sys; model = pickle.load(sys.stdin.buffer); "
        "print(*sorted(each.name for each in model.unobserved_value_vars))"
    )
    pickled = cloudpickle.dumps(pm.do(model, {"scale": 1.0}))
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickled, capture_output=True, check=True
    )
    assert done.stdout.split() == [b"A", b"k", b"k_log__"]
