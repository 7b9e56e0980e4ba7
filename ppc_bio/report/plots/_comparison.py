"""`Comparison.plot`: reports side by side, or as curves over numeric labels."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from arviz_plots import PlotCollection

from ..._messages import label_text
from ...run.record import CheckRecord, Results, Row
from .._wording import level_text, worst_first
from ._axis import Axis, fit_axis
from ._choice import compact, default_quantities
from ._data import add_data_points
from ._degrees import SUFFIX as DEGREES
from ._drawing import draw
from ._forest import interval_panel, widest
from ._options import Options, quantity_names, require_choice
from ._ranges import add_bands, add_range
from ._scene import Panel, Section
from ._shown import ShownDraws, check_title, row_title
from ._trajectory import trajectories
from ._verdicts import (
    INTERVAL_LABEL,
    MOST_CURVES,
    TOLERATED_LABEL,
    add_verdicts,
    percents,
    unknown_notes,
    verdict_panel,
    violation_axis,
)
from ._vpc import suits_vpc, vpc_sections

MOST_SECTIONS = 6
MOST_NAMED = 4

# One check's row in each report that has it, by the report's label.
type Versions = Mapping[Hashable, Row]


@dataclass(frozen=True)
class Compared:
    """`rows` come with the most telling first. `name` says what the labels are."""

    reports: Mapping[Hashable, Results]
    rows: Sequence[Versions]
    notes: Sequence[str]
    name: str

    @property
    def numeric(self) -> bool:
        return len(self.reports) > 1 and all(
            isinstance(label, Real) and not isinstance(label, bool) and math.isfinite(label)
            for label in self.reports
        )

    def ordered(self, labels: Any) -> list[Any]:
        return sorted(labels) if self.numeric else list(labels)

    @property
    def axis(self) -> Axis:
        """Labels that rise by equal factors, as doses do, get a log axis."""
        labels = np.array(self.ordered(self.reports), float)
        positive, axis = labels[labels > 0], Axis(self.name, integer=not (labels % 1).any())
        if labels[0] >= 0 and len(positive) > 2 and positive[-1] >= 16 * positive[0]:
            gaps, factors = np.diff(positive), np.diff(np.log(positive))
            if factors.max() / factors.min() < gaps.max() / gaps.min():
                axis = Axis(
                    self.name, scale="log" if labels[0] else "symlog", threshold=positive[0]
                )
        return replace(axis, preferred_ticks=labels.tolist()).spanning(labels)

    def title(self, versions: Versions, level: bool = True) -> str:
        label, row = next(iter(versions.items()))
        if row.level and not level:
            return check_title(self.reports[label], row.check)
        return row_title(self.reports[label], row)

    def label_text(self, label: Hashable) -> str:
        return f"{self.name} {label_text(label)}".strip()


def plot_comparison(
    compared: Compared,
    quantity: str | Sequence[str] | None,
    *,
    kind: str | None = None,
    var_names: str | Sequence[str] | None = None,
    **given: Any,
) -> PlotCollection:
    options, quantities = Options.of(given), quantity_names(quantity, var_names)
    return draw(*comparison_figure(compared, quantities, kind, options), options)


def comparison_figure(
    compared: Compared, quantities: list[str], kind: str | None, options: Options
) -> tuple[list[Section], str]:
    kind = kind or ("checks" if compared.rows and not quantities else "summary")
    require_choice("kind of plot", kind, ("checks", "summary"))
    if kind == "summary":
        names = quantities or _common_quantities(compared)
        chosen = names if quantities else names[:MOST_SECTIONS]
        each = options if len(chosen) == 1 else compact(options)
        sections = [s for name in chosen for s in _quantity_sections(compared, name, each)]
        notes = _left_out(len(names) - len(chosen), "quantities")
    else:
        sections, notes = _check_sections(compared, quantities, options)
    return sections, _caption(compared, notes)


def plot_calibration(
    before: Results,
    after: Results,
    moved: Sequence[str],
    quantity: str | list[str] | None,
    **given: Any,
) -> PlotCollection:
    options = Options.of(given)
    return draw(*calibration_figure(before, after, moved, quantity, options), options)


def calibration_figure(
    before: Results,
    after: Results,
    moved: Sequence[str],
    quantity: str | list[str] | None,
    options: Options,
) -> tuple[list[Section], str]:
    """The variables whose priors `moved`, and then what the checks read, the worst first."""
    compared = Compared({"old": before, "new": after}, [], [], "")
    priors = [name for name in moved if name in after.run.parameters]
    checked = list(dict.fromkeys(row.check.name for row in worst_first(before.rows)))
    names = quantity_names(quantity, None) or list(dict.fromkeys([*priors, *checked]))
    most = {*priors[:MOST_SECTIONS], *checked[:MOST_SECTIONS]}
    chosen = [name for name in names if quantity or name in most]
    each = options if len(chosen) == 1 else compact(options)
    sections = [
        section
        for name in chosen
        for section in _quantity_sections(compared, name, each, as_checked=True)
    ]
    notes = _left_out(len(names) - len(chosen), "quantities")
    if data := [name for name in moved if name not in after.schema.variables]:
        notes.append(f"Changed Data has no distribution to draw: {', '.join(data)}.")
    return sections, _caption(compared, notes)


def _caption(compared: Compared, notes: Sequence[str]) -> str:
    return " ".join([f"{_runs_line(compared)}.", *notes]).rstrip(".")


def _left_out(count: int, what: str) -> list[str]:
    return [f"{count:,} more {what} are not shown; plot them by name."] * (count > 0)


def _runs_line(compared: Compared) -> str:
    reports = compared.reports
    fewest, most = (f(results.run.draws for results in reports.values()) for f in (min, max))
    draws = f"{fewest:,}" + f" to {most:,}" * (most > fewest)
    failed = [
        f"{count:,} in {compared.label_text(label)}"
        for label, results in reports.items()
        if (count := results.run.failed_draws)
    ]
    cut_short = [compared.label_text(label) for label, own in reports.items() if own.run.partial]
    line = f"{draws} draws in each report; failed: {', '.join(failed) or 'none'}"
    subsets = [compared.label_text(k) for k, own in reports.items() if own.run.effective_draws]
    line += f". A subset of the prior: {', '.join(subsets)}" * bool(subsets)
    return line + f". Interrupted: {', '.join(cut_short)}" * bool(cut_short)


def _first(versions: Versions) -> Row:
    return next(iter(versions.values()))


def _check_sections(
    compared: Compared, names: Sequence[str], options: Options
) -> tuple[list[Section], list[str]]:
    named = {*names, *(r.schema.resolve(n) for r in compared.reports.values() for n in names)}

    def is_named(row: Row) -> bool:
        return not names or not {row.label, *row.check.labels, row.check.name}.isdisjoint(named)

    rows = [versions for versions in compared.rows if is_named(_first(versions))]
    if not rows:
        raise ValueError('No report has such a check to compare. Try kind="summary".')
    groups: dict[str, list[Versions]] = {}
    for versions in rows:
        row = _first(versions)
        key = row.check.label if compared.numeric and row.level else row.label
        groups.setdefault(key, []).append(versions)
    chosen = list(groups.values())[: min(MOST_SECTIONS, options.max_panels)]
    every = [row for group in chosen for versions in group for row in versions.values()]
    if compared.numeric:
        sections = [_curves(compared, group, options) for group in chosen]
    else:
        axis = violation_axis(every, options.scale)
        sections = [_side_by_side(compared, group[0], axis) for group in chosen]
    notes = [*compared.notes[:MOST_NAMED], *unknown_notes(every)]
    return sections, notes + _left_out(len(groups) - len(chosen), "rows")


def _side_by_side(compared: Compared, versions: Versions, axis: Axis) -> Section:
    names = [compared.label_text(label) for label in versions]
    return Section(compared.title(versions), [verdict_panel(list(versions.values()), names, axis)])


def _curves(compared: Compared, group: list[Versions], options: Options) -> Section:
    notes = []
    if len(group) > MOST_CURVES:
        notes.append(f"These are {MOST_CURVES} of {len(group):,} rows, the most changed.")
    group = group[:MOST_CURVES]
    every = [row for versions in group for row in versions.values()]
    panel = Panel(compared.axis, violation_axis(every, options.scale or "linear"))
    for index, versions in enumerate(group):
        labels = compared.ordered(versions)
        x, rows = np.array(labels, float), [versions[label] for label in labels]
        estimate, low, high, tolerate = percents(rows)
        panel.add("curve", x, estimate, label=level_text(rows[0]), color=f"C{index}")
        panel.add("interval", x[:, None], np.column_stack([low, high]), label=INTERVAL_LABEL)
        if tolerate.any() and not index:
            line = (x, tolerate) if np.ptp(tolerate) else (panel.x.limits, tolerate[0])
            panel.add("bound", *line, label=TOLERATED_LABEL)
        add_verdicts(panel, rows, x, estimate, named=True)
    return Section(compared.title(group[0], level=False), [panel], notes=notes)


def _has(results: Results, name: str) -> bool:
    return results.schema.resolve(name) in results.catalogue or any(
        name in (check.name, *check.labels) for check in results.checks
    )


def _common_quantities(compared: Compared) -> list[str]:
    reports = list(compared.reports.values())
    names = dict.fromkeys(name for results in reports for name in default_quantities(results))
    names = dict.fromkeys(name for name in names if not name.endswith(DEGREES))
    if compared.numeric:
        paths = reports[0].catalogue.trajectories
        names = dict.fromkeys(f"{name}.max" if name in paths else name for name in names)
    return [name for name in names if all(_has(r, name) for r in reports)] or list(names)


def _as_checked(shown: ShownDraws) -> ShownDraws:
    """Only the elements that a quantity's one row covers, so that its range can be drawn."""
    alone = len(shown.rows) == 1 and not shown.timeline
    return shown.within(shown.covered(shown.rows[0])) if alone else shown


