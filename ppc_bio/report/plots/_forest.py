"""Intervals for the elements of a quantity, such as pathways: the most extreme, of thousands."""

from dataclasses import replace
from itertools import islice, product

import numpy as np

from ..._contract import split_summary
from ...blocks import Pair
from ...run.record import CheckRecord
from .._wording import count_text, level_text, worst_first
from ._axis import Axis, fit_axis, zeroed
from ._data import add_data_points, data_range
from ._ranges import add_intervals, add_range, bound_values, range_notes, tick_label
from ._scene import Panel, Phrase, Section, blank
from ._shown import (
    INFINITY_MEANS,
    ShownDraws,
    check_phrase,
    outside,
    quantiles,
    quantiles_across,
    row_phrase,
)

TAILS = (0.005, 0.995)
MOST_TICKS = 12


def forest(shown: ShownDraws) -> Section:
    """For a quantity under at most one check: a line for each row of a `by`, or each element."""
    by_rows = bool(shown.rows and shown.rows[0].level)
    entries, names, notes = _row_entries(shown) if by_rows else _element_entries(shown)
    if by_rows:
        phrases = [check_phrase(shown.results, shown.rows[0].check)]
    else:
        phrases = [row_phrase(shown.results, row) for row in shown.rows]
    notes += shown.coverage_notes(entries)
    panel = interval_panel(entries, names, shown.rows[0].check if shown.rows else None, notes)
    if by_rows and not panel.message:
        panel.beside = [Phrase(count_text(e.rows[0].count), e.rows[0].verdict) for e in entries]
    return Section(shown.title, [panel], phrases, notes)


