"""The wait for a first report on a large published model, against libRoadRunner's load and solve.

    python -m benchmarks.large_models [235 472 ...]

Each side starts from the file, in a new process and after its imports, at the model's own
parameter values. The stepper is compiled beforehand, and the model's equations are not.
"""

import os
import sys
import tempfile
from pathlib import Path

import pymc as pm
import roadrunner

import ppc_bio as ppc
from benchmarks._ode_workloads import WORKLOADS, checked
from benchmarks._timing import in_new_process, seconds, show
from benchmarks.biomodels import ARCHIVE, TIMES, extract

NUMBERS = [235, 472]


def warm_up():
    checked(WORKLOADS["TMDD"].model(), [], 10)


def first_report(path):
    def report():
        with pm.Model() as model:
            states = ppc.read_sbml(path).build("published", TIMES)
        return str(checked(model, ppc.Plausible(next(iter(states)), lower=0), 1))

    warm_up()
    return seconds(report)


def load_and_solve(path):
    roadrunner.Logger.disableLogging()
    return seconds(lambda: roadrunner.RoadRunner(str(path)).simulate(times=TIMES))


def compare(number, path):
    ours, theirs = (in_new_process(each, path)[0] for each in (first_report, load_and_solve))
    return {"model": number, "ours, s": ours, "theirs, s": theirs, "ours / theirs": ours / theirs}


def main():
    if not ARCHIVE.exists():
        return print(f"There is no {ARCHIVE.name}, so the large models are left out.")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder}"
        paths = extract(ARCHIVE, list(map(int, sys.argv[1:])) or NUMBERS, Path(folder))
        show("A first report on a BioModel", [compare(*each) for each in paths.items()])


if __name__ == "__main__":
    main()
