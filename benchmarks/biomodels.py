"""Curated BioModels at their own parameter values, against libRoadRunner.

    python -m benchmarks.biomodels [--archive biomodels.tar.xz] [10 161 ...]

Each model is solved from 0 to 97, a span on whose 41 output times few events fall. Ours runs at its
default tolerances, and libRoadRunner at the tightest of TOLERANCES that it can meet. They agree
when no species differs by more than 0.1% of its peak. What libRoadRunner cannot resolve,
a difference below FLOOR, does not count. A model that differs or fails is solved again at other
tolerances, to tell the solver's error from a fault. libRoadRunner's results are cached.
"""

import argparse
import math
import multiprocessing
import re
import signal
import tarfile
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np

ARCHIVE = Path(__file__).parents[2] / "shared" / "data" / "biomodels.tar.xz"
CACHE = Path.home() / ".cache" / "ppc_bio" / "biomodels"
TIMES = np.linspace(0, 97, 41)
TOLERANCES = [(1e-10, 1e-22), (1e-10, 1e-16), (1e-8, 1e-14), (1e-6, 1e-12)]
AGREEMENT, FLOOR = 1e-3, TOLERANCES[0][1]
RETRIES = {"differs": [{"rtol": 1e-8}, {"rtol": 1e-10}], "failed": [{"atol": 1e-12}]}
TIME_LIMIT = 900


def extract(archive, numbers, folder):
    """The files of these models, or of all, by number."""
    paths = {}
    with tarfile.open(archive) as files:
        for member in files:
            found = re.fullmatch(r"BIOMD(\d+)\.xml", member.name)
            if found and (not numbers or int(found[1]) in numbers):
                files.extract(member, folder, filter="data")
                paths[int(found[1])] = folder / member.name
    return dict(sorted(paths.items()))


def stops(model):
    """libRoadRunner misses the event `time == 5` unless it is asked for an output at 5."""
    import libsbml

    triggers = [event.getTrigger().getMath() for event in model.getListOfEvents()]
    text = " ".join(map(libsbml.formulaToL3String, filter(None, triggers)))
    written = map(float, re.findall(r"time == (\d[\d.e+-]*)", text))
    extra = [*np.arange(0, TIMES[-1], 0.5), *written] if "==" in text else []
    return np.union1d(TIMES, [time for time in extra if time < TIMES[-1]])


def reference(path):
    """Each species by libRoadRunner, in the terms of its id. Empty if it cannot simulate them."""
    import libsbml
    import roadrunner

    roadrunner.Logger.disableLogging()
    document = libsbml.readSBMLFromFile(str(path))
    model = document.getModel()
    selections = {}
    for species in model.getListOfSpecies():
        is_point = (
            model.getCompartment(species.getCompartment()).getSpatialDimensionsAsDouble() == 0
        )
        is_amount = species.getHasOnlySubstanceUnits() or is_point
        selections[species.getId()] = species.getId() if is_amount else f"[{species.getId()}]"
    # Some models have no species, and hold their variables in parameters.
    selections = selections or {r.getVariable(): r.getVariable() for r in model.getListOfRules()}
    times = stops(model)
    for rtol, atol in TOLERANCES:
        try:
            solver = roadrunner.RoadRunner(str(path))
            solver.integrator.relative_tolerance, solver.integrator.absolute_tolerance = rtol, atol
            solver.integrator.maximum_num_steps = 200_000
            values = np.array(solver.simulate(times=times, selections=list(selections.values())))
        except RuntimeError:
            continue
        if np.isfinite(values).all():
            return dict(zip(selections, values[np.isin(times, TIMES)].T, strict=True))
    return {}


def compare(path, theirs, **options):
    """The outcome for one model, and its particulars."""
    import pymc as pm

    import ppc_bio as ppc
    from ppc_bio._contract import SolveStatus

    try:
        system = ppc.read_sbml(path)
        # libRoadRunner shows 0 for a species to which the file gives no value.
        theirs = {
            k: v for k, v in theirs.items() if not math.isnan(system.initial.get(k, 0))
        } or theirs
        with pm.Model() as model:
            built = system.build("sbml model", TIMES, outputs=list(theirs), **options)
    except (ValueError, NotImplementedError) as error:
        return "refused", str(error)
    with warnings.catch_warnings(action="ignore"):
        prior = ppc.sample_prior_predictive(1, model, random_seed=1, cores=1)["prior"]
    if status := prior["sbml model@status"].item():
        when = prior["sbml model@failure_time"].item()
        return "failed", f"{SolveStatus(int(status)).reason} at time {when:.3g}"
    errors = {}
    for name, expected in theirs.items():
        ours = prior[name if name in built else f"{name}_"].values.ravel()
        gap, peak = np.abs(ours - expected).max(), np.abs(expected).max()
        errors[name] = 0 if gap <= FLOOR else gap / peak if peak and gap < math.inf else math.inf
    worst = max(errors, key=errors.get)
    outcome = "agrees" if errors[worst] <= AGREEMENT else "differs"
    return outcome, f"{worst} by {errors[worst]:.2g} of {np.abs(theirs[worst]).max():.2g}"


def investigate(path, theirs):
    outcome, detail = compare(path, theirs)
    for options in RETRIES.get(outcome, ()):
        if compare(path, theirs, **options)[0] == "agrees":
            return outcome, f"{detail}; agrees with {options}"
    return outcome, detail


class Worker:
    """One child process, replaced when a model crashes it or passes the time limit."""

    def __init__(self):
        self._pool = None

    def run(self, function, *arguments):
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(1, context, max_tasks_per_child=100)
        try:
            return self._pool.submit(_within_limit, function, *arguments).result()
        except BrokenProcessPool:
            self._pool = None
            raise

    def close(self):
        if self._pool:
            self._pool.shutdown()


def _within_limit(function, *arguments):
    signal.alarm(TIME_LIMIT)
    try:
        return function(*arguments)
    finally:
        signal.alarm(0)


def cached_reference(path, cache, worker):
    file = cache / f"{path.stem}.npz"
    if not file.exists():
        try:
            values = worker.run(reference, path)
        except BrokenProcessPool:
            values = {}
        np.savez(file, names=list(values), values=list(values.values()))
    with np.load(file) as saved:
        return dict(zip(saved["names"].tolist(), saved["values"], strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("numbers", nargs="*", type=int, help="by default, every model")
    parser.add_argument("--archive", type=Path, default=ARCHIVE, help="a tar of BIOMD*.xml files")
    parser.add_argument("--cache", type=Path, default=CACHE, help="for libRoadRunner's results")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    counts, worker = Counter(), Worker()
    with tempfile.TemporaryDirectory() as folder:
        for number, path in extract(options.archive, options.numbers, Path(folder)).items():
            theirs, start = cached_reference(path, options.cache, worker), time.perf_counter()
            try:
                outcome, detail = (
                    worker.run(investigate, path, theirs) if theirs else ("skipped", "")
                )
            except Exception as error:
                outcome, detail = "crashed", repr(error)
            counts[outcome] += 1
            print(f"{number}\t{outcome}\t{time.perf_counter() - start:.1f} s\t{detail}", flush=True)
    worker.close()
    total = counts.total() - counts.pop("skipped", 0)
    print(f"\nOf {total} models that libRoadRunner simulates:")
    for outcome, count in counts.most_common():
        print(f"{count:5} {outcome} ({count / total:.1%})")


if __name__ == "__main__":
    main()
