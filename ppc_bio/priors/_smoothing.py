"""Exact Gaussian draws with precision D - ρW, without factorising it.

The precision is a sum of squares: ρ times the weight for each edge, and the rest of the diagonal
for each node. Noise with that covariance is therefore easy to draw, and solving the precision
against it gives a draw with the inverse covariance. Conjugate gradients solve several draws at
once, each with its ρ.
"""

import math

import numpy as np
from numba import njit

from .._kernel import kernel
from ..blocks._sparse_product import LANES
from ..blocks._tiles import new_tile, row_product

_SQUARED_TOLERANCE = 1e-18


@kernel(nogil=True)
def draw_smooth(
    rng: np.random.Generator,
    normals: np.ndarray,
    rho: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    strengths: np.ndarray,
) -> np.ndarray:
    """A row per draw, NaN where ρ is outside [0, 1). `rho` repeats to cover the draws.

    A row of `normals` has one for each node and edge. If it is empty, they come from `rng`.
    """
    size, nodes = len(normals), len(starts) - 1
    count = nodes + len(neighbours) // 2
    # Scaled to a unit diagonal, the system is I - ρS.
    scales = np.empty(nodes)
    for node in range(nodes):
        degree = strengths[starts[node] : starts[node + 1]].sum()
        scales[node] = 1 / math.sqrt(degree) if degree > 0 else 1.0
    weights, roots = np.empty(len(neighbours)), np.sqrt(strengths)
    for node in range(nodes):
        for entry in range(starts[node], starts[node + 1]):
            weights[entry] = strengths[entry] * scales[node] * scales[neighbours[entry]]

    effects = np.full((size, nodes), np.nan)
    for first in range(0, size, LANES):
        rhos, noise = np.zeros(LANES), new_tile(nodes)
        width = min(LANES, size - first)
        for lane in range(width):
            if 0 <= rho[(first + lane) % len(rho)] < 1:
                rhos[lane] = rho[(first + lane) % len(rho)]
                z = normals[first + lane] if normals.size else rng.standard_normal(count)
                _add_noise(z, rhos[lane], starts, neighbours, roots, scales, noise, lane)
        solution, solved = _solve(rhos, starts, neighbours, weights, noise)
        for lane in range(width):
            if solved[lane] and rhos[lane] == rho[(first + lane) % len(rho)]:
                for node in range(nodes):
                    effects[first + lane, node] = solution[node, lane] * scales[node]
    return effects


@njit(nogil=True)
def _add_noise(
    normals: np.ndarray,
    rho: float,
    starts: np.ndarray,
    neighbours: np.ndarray,
    roots: np.ndarray,
    scales: np.ndarray,
    noise: np.ndarray,
    lane: int,
) -> None:
    shared, own = math.sqrt(rho), math.sqrt(1 - rho)
    used = 0
    for node in range(len(scales)):
        noise[node, lane] += normals[used] * (own if starts[node + 1] > starts[node] else 1)
        used += 1
        for entry in range(starts[node], starts[node + 1]):
            other = neighbours[entry]
            if other > node:
                step = shared * roots[entry] * normals[used]
                used += 1
                noise[node, lane] += step * scales[node]
                noise[other, lane] -= step * scales[other]


@njit(nogil=True)
def _solve(
    rhos: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    residual: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    nodes = len(residual)
    solution, image, direction = new_tile(nodes), new_tile(nodes), new_tile(nodes)
    for node in range(nodes):
        for lane in range(LANES):
            direction[node, lane] = residual[node, lane]
    norms, goals, steps = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    _dot(residual, residual, norms)
    for lane in range(LANES):
        # The error in the draw can be that of the residual over 1 - ρ.
        goals[lane] = norms[lane] * _SQUARED_TOLERANCE * (1 - rhos[lane])
    for _ in range(10 * nodes + 100):
        if np.all(norms <= goals):
            break
        for node in range(nodes):
            total = row_product(starts[node], starts[node + 1], neighbours, weights, direction)
            for lane in range(LANES):
                image[node, lane] = direction[node, lane] - rhos[lane] * total[lane]
        _dot(direction, image, steps)
        for lane in range(LANES):
            steps[lane] = norms[lane] / steps[lane] if norms[lane] > goals[lane] else 0.0
        for node in range(nodes):
            for lane in range(LANES):
                solution[node, lane] += steps[lane] * direction[node, lane]
                residual[node, lane] -= steps[lane] * image[node, lane]
        _dot(residual, residual, steps)
        for lane in range(LANES):
            turn = steps[lane] / norms[lane] if steps[lane] > goals[lane] else 0.0
            norms[lane], steps[lane] = steps[lane], turn
        for node in range(nodes):
            for lane in range(LANES):
                direction[node, lane] = residual[node, lane] + steps[lane] * direction[node, lane]
    return solution, norms <= goals


@njit(nogil=True)
def _dot(first: np.ndarray, second: np.ndarray, totals: np.ndarray) -> None:
    totals[:] = 0.0
    for node in range(len(first)):
        for lane in range(LANES):
            totals[lane] += first[node, lane] * second[node, lane]
