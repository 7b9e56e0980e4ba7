"""What a function of the draws is given."""

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"arm": ["low", "high"]}) as model:
        pm.Data("dose", [1.0, 3.0], dims="arm")
        for index in range(12):
            pm.Data(f"offset{index}", float(index))
            pm.Uniform(f"x{index}")
    return model


def test_functions_share_one_dataset_of_everything_and_then_get_what_they_read(model):
    offered = []

    def shifted(index):
        def function(d):
            offered.append(d)
            return d[f"x{index}"] + d[f"offset{index}"]

        return function

    checks = [ppc.Plausible(shifted(i), i, i + 1) for i in range(12)]
    assert ppc.check(model, checks, draws=50).ok
    assert {len(d) for d in offered} == {2, 25}
    assert len({id(d) for d in offered if len(d) == 25}) == 1


def test_what_one_function_assigns_does_not_reach_the_next(model):
    def doubled(d):
        d["x0"] = 2 * d.x0
        del d["x1"]
        return d.x0

    checks = [ppc.Plausible(doubled, upper=1), ppc.Plausible(lambda d: d.x0 + 0 * d.x1, upper=1)]
    report = ppc.check(model, checks, draws=200, random_seed=1)
    assert report.table.violations.tolist() == [(report["x0"] > 0.5).sum(), 0]


def test_a_dimension_that_only_data_has_is_there(model):
    check = ppc.Plausible(lambda d: d.x0 * np.float64(d.sizes["arm"]), upper=1)
    report = ppc.check(model, [check], draws=200, random_seed=1)
    assert report.table.violations.item() == (report["x0"] > 0.5).sum()
    assert report._results.checks[0].reads == ["x0"]
