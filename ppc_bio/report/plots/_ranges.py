"""Drawing a plausible range, and bands of quantiles."""

from collections.abc import Iterable

import numpy as np

from ...run.record import CheckRecord, Row
from ._axis import Axis, number
from ._options import Options
from ._scene import Panel

BOUND_LABEL = "plausible bound"
RARE_SHARE = 0.01


def tick_label(rows: Iterable[Row]) -> str:
    """Few of many values may be outside in most draws, and with `allow=` be no violation."""
    rare = all(
        not row.check.allow and row.count.hits + row.count.unknown <= RARE_SHARE * row.count.draws
        for row in rows
    )
    return "a rare violation" if rare else "a value outside the range"


def bound_values(check: CheckRecord) -> list[float]:
    return [bound for bound in check.limits if np.isfinite(bound)]


def add_range(
    panel: Panel, check: CheckRecord, side: str, span: tuple[float, float] | None = None
) -> None:
    """Mark the bounds on the axis `side` and shade what lies outside, over `span` of the other."""
    axis, other = (panel.x, panel.y) if side == "x" else (panel.y, panel.x)
    across = span or other.limits
    for bound, end in zip(check.limits, axis.limits, strict=True):
        if not axis.holds(bound):
            continue
        if side == "x":
            panel.add("implausible", [bound, end], min(across), max(across))
            panel.add("bound", bound, across, label=BOUND_LABEL)
        else:
            panel.add("implausible", across, bound, end)
            panel.add("bound", across, bound, label=BOUND_LABEL)


def range_notes(axis: Axis, check: CheckRecord) -> list[str]:
    return [
        f"The bound at {number(bound, 4)} lies off the axis."
        for bound in bound_values(check)
        if not axis.holds(bound)
    ]


def add_bands(
    panel: Panel, x: np.ndarray, quantiles: np.ndarray, options: Options, median: bool = True
) -> None:
    """The median and two central intervals along x, from the five `options.levels`."""
    inner, outer = options.interval_labels
    if median:
        panel.add("median", x, quantiles[2], label="median")
    panel.add("inner_band", x, quantiles[1], quantiles[3], label=inner)
    panel.add("band", x, quantiles[0], quantiles[4], label=outer)


def add_intervals(panel: Panel, at: np.ndarray, quantiles: np.ndarray, options: Options) -> None:
    """The same as horizontal intervals, at heights `at`."""
    inner, outer = options.interval_labels
    panel.add("point_estimate", quantiles[2], at, label="median")
    panel.add("trunk", quantiles[[1, 3]].T, at[:, None], label=inner)
    panel.add("twig", quantiles[[0, 4]].T, at[:, None], label=outer)