def _quantity_sections(
    compared: Compared, name: str, options: Options, as_checked: bool = False
) -> Iterator[Section]:
    having = [label for label, results in compared.reports.items() if _has(results, name)]
    # A name that no report has gets the first report's error, with its suggestions.
    labels = compared.ordered(having or compared.reports)
    each = replace(options, max_panels=max(1, options.max_panels // len(labels)))
    versions = [ShownDraws.of(compared.reports[label], name, each) for label in labels]
    versions = [_as_checked(shown) for shown in versions] if as_checked else versions
    texts = [compared.label_text(label) for label in labels]
    missing = [compared.label_text(label) for label in compared.reports if label not in having]
    notes = [f"It is not in {', '.join(missing)}."] * bool(missing)
    if options.shapes_a_vpc or (not compared.numeric and all(map(suits_vpc, versions))):
        for sections, text in zip(vpc_sections(versions), texts, strict=True):
            yield from (_labelled(section, text, notes) for section in sections)
        return
    if all(shown.timeline for shown in versions):
        yield from _trajectory_sections(versions, texts, notes, options.max_panels)
        return
    if options.across is not None:
        raise ValueError(f"across= compares only trajectories, and {name!r} is not one.")
    for parts in zip(*(shown.by_linkage() for shown in versions), strict=True):
        yield _side_by_side_values(compared, labels, list(parts), notes, options)


def _side_by_side_values(
    compared: Compared,
    labels: list[Any],
    versions: list[ShownDraws],
    notes: list[str],
    options: Options,
) -> Section:
    texts = [compared.label_text(label) for label in labels]
    check = _shared_check(versions)
    notes = [*notes, *_coverage_notes(versions)]
    if compared.numeric:
        panel = _quantile_curve(compared.axis, np.array(labels, float), versions, options)
        if check:
            add_range(panel, check, "y")
    else:
        panel = interval_panel(versions, texts, check, notes)
    return Section(versions[0].title, [panel], notes=notes)


def _trajectory_sections(
    versions: list[ShownDraws], texts: list[str], notes: list[str], most: int
) -> Iterator[Section]:
    spaced = np.unique(np.linspace(0, len(versions) - 1, most).round().astype(int))
    if len(spaced) < len(versions):
        notes = [*notes, f"{len(spaced)} of {len(versions)} reports are shown."]
    for at, section in zip(spaced, trajectories([versions[at] for at in spaced]), strict=True):
        yield _labelled(section, texts[at], notes)


def _labelled(section: Section, text: str, notes: list[str]) -> Section:
    title = f"{section.title}: {text}"
    return replace(section, title=title, notes=[*section.notes, *notes], short_title=text)


def _shared_check(versions: list[ShownDraws]) -> CheckRecord | None:
    """The first check of the quantity, if every report holds all of it to the same range."""
    checks = [shown.rows[0].check for shown in versions if shown.rows]
    alike = len(checks) == len(versions) and len({check.limits for check in checks}) == 1
    partly = (
        s.rows and s.rows[0].check.selected and s.within(s.covered(s.rows[0])).size < s.size
        for s in versions
    )
    return checks[0] if alike and not any(partly) else None


def _coverage_notes(versions: list[ShownDraws]) -> Iterator[str]:
    if versions[0].size > 1:
        yield f"The values of {versions[0].size:,} elements are pooled."
    if fewer := [shown.draws for shown in versions if shown.draws < shown.results.run.draws]:
        yield f"Some reports are drawn from only their first draws, {min(fewer):,} or more."
    if any(shown.bounds for shown in versions):
        yield "Where draws are known only between two bounds, the intervals cover both."
    if any(np.isnan(shown.values).any() and not shown.bounds for shown in versions):
        yield "Failed draws are not shown."


def _quantile_curve(
    axis: Axis, x: np.ndarray, versions: list[ShownDraws], options: Options
) -> Panel:
    spreads = [shown.spread(options.levels) for shown in versions]
    bands = np.column_stack([widest(spread) for spread in spreads])
    data = [np.nan if s.data is None or s.size > 1 else s.data.item() for s in versions]
    values = fit_axis(bands, versions[0].axis_label, options.scale, include=data, floor=0, tail=0)
    panel = Panel(axis, values)
    add_data_points(panel, x, data)
    add_bands(panel, x, bands, options)
    panel.add("point_estimate", x, bands[2])
    least, most = np.array(spreads)[:, :, 2].T
    if (least < most).any():
        panel.add("outline", x, [least, most], label="bounds on the median")
    return panel
