import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc

AMOUNTS, TIMES = np.array([[10.0], [20.0]]), np.array([1.0, 4.0])


@pytest.fixture(scope="session")
def study():
    """Six subjects in two arms, with a column of every kind."""
    rng, rows = np.random.default_rng(0), 24
    subject = np.repeat(np.arange(6), 4)
    return pd.DataFrame(
        {
            "subject": subject,
            "arm": np.where(subject < 3, "low", "high"),
            "dose": np.tile([2.0, 4.0, 6.0, 8.0], 6),
            "age": rng.normal(50, 5, rows),
            "site": rng.choice(list("abc"), rows),
            "grade": pd.Categorical(rng.choice(list("LMH"), rows), list("LMH"), ordered=True),
            "y": rng.gamma(4, size=rows),
            "events": rng.integers(0, 5, rows),
            "trials": 9,
            "cured": rng.choice(["yes", "no"], rows),
            "status": np.tile(["none", "right"], 12),
            "weight": rng.uniform(1, 2, rows),
            "score": pd.array([1, None, 2] * 8, "Int64"),
            "remark": ["u", None, "v"] * 8,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(subject, "D"),
            "flag": subject % 2 == 0,
        },
        index=np.arange(rows) % 5,
    )


WASHOUT = """<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"><model>
<listOfParameters>
<parameter id="x" value="10" constant="false"/><parameter id="k" value="1" constant="true"/>
</listOfParameters>
<listOfRules><rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML">
<apply><times/><cn>-1</cn><ci>k</ci><ci>x</ci></apply></math></rateRule></listOfRules>
</model></sbml>"""
TABLES = {
    "parameter": "parameterId,parameterScale,lowerBound,upperBound,estimate\nk,log10,0.1,1,1",
    "condition": "conditionId\nonly",
    "observable": "observableId,observableFormula,noiseFormula,observableTransformation,"
    "noiseDistribution\nplain,x,0.05,lin,normal\nlogged,x,0.01,log10,laplace",
    "measurement": "observableId,simulationConditionId,time,measurement\n"
    "plain,only,1,6.1\nlogged,only,2,3.7\nplain,only,3,\nlogged,only,4,1.3",
}


@pytest.fixture(scope="session")
def washout(tmp_path_factory):
    """A PEtab problem: x = 10 exp(-kt), with two kinds of noise and one missing measurement."""
    folder = tmp_path_factory.mktemp("washout")
    (folder / "model.xml").write_text(WASHOUT)
    for kind, text in TABLES.items():
        (folder / f"{kind}.tsv").write_text(text.replace(",", "\t"))
    files = ", ".join(f"{kind}_files: [{kind}.tsv]" for kind in list(TABLES)[1:])
    (folder / "problem.yaml").write_text(
        "format_version: 1\nparameter_file: parameter.tsv\n"
        f"problems: [{{sbml_files: [model.xml], {files}}}]"
    )
    return folder / "problem.yaml"


@pytest.fixture(scope="session")
def twins():
    """Makes a model with one of our blocks, and the same model in plain PyMC."""

    def decay(solved, twin):
        with pm.Model(coords={"subject": [1, 2]}) as model:
            k = pm.LogNormal("k", -1, 0.5, dims="subject")
            x = (AMOUNTS * pm.math.exp(-k[:, None] * TIMES)).ravel() if twin else solved(k)
            pm.LogNormal("y", pm.math.log(x), 0.02, observed=[7, 2, 13, 5.0])
        return model

    def solve(k, **options):
        return ppc.ODE("pk", lambda t, y, p: {"x": -p.k * y.x}, params={"k": k}, **options)["x"]

    def listed(k):
        initial = {"x": AMOUNTS[:, 0]}
        return solve(k, initial=initial, times=TIMES, dims="subject", rtol=1e-9).ravel()

    def tabled(k):
        rows = {"ID": [1, 1, 1, 2, 2, 2], "TIME": [0, 1, 4] * 2, "AMT": [10, 0, 0, 20, 0, 0]}
        events = ppc.read_events(pd.DataFrame(rows), compartments=["x"])
        return solve(k, initial={"x": 0}, doses=events, rtol=1e-9)[events.observations]

    return lambda kind: [decay({"ode": listed, "events": tabled}[kind], twin) for twin in (0, 1)]
