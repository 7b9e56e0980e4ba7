"""Trajectories as quantile bands with sample paths, bounds and doses, a panel per scenario."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...blocks import Pair
from ...run.record import CheckRecord
from .._observed import measurements
from .._wording import count_text, worst_first
from ._axis import Axis, fit_axis, zeroed
from ._bands import Bands
from ._data import add_data_points, data_range
from ._facets import Facet, facets, holds_states, is_table
from ._lines import NOTICEABLE, Lines
from ._paths import PathPool, SamplePath, SamplePaths, choose_paths
from ._ranges import add_range, bound_values, range_notes
from ._scene import Panel, Phrase, Section
from ._shown import FEWEST_DRAWS, ShownDraws, check_phrase, check_title, quantiles, row_phrase
from ._solved import SolvedPanel
from ._verdicts import time_label

# A log axis stops this far under the highest median: a decay has no lowest value.
LOG_DEPTH = 1e-4
MOST_CHECKED_TIMES = 12
# Finding the sides of jumps takes many passes over the values.
MOST_JUMP_VALUES, MOST_JUMP_DRAWS = 200_000, 4000
PATH_VISUALS = {"paths": "sample path", "violating_paths": "violating path", "failed_paths": ""}


@dataclass(frozen=True)
class _Curves:
    """What one panel draws."""

    solved: SolvedPanel
    paths: SamplePaths

    @property
    def shown(self) -> ShownDraws:
        return self.solved.shown

    @cached_property
    def lines(self) -> Lines:
        return self.solved.lines(False, np.arange(self.shown.draws))

    @cached_property
    def binned(self) -> bool:
        """An event table's subjects have times of their own, so only bins can compare them."""
        return bool(self.shown.options.across) and is_table(self.shown, self.solved.timeline)

    @cached_property
    def bands(self) -> Bands:
        if not self.binned:
            return Bands.of(self.lines.grid(), self.shown.options)
        shown, timeline = self.shown, self.solved.timeline
        subjects = len(np.unique(timeline.individuals[self.solved.positions]))
        values = shown.paths(timeline.dim, shown.array.values[: shown.draws])[:, 0]
        return Bands.binned(self.solved.times, subjects, values, shown.options)

    @property
    def runs(self) -> Iterable[np.ndarray]:
        """The outputs, or the single bins, that each stretch of the bands joins."""
        return np.unique(self.bands.grid.positions)[:, None] if self.binned else self.solved.runs

    @cached_property
    def data(self) -> Pair:
        """The times and values of the observations that belong in this panel."""
        shown, timeline = self.shown, self.solved.timeline
        if shown.observed:
            paths = shown.paths(timeline.dim, shown.observed.value[None])[0]
            return np.tile(self.solved.times, len(paths)), paths.ravel()
        times, values = [np.empty(0)], [np.empty(0)]
        for own in measurements(shown.results, shown.name) if shown.wants_data else ():
            here = np.all([np.isin(at, shown.positions(d)) for d, at in own.positions.items()], 0)
            times.append(timeline.times[own.positions[timeline.dim][here]])
            values.append(own.values[here])
        return np.concatenate(times), np.concatenate(values)

    def drawn(self, paths: Sequence[SamplePath]) -> list[Pair]:
        """The x and y of each path's line, which is broken between occasions."""
        found: dict[int, Pair] = {}
        for flagged in {path.flagged for path in paths}:
            own = [at for at, path in enumerate(paths) if path.flagged == flagged]
            draws, individuals = np.array([paths[at][1:3] for at in own]).T
            x, y = self.solved.lines(flagged, draws).vertices(individuals, self.solved.runs)
            found |= dict(zip(own, zip(x, y, strict=True), strict=True))
        return [found[at] for at in range(len(paths))]

    @cached_property
    def path_lines(self) -> list[list[Pair]]:
        return [self.drawn(group) for group in self.paths]


def trajectories(versions: Sequence[ShownDraws]) -> list[Section]:
    """A section for the same quantity in each of several reports, on one axis."""
    prepared = [_prepare(shown) for shown in versions]
    every = [own for curves, _ in prepared for own in curves]
    shared = None if holds_states(versions[0]) else _value_axis(versions[0], every)
    return [_section(shown, *own, shared) for shown, own in zip(versions, prepared, strict=True)]


