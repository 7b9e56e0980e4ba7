"""Trajectories as quantile bands with sample paths, bounds and doses, a panel per scenario."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...blocks import OdeBlock
from ...diagnostics.time import Timeline
from ...run.record import CheckRecord
from .._wording import check_name, count_text, worst_first
from ._axis import Axis, fit_axis
from ._facets import Facet, facets, holds_states
from ._paths import PathPool, SamplePath, SamplePaths, as_paths, choose_paths
from ._ranges import add_bands, add_range, bound_values, range_notes
from ._scene import Panel, Phrase, Section
from ._shown import ShownDraws, check_phrase, quantiles, row_phrase
from ._verdicts import time_label

# A log axis stops this far under the highest median: a decay has no lowest value.
LOG_DEPTH = 1e-4
MOST_CHECKED_TIMES = 12


@dataclass(frozen=True)
class _Curves:
    """What one panel draws."""

    facet: Facet
    timeline: Timeline
    paths: SamplePaths

    @cached_property
    def times(self) -> np.ndarray:
        return self.timeline.times[self.facet.kept.positions(self.timeline.dim)].astype(float)

    @cached_property
    def bands(self) -> np.ndarray:
        kept = self.facet.kept
        values = as_paths(kept, self.timeline.dim, kept.values)
        return quantiles(values.reshape(-1, len(self.times)), kept.options.levels)

    @cached_property
    def runs(self) -> list[np.ndarray]:
        """Stretches in which time does not go back, as it does at an event table's reset."""
        if len(np.unique(self.timeline.individuals)) == 1 and np.ndim(self.timeline.start) == 0:
            return [np.argsort(self.times, kind="stable")]
        return np.split(np.arange(len(self.times)), np.flatnonzero(np.diff(self.times) < 0) + 1)


def trajectories(versions: Sequence[ShownDraws]) -> list[Section]:
    """A section for the same quantity in each of several reports, on one axis."""
    prepared = [_prepare(kept) for kept in versions]
    every = [own for curves, _ in prepared for own in curves]
    shared = None if holds_states(versions[0]) else _value_axis(versions[0], every)
    return [_section(k, *own, shared) for k, own in zip(versions, prepared, strict=True)]


def _prepare(kept: ShownDraws) -> tuple[list[_Curves], list[str]]:
    timeline = kept.timeline
    if timeline is None:
        raise ValueError(f'{kept.name!r} does not run over time. Try kind="dist" or "forest".')
    parts, notes = facets(kept, timeline)
    sources = [PathPool(kept, False), *[PathPool(kept, True)] * kept.results.has_flagged]
    return [_Curves(f, timeline, choose_paths(f.kept, timeline.dim, sources)) for f in parts], notes


def _section(
    kept: ShownDraws, curves: list[_Curves], notes: list[str], shared: Axis | None
) -> Section:
    parts = [own.facet for own in curves]
    panels = [_panel(own, shared or _value_axis(kept, [own])) for own in curves]
    notes = [*notes, *kept.coverage_notes([part.kept for part in parts])]
    if kept.failed.any():
        notes.append("Bands cover only the draws that have not yet failed.")
    for own, panel in zip(curves, panels, strict=True):
        notes += _panel_notes(own, panel)
    return Section(kept.title, panels, _give_verdicts(kept, parts, panels), notes)


