"""A report's plots, on ArviZ's PlotCollection. See docs/reports.md.

Each kind of plot builds sections of panels and marks (`_scene`), which `_drawing` lays out and
hands to a back end. Nothing else knows of Matplotlib's or Plotly's objects.
"""

from ._comparison import Compared, plot_calibration, plot_comparison
from ._report_plots import plot_report
from ._vpc_numbers import vpc_table

__all__ = ["Compared", "plot_calibration", "plot_comparison", "plot_report", "vpc_table"]
