"""Requests for a variable's extremes over spans of time, which take a further solve."""

import hashlib
from typing import NamedTuple

from ..._contract import part_name


class TimeSpan(NamedTuple):
    """Time beside the output at `position`. With equal ends it is both sides of one instant.

    It is `enclosed` by the interval that ends at that output, unless it reaches past the end of
    the solve or back before a reset.
    """

    position: int
    opens: float
    closes: float
    enclosed: bool


class ExtremesRequest(NamedTuple):
    """For a variable or its rate over some spans, by default each output's interval.

    The answer is a record over (3, *the other axes, span): the lowest, highest and last value.
    """

    variable: str
    rate: bool = False
    spans: tuple[TimeSpan, ...] = ()

    @property
    def name(self) -> str:
        """Equal requests have one name, so a report's draws can answer them again."""
        asked = repr((self.rate, [tuple(span) for span in self.spans]))
        digest = hashlib.blake2b(asked.encode(), digest_size=8).hexdigest()
        return part_name(self.variable, f"look_{digest}" if self.spans else "extremes")
