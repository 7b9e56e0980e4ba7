"""Exact draws of a Markov random field by monotone coupling from the past (Propp and Wilson, 1996).

Gibbs chains from all off and from all on share their random numbers, and every other start stays
between them. A node on which they agree at time 0 therefore has its exact value. That value is a
function of those numbers alone, so how far back the search begins cannot bias it.
"""

import math

import numpy as np
from numba import njit

from .._kernel import kernel
from ..blocks._indicator_codes import INVALID, UNDECIDED
from ..blocks._seeded_uniform import uniform_at

FIRST_SWEEPS = 4
# Weights are counted in whole steps, so that adding one and taking it away again leaves no trace.
_STEPS_OF_WEIGHT = 2.0**40
# A logit at which a node is on whatever its uniform, and the coarsest step in a logit to allow.
_CERTAIN, _COARSEST = 1000.0, 1e-5


@kernel(nogil=True)
def draw_fields(
    seeds: np.ndarray,
    recent: np.ndarray,
    logit_p: np.ndarray,
    coupling: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    max_sweeps: int,
) -> np.ndarray:
    """A row of 0, 1, UNDECIDED or INVALID per seed. Parameters have a row per draw, or one.

    `recent` has, for each draw, the uniforms of any number of last sweeps. The seed gives the rest.
    """
    size, nodes = len(seeds), len(starts) - 1
    states = np.full((size, nodes), INVALID)
    largest = weights.max() if len(weights) else 1.0
    # Equal weights leave so few values of the pull that a table can hold their exponentials.
    equal = np.all(weights == largest)
    step, steps = _in_steps(weights, largest, equal)
    odds, boosts = np.empty(nodes), np.empty(nodes)
    on, pull = np.empty((2, nodes), np.bool_), np.empty((2, nodes), np.uint64)
    ceiling = largest
    sweeps = min(FIRST_SWEEPS, max_sweeps)
    for draw in range(size):
        seed, given = np.uint64(seeds[draw]), recent[draw]
        logits, strength = logit_p[draw % len(logit_p)], coupling[draw % len(coupling)]
        valid = 0 <= strength < math.inf
        if valid and not equal:
            # More weight than makes a node certain changes nothing, but would coarsen the steps.
            enough = _CERTAIN
            for logit in logits:
                enough = max(enough, _CERTAIN - logit) if logit > -math.inf else enough
            needed = enough / strength if strength * largest > enough else largest
            if needed != ceiling:
                ceiling = needed
                step, steps = _in_steps(weights, ceiling, equal)
            valid = strength * step < _COARSEST
        graph = starts, neighbours, steps
        field = odds, boosts, logits, strength * step
        for node in range(nodes):
            valid &= not math.isnan(logits[node])
            odds[node], boosts[node] = math.exp(logits[node]), math.exp(strength * step * node)
        if not valid:
            continue
        # The last draw's depth is a good guess, and saves the doubling where chains never meet.
        met = _run(seed, given, sweeps, field, graph, on, pull)
        if met:
            sweeps = max(min(FIRST_SWEEPS, max_sweeps), sweeps * 7 // 8)
        while not met and sweeps < max_sweeps:
            sweeps = min(2 * sweeps, max_sweeps)
            met = _run(seed, given, sweeps, field, graph, on, pull)
        for node in range(nodes):
            states[draw, node] = np.int64(on[0, node]) if on[0, node] == on[1, node] else UNDECIDED
    return states


@njit(nogil=True)
def _in_steps(weights: np.ndarray, ceiling: float, equal: bool) -> tuple[float, np.ndarray]:
    """A step, and each weight, up to the ceiling, as a number of them. Equal ones need no list."""
    step = ceiling if equal else ceiling / _STEPS_OF_WEIGHT
    kept = np.minimum(weights[: 0 if equal else len(weights)], ceiling)
    return step, np.rint(kept / step).astype(np.int64)


@njit(nogil=True)
def _run(
    seed: np.uint64,
    recent: np.ndarray,
    sweeps: int,
    field: tuple[np.ndarray, np.ndarray, np.ndarray, float],
    graph: tuple[np.ndarray, np.ndarray, np.ndarray],
    on: np.ndarray,
    pull: np.ndarray,
) -> bool:
    """Run both chains from `sweeps` back to time 0. `pull` weighs the neighbours that are on."""
    (odds, boosts, logits, strength), (starts, neighbours, steps) = field, graph
    nodes, weighted = len(odds), len(steps) > 0
    for node in range(nodes):
        on[0, node], on[1, node] = False, True
        first, stop = starts[node], starts[node + 1]
        pull[0, node], pull[1, node] = 0, steps[first:stop].sum() if weighted else stop - first
    apart = nodes
    for sweep in range(sweeps, 0, -1):
        chains = 2 if apart else 1
        given = sweep <= len(recent)
        for node in range(nodes):
            u = recent[sweep - 1, node] if given else uniform_at(seed, sweep * nodes + node)
            for chain in range(chains):
                chance = math.nan if weighted else odds[node] * boosts[pull[chain, node]]
                # The product of a vanishing and an overflowing factor says nothing either.
                if not chance < math.inf:
                    chance = math.exp(logits[node] + strength * pull[chain, node])
                now = u < (1 - u) * chance
                if now != on[chain, node]:
                    on[chain, node] = now
                    change = 1 if now else -1
                    apart += (chains - 1) * (change if chain else -change)
                    for entry in range(starts[node], starts[node + 1]):
                        pull[chain, np.uint32(neighbours[np.uint32(entry)])] += np.uint64(
                            change * steps[np.uint32(entry)] if weighted else change
                        )
    for node in range(0 if apart else nodes):
        on[1, node] = on[0, node]
    return apart == 0
