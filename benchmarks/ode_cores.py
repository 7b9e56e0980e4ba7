"""Checks of ODE models on two cores against one.

python -m benchmarks.ode_cores
"""

import gc
from functools import partial

from benchmarks._ode_workloads import WORKLOADS, checked, peak_check
from benchmarks._timing import seconds, show

ROUNDS = 3


def best_in_turns(calls):
    times = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            gc.collect()  # Nothing else frees the last report's draws.
            taken.append(seconds(call))
    return map(min, times)


def compare(workload):
    model, draws = workload.model(), workload.long_run
    checks = peak_check(model, workload.states[-1])
    one, two = best_in_turns([partial(checked, model, checks, draws, cores) for cores in (1, 2)])
    times = {"one core, s": one, "two cores, s": two, "ratio": one / two}
    return {"model": workload.name, "draws": draws} | times


if __name__ == "__main__":
    names = ("biomarker", "TMDD", "Friberg")
    show("Two cores against one", [compare(WORKLOADS[name]) for name in names])
