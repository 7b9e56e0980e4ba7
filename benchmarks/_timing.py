"""Timing, peak memory and tables, shared by the benchmarks."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd


def seconds(call):
    """Wall time of one call."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_seconds(call, repeats=5, budget=3.0):
    """The best wall time after one warm-up call, stopping early once `budget` is spent."""
    call()
    times = [seconds(call)]
    while len(times) < repeats and sum(times) < budget:
        times.append(seconds(call))
    return min(times)


def _measured(function, *arguments):
    result = function(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def in_new_process(function, *arguments):
    """The result of a module-level function run in a new process, and its peak memory in GB."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measured, function, *arguments).result()


def show(title, rows):
    """Print a list of dictionaries as a table."""
    table = pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.3g}".format)
    print(f"\n{title}\n{table}", flush=True)
