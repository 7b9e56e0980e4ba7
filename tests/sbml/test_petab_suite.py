"""The PEtab test suite, and published problems against their own simulated tables."""

import tarfile

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import yaml

import ppc_bio as ppc

full = pytest.mark.conformance

QUICK = {(1, 10), (1, 7), (2, 16), (2, 23), (2, 24), (2, 30)}
CASES = [(1, n) for n in range(1, 21)] + [(2, n) for n in range(1, 33) if n != 19]
PROBLEMS = ["Bachmann", "Boehm", "Crauste", "Elowitz", "Fujita", "Laske", "Liu", "Schwen", "Zheng"]
# libRoadRunner does not give these tables either. Zheng's is a copy of the measurements.
WRONG_TABLES = {"Fujita", "Zheng"}


def problems(names):
    return [pytest.param(name, marks=() if name in ("Boehm", "Liu") else full) for name in names]


@pytest.fixture(scope="module")
def suite(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("petab")
    with tarfile.open(shared_data / "petab-suite.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "petab-suite"


@pytest.mark.parametrize(
    ("version", "number"), [pytest.param(*c, marks=() if c in QUICK else full) for c in CASES]
)
def test_suite_case(suite, draw, version, number):
    folder = suite / f"v{version}.0.0" / "sbml" / f"{number:04}"
    path = folder / f"_{number:04}.yaml"
    solution = yaml.safe_load((folder / f"_{number:04}_solution.yaml").read_text())
    expected = pd.read_csv(folder / "_simulations.tsv", sep="\t")["simulation"]
    model = ppc.read_petab(path, nominal=True)
    simulation = draw(model)["simulation"]
    np.testing.assert_allclose(simulation, expected, rtol=0, atol=solution["tol_simulations"])
    likelihood = model.observedlogp.eval(mode="FAST_COMPILE")
    assert likelihood == pytest.approx(solution["llh"], abs=solution["tol_llh"])

    nominal = pd.read_csv(folder / "_parameters.tsv", sep="\t", index_col=0)["nominalValue"]
    model = ppc.read_petab(path)
    for name, density in solution.get("log_prior", {}).items():
        actual = pm.logp(model[name], np.float64(nominal[name])).eval(mode="FAST_COMPILE")
        assert actual == pytest.approx(density, abs=1e-12), name


@pytest.mark.parametrize("name", problems(n for n in PROBLEMS if n not in WRONG_TABLES))
def test_published_problem_reproduces_its_simulated_table(shared_data, draw, name):
    [path] = shared_data.glob(f"petab/{name}*/*.yaml")
    folder, model = path.parent, ppc.read_petab(path, nominal=True)
    rows = pd.read_csv(next(folder.glob("measurement*.tsv")), sep="\t")
    rows["ours"] = draw(model)["simulation"].values
    table = pd.read_csv(next(folder.glob("simulatedData*")), sep="\t")
    if name == "Liu":
        keys = ["observableId", "simulationConditionId", "time"]
        rows, table = rows.sort_values(keys), table.sort_values(keys)
    np.testing.assert_array_equal(rows["time"], table["time"])
    peak = table.groupby("observableId")["simulation"].transform("max").to_numpy()
    np.testing.assert_allclose(
        rows["ours"] / peak, table["simulation"] / peak, rtol=1e-3, atol=1e-5
    )


@full
@pytest.mark.parametrize("name", PROBLEMS)
def test_published_problem_matches_libroadrunner(shared_data, draw, name):
    from benchmarks.petab_problems import Reference

    [path] = shared_data.glob(f"petab/{name}*/*.yaml")
    model = ppc.read_petab(path, nominal=True)
    reference = Reference(path, model.coords["condition"], model.coords["time"])
    theirs = reference.solve(reference.starting_values({}, 1), 0, rtol=1e-12, atol=1e-16)
    solved = draw(model)
    ours = np.stack([solved[state] for state in reference.states], axis=-1)
    assert (np.abs(ours - theirs) <= 2e-5 * np.abs(theirs).max(axis=1, keepdims=True) + 1e-12).all()
