"""Published PEtab problems under their own priors, against libRoadRunner on the same draws.

    python -m benchmarks.petab_problems [--draws 4000] [Boehm Laske ...]

Both sides run on one thread at a relative tolerance of 1e-6, with our step limit, and solve every
condition to the same times. Ours is timed through `check`. libRoadRunner is timed on setting values
and integrating alone, from starting values that SymPy works out before, for up to 15 seconds.
Two solves agree when no state differs by more than 0.1% of its peak. Where they do not, a
libRoadRunner solve at 1e-11 says which is off; "unsettled" counts those where that fails too.
"""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import libsbml
import numpy as np
import petab.v1 as petab
import roadrunner
import sympy
from petab.v1.math import sympify_petab

import ppc_bio as ppc
from benchmarks._ode_workloads import DEFAULT_DRAWS, checked
from benchmarks._timing import show
from ppc_bio.ode.engine._tolerance import Tolerance

PROBLEMS = Path(__file__).parents[2] / "shared" / "data" / "petab"
COMPARED, PEER_SECONDS = 300, 15
AGREEMENT, FLOOR = 1e-3, 1e-9


class Reference:
    """A version 1 problem in libRoadRunner, sharing no code with our translation."""

    def __init__(self, path, conditions, times):
        self.problem, self.times = petab.Problem.from_yaml(path), times
        rows = self.problem.measurement_df.drop_duplicates("simulationConditionId")
        rows = rows.set_index("simulationConditionId").reindex(conditions)
        before = rows.get("preequilibrationConditionId", {})
        self.phases = [
            [c for c in (before.get(name), name) if isinstance(c, str)] for name in conditions
        ]
        model = self.problem.sbml_model
        self.start = {
            **{item.getId(): item.getSize() for item in model.getListOfCompartments()},
            **{item.getId(): item.getValue() for item in model.getListOfParameters()},
            **{item.getId(): item.getInitialConcentration() for item in model.getListOfSpecies()},
        }
        for item in model.getListOfInitialAssignments():
            self.start[item.getSymbol()] = sympify_petab(libsbml.formulaToL3String(item.getMath()))
        model.getListOfInitialAssignments().clear()
        for item in model.getListOfParameters():
            item.setValue(np.nan_to_num(item.getValue()))
        self.solver = roadrunner.RoadRunner(libsbml.writeSBMLToString(model.getSBMLDocument()))
        ruled = {rule.getVariable() for rule in model.getListOfRules() if rule.isAssignment()}
        inner = self.solver.model
        self.parameters = _settable(inner.getGlobalParameterIds(), ruled)
        self.species = _settable(inner.getFloatingSpeciesIds(), ruled)
        others = [rule.getVariable() for rule in model.getListOfRules() if rule.isRate()]
        self.states = [*self.species[0], *others]
        self.solver.timeCourseSelections = [*(f"[{name}]" for name in self.species[0]), *others]
        ours = Tolerance.checked(1e-6, None, None, len(self.states))
        self.solver.integrator.maximum_num_steps = ours.max_steps

    def starting_values(self, draws, size):
        """For each condition, the parameters and the species of every draw."""
        table = {**self.problem.parameter_df["nominalValue"], **draws}

        def value(name, given):
            formula = given.get(name, table.get(name, self.start.get(name)))
            if isinstance(formula, str):
                formula = sympify_petab(formula)
            if not isinstance(formula, sympy.Basic):
                return np.broadcast_to(formula, size)
            symbols = list(formula.free_symbols)
            values = [value(symbol.name, given) for symbol in symbols]
            return np.broadcast_to(sympy.lambdify(symbols, formula)(*values), size)

        return {
            condition: [
                np.array([value(name, row.dropna()) for name in names], float)
                .reshape(-1, size)
                .T.copy()
                for names, _ in (self.parameters, self.species)
            ]
            for condition, row in self.problem.condition_df.iterrows()
        }

    def solve(self, values, draw, rtol=1e-6, atol=1e-12):
        """One draw's states by condition and time, or NaN if any condition fails."""
        integrator = self.solver.integrator
        integrator.relative_tolerance, integrator.absolute_tolerance = rtol, atol
        try:
            return np.array([self._solve(values, draw, phases) for phases in self.phases])
        except RuntimeError:
            return np.full((len(self.phases), len(self.times), len(self.states)), np.nan)

    def _solve(self, values, draw, phases):
        inner = self.solver.model
        self.solver.reset()
        parameters, species = values[phases[0]]
        inner.setGlobalParameterValues(self.parameters[1], parameters[draw])
        if species.size:
            inner.setFloatingSpeciesConcentrations(self.species[1], species[draw])
        if len(phases) > 1:
            self._equilibrate()
            inner.setGlobalParameterValues(self.parameters[1], values[phases[1]][0][draw])
        return self.solver.simulate(times=self.times)

    def _equilibrate(self):
        for span in 10.0 ** np.arange(3, 16):
            first, last = self.solver.simulate(0, span, 2)
            if np.allclose(first, last, rtol=1e-5, atol=1e-12):
                return
        raise RuntimeError("no steady state")


