"""Variables that go by a display name as well as their own."""

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio._recording import record_names


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        k = pm.Uniform("k", 0.5, 1.5)
        initial = {"mw1": 1, "mw2": 2, "mw3": 3, "mw4": 4}
        decay = lambda t, y, p: {name: -p.k * y[name] for name in initial}  # noqa: E731
        ppc.ODE("net", decay, initial=initial, params={"k": k}, times=[0, 1])
        record_names({"mw1": "C-reactive protein", "mw2": "IL6", "mw3": "IL6", "mw4": "k"})
    return model


def test_a_name_counts_as_its_id_does(model, tmp_path):
    name = "C-reactive protein"
    checks = [
        ppc.Plausible(quantity, lower=np.exp(-1), **options)
        for quantity, options in [
            ("mw1.final", {}),
            (f"{name}.final", {}),
            (name, {"where": {"time": slice(0.5, 1)}}),
            (lambda d: d[name].isel(time=-1), {}),
        ]
    ]
    ppc.check(model, checks, draws=200, random_seed=1).save(tmp_path / "report.nc")
    report = ppc.load(tmp_path / "report.nc")
    assert report.table.violations.tolist() == [(report["k"] > 1).sum()] * 4
    assert report[f"{name}.final"].equals(report["mw1.final"])
    assert report.summary.loc["mw1.final", "name"] == f"{name}.final"
    assert f"mw1.final >= 0.3678794412 ({name}.final)" in repr(report)
    assert "IL6 (mw2), IL6 (mw3), k (mw4)" in " ".join(repr(report).split())
    assert report.explain(f"{name}.final").ranking.index[0] == "k"
    texts = report.plot(name, backend="none").get_viz("figure")["texts"]
    assert texts[0]["text"] == name


def test_a_shared_name_is_refused_and_an_id_wins(model):
    with pytest.raises(ValueError, match="'IL6' is the name of 'mw2', 'mw3'"):
        ppc.check(model, [ppc.Plausible("IL6.max", upper=1)], draws=10)
    assert ppc.check(model, [ppc.Plausible("k", upper=1.5)], draws=10).ok
