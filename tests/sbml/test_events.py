"""Events against closed forms, and the refusal of those in random order."""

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
        "periodic": ({"trigger": "sin(2 * pi * time) < -0.5"}, [0, 1, 2, 3, 4]),
        "state": ({"trigger": "A < 3"}, [0, 0, 1, 1, 1]),  # From 1.96.
        "waits": ({"trigger": "A < 3", "delay": "A / 2"}, [0, 0, 0, 0, 1]),
        "brief": ({"trigger": "A < 3 && B < 6", "delay": "1"}, [0, 0, 0, 1, 1]),
        "cancelled": ({"trigger": "A < 3 && B < 6", "delay": "1", "persistent": False}, [0] * 5),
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
    extinct = simulate(path, [1, 4, 8], outputs=["A"])
    np.testing.assert_allclose(extinct["A"], [8 * np.exp(-3.5), 0, 0], rtol=1e-5)
    np.testing.assert_allclose(extinct["A_before_cutoff"], [8 * np.exp(-3.5), 0.1, 0.1], rtol=1e-5)
    doses = [ppc.Dose("A_before_cutoff", 792)]
    assert simulate(path, [8], outputs=[], doses=doses)["A"].item() == pytest.approx(800, rel=1e-4)
    # The trigger is true from the start, so it never turns true.
    below = simulate(path, [8], outputs=[], initial={"A": 0.01})
    assert below["A"].item() == pytest.approx(0.01, rel=1e-4)


def test_a_refill_on_a_state_gives_a_sawtooth_in_every_draw(sbml_file, draw):
    system = ppc.read_sbml(
        sbml_file(events={"refill": {"trigger": "A < 1", "changes": {"A": "8"}}})
    )
    with pm.Model() as model:
        system.build("system", times=[10], params={"k": pm.Uniform("k", 0.1, 3)}, rtol=1e-8)
    prior = draw(model, 40)
    np.testing.assert_allclose(prior["A"][:, 0], 8 * np.exp(-(10 * prior["k"] % np.log(8))), 1e-4)


def test_a_delayed_concentration_fills_the_compartment_of_its_execution(sbml_file, simulate):
    events = {"copy": {"trigger": "time >= 1", "delay": "2", "changes": {"B": "A"}}}
    path = sbml_file(rules={"cell": "1 + time"}, reactions={}, events=events)
    assert simulate(path, [3])["B"].item() == pytest.approx(8 / 2)


def rivals(first, second, targets="xx"):
    return {
        "parameters": {"k": 0.5, "x": 0, "y": 0},
        "events": {
            name: {"trigger": "time >= 2", "changes": {target: value}, "priority": priority}
            for name, target, value, priority in zip(
                "ab", targets, "12", (first, second), strict=True
            )
        },
    }


@pytest.mark.parametrize("priorities", [("1", "1"), ("A", "A"), ("2 * k", "1")])
def test_events_in_random_order_are_refused_by_name(sbml_file, priorities):
    with pytest.raises(
        NotImplementedError, match=r"event 'a' .* with 'b', so their order is random"
    ):
        ppc.read_sbml(sbml_file(**rivals(*priorities)))


def test_equal_priorities_are_harmless_where_the_order_cannot_matter(sbml_file, simulate):
    solved = simulate(sbml_file(**rivals("1", "1", targets="xy")), [3])
    assert [solved["x"].item(), solved["y"].item()] == [1, 2]


def test_priorities_that_meet_during_a_solve_fail_the_draw(sbml_file, simulate):
    path = sbml_file(**rivals("k * time", "1"))
    assert simulate(path, [3], params={"k": 0.4})["x"].item() == 1
    assert simulate(path, [3], params={"k": 0.6})["x"].item() == 2
    with pytest.warns(UserWarning, match="undefined equations"):
        assert np.isnan(simulate(path, [3])["x"].item())


def test_a_petab_problem_equilibrates_through_an_event_on_a_state(petab_file, draw):
    events = {"once": {"trigger": "B > 4", "changes": {"A": "A + 1"}}}
    path = petab_file(
        2,
        model={"events": events},
        observable="observableId|observableFormula|noiseFormula\nproduct|B|1",
        experiment="experimentId|time|conditionId\ne|-inf|",
        measurement="observableId|experimentId|time|measurement\nproduct|e|1|1",
    )
    assert draw(ppc.read_petab(path, nominal=True))["simulation"].item() == pytest.approx(9, 1e-5)


def test_a_steady_state_of_a_timed_event_is_refused(petab_file):
    path = petab_file(
        2,
        model={"events": {"late": {"trigger": "time > 9", "changes": {"A": "1"}}}},
        measurement="observableId|time|measurement\nsignal|inf|1",
    )
    with pytest.raises(
        NotImplementedError, match=r"steady state .* events or equations that depend"
    ):
        ppc.read_petab(path)
