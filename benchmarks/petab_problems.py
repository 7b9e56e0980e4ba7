"""Published PEtab problems under their own priors, against libRoadRunner on the same draws.

    python -m benchmarks.petab_problems [--draws 1000] [Boehm Laske ...]

Both sides run on one thread at a relative tolerance of 1e-6, and solve every condition to the same
times. Ours is timed through `sample_prior_predictive`, with its whole record. libRoadRunner is
timed on setting values and integrating alone, from starting values that SymPy works out before.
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
from benchmarks._timing import show
from ppc_bio._contract import SolveStatus

PROBLEMS = Path(__file__).parents[2] / "shared" / "data" / "petab"
# Draws are taken a block at a time, so that about this many values of states are held.
BLOCK_VALUES = 5_000_000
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

    def solve(self, values, draw, rtol=1e-6, atol=1e-12, steps=20_000):
        """One draw's states by condition and time, or NaN if any condition fails."""
        integrator = self.solver.integrator
        integrator.relative_tolerance, integrator.absolute_tolerance = rtol, atol
        integrator.maximum_num_steps = steps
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


def compare_block(model, reference, size, seed, tally):
    """Add one block of draws to the tally."""
    tree, spent = timed(lambda: ppc.sample_prior_predictive(size, model, random_seed=seed, cores=1))
    prior = tree["prior"].to_dataset().isel(chain=0)
    values = reference.starting_values({v.name: prior[v.name].values for v in model.free_RVs}, size)
    theirs, their_time = timed(lambda: [reference.solve(values, draw) for draw in range(size)])
    tally.update(ours=spent, theirs=their_time)
    ours = np.stack([prior[state].values for state in reference.states], axis=-1)
    for draw, status in enumerate(prior["petab@status"].values.max(axis=1)):
        they_failed = not np.isfinite(theirs[draw]).all()
        tally["they fail"] += they_failed
        if status:
            tally[SolveStatus(int(status))] += 1
        elif not they_failed and not agree(ours[draw], theirs[draw]):
            tight = reference.solve(values, draw, rtol=1e-11, atol=1e-18, steps=200_000)
            settled = "they are off" if agree(ours[draw], tight) else "we are off"
            tally[settled if np.isfinite(tight).all() else "unsettled"] += 1
        else:
            tally["agree"] += not they_failed


def compare(folder, draws):
    path = folder / f"{folder.name}.yaml"
    model, reading = timed(lambda: ppc.read_petab(path))
    _, first = timed(lambda: ppc.sample_prior_predictive(2, model, random_seed=0, cores=1))
    reference = Reference(path, model.coords["condition"], model.coords["time"])
    tally = Counter()
    block = BLOCK_VALUES // (len(reference.phases) * len(reference.times) * len(reference.states))
    for done in range(0, draws, block):
        compare_block(model, reference, min(block, draws - done), done + 1, tally)
    failures = {key.reason: n for key, n in tally.items() if isinstance(key, SolveStatus)}
    return {
        "problem": folder.name.partition("_")[0],
        "read s": reading,
        "first call s": first,
        "ms/draw": 1e3 * tally["ours"] / draws,
        "their ms": 1e3 * tally["theirs"] / draws,
        "ratio": tally["theirs"] / tally["ours"],
        "we fail": sum(failures.values()),
        **{k: tally[k] for k in ("they fail", "agree", "we are off", "they are off", "unsettled")},
        "our reasons": ", ".join(f"{n} {reason}" for reason, n in failures.items()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=[""], help="the start of a problem's name")
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--folder", type=Path, default=PROBLEMS, help="holds a folder a problem")
    options = parser.parse_args()
    roadrunner.Logger.disableLogging()
    warnings.filterwarnings("ignore", ".* draws failed")
    folders = [path.parent for n in options.names for path in options.folder.glob(f"{n}*/*.yaml")]
    if not folders:
        parser.exit(message=f"No problems in {options.folder}. Name their folder with --folder.\n")
    rows = [compare(folder, options.draws) for folder in sorted(folders)]
    show(f"{options.draws} prior draws of each problem, against libRoadRunner", rows)


if __name__ == "__main__":
    main()
