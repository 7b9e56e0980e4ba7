"""Prior draws of ODE models on two cores against one, through `sample_prior_predictive`.

python -m benchmarks.ode_cores
"""

import gc
from functools import partial

from benchmarks._ode_workloads import WORKLOADS, draw
from benchmarks._timing import seconds, show

# About a second on one core, for the states alone and for the whole record.
DRAWS = {"biomarker": (800_000, 400_000), "TMDD": (60_000, 40_000), "Friberg": (60_000, 30_000)}
ROUNDS = 3


def best_in_turns(calls):
    times = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            gc.collect()  # Nothing else frees the last DataTree, which can hold a gigabyte.
            taken.append(seconds(call))
    return map(min, times)


def compare(name):
    workload = WORKLOADS[name]
    model = workload.model()
    results = {"states": workload.states, "whole record": None}
    for (label, names), draws in zip(results.items(), DRAWS[name], strict=True):
        one, two = best_in_turns([partial(draw, model, draws, names, cores) for cores in (1, 2)])
        row = {"model": name, "results": label, "draws": draws}
        yield row | {"one core, s": one, "two cores, s": two, "ratio": one / two}


def main():
    show("Two cores against one", [row for name in DRAWS for row in compare(name)])


if __name__ == "__main__":
    main()
