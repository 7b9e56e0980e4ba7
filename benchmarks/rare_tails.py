"""`ppc.tail_probability` beside OpenTURNS's subset sampling, on tails with exact probabilities.

    python -m benchmarks.rare_tails [--seeds 30] [--no-peer] [problem ...]

Each runs on one thread and is timed by CPU, after a first call that is not timed. ppc_bio starts
from the PyMC model, with default options. OpenTURNS gets a vectorised NumPy limit state, which for
the ODEs is their closed form, and 10,000 draws a level. The error is the root mean square of the
logarithm of estimate over truth, and the cost is error² × seconds.
"""

import argparse
import time
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import ppc_bio as ppc

from ._tails import TAILS
from ._timing import show

# A block is one step of all its chains. A larger one would cut the chains short.
PEER_CHAINS, PEER_STEPS = 1000, 10


def ours(tail, seed):
    found = ppc.tail_probability(
        tail.model, tail.check, random_seed=seed, cores=1, progressbar=False, **tail.options
    )
    return found.probability, found.ci_low, found.ci_high, found.reliable


def openturns(tail, seed):
    import openturns as ot

    ot.TBB.Disable()
    ot.Log.Show(ot.Log.NONE)
    ot.RandomGenerator.SetSeed(seed)
    function = ot.PythonFunction(
        tail.dimension, 1, func_sample=lambda z: tail.limit_state(np.asarray(z))[:, None]
    )
    output = ot.CompositeRandomVector(function, ot.RandomVector(ot.Normal(tail.dimension)))
    algorithm = ot.SubsetSampling(ot.ThresholdEvent(output, ot.Less(), 0.0))
    algorithm.setMaximumOuterSampling(PEER_STEPS)
    algorithm.setBlockSize(PEER_CHAINS)
    try:
        algorithm.run()
    except (RuntimeError, TypeError):  # Its C++ errors arrive as either.
        return np.nan, np.nan, np.nan, False
    result = algorithm.getResult()
    estimate, half = result.getProbabilityEstimate(), result.getConfidenceLength(0.95) / 2
    return estimate, estimate - half, estimate + half, True


def measure(run, truth, seeds):
    """An interval counts as covering only if its estimate was not flagged as unreliable."""
    run(seeds)
    start = time.process_time()
    estimate, low, high, reliable = map(np.array, zip(*map(run, range(seeds)), strict=True))
    seconds = (time.process_time() - start) / seeds
    with np.errstate(divide="ignore"):
        error = np.sqrt(np.mean(np.log(estimate / truth) ** 2))
    covered = int(np.sum(reliable & (low <= truth) & (truth <= high)))
    return {"covered": covered, "flagged": int(np.sum(~reliable)), "error": error, "s": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", choices=list(TAILS), metavar="problem")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--no-peer", action="store_true", help="leave OpenTURNS out")
    options, rows = parser.parse_args(), []
    for name in options.problems or TAILS:
        tail = TAILS[name]()
        row = measure(partial(ours, tail), tail.probability, options.seeds)
        if not options.no_peer:
            peer = measure(partial(openturns, tail), tail.probability, options.seeds)
            row |= {f"OpenTURNS {key}": peer[key] for key in ("covered", "error", "s")}
            row["cost ratio"] = (row["error"] / peer["error"]) ** 2 * row["s"] / peer["s"]
        rows.append({"problem": name, "probability": tail.probability} | row)
        print(f"{name}: {row['covered']} covered, error {row['error']:.1%}", flush=True)
    show(f"Rare tails, {options.seeds} seeds each", rows)
    covered, runs = sum(row["covered"] for row in rows), options.seeds * len(rows)
    print(f"Pooled coverage: {covered} of {runs} ({covered / runs:.1%})")
    print(f"CPU time in all: {time.process_time() / 60:.0f} minutes")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
