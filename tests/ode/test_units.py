import json

import numpy as np
import pandas as pd
import pint
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import ppc_bio as ppc
from ppc_bio import pkpd

PK = {"time": "day", "A": "µg", "k": "1/hour", "V": "L"}


def labels(model):
    return json.loads(model.coords["pk@spec"][0])["details"]["units"]


def test_a_rate_per_hour_and_a_dose_in_mg(model, base, agreed):
    solved = base(times=[0, 1], doses=[ppc.Dose("A", 2)], units=PK | {"dose": "mg"})
    assert_allclose(agreed(solved["C"]), 200 * np.exp([0, -2.4]), rtol=1e-5)
    assert labels(model) == {"time": "day", "A": "µg", "C": "µg/L"}


def test_an_output_is_converted_to_its_declared_unit(model, base, value):
    solved = base(initial={"A": 10}, times=[0], units=PK | {"C": "mg/L"})
    assert_allclose(value(solved["C"]), 1e-3)
    assert labels(model)["C"] == "mg/L"


def test_rates_lags_and_tables_are_converted(model, base, value):
    rows = {"ID": 1, "TIME": [0, 1, 9], "AMT": [2, 0, 0], "RATE": [1, 0, 0], "ALAG": 12}
    solved = base(
        params={"k": 0},
        doses=ppc.read_events(pd.DataFrame(rows)),
        lag={"A": "ALAG"},
        units=PK | {"AMT": "mg", "ALAG": "hour"},
    )
    assert_allclose(value(solved["A"]), [0, 500, 2000], rtol=1e-6)


def test_pint_quantities_bring_their_own_unit(model, base, value):
    quantity = pint.UnitRegistry().Quantity
    solved = base(
        initial={"A": quantity(1, "mg")},
        params={"k": quantity(1, "1/day")},
        times=[1],
        doses=[ppc.Dose("A", quantity(3, "ng"), time=quantity(24, "hour"))],
        units={"time": "day", "A": "ug", "V": "L"},
    )
    assert_allclose(value(solved["A"]), 1000 / np.e + 0.003, rtol=1e-6)


def test_units_meet_inside_hill_terms_and_conditions(model, value):
    def equations(t, y, p):
        written_out = y.C**p.n / (p.ec50**p.n + y.C**p.n)
        late = pm.math.switch((t > p.start) & (t < 3), p.count, 0)
        effects = {"a": written_out, "b": pkpd.hill(y.C, 1, p.ec50, p.n), "late": late}
        return {"C": 0}, effects

    solved = ppc.ODE(
        "pk",
        equations,
        initial={"C": 2000},
        params={"ec50": 1, "n": 2, "start": 36, "count": 5},
        times=[1, 2, 4],
        units={
            "time": "d",
            "C": "nM",
            "ec50": "uM",
            "start": "h",
            "count": "10^9/L",
            "late": "1/nL",
        },
    )
    assert_allclose(value(solved["a"]), 0.8)
    assert_allclose(value(solved["b"]), 0.8)
    assert_allclose(value(solved["late"]), [0, 5, 0])


def test_without_parameter_units_they_only_label(model, base, value):
    solved = base(initial={"A": 1}, times=[1], units={"time": "day", "C": "nM"})
    assert_allclose(value(solved["A"]), np.exp(-0.1), rtol=1e-5)
    assert labels(model) == {"time": "day", "C": "nM"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": "mg/hour"}, r"derivative of 'A' needs units of µg/d.*term .*k.*A"),
        ({"C": "nM"}, r"output 'C'.*term \(A / V\)"),
        ({"dose": "mmol"}, "dose into 'A' is in mmol.*µg"),
        ({"k": "1/huor"}, "unit of 'k' is '1/huor'"),
        ({"kk": "1/hour"}, "'kk'.*Did you mean 'k'"),
        ({"k": ""}, "derivative of 'A'"),
    ],
)
def test_mistakes_name_the_term(model, base, changes, message):
    with pytest.raises(ValueError, match=message):
        base(times=[1], doses=[ppc.Dose("A", 1)], units=PK | changes)


@pytest.mark.parametrize("term", [lambda y, p: pm.math.exp(y.A), lambda y, p: y.A + p.k])
def test_terms_that_no_unit_can_have(model, term):
    with pytest.raises(ValueError, match="the term"):
        ppc.ODE(
            "pk",
            lambda t, y, p: ({"A": -p.k * y.A}, {"odd": term(y, p)}),
            initial={"A": 1},
            params={"k": 1, "V": 1},
            times=[1],
            units=PK,
        )


@pytest.mark.parametrize(
    ("unit", "per_day"),
    [("/hr", 24), ("per day", 1), ("h-1", 24), ("h⁻¹", 24), ("1/wk", 1 / 7), ("1e-1/day", 0.1)],
)
def test_rates_as_people_write_them(model, base, value, unit, per_day):
    units = {"time": "day", "A": "mg", "k": unit, "V": "L"}
    amount = base(initial={"A": 1}, times=[1], units=units)["A"]
    assert_allclose(value(amount), np.exp(-0.1 * per_day), rtol=1e-5)
