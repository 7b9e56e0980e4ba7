"""Checks applied to a batch of draws: margins, counts and verdicts. Nothing here needs PyMC."""

from ._catalogue import Catalogue
from ._checks import BoundCheck, CheckSet
from ._counting import Count, Verdict
from ._plausible import Plausible
from ._range_test import Margins

__all__ = ["BoundCheck", "Catalogue", "CheckSet", "Count", "Margins", "Plausible", "Verdict"]
