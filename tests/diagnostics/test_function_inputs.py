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


@pytest.fixture(scope="module")
def counted():
    with pm.Model(coords={"gene": list("abc")}) as model:
        pm.Data("cells", np.array([100_000, 200_000, 300_000]), dims="gene")
        pm.Data("order", np.array([2, 1, 0]), dims="gene")
        pm.Normal("x", dims="gene")
        pm.Normal("y")
    return model


def test_integer_data_neither_wraps_nor_stops_being_an_index(counted):
    checks = [
        ppc.Plausible(lambda d: d.x * d.cells**2, upper=1e10),
        ppc.Plausible(lambda d: d.x.isel(gene=d.order[0]) * d.cells[0] ** 2, upper=1e10),
    ]
    report = ppc.check(counted, checks, draws=400, random_seed=1)
    x = report["x"].values[0]
    expected = [(x * [1, 4, 9] > 1).any(axis=1).sum(), (x[:, 2] > 1).sum()]
    assert report.table.violations.tolist() == expected


def test_writing_to_an_array_changes_nothing_else(counted):
    def overwriting(d):
        d["x"].loc[{"gene": "a"}] = 0
        d["x"] *= 2
        d.cells.values[:] = 0
        return d.x

    others = [ppc.Plausible("x", upper=1), ppc.Plausible(lambda d: d.x * d.cells, upper=1e5)]
    alone = ppc.check(counted, others, draws=400, random_seed=1)
    after = ppc.check(
        counted, [ppc.Plausible(overwriting, upper=1), *others], draws=400, random_seed=1
    )
    own = (alone["x"].values[0, :, 1:] > 0.5).any(axis=1).sum()
    assert after.table.violations.tolist() == [own, *alone.table.violations]
    assert after["x"].equals(alone["x"])


def test_a_variable_read_only_in_a_rare_branch_is_explained(counted):
    def lazy(d):
        highest = d.x.max("gene")
        return highest.where(highest < 3, d.y) if (highest > 3).any() else highest

    with pytest.raises(ValueError, match="Read every variable before any `if`"):
        ppc.check(counted, [ppc.Plausible(lazy, upper=1)], random_seed=1)
