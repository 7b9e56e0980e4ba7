"""Random numbers addressed by position, for draws that must be replayed from a stored seed."""

import numpy as np
from numba import njit


@njit(inline="always")
def uniform_at(seed: np.uint64, position: int) -> float:
    """Number `position` of the SplitMix64 stream of `seed`, strictly between 0 and 1."""
    bits = seed + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52
