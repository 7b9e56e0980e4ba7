"""Margins as a function of normals and hyperparameters."""

import numpy as np
import pymc as pm
import pytest
from scipy.optimize import brentq
from scipy.special import ndtri

import ppc_bio as ppc
from ppc_bio.revise._margin_map import MarginMap


def margin(margin_map, normals, values):
    return margin_map.with_values(values)(normals)[0].overall.item()


def test_margins_follow_a_hyperparameter_with_nothing_prepared_again():
    def biomarker(t, y, p):
        return {"C": 12 * (1 - p.emax / 2) - 0.4 * y.C}

    with pm.Model() as model:
        params = {"emax": pm.Uniform("emax", 0, 2.4)}
        ppc.ODE("pd", biomarker, initial={"C": 30}, params=params, times=[0, 3, 7])
    check = ppc.Plausible("C", lower=0, where={"time": slice(0, 6)})
    prepared = MarginMap.of(model, check, 1, free={"emax": ["upper"]})

    def margin_at_99_percent(upper):
        return margin(prepared, ndtri([[0.99]]), {("emax", "upper"): upper})

    at_zero = 2 / (1 - np.exp(-0.4 * 6))
    assert brentq(margin_at_99_percent, 2, 2.4) == pytest.approx(at_zero / 0.99, rel=1e-5)


def test_a_function_reads_freed_data_at_its_new_value():
    with pm.Model(coords={"arm": ["a", "b"]}) as model:
        pm.Normal("x", pm.Data("dose", [1.0, 2.0], dims="arm"), dims="arm")
    prepared = MarginMap.of(model, ppc.Plausible(lambda d: d.x / d.dose, upper=2), 1, free="dose")
    new = {("dose", "value"): [10.0, 20.0]}
    assert margin(prepared, [[1, 1]], new) == pytest.approx(2 - 11 / 10)
    with pytest.raises(ValueError, match="'dose' cannot be freed"):
        MarginMap.of(model, ppc.Plausible("x", 0, by="dose"), 1, free="dose")


def test_requirements_are_the_rows_of_a_report():
    with pm.Model(coords={"arm": ["a", "b"]}) as model:
        pm.Normal("x", dims="arm")
    checks = [ppc.Plausible("x", 0, by="arm"), ppc.Plausible("x", 0), ppc.Plausible("x", 0)]
    margin_map = MarginMap.of(model, checks, 1)
    labels = [each.label for each in margin_map.requirements]
    assert labels == ppc.check(model, checks, draws=10).table.index.tolist()
    assert margin_map([[1, -2]])[0].overall.tolist() == [[1, -2, -2, -2]]
