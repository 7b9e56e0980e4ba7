"""The correlation of genes that share a set, against that of genes that do not."""

import numpy as np

from .._wording import worst_first
from ._axis import Axis
from ._ranges import add_range, bound_values
from ._scene import Panel, Section, blank
from ._shown import ShownDraws, outside, row_phrase

MOST_POINTS = 4000


def within_between(within: ShownDraws, between: ShownDraws) -> Section:
    """A point for each draw, on equal axes: one above the diagonal has sets that hold together."""
    results, options = within.results, within.options
    matrix = results.catalogue.variable_behind(within.name)
    name = options.name(matrix, results.schema.display(matrix))
    title = f"{name}: correlation within and between sets"
    rows = worst_first([*within.rows, *between.rows])[: options.max_panels]
    phrases = [row_phrase(results, row) for row in rows]
    count = min(within.draws, between.draws, MOST_POINTS)
    x, y, notes = between.values[:count], within.values[:count], []
    if count < results.run.draws:
        notes.append(f"Drawn from the first {count:,} draws; verdicts count them all.")
    if not (known := np.isfinite(x + y)).all():
        notes.append(f"{(~known).sum():,} of {count:,} draws lack a value, and are not shown.")
    if not known.any():
        return Section(title, [blank("No draw has both correlations")], phrases, notes)
    sides = {"x": between, "y": within}
    data = np.array([np.nan if own.data is None else own.data for own in sides.values()])
    # A quantile's range expects draws on both sides of it, so it marks none.
    checks = [(side, c) for side, own in sides.items() for c in own.checks if not c.quantile]
    bounds = np.clip([bound for _, check in checks for bound in bound_values(check)], -1, 1)
    reach = [*x[known], *y[known], *data[np.isfinite(data)], *bounds, 0]
    panel = Panel(Axis(between.axis_label).spanning(reach), Axis(within.axis_label).spanning(reach))
    panel.add("guide", panel.x.limits, panel.x.limits, label="equal", alpha=0.8)
    violates = np.zeros(count, bool)
    for side, check in checks:
        add_range(panel, check, side)
        violates |= outside(check, sides[side].values[:count])
    panel.add("points", x[~violates], y[~violates], label="a draw")
    panel.add("violating_points", x[violates], y[violates], label="outside the range")
    panel.add("observed_points", *data, label="data", size=50)
    if within.data is not None and np.isnan(data).any():
        notes.append("The data lack a value, and are not shown.")
    return Section(title, [panel], phrases, notes, f"{matrix} correlation")
