"""Draws from any group of a DataTree, in any number of chains."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc
from ppc_bio.report import Report
from ppc_bio.run import _sources
from ppc_bio.run._check import run
from ppc_bio.run._prepared import PreparedChecks
from ppc_bio.run._stored import StoredDraws

# Chain c holds the values 10c to 10c + 4.
CHAINS = 10.0 * np.arange(3)[:, None] + np.arange(5)


def group(**values):
    return xr.Dataset({name: (("chain", "draw"), own) for name, own in values.items()})


def test_each_draw_keeps_its_chain(tmp_path):
    tree = xr.DataTree.from_dict({"prior": group(x=CHAINS)})
    ppc.check(tree, [ppc.Plausible("x", upper=12)]).save(tmp_path / "report.nc")
    report = ppc.load(tmp_path / "report.nc")
    assert (report["x"].source_chain == report["x"] // 10).all()
    outcomes = report._results.outcomes(report._results.rows[0])
    assert outcomes.violated.groupby("source_chain").sum().values.tolist() == [0, 2, 5]


@pytest.mark.filterwarnings("ignore:.*draws failed")
def test_another_group_takes_nothing_from_the_prior():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("x"), observed=1)
    tree = ppc.sample_prior_predictive(20, model, random_seed=1)
    tree["posterior"], tree["posterior_predictive"] = group(x=CHAINS), group(y=-CHAINS)
    source = _sources.from_stored(StoredDraws(tree, "posterior"))
    assert (source.chains, source.size, source.foreign) == (3, 15, True)
    prepared = PreparedChecks.of_source(source, [ppc.Plausible("y", lower=-12)], None, 1)
    report = Report(run(prepared, 10**6, cores=1, executor=None, progressbar=False))
    assert report.table[["violations", "unknown"]].values.tolist() == [[7, 0]]
    assert report.failures.empty
    with pytest.raises(ValueError, match="no warmup draws"):
        StoredDraws(tree, "warmup")