def _settable(names, ruled):
    kept = [name for name in names if name not in ruled]
    return kept, np.array([names.index(name) for name in kept], dtype=np.int32)


def agree(first, second):
    peak = np.abs(second).max(axis=1, keepdims=True)
    return bool((np.abs(first - second) <= AGREEMENT * peak + FLOOR).all())


def timed(call):
    start = time.process_time()
    return call(), time.process_time() - start


def solved_within(reference, values, draws, budget):
    """The first `COMPARED` solutions, the share of draws that failed, and the seconds a draw."""
    kept, failed, start = [], 0, time.process_time()
    for done in range(1, draws + 1):
        solution = reference.solve(values, done - 1)
        failed += not np.isfinite(solution).all()
        kept += [solution] * (done <= COMPARED)
        if (spent := time.process_time() - start) > budget:
            break
    return kept, failed / done, spent / done


def agreement(report, reference, values, theirs):
    """For the first draws that neither solver failed, which is off."""
    states = [report[state].values[0] for state in reference.states]
    kept = min(COMPARED, *map(len, states))
    ours = np.stack([each[:kept] for each in states], axis=-1)
    tally = Counter(dict.fromkeys(["agree", "we are off", "they are off", "unsettled"], 0))
    for draw, (own, other) in enumerate(zip(ours, theirs, strict=False)):
        if not np.isfinite(own + other).all():
            continue
        if agree(own, other):
            tally["agree"] += 1
        elif np.isfinite(tight := reference.solve(values, draw, 1e-11, 1e-18)).all():
            tally["they are off" if agree(own, tight) else "we are off"] += 1
        else:
            tally["unsettled"] += 1
    return tally


def compare(folder, draws):
    path = folder / f"{folder.name}.yaml"
    model, reading = timed(lambda: ppc.read_petab(path))
    checks = [ppc.Plausible("simulation", upper=1e6, tolerate=0.05)]
    _, first = timed(lambda: checked(model, checks, 2))
    report, spent = timed(lambda: checked(model, checks, draws))
    reference = Reference(path, model.coords["condition"], model.coords["time"])
    drawn = {each.name: report[each.name].values[0] for each in model.free_RVs}
    values = reference.starting_values(drawn, draws)
    theirs, they_fail, their_time = solved_within(reference, values, draws, PEER_SECONDS)
    return {
        "problem": folder.name.partition("_")[0],
        "read s": reading,
        "first call s": first,
        "ms/draw": 1e3 * spent / draws,
        "their ms": 1e3 * their_time,
        "ratio": their_time * draws / spent,
        "we fail, %": 100 * report.failures["draw"].nunique() / draws,
        "they fail, %": 100 * they_fail,
        **agreement(report, reference, values, theirs),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=[""], help="the start of a problem's name")
    parser.add_argument("--draws", type=int, default=DEFAULT_DRAWS)
    parser.add_argument("--folder", type=Path, default=PROBLEMS, help="holds a folder a problem")
    options = parser.parse_args()
    roadrunner.Logger.disableLogging()
    warnings.filterwarnings("ignore", ".* draws failed")
    folders = [path.parent for n in options.names for path in options.folder.glob(f"{n}*/*.yaml")]
    if not folders:
        parser.exit(message=f"No problems in {options.folder}. Name their folder with --folder.\n")
    rows = [compare(folder, options.draws) for folder in sorted(folders)]
    show(f"{options.draws} draws of each problem, against libRoadRunner", rows)


if __name__ == "__main__":
    main()
