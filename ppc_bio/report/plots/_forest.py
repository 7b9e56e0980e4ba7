"""Intervals for the elements of a quantity, such as pathways: the most extreme, of thousands."""

from dataclasses import replace

import numpy as np

from ...blocks import Pair
from ...run.record import CheckRecord
from .._wording import count_text, level_text, worst_first
from ._axis import Axis, fit_axis
from ._ranges import add_intervals, add_range, bound_values, range_notes
from ._scene import Panel, Phrase, Section, blank
from ._shown import ShownDraws, check_phrase, outside, quantiles, row_phrase

TAILS = (0.005, 0.995)
MOST_TICKS = 12


def forest(kept: ShownDraws) -> Section:
    """For a quantity under at most one check: a line for each row of a `by`, or each element."""
    by_rows = bool(kept.rows and kept.rows[0].level)
    entries, names, notes = _row_entries(kept) if by_rows else _element_entries(kept)
    if by_rows:
        phrases = [check_phrase(kept.rows[0].check)]
    else:
        phrases = [row_phrase(row) for row in kept.rows]
    notes += kept.coverage_notes(entries)
    panel = interval_panel(entries, names, kept.rows[0].check if kept.rows else None, notes)
    if by_rows and not panel.message:
        panel.beside = [Phrase(count_text(e.rows[0].count), e.rows[0].verdict) for e in entries]
    return Section(kept.title, [panel], phrases, notes)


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
        _past_the_line(entry, own) if check else np.empty(0)
        for entry, own in zip(entries, ends.T, strict=True)
    ]
    violations = np.concatenate(beyond)
    # Repeating the central quantiles weighs the values roughly as their distribution does.
    weighted = ends.repeat([1, 2, 4, 6, 4, 2, 1], axis=0)
    typical = np.sort(violations)[len(violations) // 2 :][:1]
    axis = fit_axis(
        weighted, label, options.scale, include=typical, if_near=[*bounds, *violations], tail=0
    )
    panel, at = Panel(axis, Axis.listing(names)), np.arange(len(names))
    add_intervals(panel, at, ends[1:-1], options)
    panel.add("range", ends[[0, -1]].T, at[:, None], label="central 99%")
    heights = at.repeat([len(values) for values in beyond])
    panel.add("rug", violations, heights, label="a rare violation", size=26)
    if axis.limits[0] < 0 < axis.limits[1]:
        panel.add("guide", 0, panel.y.limits, alpha=0.5)
    if check:
        add_range(panel, check, "x")
        notes += range_notes(axis, check)
    if np.isinf(ends).any():
        notes.append("Intervals that run off the axis reach infinite values.")
    return panel


def _past_the_line(entry: ShownDraws, ends: np.ndarray) -> np.ndarray:
    """Some violations that are too rare for the entry's widest interval to reach."""
    values = entry.flagged_outside(entry.rows[0])
    return values[(values < ends[0]) | (values > ends[-1])][:MOST_TICKS]


def widest(spread: Pair) -> np.ndarray:
    """The central intervals that hold whatever the true values are, and the median if known."""
    (least, most), half = spread, len(spread[0]) // 2
    median = least[half] if least[half] == most[half] else np.nan
    return np.array([*least[:half], median, *most[half + 1 :]])


def _row_entries(kept: ShownDraws) -> tuple[list[ShownDraws], list[str], list[str]]:
    rows, most, notes = list(kept.rows), kept.options.max_rows, []
    if len(rows) > most:
        notes.append(f"These are the worst {most:,} of {len(rows):,} rows.")
        rows = worst_first(rows)[:most]
    entries = [replace(kept.within(kept.covered(row)), rows=[row]) for row in rows]
    if any(entry.size > 1 for entry in entries):
        notes.append("Each line pools the elements of its row.")
    return entries, [level_text(row) for row in rows], notes


def _element_entries(kept: ShownDraws) -> tuple[list[ShownDraws], list[str], list[str]]:
    chosen, most, notes = np.arange(kept.size), kept.options.max_rows, []
    if kept.size > most:
        chosen = _most_extreme(kept)[:most]
        notes.append(f"These are the {most:,} most extreme of {kept.size:,} elements.")
    varying = [dim for dim, size in zip(kept.dims, kept.shape, strict=True) if size > 1]
    entries, names = [], []
    for flat in chosen:
        index = zip(kept.dims, np.unravel_index(flat, kept.shape), strict=True)
        picks = {dim: kept.positions(dim)[[at]] for dim, at in index}
        entries.append(replace(kept, picks=picks))
        labels = [kept.element_label(dim, picks[dim][0], named=True) for dim in varying]
        names.append(", ".join(labels) or kept.title)
    return entries, names, notes


def _most_extreme(kept: ShownDraws) -> np.ndarray:
    """Elements by how often they leave the range, and then by how far their tails reach."""
    values = kept.values.reshape(kept.draws, -1)
    low, middle, high = quantiles(values, np.array([0.025, 0.5, 0.975]))
    centre = np.median(middle[np.isfinite(middle)]) if np.isfinite(middle).any() else 0
    reach = np.nan_to_num(np.maximum(high - centre, centre - low))
    if not kept.rows:
        return np.argsort(-reach, kind="stable")
    (row,) = kept.rows
    # Violations too rare to be among the first draws are among the flagged ones.
    rare = kept.flagged().reshape(-1, kept.size)
    return np.lexsort([-reach, *(-outside(row.check, v).sum(axis=0) for v in (rare, values))])
