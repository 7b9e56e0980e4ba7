"""Draws in, labelled numbers out. Nothing here needs PyMC or draws a picture."""

from ._plausible import Plausible
from ._results import CheckRecord, Results, Row

__all__ = ["CheckRecord", "Plausible", "Results", "Row"]
