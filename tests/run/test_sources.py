"""Draws from any group of a DataTree, in any number of chains."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc

# Chain c holds the values 10c to 10c + 4.
CHAINS = 10.0 * np.arange(3)[:, None] + np.arange(5)


def group(**values):
    return xr.Dataset({name: (("chain", "draw"), own) for name, own in values.items()})


def test_a_priors_chains_lie_end_to_end():
    tree = xr.DataTree.from_dict({"prior": group(x=CHAINS)})
    assert ppc.check(tree)["x"].values.tolist() == [CHAINS.ravel().tolist()]


@pytest.mark.filterwarnings("ignore:.*draws failed")
def test_another_group_takes_nothing_from_the_prior():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Normal("x"), observed=1)
    tree = ppc.sample_prior_predictive(20, model, random_seed=1)
    tree["posterior"], tree["posterior_predictive"] = group(x=CHAINS), group(y=-CHAINS)
    report = ppc.check(tree, [ppc.Plausible("y", lower=-12)], group="posterior")
    assert report.table[["violations", "unknown"]].values.tolist() == [[7, 0]]
    assert report.failures.empty
    assert report["x"].values.tolist() == CHAINS.tolist()
    assert len(ppc.check(tree).failures) > 0
    with pytest.raises(ValueError, match="neither"):
        ppc.check(tree, group="warmup")
