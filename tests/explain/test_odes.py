import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio import Plausible


def biomarker(t, y, p):
    production = p.kin * (1 - p.emax * p.drug / (p.ic50 + p.drug))
    return {"C": production - p.kout * y.C}, {"production": production}


def test_biomarker(check):
    with pm.Model() as model:
        params = {"kin": pm.LogNormal("kin", np.log(12), 0.02), "kout": 0.4, "ic50": 5, "drug": 5}
        params["emax"] = pm.Uniform("emax", 0, 2.4)
        ppc.ODE("ode", biomarker, initial={"C": 30}, times=np.linspace(0, 6, 61), params=params)
    report = check(model, [Plausible("production", lower=0), Plausible("C", lower=0)])
    production, concentration = report.explain(), report.explain("C")
    assert str(production.rule) == "emax > 2.0"
    assert production.ranking.importance.to_dict() == {"emax": pytest.approx(1, abs=0.05), "kin": 0}
    assert str(concentration.rule) == "emax > 2.2"
    assert "The first violations begin by time 4.5" in " ".join(concentration.sentences)
    worst = concentration.worst.iloc[0]
    assert (worst.value, worst.time) == pytest.approx((-2.734, 6), abs=0.2)


def test_blow_up(check):
    with pm.Model() as model:
        ppc.ODE(
            "ode",
            lambda t, y, p: {"y": p.k * y.y**2},
            initial={"y": 1},
            times=np.linspace(0, 1, 11),
            params={"k": pm.Uniform("k", 0, 2)},
        )
    report = check(model, [Plausible("y", upper=10), Plausible("y", lower=0)])
    assert str(report.explain(0).rule) == "k > 0.90"
    assert "also failed" in " ".join(report.explain(0).sentences)
    for why in (report.explain(1), report.explain("failures")):
        assert str(why.rule) == "k > 1.0"
        assert set(why.worst.reason) == {"blow-up"}
        assert why.worst.time.to_numpy() == pytest.approx(1 / why.worst.k, rel=1e-3)


def elimination(doses, **options):
    with pm.Model() as model:
        ppc.ODE(
            "ode",
            lambda t, y, p: ({"A": -p.k * y.A}, {"C": y.A / p.V}),
            initial={"A": 0},
            params={"k": pm.LogNormal("k", 0, 0.2), "V": pm.LogNormal("V", np.log(8), 0.3)},
            doses=doses,
            **options,
        )
    return model


def test_a_peak_between_outputs_is_placed_in_its_scenario(check):
    doses = {name: [ppc.Dose("A", amount, time=5)] for name, amount in [("low", 5), ("high", 100)]}
    why = check(elimination(doses, times=[0, 4, 12, 24]), [Plausible("C", upper=20)]).explain()
    assert str(why.rule) == "V < 5.0"
    assert why.places.set_index("label").share.to_dict() == {"high": 1, "low": 0}
    assert why.worst.value.to_numpy() == pytest.approx(100 / why.worst.V, rel=1e-4)
    assert set(why.worst.time) == {12}


def test_an_event_table_names_the_subject(check, tmp_path):
    rows = [(s, 0, 1, amount) for s, amount in [(7, 5), (8, 100)]]
    rows += [(s, time, 0, 0) for s in (7, 8) for time in (1, 2)]
    table = pd.DataFrame(sorted(rows), columns=["ID", "TIME", "EVID", "AMT"])
    table.assign(CMT=1).to_csv(tmp_path / "events.csv", index=False)
    events = ppc.read_events(tmp_path / "events.csv", compartments=["A"])
    why = check(elimination(events), [Plausible("C", upper=20)]).explain()
    assert why.places.set_index("label").share.to_dict() == {"8": 1, "7": 0}
    assert set(why.worst.time) == {0}