def quantile_forest(shown: ShownDraws) -> Section:
    """Lines for the outer quantiles and the median across subjects, as they vary between draws."""
    options, dim, labels = shown.options, shown.across_dim, shown.options.across_labels
    others = [own for own in shown.dims if own != dim]
    elements = list(islice(product(*map(shown.positions, others)), max(1, options.max_rows // 3)))
    values = shown.paths(dim, shown.array.values[: shown.draws])
    across = quantiles_across(values[:, : len(elements)].swapaxes(1, 2), options)
    ends = quantiles(across.transpose(1, 2, 0).reshape(len(values), -1), options.levels)
    ends = zeroed(ends, shown.negligible)
    names = [
        ", ".join(
            [*(shown.element_label(*at, True) for at in zip(others, own, strict=True)), label]
        )
        for own in elements
        for label in labels
    ]
    notes = [
        *shown.coverage_notes(),
        f"Quantiles are taken across {options.across} within each draw.",
    ]
    if len(elements) < values.shape[1]:
        notes.append(
            f"These are the first {len(elements)} of {values.shape[1]:,}; coords= picks others."
        )
    bounds = [bound for check in shown.checks for bound in bound_values(check)]
    data = np.full(len(names), np.nan)
    if shown.observed:
        paths = shown.paths(dim, shown.observed.value[None])[:, : len(elements)]
        data = quantiles_across(paths.swapaxes(1, 2), options)[:, 0].T.ravel()
    axis = fit_axis(ends, shown.axis_label, options.scale, include=data, if_near=bounds, tail=0)
    panel = Panel(axis, Axis.listing(names))
    add_intervals(panel, np.arange(len(names)), ends, options)
    add_data_points(panel, data, np.arange(len(names)))
    for check in shown.checks:
        add_range(panel, check, "x")
        notes += range_notes(axis, check)
    phrases = [row_phrase(shown.results, row) for row in worst_first(shown.rows)]
    return Section(shown.title, [panel], phrases, notes)


def interval_panel(
    entries: list[ShownDraws], names: list[str], check: CheckRecord | None, notes: list[str]
) -> Panel:
    """A line for each entry. What the panel leaves out is added to `notes`."""
    label, options = entries[0].axis_label, entries[0].options
    levels = np.array([TAILS[0], *options.levels, TAILS[1]])
    ends = np.column_stack([widest(entry.spread(levels)) for entry in entries])
    if not np.isfinite(ends).any():
        return blank("No draw has a finite value", label)
    bounds = bound_values(check) if check else []
    beyond = [
        _beyond_interval(entry, own) if check else np.empty(0)
        for entry, own in zip(entries, ends.T, strict=True)
    ]
    violations = np.concatenate(beyond)
    # Repeating the central quantiles weighs the values roughly as their distribution does.
    weighted = ends.repeat([1, 2, 4, 6, 4, 2, 1], axis=0)
    typical = np.sort(violations)[len(violations) // 2 :][:1]
    data = [np.empty(0) if entry.data is None else entry.data.ravel() for entry in entries]
    axis = fit_axis(
        weighted,
        label,
        options.scale,
        include=[*typical, *data_range(np.concatenate(data))],
        if_near=[*bounds, *violations],
        tail=0,
    )
    panel, at = Panel(axis, Axis.listing(names)), np.arange(len(names))
    add_intervals(panel, at, ends[1:-1], options)
    panel.add("range", ends[[0, -1]].T, at[:, None], label="central 99%")
    heights = at.repeat([len(values) for values in beyond])
    ticked = (entry.rows[0] for entry, own in zip(entries, beyond, strict=True) if len(own))
    panel.add("rug", violations, heights, label=tick_label(ticked), size=26)
    counts = [len(values) for values in data]
    under = at.repeat(counts) + 0.3 * (max(counts) > 1)
    add_data_points(panel, np.concatenate(data), under, faint=max(counts) > MOST_TICKS)
    if axis.limits[0] < 0 < axis.limits[1]:
        panel.add("guide", 0, panel.y.limits, alpha=0.5)
    if check:
        add_range(panel, check, "x")
        notes += range_notes(axis, check)
    if np.isinf(ends).any():
        meaning = INFINITY_MEANS.get(split_summary(entries[0].name)[1], "")
        notes.append(f"Intervals that run off the axis reach infinite values{meaning}.")
    return panel


def _beyond_interval(entry: ShownDraws, ends: np.ndarray) -> np.ndarray:
    """Some violations that are too rare for the entry's widest interval to reach."""
    values = entry.flagged_outside(entry.rows[0])
    return values[(values < ends[0]) | (values > ends[-1])][:MOST_TICKS]


def widest(spread: Pair) -> np.ndarray:
    """The central intervals that hold whatever the true values are, and the median if known."""
    (least, most), half = spread, len(spread[0]) // 2
    median = least[half] if least[half] == most[half] else np.nan
    return np.array([*least[:half], median, *most[half + 1 :]])


def _row_entries(shown: ShownDraws) -> tuple[list[ShownDraws], list[str], list[str]]:
    rows, most, notes = list(shown.rows), shown.options.max_rows, []
    if len(rows) > most:
        notes.append(f"These are the worst {most:,} of {len(rows):,} rows.")
        rows = worst_first(rows)[:most]
    entries = [replace(shown.within(shown.covered(row)), rows=[row]) for row in rows]
    if any(entry.size > 1 for entry in entries):
        notes.append("Each line pools the elements of its row.")
    return entries, [level_text(row) for row in rows], notes


def _element_entries(shown: ShownDraws) -> tuple[list[ShownDraws], list[str], list[str]]:
    chosen, most, notes = np.arange(shown.size), shown.options.max_rows, []
    if shown.size > most:
        chosen = _most_extreme(shown)[:most]
        notes.append(f"These are the {most:,} most extreme of {shown.size:,} elements.")
    varying = [dim for dim, size in zip(shown.dims, shown.shape, strict=True) if size > 1]
    entries, names = [], []
    for flat in chosen:
        index = zip(shown.dims, np.unravel_index(flat, shown.shape), strict=True)
        picks = {dim: shown.positions(dim)[[at]] for dim, at in index}
        entries.append(replace(shown, picks=picks))
        labels = [shown.element_label(dim, picks[dim][0], named=True) for dim in varying]
        names.append(", ".join(labels) or shown.title)
    return entries, names, notes


def _most_extreme(shown: ShownDraws) -> np.ndarray:
    """Elements by how often they leave the range, and then by how far their tails reach."""
    values = shown.values.reshape(shown.draws, -1)
    low, middle, high = quantiles(values, np.array([0.025, 0.5, 0.975]))
    centre = np.median(middle[np.isfinite(middle)]) if np.isfinite(middle).any() else 0
    reach = np.nan_to_num(np.maximum(high - centre, centre - low))
    if not shown.rows:
        return np.argsort(-reach, kind="stable")
    (row,) = shown.rows
    # Violations too rare to be among the first draws are among the flagged ones.
    rare = shown.flagged().reshape(-1, shown.size)
    return np.lexsort([-reach, *(-outside(row.check, v).sum(axis=0) for v in (rare, values))])
