"""Numbers and probabilities as a report prints them."""

import math

from ..diagnostics import Count


def percent(share: float) -> str:
    """A share to three figures, never rounded to 0% or 100% unless it is."""
    if 0.9995 <= share < 1:
        return f"{100 * share:.{1 + math.ceil(-math.log10(1 - share))}g}%"
    if 0 < share < 1e-6:
        return f"{100 * share:.{1 - math.floor(math.log10(100 * share))}f}%"
    return f"{100 * share:.3g}%"


def number(value: float) -> str:
    """A number to three figures, without an exponent where digits read better."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e7 else f"{value:.3g}"


def share_text(count: Count) -> str:
    """A probability with its counts and its interval."""
    low, high = count.interval
    undecided = f", {count.unknown:,} unknown" if count.unknown else ""
    return (
        f"{percent(count.probability)} ({count.hits:,} of {count.draws:,} draws{undecided}; "
        f"95% interval {percent(low)} to {percent(high)})"
    )
