import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ppc_bio as ppc
from ppc_bio import Dose
from ppc_bio._contract import SolveStatus

K = 0.1


def after_one_dose(elapsed, amount, duration):
    """The amount in one compartment, from a bolus or an infusion that began `elapsed` ago."""
    since = np.maximum(elapsed, 0)
    if not duration:
        return amount * np.exp(-K * since) * (elapsed >= 0)
    infused = np.minimum(since, duration)
    return amount / (K * duration) * -np.expm1(-K * infused) * np.exp(-K * (since - infused))


def quarters(low, high):
    """Exact in binary, and coarse enough for doses and outputs to coincide."""
    return st.integers(int(4 * low), 4 * high).map(lambda n: n / 4)


courses = st.fixed_dictionaries(
    {
        "amount": quarters(1, 50),
        "time": quarters(0, 10),
        "every": quarters(1, 8),
        "count": st.integers(1, 4),
    },
    optional={"duration": quarters(0.25, 12)},
)
output_times = st.lists(quarters(0, 30), min_size=1, max_size=8).map(sorted)


@given(
    st.lists(courses, max_size=3), output_times, quarters(0, 5), quarters(0.25, 2), st.booleans()
)
def test_doses_superpose(base, agreed, listed, times, lag, available, as_rate):
    doses, expected = [], np.zeros(len(times))
    for course in listed:
        fields, duration = dict(course), course.get("duration", 0)
        if as_rate and duration:
            fields["rate"] = course["amount"] / fields.pop("duration")
            duration *= available
        doses.append(Dose("A", **fields))
        for start in course["time"] + lag + course["every"] * np.arange(course["count"]):
            expected += after_one_dose(times - start, available * course["amount"], duration)
    with pm.Model():
        solved = base(times=times, doses=doses, lag={"A": lag}, bioavailability={"A": available})
    assert_allclose(agreed(solved["A"]), expected, rtol=2e-5, atol=1e-9)


@settings(max_examples=15)
@given(courses, output_times, st.sampled_from([0, 0.25, 0.75]))
def test_a_steady_state_is_the_sum_of_all_earlier_doses(base, agreed, course, times, lag):
    times = course["time"] + np.array(times)
    starts = course["time"] + lag + course["every"] * np.arange(-400, course["count"])
    expected = after_one_dose(times[:, None] - starts, course["amount"], course.get("duration"))
    with pm.Model():
        solved = base(times=times, doses=[Dose("A", **course, steady_state=True)], lag={"A": lag})
    assert_allclose(agreed(solved["A"], rtol=1e-4), expected.sum(axis=1), rtol=1e-4)


def test_brief_infusions_between_outputs(model, base, agreed):
    solved = base(times=[30], doses=[Dose("A", 100, duration=0.05, every=12, count=3)])
    assert_allclose(agreed(solved["C"]), 7.65811, rtol=1e-5)


def test_steady_state_with_a_lag_and_an_auc(model, agreed):
    solved = ppc.ODE(
        "pk",
        lambda t, y, p: ({"A": -K * y.A, "AUC": y.A / 10}, {"C": y.A / 10}),
        initial={"A": 0, "AUC": 0},
        params={"delay": 2},
        times=[0, 2],
        doses=[Dose("A", 100, every=12, steady_state=True)],
        lag={"A": "delay"},
    )
    assert_allclose(agreed(solved["C"]), [5.26440, 14.31013], rtol=1e-5)


def test_steady_states_add_and_keep_a_dose_at_the_same_time(model, base, agreed):
    doses = [
        Dose("A", 7),
        Dose("A", 100, every=12, steady_state=True),
        Dose("A", 0, rate=2, steady_state="add"),
    ]
    expected = 7 + 100 / -np.expm1(-12 * K) + 2 / K
    assert_allclose(agreed(base(times=[0], doses=doses)["A"]), expected, rtol=1e-5)


def test_an_output_at_a_dose_time_but_for_round_off_comes_after_it(model, base, agreed):
    solved = base(times=[0.3], doses=[Dose("A", 1, time=0.1 + 0.2)])
    assert_allclose(agreed(solved["A"]), 1)


