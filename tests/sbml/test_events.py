"""Events that time triggers, against closed forms, and the refusal of the others."""

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc


def counter(trigger, name, **options):
    return dict(trigger=trigger, changes={name: f"{name} + 1"}, **options)


def test_each_kind_of_trigger_fires_when_it_should(sbml_file, simulate):
    cases = {
        "at": ({"trigger": "time >= 2"}, [0, 0, 1, 1, 1]),
        "after": ({"trigger": "2 < time"}, [0, 0, 0, 1, 1]),
        "scaled": ({"trigger": "3 - time / 2 <= 2"}, [0, 0, 1, 1, 1]),
        "twice": ({"trigger": "(time >= 1 && time < 1.5) || time >= 3"}, [0, 1, 1, 2, 2]),
        "already": ({"trigger": "time >= 0"}, [0, 0, 0, 0, 0]),
        "first": ({"trigger": "time >= 0", "starts_true": False}, [1, 1, 1, 1, 1]),
        "late": ({"trigger": "time >= 1", "delay": "4 * k"}, [0, 0, 0, 1, 1]),
        "never": ({"trigger": "time >= 1 && k > 1"}, [0, 0, 0, 0, 0]),
    }
    events = {f"on_{name}": counter(name=name, **event) for name, (event, _) in cases.items()}
    path = sbml_file(parameters={"k": 0.5} | dict.fromkeys(cases, 0), events=events)
    solved = simulate(path, np.arange(5.0), outputs=list(cases))
    assert {name: list(solved[name].values) for name in cases} == {
        name: expected for name, (_, expected) in cases.items()
    }


def test_priority_and_the_moment_of_evaluation(sbml_file, simulate):
    events = {
        "old": {"trigger": "time >= 1", "changes": {"y": "x"}, "priority": "1"},
        "new": {
            "trigger": "time >= 1",
            "changes": {"z": "x"},
            "priority": "2",
            "trigger_values": False,
        },
        "set": {"trigger": "time >= 1", "changes": {"x": "5", "cell": "4"}, "priority": "3"},
    }
    path = sbml_file(parameters={"k": 0, "x": 1, "y": 0, "z": 0}, events=events)
    solved = simulate(path, [2], outputs=["y", "z"])
    assert [solved[name].item() for name in "yzA"] == [1, 5, 2]


def test_an_event_time_may_be_random(sbml_file, draw):
    events = {"refill": {"trigger": "time >= when", "changes": {"A": "8"}}}
    system = ppc.read_sbml(sbml_file(parameters={"k": 0.5, "when": 1}, events=events))
    with pm.Model() as model:
        system.build("system", times=[4], params={"when": pm.Uniform("when", -2, 6)}, outputs=[])
    prior = draw(model, 50)
    last = prior["when"].where((prior["when"] > 0) & (prior["when"] <= 4), 0)
    np.testing.assert_allclose(prior["A"][:, 0], 8 * np.exp(-0.5 * (4 - last)), rtol=1e-4)


def test_an_extinct_population_does_not_come_back(sbml_file, simulate):
    path = sbml_file(
        reactions={"growth": ("-> A", "(time - 4) * A")},
        events={"extinction": {"trigger": "A < 0.1", "changes": {"A": "0"}}},
    )
    extinct = simulate(path, [1, 4, 8], outputs=["A"])["A"]
    np.testing.assert_allclose(extinct, [8 * np.exp(-3.5), 0, 0], rtol=1e-5)
    survived = simulate(path, [8], outputs=["A"], initial={"A": 800})["A"]
    assert survived.item() == pytest.approx(800, rel=1e-4)
    with pytest.warns(UserWarning, match="invalid input"):
        assert np.isnan(simulate(path, [8], outputs=["A"], initial={"A": 0.01})["A"]).all()


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"trigger": "A < 1"}, "trigger depends on 'A'"),
        ({"trigger": "B < 1", "changes": {"B": "0"}}, "trigger depends on 'B'"),
        ({"trigger": "time > k", "changes": {"k": "k + 1"}}, "trigger depends on 'k'"),
        ({"trigger": "sin(time) > 0"}, "not a comparison of time with a constant"),
        ({"trigger": "time > 1", "delay": "A"}, "delay depends on 'A'"),
        ({"trigger": "time > 1", "priority": "A"}, "priority is not a number"),
        ({"trigger": "time > 1 && time < 2", "delay": "3", "persistent": False}, "not persistent"),
    ],
)
def test_other_events_are_refused_by_name(sbml_file, event, message):
    path = sbml_file(events={"reset": {"changes": {"A": "8"}} | event})
    with pytest.raises(NotImplementedError, match=f"event 'reset' .*{message}"):
        ppc.read_sbml(path)
