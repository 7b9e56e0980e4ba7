"""A quantity's distribution, with its plausible range and the tail probabilities."""

from dataclasses import replace

import numpy as np

from ..._contract import split_summary
from ..._messages import counted
from ...run.record import Row
from .._numbers import percent
from .._wording import worst_first
from ._axis import Axis, fit_axis, number, zeroed
from ._bins import bar_outline, bin_edges, lattice_step
from ._data import data_range, tail_text
from ._ranges import add_range, bound_values, range_notes, tick_label
from ._scene import Panel, Phrase, Section, blank
from ._shown import INFINITY_MEANS, ShownDraws, outside, row_phrase

# Violations rarer than this make bars too low to see, so each gets a tick as well.
RARE = 0.003
MOST_TICKS = 200
SEPARATE_BARS = 40


def distribution(shown: ShownDraws) -> Section:
    """For a quantity under at most one check. Its elements are pooled."""
    rows = worst_first(shown.rows)
    notes = shown.coverage_notes()
    if shown.size > 1:
        notes.append(f"The values of {shown.size:,} elements are pooled.")
    series = [values.ravel() for values in shown.bounds or [shown.values]]
    pooled = np.concatenate(series)
    for sign, end in (("−", -np.inf), ("+", np.inf)):
        if share := np.mean(pooled == end):
            meaning = INFINITY_MEANS.get(split_summary(shown.name)[1], "")
            notes.append(f"{percent(share)} are {sign}∞{meaning}, and have no bar.")
    if len(rows) == shown.size == 1 and not shown.bounds and np.isnan(pooled).any():
        violated = shown.results.outcomes(rows[0])["violated"].values[: len(pooled)]
        if early := np.sum(violated & np.isnan(pooled[: len(violated)])):
            notes.append(
                f"{early:,} of those violated before they failed, and count as violations."
            )
    if np.isfinite(pooled).any():
        panel = _histogram(shown, series, _with_stated_range(rows[0]) if rows else None, notes)
    else:
        message = "Every draw failed" if np.isnan(pooled).all() else "No draw has a finite value"
        panel = blank(message, shown.axis_label)
    phrases = [row_phrase(shown.results, row) for row in rows]
    phrases += [Phrase(text) for text in [tail_text(shown)] if text]
    return Section(shown.title, [panel], phrases, notes)


def _with_stated_range(row: Row) -> Row:
    """A quantile's row tests one bound, but its plot shows both."""
    if (stated := row.check.quantile) is None:
        return row
    return replace(row, check=replace(row.check, lower=stated.lower, upper=stated.upper))


