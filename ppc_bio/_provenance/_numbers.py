"""Numbers and arrays as short text that does not pass for more exact than it is."""

import math
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

MOST_LISTED = 24
# A number with more digits than this was computed, not typed.
MOST_TYPED_DIGITS = 10


def _digits(value: float) -> int:
    """How many significant digits it takes to write a number."""
    return len(f"{value:.14e}".partition("e")[0].strip("-0.").replace(".", ""))


def is_typed(value: float) -> bool:
    """Whether it is exactly a short decimal, and so was probably not computed."""
    return float(f"{value:.{MOST_TYPED_DIGITS}g}") == value


def number_text(value: Any) -> str:
    """In full if it is short. Otherwise as a logarithm or root that equals it, or to six digits."""
    if isinstance(value, bool | np.bool_ | int | np.integer):
        return str(value)
    value = float(str(value) if isinstance(value, np.float32) else value)
    if not math.isfinite(value) or _digits(value) <= MOST_TYPED_DIGITS:
        return f"{value + 0:.15g}"
    if exact := exact_form(value):
        return f"{exact[0]}({exact[1]:.15g})"
    rounded = float(f"{value:.6g}")
    return f"{value:.15g}" if _digits(rounded) < 4 else f"{rounded:.15g}"


def exact_form(value: float) -> tuple[str, float] | None:
    """The function, and the short number, of which a long number is the logarithm or root."""
    if not abs(value) <= 100 or _digits(value) <= MOST_TYPED_DIGITS:
        return None
    for function, inverse in ((math.log, math.exp(value)), (math.sqrt, value * value)):
        if (short := float(f"{inverse:.6g}")) and math.isclose(
            function(short), value, rel_tol=1e-15
        ):
            return function.__name__, short
    return None


def array_text(values: np.ndarray) -> str:
    """A short array in full, and a long one by its rule or by its range and a checksum."""
    if values.dtype.kind not in "biuf":
        return f"<{_size(values)} values>"
    if values.ndim == 0:
        return number_text(values[()])
    if values.size <= MOST_LISTED and len(values) <= MOST_LISTED:
        return f"[{', '.join(array_text(np.asarray(each)) for each in values)}]"
    if not values.size:
        return f"<{_size(values)} values>"
    if values.dtype == bool:
        return f"<{_size(values)} flags, {np.count_nonzero(values):,} true, {_checksum(values)}>"
    known = values[~np.isnan(values)] if np.isnan(values.min()) else values
    missing = f", {values.size - known.size:,} NaN" * (known.size < values.size)
    if not known.size:
        return f"<{_size(values)} values{missing}>"
    low, high = known.min(), known.max()
    if low == high and not missing:
        return f"full({len(values) if values.ndim == 1 else values.shape}, {number_text(low)})"
    if values.ndim == 1 and _is_evenly_spaced(values):
        first, last = number_text(values[0]), number_text(values[-1])
        return f"linspace({first}, {last}, {len(values)})"
    with np.errstate(all="ignore"):
        spread = f"from {number_text(low)} to {number_text(high)}, mean {known.mean():.4g}"
    return f"<{_size(values)} values {spread}{missing}, {_checksum(values)}>"


def _checksum(values: np.ndarray) -> str:
    """So that two arrays with one summary do not pass for the same."""
    return f"CRC {crc32(np.ascontiguousarray(values, float).ravel().view(np.uint8)):08x}"


def _size(values: np.ndarray) -> str:
    return " × ".join(f"{length:,}" for length in values.shape) or "1"


def _is_evenly_spaced(values: np.ndarray) -> bool:
    if not np.isfinite(values[[0, -1]]).all():
        return False
    even = np.linspace(float(values[0]), float(values[-1]), len(values))
    return bool((abs(values - even) <= 1e-12 * abs(even[1] - even[0]) * len(values)).all())
