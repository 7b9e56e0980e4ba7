"""The Report, with its text, pages, plots and files. Nothing here needs PyMC."""

from ._compare import Comparison, compare
from ._report import Report, load

__all__ = ["Comparison", "Report", "compare", "load"]