def _histogram(
    shown: ShownDraws, series: list[np.ndarray], row: Row | None, notes: list[str]
) -> Panel:
    pooled = np.concatenate(series)
    finite = zeroed(pooled[np.isfinite(pooled)], shown.negligible)
    bounds = bound_values(row.check) if row else []
    marked = row if row and not row.check.quantile else None
    rare = zeroed(_rare_violations(shown, marked), shown.negligible) if marked else np.empty(0)
    constant = finite.min() == finite.max()
    needed = bounds if constant or not marked else _crossed_bounds(row, finite, rare)
    axis = fit_axis(
        finite,
        shown.axis_label,
        shown.options.scale or ("linear" if constant else None),
        include=[*needed, *data_range(shown.data), *np.sort(rare)[len(rare) // 2 :][:1]],
        if_near=[*bounds, *rare],
    )
    # A constant 0 is no count, and a bar from -0.5 would suggest negative values.
    step = lattice_step(finite) if finite.any() else None
    on_axis = finite[axis.holds(finite)]
    if not on_axis.size:
        notes.append("Off the axis: every value.")
        return blank(f"Values from {number(finite.min(), 3)} are too extreme to draw", axis.label)
    data = np.empty(0) if shown.data is None else shown.data[~np.isnan(shown.data)]
    binned = np.append(on_axis, data[axis.holds(data)]) if shown.size > 1 else on_axis
    edges = bin_edges(binned, axis, step, row.check.limits if row else (-np.inf, np.inf))
    axis = _widened_to(replace(axis, integer=step == 1), edges)
    if hidden := len(finite) - len(on_axis):
        notes.append(
            f"Off the axis: {counted(hidden, 'value')} (all lie from {number(finite.min(), 3)} to "
            f"{number(finite.max(), 3)})."
        )
    if constant and (pooled[np.isfinite(pooled)] == finite[0]).all():
        notes.append(f"Every finite value is {number(finite[0], 6)}.")

    def shares(values: np.ndarray) -> np.ndarray:
        values = zeroed(values, shown.negligible)
        return 100 * np.histogram(values[axis.holds(values)], edges)[0] / len(series[0])

    heights = [shares(values) for values in series]
    of_data = shares(data) * len(series[0]) / len(data) if shown.size > 1 and len(data) else []
    top = np.max(np.append(heights, of_data)) * 1.05
    panel = Panel(axis, Axis(f"{'draws' if shown.size == 1 else 'values'} (%)", (0, top)))
    separate = (
        step is not None and len(edges) <= SEPARATE_BARS and np.diff(edges).max() < 1.5 * step
    )
    x, raised = bar_outline(edges, 0.15 * separate)
    bars = [height.repeat(4) * raised for height in heights]
    if len(series) == 2:
        panel.add("dist", x, 0, bars[0], label="lower bound", alpha=0.45)
        steps = np.pad(heights[1].repeat(2), 1)
        panel.add("outline", edges.repeat(2), steps, label="upper bound")
    else:
        beyond = series[0][outside(marked.check, series[0])] if marked else np.empty(0)
        red = shares(beyond).repeat(4) * raised
        panel.add("dist", x, red, bars[0])
        if beyond.size:
            panel.add("violating_dist", x, 0, red, label="outside the range")
    if len(of_data):
        panel.add(
            "observed", edges.repeat(2), np.pad(np.repeat(of_data, 2), 1), label="data, pooled"
        )
    elif len(data) and axis.holds(data[0]):
        panel.add("observed", data[0], (0, top), label="the data's value")
    if row:
        add_range(panel, row.check, "x")
        notes += range_notes(axis, row.check)
        panel.add("rug", rare[axis.holds(rare)], 0.04 * top, label=tick_label([row]))
    if marked:
        panel.corners = _tails(shown, marked)
    elif row and row.check.quantile and not np.isnan(pooled).any():
        level = row.check.quantile.level
        for at in {np.quantile(values, level, method="inverted_cdf") for values in series}:
            if axis.holds(at):
                panel.add("median", at, (0, top), label="the checked quantile", color="B1")
    return panel


def _widened_to(axis: Axis, edges: np.ndarray) -> Axis:
    ends = axis.spanning(edges[[0, -1]], 0.02).limits
    return replace(axis, limits=(min(axis.limits[0], ends[0]), max(axis.limits[1], ends[1])))


def _crossed_bounds(row: Row | None, *samples: np.ndarray) -> list[float]:
    """The bounds that some value lies beyond."""
    if row is None:
        return []
    values, (lower, upper) = np.concatenate(samples), row.check.limits
    return [lower] * bool(values.min() < lower) + [upper] * bool(values.max() > upper)


def _rare_violations(shown: ShownDraws, row: Row) -> np.ndarray:
    """Values outside the range, where there are too few to make bars."""
    if not row.count.hits or outside(row.check, shown.values).mean() > RARE:
        return np.empty(0)
    return shown.flagged_outside(row)[:MOST_TICKS]


def _tails(shown: ShownDraws, row: Row) -> tuple[str, str]:
    """The share of all draws on each side, where a row judges just the one element shown."""
    if shown.size > 1 or row.sides is None or not shown.is_exactly(shown.covered(row)):
        return "", ""
    least = "≥" * bool(row.count.unknown)
    left, right = (
        f"{least}{percent(hits / row.count.draws)} {word} {number(bound, 4)}"
        if np.isfinite(bound)
        else ""
        for hits, word, bound in zip(row.sides, ("below", "above"), row.check.limits, strict=True)
    )
    return left, right