def test_every_field_may_be_a_variable_or_a_vector(base, agreed):
    with pm.Model(coords={"subject": range(2)}):
        dose = Dose(
            "A",
            pm.Data("amount", [10.0, 20.0], dims="subject"),
            time=pm.Data("start", [1.0, 2.0], dims="subject"),
            every=pm.Data("every", 3.0),
            count=[1, 3],
        )
        solved = base(
            times=[12], t0=-1, doses=[dose], dims="subject", infusion_duration={"A": [2, 4]}
        )
    expected = [after_one_dose(11, 10, 2), after_one_dose(np.array([10, 7, 4]), 20, 4).sum()]
    assert_allclose(agreed(solved["A"])[:, 0], expected, rtol=1e-5)


def test_scenarios_follow_the_models_own_order(base, value):
    with pm.Model(coords={"scenario": ["high", "none", "low"]}):
        doses = {"none": [], "low": Dose("A", 1), "high": [Dose("A", 5)]}
        solved = base(params={"V": [1, 1, 2]}, times=[0], doses=doses)
    assert value(solved["C"]).tolist() == [[5], [0], [0.5]]


@pytest.mark.parametrize(
    ("fields", "lag", "status"),
    [
        ({"amount": -1.0}, 0, SolveStatus.INVALID_INPUT),
        ({"amount": 1.0, "time": -1.0}, 0, SolveStatus.INVALID_INPUT),
        ({"amount": 1.0, "rate": -1.0}, 0, SolveStatus.INVALID_INPUT),
        ({"amount": 1.0, "every": 12.0}, 12, SolveStatus.NO_STEADY_STATE),
    ],
)
def test_a_variable_out_of_range_fails_its_draw(model, base, agreed, value, fields, lag, status):
    variables = {name: pm.Data(f"dose_{name}", number) for name, number in fields.items()}
    dose = Dose("A", **variables, steady_state="every" in fields)
    assert np.isnan(agreed(base(times=[1], doses=[dose], lag={"A": lag})["A"])).all()
    assert value(model["pk@status"]) == status


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"amount": -5}, "`amount` of the dose into 'A' is -5, which is negative"),
        ({"amount": [1, np.nan]}, "`amount`.* is nan"),
        ({"time": np.inf}, "`time`.* is inf"),
        ({"duration": -1}, "`duration`.* is -1"),
        ({"rate": 1, "duration": 1}, "both given"),
        ({"count": 3}, "`every`.* is missing"),
        ({"steady_state": True}, "`every`.* is missing"),
        ({"every": 1, "count": 2.5}, "`count`.* is 2.5"),
        ({"every": 1, "count": 10**9}, "limit of 1,000,000"),
    ],
)
def test_mistakes_in_a_dose(fields, message):
    with pytest.raises(ValueError, match=message):
        Dose("A", **{"amount": 1} | fields)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"doses": [Dose("gut", 1)]}, "'gut', which is not a state.*names are: A"),
        ({"doses": [Dose("A", 1, time=-2)]}, "is -2, before t0"),
        ({"doses": [Dose("A", 1, every=1, count=600_000)] * 2}, "1,200,000, past the limit"),
        ({"doses": [Dose("A", 1, every=1, steady_state=True)] * 2}, "steady_state='add'"),
        ({"doses": [100]}, "list of ppc.Dose"),
        ({"lag": {"gut": 1}}, "`lag` names 'gut'"),
        ({"lag": 1}, "dict by state"),
        ({"lag": {"A": -1}}, "lag of 'A' is -1"),
        ({"lag": {"A": "ALAG"}}, "'ALAG', which is no parameter"),
    ],
)
def test_mistakes_in_dosing(model, base, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        base(**{"times": [1], "doses": [Dose("A", 1)]} | options)


def test_an_interval_without_a_count_is_refused():
    with pytest.raises(ValueError, match=r"`count`.* is missing"):
        Dose("A", 100, every=24)
    assert Dose("A", 100, every=24, count=1).count == Dose("A", 100).count == 1


def test_several_times_in_one_dose_point_to_a_list(model, base):
    with pytest.raises(ValueError, match="for t in dose_times"):
        base(times=[48], doses=[Dose("A", 100, time=[0, 24])])
