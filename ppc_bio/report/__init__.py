"""The Report, with its text, pages, plots and files. Nothing here needs PyMC."""

from ._report import Report, load

__all__ = ["Report", "load"]
