"""The probability of a rare set of standard normals, and points in it. See docs/rare-tails.md."""

from ._counting import Counted, count
from ._estimate import SplitEstimate, split
from ._event import Event
from ._points import decorrelated, effective_size

__all__ = ["Counted", "Event", "SplitEstimate", "count", "decorrelated", "effective_size", "split"]
