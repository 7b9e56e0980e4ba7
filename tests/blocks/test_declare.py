import numpy as np
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc

PATH = {"source": list("ABC"), "target": list("BCD"), "known": [True, False, False]}


def report_on(values, knowledge, checks=(), **coords):
    """The report on one draw of a variable "z", whose dimensions have the labels given."""
    dims = list(coords) or [f"axis_{axis}" for axis in range(np.ndim(values))]
    draws = xr.Dataset({"z": (("chain", "draw", *dims), np.array([[values]]))}, coords)
    return ppc.check(xr.DataTree.from_dict({"prior": draws}), checks, structure={"z": knowledge})


def first(report, name):
    return report[name][0].values[0].tolist()


def test_own_indicators_get_what_a_block_gets():
    net = ppc.Network(PATH)
    with pm.Model() as model:
        pm.Bernoulli("z", [1, 0, 1])
    checks = ppc.Plausible("z", upper=0, where={"known": True})
    report = ppc.check(model, checks, draws=5, structure={"z": net})
    assert first(report, "z.degree") == [1, 1, 1, 1]
    assert first(report, "z.inclusion") == [0.5, 1]
    assert report.table.violations.item() == 5
    assert "3 candidate undirected edges" in " ".join(repr(report).split())


@pytest.mark.parametrize(
    ("labels", "shape", "knowledge"),
    [
        (list("CBA"), 3, ppc.GeneSets({"P": ["A", "B"], "Q": ["C"]})),
        (["C-D", "B-C", "A-B"], 3, ppc.Network(PATH)),
        (list("DCBA"), (4, 4), ppc.Network(PATH)),
    ],
)
def test_a_variable_without_labels_needs_one_order(labels, shape, knowledge):
    def check(order):
        with pm.Model(coords={"name": order}) as model:
            off = pm.Bernoulli("off", 0, dims="name")
            pm.Deterministic("z", off * np.ones(shape, int))
        return ppc.check(model, draws=2, structure={"z": knowledge})

    assert (check(sorted(labels))["z"] == 0).all()
    with pytest.raises(ValueError, match=r"'name', and their orders differ.*dims="):
        check(labels)


def test_labelled_indicators_are_matched_by_name():
    report = report_on([1, 0, 0], ppc.Network(PATH), pair=["D-C", "A-B", "B-C"])
    assert first(report, "z.degree") == [0, 0, 1, 1]


def test_an_adjacency_matrix_counts_each_edge_once_whatever_its_order():
    matrix = xr.DataArray(np.eye(4, dtype=int), {"row": list("DCBA"), "column": list("BADC")})
    for one, other in ("AB", "BC"):
        matrix.loc[one, other] = matrix.loc[other, one] = 1
    matrix.loc["D", "B"] = matrix.loc["C", "A"] = matrix.loc["B", "D"] = matrix.loc["A", "C"] = 0
    matrix.loc["D", "D"] = 1
    labels = {"row": list("DCBA"), "column": list("BADC")}
    report = report_on(matrix.values, ppc.Network(PATH), **labels)
    assert first(report, "z.degree") == [1, 2, 1, 0]
    assert first(report, "z.density") == 2 / 3
    assert first(report_on(matrix.values, "undirected", **labels), "z.density") == 2 / 6
    assert first(report_on(matrix.values, "directed", **labels), "z.density") == 4 / 12


def test_a_matrix_of_links():
    report = report_on([[1, 1, 0], [0, 1, 0]], "links")
    assert (first(report, "z.out_degree"), first(report, "z.in_degree")) == ([2, 1], [1, 2, 0])


def test_a_failed_matrix_is_unknown():
    report = report_on(
        np.full((4, 4), np.nan), ppc.Network(PATH), ppc.Plausible("z.count", upper=3)
    )
    assert report.table.unknown.item() == 1


def test_selected_nodes():
    for knowledge in (ppc.Network(PATH), "selection"):
        assert first(report_on([1, 0, 1, 1], knowledge), "z.fraction") == 0.75
    assert first(report_on([1, 0, 1], ppc.Network(PATH), gene=list("DAB")), "z.fraction") == 2 / 3


def test_gene_effects_are_matched_by_name_along_any_axis():
    sets = ppc.GeneSets({"P": ["a", "b", "unmeasured"], "Q": ["c"]})
    report = report_on([[1.0, 0], [2, 0], [4, 8]], sets, gene=list("cba"), tissue=["x", "y"])
    assert first(report, "z.pathway_mean") == [[3, 1], [4, 0]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.eye(4, k=1), "declared undirected, but is not symmetric"),
        (np.ones((4, 4)), "does not list as candidates"),
        (np.zeros((3, 3)), "3 unlabelled rows"),
        (np.zeros((4, 3)), "square"),
        (np.zeros(6), "6 values, but its knowledge has 3 distinct candidates and 4 nodes"),
        ([0.5, 1, 0], "only 0 and 1.*0.5"),
        ([-1, 1, 0, 0], "only 0 and 1.*-1"),
        (0.0, "of shape"),
    ],
)
def test_what_does_not_fit_its_network_is_refused(values, message):
    with pytest.raises(ValueError, match=message):
        report_on(values, ppc.Network(PATH))


def test_an_unknown_variable_is_refused():
    with pm.Model() as model:
        pm.Bernoulli("z", 0.5, shape=3)
    with pytest.raises(ValueError, match=r"'y'.*'z'"):
        ppc.check(model, structure={"y": ppc.Network(PATH)})
