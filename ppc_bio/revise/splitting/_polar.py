"""Standard normals by Marsaglia's polar method, in a loop of vector instructions."""

import math

import numpy as np

from ..._kernel import kernel
from ..._seeded_uniform import uniform_at
from ..._vector_log import log

_BLOCK = 512


@kernel(nogil=True, error_model="numpy")
def fill_with_normals(seed: np.uint64, out: np.ndarray) -> None:
    first, second, pairs = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(2 * _BLOCK)
    done = used = 0
    while done < len(out):
        for i in range(_BLOCK):
            u = 2 * uniform_at(seed, used + i) - 1
            v = 2 * uniform_at(seed, used + _BLOCK + i) - 1
            square = u * u + v * v
            factor = math.sqrt(-2 * log(square) / square)  # NaN outside the circle
            first[i], second[i] = u * factor, v * factor
        kept = np.uint64(0)
        for i in range(_BLOCK):
            pairs[kept], pairs[kept + np.uint64(1)] = first[i], second[i]
            kept += np.uint64(2 * (not math.isnan(first[i])))
        room = out[done : done + np.int64(kept)]
        for i in range(len(room)):
            room[i] = pairs[i]
        done, used = done + len(room), used + 2 * _BLOCK
