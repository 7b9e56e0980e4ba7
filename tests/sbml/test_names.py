"""Species and parameters by their names."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppc_bio as ppc

NAMES = {"A": "C-reactive protein", "B": "waste", "k": "elimination rate", "decay": "clearance"}


def test_build_takes_names_wherever_it_takes_ids(sbml_file, simulate):
    solved = simulate(
        sbml_file(names=NAMES, size=2),
        [2],
        params={"elimination rate": 2},
        initial={"C-reactive protein": 3},
        outputs=["clearance", "C-reactive protein_amount"],
        doses={"one": [ppc.Dose("C-reactive protein", 10, time=1)]},
        bioavailability={"C-reactive protein": 0.5},
        atol={"waste": 1e-10},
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
            "gives the name 'CRP' to A, B. Use one of these ids",
        ),
        ({"A": "CRP"}, {"CRP": 1, "A": 2}, "'CRP' and 'A' are the same quantity"),
        ({"A": "CRP"}, {"crp": 1}, "Did you mean 'CRP'"),
    ],
)
def test_a_name_that_is_unclear_is_refused(sbml_file, names, initial, message):
    system = ppc.read_sbml(sbml_file(names=names))
    with pm.Model(), pytest.raises(ValueError, match=message):
        system.build("system", times=[1], initial=initial)
