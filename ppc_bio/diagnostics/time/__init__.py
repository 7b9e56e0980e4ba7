"""Which time a check of a trajectory covers, and how much of it the draws show."""

from ._coverage import TimeCoverage
from ._resolution import TimeLimitation, TimeResolution, with_dependence
from ._timeline import Timeline
from ._windows import cover

__all__ = [
    "TimeCoverage",
    "TimeLimitation",
    "TimeResolution",
    "Timeline",
    "cover",
    "with_dependence",
]
