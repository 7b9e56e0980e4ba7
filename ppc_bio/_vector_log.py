"""A logarithm for Numba loops that are to become vector instructions."""

import math

import numpy as np
from numba import njit

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_SERIES = tuple(2 / k for k in range(19, 0, -2))

in_line = njit(error_model="numpy", forceinline=True)


@in_line
def log(x: float) -> float:
    """Of a positive, normal number. The C library's would be called element by element."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s, series = (mantissa - 1) / (mantissa + 1), 0.0
    for coefficient in _LOG_SERIES:
        series = series * (s * s) + coefficient
    return np.int32(exponent) * math.log(2) + s * series
