"""Exact Poisson and gamma-Poisson draws, in loops without branches that become vector instructions.

A rejection method proposes for all elements of a block at once, and then again for those refused.
"""

import math

import numpy as np
from numba import njit

from ..._kernel import kernel
from ..._seeded_uniform import uniform_at
from ..._vector_log import in_line, log

_BLOCK = 1024
_REFUSED = -1.0
# Transformed rejection holds from this rate on.
_LARGE_RATE = 10.0
# With the published constants, the probabilities poke up to 0.6% through the hat.
_HAT = 1.01
_NEGLIGIBLE = 1e-17
_WIDTH = 2 * math.sqrt(2 / math.e)


@in_line
def _gamma_trial(shape: float, u: float, v: float) -> float:
    """Marsaglia and Tsang's cube root, for a shape of at least 1, drawn as a ratio of uniforms.

    Its density lies under the normal's, so the normal's rectangle holds it.
    """
    d = shape - 1 / 3
    root = 1 + _WIDTH / 3 * (v - 0.5) / (u * math.sqrt(d))
    t = root - 1
    log_density = d * (3 * log(root) - t * (3 + t * (3 + t)))
    return d * root * root * root if (root > 0) & (2 * log(u) < log_density) else _REFUSED


@in_line
def _poisson_trial(rate: float, u: float, v: float) -> float:
    """Hörmann's transformed rejection (PTRS), without the shortcuts that would be branches."""
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = 0.02483 * b - 0.059
    steepness = 1 / (0.5 - abs(u - 0.5))
    k = np.floor((2 * a * steepness + b) * (u - 0.5) + rate + 0.43)
    # Stirling's series is exact at m, and the ratio of the probabilities of k and m is a product.
    m, product = k + 8, 1.0
    for step in range(1, 9):
        product *= k + step
    r = 1 / m
    q, fourth = r * r, (rate * rate) * (rate * rate)
    stirling = r * (1 / 12 - q * (1 / 360 - q * (1 / 1260 - q * (1 / 1680 - q * (1 / 1188)))))
    above = v * _HAT * (1.1239 * (b - 3.4) + 1.1328) * fourth * fourth * math.sqrt(2 * math.pi * m)
    below = (b - 3.4) * (a * steepness * steepness + b) * product
    accepted = log(above / below) <= m * log(rate * r) + (m - rate) - stirling
    return k if (k >= 0) & accepted else _REFUSED


@njit(error_model="numpy")
def _by_rejection(
    gamma: bool, seed: np.uint64, values: np.ndarray, places: np.ndarray, out: np.ndarray
) -> None:
    """Draw for parameter `values` into `places` of `out`. Both of those are used up."""
    trials, left, used = np.empty(len(values)), len(values), 0
    while left:
        if gamma:
            for i in range(left):
                u, v = uniform_at(seed, used + i), uniform_at(seed, used + left + i)
                trials[i] = _gamma_trial(values[i], u, v)
        else:
            for i in range(left):
                u, v = uniform_at(seed, used + i), uniform_at(seed, used + left + i)
                trials[i] = _poisson_trial(values[i], u, v)
        used += 2 * left
        refused = np.uint64(0)
        for i in range(left):
            place, trial = places[i], trials[i]
            out[place] = trial
            places[refused], values[refused] = place, values[i]
            refused += np.uint64(trial == _REFUSED)
        left = int(np.int64(refused))


@njit(error_model="numpy")
def _by_inversion(seed: np.uint64, rates: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """Poisson draws at small `rates`: take probabilities off a uniform while it lasts."""
    size = len(rates)
    rest, terms, counts = np.empty(size), np.empty(size), np.zeros(size)
    for i in range(size):
        terms[i], rest[i] = math.exp(-rates[i]), uniform_at(seed, i)
    k, going = 0, size
    while going:
        k, going = k + 1, 0
        for i in range(size):
            rest[i] -= terms[i]
            # Rounding can leave a rest that no further terms would use up.
            more = (rest[i] > 0) & (terms[i] > _NEGLIGIBLE)
            terms[i] = terms[i] * rates[i] * (1 / k) if more else 0.0
            counts[i] += more
            going += more
    for i in range(size):
        out[places[i]] = counts[i]


@kernel(nogil=True, error_model="numpy")
def draw_counts(
    seeds: np.ndarray, shapes: np.ndarray, rates: np.ndarray, most: float, counts: np.ndarray
) -> None:
    """Poisson counts, of `rates` that are first multiplied by gammas if there are any `shapes`.

    A rate that is not at most `most` gets a count of zero. Each block has a row of `seeds`.
    """
    values, small, drawn = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    places, small_places = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for block in range(len(seeds)):
        own = slice(block * _BLOCK, (block + 1) * _BLOCK)
        shape, rate, count, seed = shapes[own], rates[own], counts[own], seeds[block]
        size = len(shape)
        below_one = 0
        for i in range(size):
            values[i], places[i] = shape[i] + (shape[i] < 1), i
            below_one += shape[i] < 1
        _by_rejection(size > 0, seed[0], values[:size], places, drawn)
        for i in range(size if below_one else 0):
            power = log(uniform_at(seed[1], i)) / shape[i]
            drawn[i] *= math.exp(power) if shape[i] < 1 else 1.0
        for i in range(size):
            rate[i] *= drawn[i]
        many = few = np.uint64(0)
        for i in range(len(rate)):
            x, drawn[i] = rate[i], 0
            values[many], places[many], small[few], small_places[few] = x, i, x, i
            many += np.uint64((x >= _LARGE_RATE) & (x <= most))
            few += np.uint64(x < _LARGE_RATE)
        _by_rejection(size < 0, seed[2], values[:many], places, drawn)
        _by_inversion(seed[3], small[:few], small_places, drawn)
        for i in range(len(rate)):
            count[i] = drawn[i]


def seeds_for(rng: np.random.Generator, size: int) -> np.ndarray:
    return rng.bit_generator.random_raw((-(-size // _BLOCK), 4))