def _panel_notes(curves: _Curves, panel: Panel) -> Iterator[str]:
    kept, axis = curves.facet.kept, panel.y
    if (pooled := kept.size // len(curves.times)) > 1:
        yield f"Bands pool {pooled:,} paths from each draw."
    if len(curves.runs) > 1:
        yield "Occasions that restart the clock are drawn over each other."
    if curves.paths.violating:
        yield "Violating paths are picked out, so their number does not show their share."
    if any(mark.visual == "extreme" for mark in panel.marks):
        yield "An extreme between outputs is drawn halfway through the time checked there."
    paths = [np.append(path.values, path.extreme) for group in curves.paths for path in group]
    values = np.concatenate([curves.bands.ravel(), *paths])
    at_foot = (values <= 0) & (axis.scale == "log")
    if at_foot.any():
        yield "Zeros are drawn at the foot of the log axis."
    if not (axis.holds(values) | at_foot | np.isnan(values)).all():
        yield "Some paths run off the axis."
    for check in kept.checks:
        yield from range_notes(axis, check)


def _give_verdicts(kept: ShownDraws, parts: list[Facet], panels: list[Panel]) -> list[Phrase]:
    """Write each row over the one panel that it judges, and return the phrases for the rest."""
    placed = {row.index: row.check for part in parts for row in part.own}
    shared = [row_phrase(row) for row in worst_first(kept.rows) if row.index not in placed]
    for part, panel in zip(parts, panels, strict=True):
        panel.phrases = [
            Phrase(count_text(row.count), row.verdict)
            if len(placed) == len(part.own) == 1
            else row_phrase(row, check_name(row.check) if len(part.own) == len(placed) else "")
            for row in part.own
        ]
    return shared + [check_phrase(check) for check in placed.values() if len(placed) == 1]


def _value_axis(kept: ShownDraws, curves: Sequence[_Curves]) -> Axis:
    bands = np.hstack([own.bands for own in curves])
    rows = [row for own in curves for row in own.facet.kept.rows]
    bounds = list({bound for row in rows for bound in bound_values(row.check)})
    violating = [path for own in curves for path in own.paths.violating]
    reached = np.concatenate([np.empty(0), *(np.append(p.values, p.extreme) for p in violating)])
    include = []
    for lower, upper in {row.check.limits for row in rows}:
        for bound, beyond in ((lower, reached[reached < lower]), (upper, reached[reached > upper])):
            if beyond.size:
                include += [bound, np.quantile(beyond, 0.5, method="nearest")]
    usual = [path.values for own in curves for path in own.paths.usual]
    others = np.concatenate([reached, *usual])
    others = others[np.isfinite(others)]
    near = np.quantile(others, [0, 0.02, 0.98, 1]) if others.size else others
    medians = bands[2][np.isfinite(bands[2])]
    return fit_axis(
        bands.ravel(),
        kept.axis_label,
        kept.options.scale,
        include=include,
        if_near=[*bounds, *near],
        floor=LOG_DEPTH * medians.max(initial=0),
        tail=0,
    )


def _panel(curves: _Curves, values: Axis) -> Panel:
    facet, times, paths = curves.facet, curves.times, curves.paths
    kept, doses = facet.kept, _dose_times(facet)
    doses = doses[doses <= times.max()]
    span = times.max() - times.min()
    early = doses[doses >= times.min() - span / 2]
    ends = np.ravel([_checked_times(curves, check) for check in kept.checks])
    axis = Axis(time_label(kept.results, kept.options)).spanning([*times, *early, *ends], 0.02)
    panel = Panel(axis, values, facet.title)
    if np.isnan(curves.bands).all():
        panel.message = "Every draw failed"
    for run in curves.runs:
        add_bands(panel, times[run], curves.bands[:, run], kept.options)
        if len(run) == 1:
            panel.add("twig", times[run], curves.bands[[0, 4], run])
            panel.add("point_estimate", times[run], curves.bands[2, run])
        for visual, own, label in (
            ("paths", paths.usual, "sample path"),
            ("violating_paths", paths.violating, "violating path"),
            ("failed_paths", paths.failed, ""),
        ):
            if own:
                panel.add(visual, times[run], [path.values[run] for path in own], label=label)
    _add_extremes(panel, times, [path for path in paths.violating if path.interval >= 0])
    _add_failures(panel, times, [*paths.violating, *paths.failed])
    _add_ranges(panel, curves)
    panel.add("dose", early, values.at(0.025), label="dose")
    return panel


def _dose_times(facet: Facet) -> np.ndarray:
    kept = facet.kept
    solves = kept.results.schema.blocks_of(OdeBlock)
    owner = kept.results.catalogue.variable_behind(kept.name)
    for block in solves:
        if block.time_dim in kept.dims and (owner in block.quantities or len(solves) == 1):
            keys = [key for key in [*facet.levels, ""] if key in block.dose_times]
            return np.array(block.dose_times[keys[0]] if keys else [], float)
    return np.empty(0)


def _add_extremes(panel: Panel, times: np.ndarray, paths: Sequence[SamplePath]) -> None:
    """The time of an extreme within its interval is not recorded, so it is drawn halfway."""
    if not paths:
        return
    ends = np.array([(max(path.interval - 1, 0), path.interval) for path in paths])
    middles = np.array([path.middle for path in paths])
    middles = np.where(np.isnan(middles), times[ends].mean(axis=1), middles)
    ends[:, 0] = np.where(middles > times[ends[:, 1]], ends[:, 1], ends[:, 0])
    x = np.insert(times[ends], 1, middles, axis=1)
    y = np.array([np.insert(p.values[at], 1, p.extreme) for p, at in zip(paths, ends, strict=True)])
    panel.add("excursion", x, y)
    held = panel.y.holds(y[:, 1])
    panel.add("extreme", x[held, 1], y[held, 1], label="reached between outputs")


def _add_failures(panel: Panel, times: np.ndarray, paths: Sequence[SamplePath]) -> None:
    ends = [(int(np.isnan(path.values).argmax()) - 1, path.values) for path in paths]
    if points := [(times[last], values[last]) for last, values in ends if last >= 0]:
        x, y = np.transpose(points)
        panel.add(
            "failure", x, y.clip(*panel.y.at([0.02, 0.98])), label="last output before failing"
        )


def _checked_times(curves: _Curves, check: CheckRecord) -> np.ndarray:
    """The first and last time of each element shown: its output's, or those of its stretch."""
    spans = {each.position: (each.opens, each.closes) for each in check.coverage.spans}
    shown = zip(curves.facet.kept.positions(curves.timeline.dim), curves.times, strict=True)
    return np.array([spans.get(position, (time, time)) for position, time in shown])


def _add_ranges(panel: Panel, curves: _Curves) -> None:
    kept, dim = curves.facet.kept, curves.timeline.dim
    shown = kept.positions(dim)
    for check in kept.checks:
        checked = np.flatnonzero(np.isin(shown, check.selected.get(dim, shown)))
        if len(checked) == len(shown) and not check.coverage.spans:
            add_range(panel, check, "y")
            continue
        stretches = np.split(checked, np.flatnonzero(np.diff(checked) > 1) + 1)
        if len(stretches) > MOST_CHECKED_TIMES:
            stretches = [checked]
        reach = 0.015 * (panel.x.limits[1] - panel.x.limits[0])
        covered = _checked_times(curves, check)
        for times in (covered[stretch] for stretch in stretches):
            if times.max() - times.min() > reach:
                add_range(panel, check, "y", (times.min(), times.max()))
                continue
            span = (times.min() - reach, times.max() + reach)
            add_range(panel, check, "y", span)
            for bound in bound_values(check):
                panel.add("limit", span, bound)
