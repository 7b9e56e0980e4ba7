"""Labels are followed or refused, and never quietly ignored."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import ppc_bio as ppc

NET = ppc.Network([("A", "B"), ("B", "C")])
LAYERS = ppc.CrossLayer([("S", "A"), ("T", "B")])
SETS = ppc.GeneSets({"S": ["A"], "T": ["B"]})


@pytest.fixture(autouse=True)
def model():
    coords = {"cell": ["x", "y"], "time": ["u", "v"], "tf": ["S", "T"], "gene": ["B", "A"]}
    with pm.Model(coords=coords) as model:
        yield model


def drawn(variable):
    return variable.eval(mode="FAST_COMPILE").tolist()


@pytest.mark.parametrize(
    "p",
    [
        {("B", "C"): 0, ("A", "B"): 1},
        {"C--B": 0, "B--A": 1},
        {"C-B": 0, "A-B": 1},
        {"B--A": 0, "B--C": 0, "A--B": 1},
        pd.Series([1, 0], index=[7, 3]),
        pd.Series([1, 0], index=["A", "B"]),
    ],
)
def test_pairs_are_matched_however_they_are_written(p):
    assert drawn(ppc.Edges("plain", NET, p=p)) == [1, 0]
    assert drawn(ppc.Edges("scaled", NET, p=pm.Data("one", 1.0) * pd.Series(p))) == [1, 0]


def test_the_labels_of_a_chosen_dimension_are_followed(model):
    model.add_coord("pair", ["first", "second"])
    assert drawn(ppc.Edges("edges", NET, p={"second": 0, "first": 1}, dims="pair")) == [1, 0]


def test_links_are_matched_where_they_are_too_many_to_label(monkeypatch):
    monkeypatch.setattr("ppc_bio.blocks.graph._record.MAX_LABELLED_CANDIDATES", 1)
    effect = ppc.LinkEffects("effect", LAYERS, [1, 1], sign={"T->B": -1, "S->A": 1})
    assert np.sign(drawn(effect)).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("sigma", "message"),
    [
        (lambda: pd.Series([1, 2], index=[1, 0]), "row numbers are shuffled"),
        (lambda: {"T": 1, "S": 2}, "labels are nodes"),
        (lambda: pm.HalfNormal("each", dims="gene"), "labels are nodes"),
        (lambda: {("B", "T"): 1, ("A", "S"): 2}, "target first"),
        (lambda: pm.HalfNormal("each", dims="cell"), "varies over 'cell'"),
    ],
)
def test_values_for_something_else_are_not_taken_for_links(sigma, message):
    with pytest.raises(ValueError, match=message):
        ppc.LinkEffects("effect", LAYERS, np.ones((2, 2)), sigma(), dims=("cell", "gene"))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (xr.DataArray(np.eye(2), dims=("tf", "cell")), "Transpose"),
        (pd.DataFrame(np.eye(2), index=["S", "T"]), "Transpose"),
        (pd.DataFrame(np.eye(2), index=["y", "x"], columns=["S", "T"]), "model's 'cell'"),
    ],
)
def test_square_tables_in_another_order_are_refused(value, message):
    with pytest.raises(ValueError, match=message):
        ppc.LinkEffects("effect", LAYERS, value)
    with pytest.raises(ValueError, match=message):
        ppc.PathwayEffects("beta", SETS, pathway_effects=value)


def test_leading_dimensions_of_an_activity_cannot_swap_names():
    dims = ("time", "cell", "tf")
    for activity in (pm.Normal("activity", dims=dims), xr.DataArray(np.ones((2, 2, 2)), dims=dims)):
        with pytest.raises(ValueError, match="has 'time' as its axis 0"):
            ppc.LinkEffects("effect", LAYERS, activity, dims=("cell", "time", "gene"))
