"""Species and parameters by their names."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc

NAMES = {
    "A": "C-reactive protein",
    "B": "waste/urine",
    "k": "elimination rate",
    "decay": "clearance",
}


def test_build_takes_names_wherever_it_takes_ids(sbml_file, simulate):
    solved = simulate(
        sbml_file(names=NAMES, size=2),
        [2],
        params={"elimination rate": 2},
        initial={"C-reactive protein": 3},
        outputs=["clearance", "C-reactive protein_amount"],
        doses={"one": [ppc.Dose("C-reactive protein", 10, time=1)]},
        bioavailability={"C-reactive protein": 0.5},
        atol={"waste/urine": 1e-10},
    )
    expected = 3 * np.exp(-2) + 5 * np.exp(-1)
    actual = [solved[key].item() for key in ("A", "A_amount", "decay")]
    np.testing.assert_allclose(actual, [expected, 2 * expected, 2 * expected], rtol=1e-6)


def test_an_event_table_doses_by_name(sbml_file, simulate):
    rows = pd.DataFrame({"ID": 1, "TIME": [0, 2], "AMT": [2, 0]})
    table = ppc.read_events(rows, compartments=["C-reactive protein"])
    solved = simulate(sbml_file(names=NAMES), None, doses=table)
    assert solved["A"][-1].item() == pytest.approx(10 * np.exp(-1))


def test_a_local_parameter_goes_by_both_names(sbml_file, simulate):
    path = sbml_file(names=NAMES, reactions={"decay": ("A -> B", "rate * A", {"rate": 9})})
    assert ppc.read_sbml(path).names == NAMES | {"decay.rate": "clearance.rate"}
    solved = simulate(path, [1], params={"clearance.rate": 1})
    assert solved["A"].item() == pytest.approx(8 / np.e)


def test_an_id_wins_over_a_name(sbml_file, simulate):
    solved = simulate(sbml_file(names={"A": "B", "B": "A"}), [0], initial={"A": 1})
    assert [solved["A"].item(), solved["B"].item()] == [1, 0]


@pytest.mark.parametrize(
    ("names", "initial", "message"),
    [
        (
            {"A": "CRP", "B": "CRP"},
            {"CRP": 1},
            r"name 'CRP' to A \(in cell\), B .* Use one of these",
        ),
        ({"A": "CRP"}, {"CRP": 1, "A": 2}, "'CRP' and 'A' are the same quantity"),
        ({"A": "CRP"}, {"crp": 1}, "Did you mean 'CRP'"),
    ],
)
def test_a_name_that_is_unclear_is_refused(sbml_file, names, initial, message):
    system = ppc.read_sbml(sbml_file(names=names))
    with pm.Model(), pytest.raises(ValueError, match=message):
        system.build("system", times=[1], initial=initial)


def test_checks_take_names_and_reports_show_them(sbml_file):
    system = ppc.read_sbml(sbml_file(names=NAMES))
    with pm.Model() as model:
        system.build("system", times=[0, 1], params={"k": pm.Uniform("k", 0, 1)})
    checks = [
        ppc.Plausible("C-reactive protein.final", lower=8 * np.exp(-0.75)),
        ppc.Plausible("A.final", lower=8 * np.exp(-0.75)),
        ppc.Plausible("elimination rate", upper=0.75),
    ]
    report = ppc.check(model, checks, draws=200, random_seed=1, progressbar=False)
    assert list(report.table["violations"]) == [int((report["k"] > 0.75).sum())] * 3
    assert "(C-reactive protein.final)" in str(report)


def test_a_check_on_a_shared_name_lists_the_ids(sbml_file):
    with pm.Model() as model:
        ppc.read_sbml(sbml_file(names={"A": "CRP", "B": "CRP"})).build("system", times=[0, 1])
    with pytest.raises(ValueError, match="'CRP' is the name of 'A', 'B'"):
        ppc.check(model, [ppc.Plausible("CRP", upper=1)], draws=2, progressbar=False)


def test_a_petab_problem_goes_by_the_names_of_its_model(petab_file):
    path = petab_file(2, model={"names": NAMES})
    model = ppc.read_petab(path, priors={"elimination rate": 1}, outputs=["clearance"])
    checks = [ppc.Plausible("clearance.final", 7.99 / np.e, 8.01 / np.e)]
    assert ppc.check(model, checks, draws=200, progressbar=False).table["violations"].item() == 0
