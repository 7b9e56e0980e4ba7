"""Plots of the counts alone: all checks at a glance, and violations over time."""

from collections.abc import Sequence

import numpy as np

from ...run.record import Results, Row
from .._text import report_title
from .._wording import count_text, level_text, worst_first
from ._axis import Axis, Scale, share_axis
from ._options import Options
from ._scene import Panel, Phrase, Section
from ._shown import check_phrase, check_title, row_phrase, row_title, with_units
from ._visuals import VERDICT_COLOURS

VIOLATING = "draws violating (%)"
INTERVAL_LABEL = "95% interval"
TOLERATED_LABEL = "tolerated"
MOST_CURVES = 8
MOST_BANDS = 4
MARKED_TIMES = 15


def percents(rows: Sequence[Row]) -> np.ndarray:
    """For each row the estimate, the ends of its interval and the tolerance."""
    return (
        100
        * np.array(
            [(row.count.probability, *row.count.interval, row.check.tolerate) for row in rows]
        ).T
    )


def violation_axis(rows: Sequence[Row], scale: Scale | None) -> Axis:
    """The bound on a row that never violated is not worth a log scale."""
    estimate, _, high, tolerate = percents(rows)
    return share_axis(VIOLATING, [*estimate, *tolerate, high.max()], scale)


def add_verdicts(
    panel: Panel, rows: Sequence[Row], x: np.ndarray, y: np.ndarray, named: bool
) -> None:
    verdicts = np.array([row.verdict for row in rows])
    for verdict in VERDICT_COLOURS:
        panel.add(verdict, x[verdicts == verdict], y[verdicts == verdict], label=verdict * named)


def verdict_panel(rows: Sequence[Row], names: Sequence[str], axis: Axis) -> Panel:
    """A line for each row, with its interval, its tolerance and its verdict."""
    estimate, low, high, tolerate = percents(rows)
    beside = [Phrase(count_text(row.count), row.verdict) for row in rows]
    panel = Panel(axis, Axis.listing(names), beside=beside)
    at = np.arange(len(rows))
    panel.add("guide", [panel.x.limits], at[:, None])
    panel.add("interval", np.column_stack([low, high]), at[:, None], label=INTERVAL_LABEL)
    panel.add("limit", tolerate[:, None], np.add.outer(at, [-0.36, 0.36]), label=TOLERATED_LABEL)
    add_verdicts(panel, rows, estimate, at, named=False)
    return panel


def unknown_notes(rows: Sequence[Row]) -> list[str]:
    if not any(row.count.unknown for row in rows):
        return []
    return ["The upper end of an interval counts draws left unknown by a failure as violations."]


def overview(results: Results, rows: Sequence[Row], options: Options) -> Section:
    if not rows:
        raise ValueError('There are no checks to give an overview of. Try kind="dist".')
    title = report_title(results)
    notes = unknown_notes(rows)
    if len(rows) > options.max_rows:
        notes.append(f"These are the worst {options.max_rows:,} of {len(rows):,} rows.")
        rows = worst_first(rows)[: options.max_rows]
    panel = verdict_panel(
        rows, [row_title(results, row) for row in rows], violation_axis(rows, options.scale)
    )
    return Section(title, [panel], notes=notes, short_title="Checks")


def time_label(results: Results, options: Options) -> str:
    return with_units(options.name("time"), results.catalogue.units("time"))


def over_time(results: Results, rows: Sequence[Row], options: Options) -> list[Section]:
    """A panel for each check that has a `by`, and one for all the others."""
    groups: dict[int | None, list[Row]] = {}
    for row in rows:
        if row.check.times:
            groups.setdefault(row.index if row.level else None, []).append(row)
    if not groups:
        raise ValueError('kind="over_time" needs a check on a trajectory, and there is none here.')
    colours: dict[str, str] = {}
    shown = list(groups.values())[: options.max_panels]
    sections = [_onset_section(results, group, options, colours) for group in shown]
    if hidden := len(groups) - len(shown):
        sections[-1].notes = [*sections[-1].notes, f"{hidden:,} more checks are not shown."]
    return sections


def _onset_section(
    results: Results, rows: list[Row], options: Options, colours: dict[str, str]
) -> Section:
    """`colours` keeps each label of the shared legend to one colour."""
    notes = unknown_notes(rows)
    if len(rows) > MOST_CURVES:
        notes.append(f"These are the worst {MOST_CURVES} of {len(rows):,} rows.")
        rows = worst_first(rows)[:MOST_CURVES]
    times = Axis(time_label(results, options))
    times = times.spanning(np.concatenate([row.check.times for row in rows]), 0.02)
    panel = Panel(times, violation_axis(rows, options.scale or "linear"))
    for row in rows:
        label = level_text(row) or row_title(results, row)
        colour = colours.setdefault(label, f"C{len(colours)}")
        _add_onset(panel, results, row, label, colour, len(rows) <= MOST_BANDS)
    tolerances = {row.check.tolerate for row in rows}
    if len(tolerances) > 1:
        notes.append("Dashed lines are the tolerated shares, in their checks' colours.")
        for row in (row for row in rows if row.check.tolerate):
            colour = colours[row_title(results, row)]
            panel.add("bound", times.limits, 100 * row.check.tolerate, color=colour)
    elif tolerate := tolerances.pop():
        panel.add("bound", times.limits, 100 * tolerate, label=TOLERATED_LABEL)
    if len(rows) <= MOST_BANDS:
        notes.append("Bands are 95% intervals.")
    by_level = bool(rows[0].level)
    phrases = (
        [check_phrase(results, rows[0].check)]
        if by_level
        else [row_phrase(results, row) for row in rows]
    )
    short_title = check_title(results, rows[0].check) if by_level else "Over time"
    return Section("Violated by each time", [panel], phrases, notes, short_title)


def _add_onset(
    panel: Panel, results: Results, row: Row, label: str, colour: str, banded: bool
) -> None:
    onset = results.onset(row)
    assert onset is not None
    times, share, count = row.check.times, onset.values, row.count
    panel.add("curve", times, 100 * share, label=label, color=colour)
    if len(times) <= MARKED_TIMES:
        panel.add("points", times, 100 * share, color=colour, alpha=1, size=24)
    if banded:
        hits, inverse = np.unique(np.rint(share * count.draws).astype(int), return_inverse=True)
        ends = np.array([count.of(n, count.unknown).interval for n in hits])[inverse]
        panel.add("band", times, *(100 * ends.T), color=colour)
