"""Checks of models with events on one core, against libRoadRunner.

    python -m benchmarks.ode_events

Ours is timed through `check` at its defaults, and libRoadRunner on solving alone, for parameters
that we drew, at rtol 1e-6 and atol 1e-9. An error is the median over draws of the largest
deviation from libRoadRunner at rtol 1e-11, relative to each state's peak.
"""

from dataclasses import dataclass
from functools import partial

import libsbml
import numpy as np
import pymc as pm
import roadrunner

import ppc_bio as ppc
from benchmarks._ode_workloads import DEFAULT_DRAWS, checked, draw, peak_check
from benchmarks._timing import best_seconds, show

PEER_DRAWS = 200


@dataclass(frozen=True)
class EventWorkload:
    """Formulas are text that Python and libSBML read alike. `medians` are of log-normal priors."""

    name: str
    rates: dict
    initial: dict
    medians: dict
    switches: dict
    events: list
    times: np.ndarray

    def model(self):
        def evaluated(formulas, t, y, p):
            names = {"time": t, **{name: y[name] for name in self.rates}}
            names |= {name: p[name] for name in (*self.medians, *self.switches)}
            if isinstance(formulas, str):
                return eval(formulas.replace("^", "**"), names)
            return {name: evaluated(text, t, y, p) for name, text in formulas.items()}

        with pm.Model() as model:
            priors = {name: pm.LogNormal(name, np.log(m), 0.2) for name, m in self.medians.items()}
            ppc.ODE(
                "ode",
                partial(evaluated, self.rates),
                initial=self.initial,
                params=priors | self.switches,
                times=self.times,
                assignments=[[partial(evaluated, part) for part in pair] for pair in self.events],
            )
        return model

    def runner(self):
        document = libsbml.SBMLDocument(3, 2)
        model = document.createModel()
        for name in (*self.initial, *self.switches, *self.medians):
            parameter = model.createParameter()
            parameter.setId(name)
            parameter.setValue((self.initial | self.switches | self.medians)[name])
            parameter.setConstant(name in self.medians)
        for name, text in self.rates.items():
            _set_formula(model.createRateRule(), name, text)
        for condition, changes in self.events:
            event = model.createEvent()
            event.setUseValuesFromTriggerTime(False)
            trigger = event.createTrigger()
            trigger.setMath(libsbml.parseL3Formula(condition))
            trigger.setPersistent(True)
            trigger.setInitialValue(False)
            for name, text in changes.items():
                _set_formula(event.createEventAssignment(), name, text)
        runner = roadrunner.RoadRunner(libsbml.writeSBMLToString(document))
        runner.timeCourseSelections = list(self.rates)
        return runner

    def peer_solutions(self, runner, params, rtol):
        runner.integrator.relative_tolerance = rtol
        runner.integrator.absolute_tolerance = rtol * 1e-3
        ids = runner.model.getGlobalParameterIds()
        places = np.array([ids.index(name) for name in self.medians], np.int32)
        solutions = []
        for values in params:
            runner.resetAll()
            runner.model.setGlobalParameterValues(places, values)
            solutions.append(np.array(runner.simulate(times=self.times.tolist())))
        return np.array(solutions)


def _set_formula(element, name, text):
    element.setVariable(name)
    element.setMath(libsbml.parseL3Formula(text))


WORKLOADS = [
    EventWorkload(
        "Threshold dosing",
        {"depot": "-ka * depot", "central": "ka * depot - k * central"},
        {"depot": 100, "central": 30},
        {"ka": 1.5, "k": 0.1},
        {},
        [("central < 25", {"depot": "depot + 75"})],
        np.linspace(0, 168, 15),
    ),
    EventWorkload(
        "Doses held and resumed",
        {
            "drug": "-k * drug",
            "stem": "ktr * stem * ((1 - slope * drug) * (5 / anc) ^ gamma - 1)",
            "first": "ktr * (stem - first)",
            "second": "ktr * (first - second)",
            "third": "ktr * (second - third)",
            "anc": "ktr * (third - anc)",
        },
        {"drug": 0, "stem": 5, "first": 5, "second": 5, "third": 5, "anc": 5},
        {"k": 1.0, "ktr": 0.8, "slope": 0.004, "gamma": 0.17},
        {"scale": 1, "due": 0.5},
        [
            ("anc < 1", {"scale": "0"}),
            ("anc > 1.5", {"scale": "1"}),
            ("time >= due", {"drug": "drug + 100 * scale", "due": "due + 1"}),
        ],
        np.linspace(0, 56, 15),
    ),
    EventWorkload(
        "Spiking neuron",
        {"v": "0.04 * v * v + 5 * v + 140 - u + current", "u": "a * (0.2 * v - u)"},
        {"v": -65, "u": -13},
        {"a": 0.02, "current": 12},
        {},
        [("v >= 30", {"v": "-65", "u": "u + 8"})],
        np.linspace(0, 500, 26),
    ),
]


def compare(workload):
    model, runner, states = workload.model(), workload.runner(), list(workload.rates)
    prior = draw(model, PEER_DRAWS, [*workload.medians, *states])
    params, ours = (
        np.stack([prior[name].values[0] for name in names], axis=-1)
        for names in (workload.medians, states)
    )
    peer = partial(workload.peer_solutions, runner, params)
    reference = peer(1e-11)

    def error(values):
        shares = np.abs(values - reference) / np.abs(reference).max(axis=1, keepdims=True)
        return np.median(shares.max(axis=(1, 2)))

    theirs = best_seconds(partial(peer, 1e-6)) / PEER_DRAWS
    own = best_seconds(partial(checked, model, peak_check(model, states[-1]))) / DEFAULT_DRAWS
    return {
        "model": workload.name,
        "µs a draw": 1e6 * own,
        "ratio": theirs / own,
        "error": error(ours),
        "libRoadRunner's error": error(peer(1e-6)),
    }


if __name__ == "__main__":
    show("Models with events, against libRoadRunner", list(map(compare, WORKLOADS)))
