"""The worked knowledge models under models/."""

import runpy
from importlib import import_module

import pytest

import ppc_bio as ppc


@pytest.mark.parametrize(
    ("name", "probability"), [("pathway", 0.2402), ("network", 0.0021), ("cross_layer", 0.12785)]
)
def test_the_tutorial_models_give_the_tutorial_answers(name, probability):
    module = import_module(f"models.{name}")
    row = ppc.check(module.build(), module.checks, draws=20_000, random_seed=1).table.iloc[0]
    assert abs(row.probability - probability) < 4 * row.mcse


@pytest.mark.parametrize("name", ["gmt_pathways", "two_layer", "mrf_sweep"])
def test_generated_knowledge_is_labelled_and_no_draw_fails(name, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    runpy.run_module(f"models.{name}", run_name="__main__")
    printed = capsys.readouterr().out
    assert "generated, not real biology" in printed
    assert "none failed" in printed
    assert "unknown" not in printed


@pytest.mark.parametrize("name", ["pathway_factors", "graphical_model"])
def test_calibration_mends_the_models_of_covariation(name, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    fit = runpy.run_module(f"models.{name}", run_name="__main__")["fit"]
    assert "generated, not real biology" in capsys.readouterr().out
    assert not fit.before.ok
    assert fit.ok