def _prepare(shown: ShownDraws) -> tuple[list[_Curves], list[str]]:
    timeline, options = shown.timeline, shown.options
    if timeline is None:
        raise ValueError(f'{shown.name!r} does not run over time. Try kind="dist" or "forest".')
    if options.across and shown.across_dim == timeline.dim:
        if not is_table(shown, timeline) or options.across != "subject":
            raise ValueError(f'across={options.across!r} runs along time. Try across="subject".')
        doses = np.isin(shown.labels.by_key["EVID"][1], [1, 4])
        shown = shown.within({timeline.dim: np.flatnonzero(doses <= doses.min())})
    parts, notes = facets(shown, timeline)
    sources = [PathPool(shown, False), *[PathPool(shown, True)] * shown.results.has_flagged]
    curves = []
    for part in parts:
        if SolvedPanel(part, timeline).has_events:
            most = np.clip(MOST_JUMP_VALUES // part.shown.size, FEWEST_DRAWS, MOST_JUMP_DRAWS)
            most = min(most, shown.results.whole_draws().size)
            part = replace(part, shown=replace(part.shown, most_draws=int(most)))
        paths = SamplePaths([], [], [])
        if not options.across:
            paths = choose_paths(part.shown, timeline.dim, sources)
        curves.append(_Curves(SolvedPanel(part, timeline), paths))
    return curves, notes


def _section(
    shown: ShownDraws, curves: list[_Curves], notes: list[str], shared: Axis | None
) -> Section:
    parts = [own.solved.facet for own in curves]
    panels = [_panel(own, shared or _value_axis(shown, [own])) for own in curves]
    notes = [*notes, *shown.coverage_notes([part.shown for part in parts])]
    if shown.failed.any():
        notes.append("Bands cover only the draws that have not yet failed.")
    for own, panel in zip(curves, panels, strict=True):
        notes += [*_pooling_notes(own), *_jump_notes(own), *_panel_notes(own, panel)]
    return Section(shown.title, panels, _place_verdicts(shown, parts, panels), notes)


def _pooling_notes(curves: _Curves) -> Iterator[str]:
    pooled, across = curves.shown.size // len(curves.solved.times), curves.shown.options.across
    if curves.binned:
        yield "Boxes span the times that they pool. Rows of doses are left out."
    if across:
        yield f"Quantiles are taken across {across} within each draw."
        if any(row.count.hits for row in curves.shown.rows):
            yield "Violations in the outer subjects or between these times show without across=."
    elif pooled > 1:
        yield f"Bands pool {pooled:,} paths from each draw; across= tells the two apart."


def _jump_notes(curves: _Curves) -> Iterator[str]:
    if curves.binned:
        return
    lines, solved = curves.lines, curves.solved
    if not len(lines.jumping):
        return
    if not np.isnan(lines.before[..., lines.jumping] + lines.after[..., lines.jumping]).all():
        yield "Jumps are drawn from the extremes between outputs, and joined by straight lines."
    if curves.bands.gaps[np.isin(curves.bands.grid.positions, lines.jumping)].any():
        yield "Lines break where a side of a jump is not recorded."
        if solved.extremes_need_a_check:
            yield "A check of this variable would record more."
    elif lines.unrecorded:
        yield "A few paths break at a jump that is not recorded; bands take their nearest outputs."
    if lines.staggered:
        yield "Jumps come at different times in different paths, so bands smooth them."


def _panel_notes(curves: _Curves, panel: Panel) -> Iterator[str]:
    shown, axis = curves.shown, panel.y
    if (
        not curves.binned
        and (np.diff(curves.solved.times[np.hstack(curves.solved.runs)]) < 0).any()
    ):
        yield "Occasions that restart the clock are drawn over each other."
    if len(curves.data[0]) and not shown.observed:
        yield "The data have noise, which the bands leave out."
    if curves.paths.violating:
        yield "Violating paths are picked out, so their number does not show their share."
    if any(mark.visual == "unrecorded_jump" for mark in panel.marks):
        yield "Dotted lines span the range recorded around a jump."
    if any(mark.visual == "excursion" for mark in panel.marks):
        yield "An extreme between outputs is drawn halfway through the time checked there."
    paths = [y for group in curves.path_lines for _, y in group]
    extremes = [path.extreme for path in curves.paths.violating]
    values = np.concatenate([curves.bands.levels.ravel(), extremes, *paths])
    at_foot = (values <= 0) & (axis.scale == "log")
    if at_foot.any():
        yield "Zeros are drawn at the foot of the log axis."
    if not (axis.holds(values) | at_foot | np.isnan(values)).all():
        yield "Some paths run off the axis."
    for check in shown.checks:
        yield from range_notes(axis, check)


def _place_verdicts(shown: ShownDraws, parts: list[Facet], panels: list[Panel]) -> list[Phrase]:
    """Write each row over the one panel that it judges, and return the phrases for the rest."""
    results, placed = shown.results, {row.index: row.check for part in parts for row in part.own}
    rest = [row_phrase(results, row) for row in worst_first(shown.rows) if row.index not in placed]
    for part, panel in zip(parts, panels, strict=True):
        one_each = len(part.own) == len(placed)
        panel.phrases = [
            Phrase(count_text(row.count), row.verdict)
            if one_each and len(placed) == 1
            else row_phrase(results, row, check_title(results, row.check) * one_each)
            for row in part.own
        ]
    return rest + [check_phrase(results, check) for check in placed.values() if len(placed) == 1]


def _value_axis(shown: ShownDraws, curves: Sequence[_Curves]) -> Axis:
    bands = np.hstack([own.bands.levels.reshape(5, -1) for own in curves])
    rows = [row for own in curves for row in own.shown.rows]
    bounds = list({bound for row in rows for bound in bound_values(row.check)})
    violating = [path for own in curves for path in own.paths.violating]
    reached = np.concatenate([np.empty(0), *(np.append(p.values, p.extreme) for p in violating)])
    data = np.concatenate([own.data[1] for own in curves])
    include = data_range(data[data != 0])
    for lower, upper in {row.check.limits for row in rows}:
        for bound, beyond in ((lower, reached[reached < lower]), (upper, reached[reached > upper])):
            if beyond.size:
                include += [bound, np.quantile(beyond, 0.5, method="nearest")]
    others = np.concatenate([reached, *(y for own in curves for _, y in own.path_lines[0])])
    others = others[np.isfinite(others)]
    near = np.quantile(others, [0, 0.02, 0.98, 1]) if others.size else others
    medians = np.abs(bands[2][np.isfinite(bands[2])])
    return fit_axis(
        zeroed(bands.ravel(), max(own.shown.negligible for own in curves)),
        shown.axis_label,
        shown.options.scale,
        include=include,
        if_near=[*bounds, *near],
        floor=LOG_DEPTH * medians.max(initial=0),
        tail=0,
    )


def _panel(curves: _Curves, values: Axis) -> Panel:
    shown, solved, paths = curves.shown, curves.solved, curves.paths
    times, doses = solved.times, solved.doses
    doses = doses[(doses <= times.max()) & (doses >= times.min() - np.ptp(times) / 2)]
    ends = np.ravel([_checked_times(solved, check) for check in shown.checks])
    axis = Axis(time_label(shown.results, shown.options)).spanning([*times, *doses, *ends], 0.02)
    panel = Panel(axis, values, solved.facet.title)
    if curves.bands.gaps.all():
        panel.message = "Every draw failed"
    for run in curves.runs:
        curves.bands.add(panel, run, shown.options)
    _add_paths(panel, curves)
    _add_extremes(panel, curves)
    _add_failures(panel, times, [*paths.violating, *paths.failed])
    _add_ranges(panel, solved)
    add_data_points(panel, *curves.data, faint=len(curves.data[0]) > 3 * len(times))
    panel.add("dose", doses, values.at(0.025), label=solved.dose_label)
    if solved.has_events and not curves.binned:
        _add_unrecorded_jumps(panel, curves)
        _add_events(panel, curves)
    return panel


def _add_paths(panel: Panel, curves: _Curves) -> None:
    for (visual, label), lines in zip(PATH_VISUALS.items(), curves.path_lines, strict=True):
        if not lines:
            continue
        x, y = np.hstack([np.pad(line, [(0, 0), (0, 1)], constant_values=np.nan) for line in lines])
        panel.add(visual, x, y, label=label)
        if visual == "violating_paths":
            # A line cannot show a value that has a break on both sides.
            moves = np.abs(np.diff(x, prepend=np.nan)) + np.abs(np.diff(y, prepend=np.nan)) > 0
            pieces = np.cumsum(np.isnan(y))
            alone = ~np.isin(pieces, pieces[moves])
            panel.add("violating_points", x[alone], y[alone])


def _add_unrecorded_jumps(panel: Panel, curves: _Curves) -> None:
    """Where the bands break, the median range of the interval, at each time of a jump in it."""
    lines, grid, middle = curves.lines, curves.bands.grid, np.array([0.5])
    x, y = [], []
    for at in np.intersect1d(grid.positions[curves.bands.gaps], lines.jumping):
        # Without extremes, two outputs show the size of a jump only if both are close to it.
        far_apart = lines.times[at] - lines.times[at - 1] > np.ptp(panel.x.limits) / 7
        if far_apart and not curves.solved.has_extremes:
            continue
        when, low, high = (
            quantiles(own[..., at].reshape(-1, 1), middle).item()
            for own in (lines.when, lines.intervals.low, lines.intervals.high)
        )
        earlier = [t for t in curves.solved.fixed_jumps if lines.times[at - 1] < t < when]
        x += [*earlier, when]
        y += [(low, high)] * (len(earlier) + 1)
    if x:
        panel.add("unrecorded_jump", np.array(x)[:, None], y, label="jump, not fully recorded")


def _add_events(panel: Panel, curves: _Curves) -> None:
    """On the time axis if many paths have one at that time, and else on the paths that do."""
    events = curves.solved.events(False, np.arange(min(curves.shown.draws, FEWEST_DRAWS)))
    times, counts = np.unique(events[~np.isnan(events)], return_counts=True)
    common = times[counts >= max(NOTICEABLE * np.prod(events.shape[:2]), min(2, len(events)))]
    panel.add(
        "event", common[panel.x.holds(common)], panel.y.at(0.025), label="dose or other event"
    )
    points = []
    for group, lines in zip(curves.paths, curves.path_lines, strict=True):
        for path, (x, y) in zip(group, lines, strict=True):
            own = curves.solved.events(path.flagged, np.array([path.draw]))[0, path.individual]
            own, known = own[(own >= np.nanmin(x)) & (own <= np.nanmax(x))], ~np.isnan(x + y)
            if known.any() and (np.diff(x[known]) >= 0).all():
                points += [(t, np.interp(t, x[known], y[known])) for t in np.setdiff1d(own, common)]
    if points:
        panel.add("path_event", *np.transpose(points), label="event on a path")


def _add_extremes(panel: Panel, curves: _Curves) -> None:
    """Unless it is a side of a jump, an extreme has no recorded time, and is drawn halfway."""
    times, points, excursions = curves.solved.times, [], []
    for path, (x, y) in zip(curves.paths.violating, curves.path_lines[1], strict=True):
        if path.interval < 0:
            continue
        ends = np.array([max(path.interval - 1, 0), path.interval])
        at_jump = (
            np.isclose(y, path.extreme, 1e-4, 0) & (x >= times[ends[0]]) & (x <= times[ends[1]])
        )
        if at_jump.any():
            points.append((x[at_jump][0], path.extreme))
            continue
        middle = times[ends].mean() if np.isnan(path.middle) else path.middle
        ends[0] = ends[int(middle > times[ends[1]])]
        points.append((middle, path.extreme))
        excursions.append(np.insert([times[ends], path.values[ends]], 1, points[-1], axis=1))
    if excursions:
        panel.add("excursion", *np.swapaxes(excursions, 0, 1))
    if points := [point for point in points if panel.y.holds(point[1])]:
        panel.add("extreme", *np.transpose(points), label="reached between outputs")


def _add_failures(panel: Panel, times: np.ndarray, paths: Sequence[SamplePath]) -> None:
    ends = [(int(np.isnan(path.values).argmax()) - 1, path.values) for path in paths]
    if points := [(times[last], values[last]) for last, values in ends if last >= 0]:
        x, y = np.transpose(points)
        panel.add(
            "failure", x, y.clip(*panel.y.at([0.02, 0.98])), label="last output before failing"
        )


def _checked_times(solved: SolvedPanel, check: CheckRecord) -> np.ndarray:
    """The first and last time of each element shown: its output's, or those of its span."""
    spans = {each.position: (each.opens, each.closes) for each in check.coverage.spans}
    outputs = zip(solved.positions, solved.times, strict=True)
    return np.array([spans.get(position, (time, time)) for position, time in outputs])


def _add_ranges(panel: Panel, solved: SolvedPanel) -> None:
    positions = solved.positions
    for check in solved.shown.checks:
        selected = check.selected.get(solved.timeline.dim, positions)
        checked = np.flatnonzero(np.isin(positions, selected))
        if len(checked) == len(positions) and not check.coverage.spans:
            add_range(panel, check, "y")
            continue
        stretches = np.split(checked, np.flatnonzero(np.diff(checked) > 1) + 1)
        if len(stretches) > MOST_CHECKED_TIMES:
            stretches = [checked]
        reach = 0.015 * (panel.x.limits[1] - panel.x.limits[0])
        covered = _checked_times(solved, check)
        for times in (covered[stretch] for stretch in stretches):
            if times.max() - times.min() > reach:
                add_range(panel, check, "y", (times.min(), times.max()))
                continue
            span = (times.min() - reach, times.max() + reach)
            add_range(panel, check, "y", span)
            for bound in bound_values(check):
                panel.add("limit", span, bound)
