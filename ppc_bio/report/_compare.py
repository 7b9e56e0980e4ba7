"""Several reports side by side: did the revision help?"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from .._disk import PathLike
from ..run.record import Row
from . import _frames
from ._numbers import number, percent
from ._report import Report
from ._text import MOST_DESCRIBED, MOST_ROWS, headline, run_line
from ._wording import SEVERITY, count_text, tolerance_text

if TYPE_CHECKING:
    from arviz_plots import PlotCollection


class Entry(NamedTuple):
    """One check or quantity, with a label, a verdict or "", and a result for each report."""

    title: str
    lines: list[tuple[str, str, str]]


class Comparison:
    """What `compare` returns. Print it, or leave it last in a notebook cell.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     rate = pm.Exponential("rate", 1)
    >>> ppc.compare({"first": ppc.check(model)}).summary.index.tolist()
    [('first', 'rate')]
    """

    def __init__(self, reports: Mapping[Hashable, Report], name: str) -> None:
        self.reports, self.name = dict(reports), name
        self._results = {label: report._results for label, report in reports.items()}

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each report's `table`, indexed by label and check; without any checks, `summary`."""
        if not self._rows:
            return self.summary
        table = _stacked({label: own.table for label, own in self.reports.items()}, "check")
        if "effective_draws" in table:
            rows = (row for results in self._results.values() for row in results.rows)
            table["effective_draws"] = [row.count.effective_draws for row in rows]
        return table

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each report's `summary` and its other scalar variables, by label and quantity."""
        frames = {}
        for label, results in self._results.items():
            own, variables = self.reports[label].summary, results.schema.variables
            others = [n for n in results.catalogue.variables if not variables[n].shape]
            parts = [
                p for n in others if n not in own.index for p in _frames.summary_parts(results, n)
            ]
            frames[label] = pd.concat([*parts, own])[own.columns]
        return _stacked(frames, "quantity")

    def plot(self, quantity: str | Sequence[str] | None = None, **options: Any) -> "PlotCollection":
        """Draw the checks, or a quantity's intervals. Numeric labels give curves."""
        from .plots import Compared, plot_comparison

        compared = Compared(self._results, self._most_telling, self._notes, self.name)
        return plot_comparison(compared, quantity, **options)

    def to_html(self, path: PathLike) -> None:
        """Write one self-contained page, which marks where the reports' assumptions differ."""
        from ._pages import write_comparison
        from .plots import Compared, _gallery

        compared = Compared(self._results, self._most_telling, self._notes, self.name)
        write_comparison(
            path,
            {str(label): results for label, results in self._results.items()},
            **self._content,
            heading="Verdicts" if self._rows else "Quantities",
            run_line="",
            code=[],
            pictures=_gallery.comparison_pictures(compared),
        )

    @cached_property
    def _rows(self) -> dict[str, dict[Hashable, Row]]:
        rows: dict[str, dict[Hashable, Row]] = {}
        for label, results in self._results.items():
            for row in results.rows:
                rows.setdefault(row.label, {})[label] = row
        return rows

    @cached_property
    def _most_telling(self) -> list[dict[Hashable, Row]]:
        """Rows whose verdict changed come first, and then the worst."""

        def rank(versions: dict[Hashable, Row]) -> tuple[bool, int]:
            verdicts = {SEVERITY[row.verdict] for row in versions.values()}
            return len(verdicts) == 1, min(verdicts)

        return sorted(self._rows.values(), key=rank)

    @cached_property
    def _notes(self) -> list[str]:
        """Where rows of one name are not the same check, or are not in every report."""
        notes = []
        for versions in self._rows.values():
            checks = {label: row.check for label, row in versions.items()}
            title = next(iter(checks.values())).label
            meanings = {k: check.formula + tolerance_text(check) for k, check in checks.items()}
            if len(set(meanings.values())) > 1:
                each = ", ".join(f"{label} ({meaning})" for label, meaning in meanings.items())
                notes.append(f"{title} is not the same check in every report: {each}.")
        if partly := sum(len(versions) < len(self.reports) for versions in self._rows.values()):
            notes.append(
                f"Not every report has every row: {partly:,} of {len(self._rows):,} differ."
            )
        return list(dict.fromkeys(notes))

    def _check_entries(self) -> Iterator[Entry]:
        rows = list(self._rows.values()) if len(self._rows) <= MOST_ROWS else self._most_telling
        for versions in rows[:MOST_ROWS]:
            first = next(iter(versions.values()))
            alike = len({row.check.tolerate for row in versions.values()}) == 1
            lines = [
                (str(label), row.verdict, count_text(row.count) + _sides_text(row))
                if (row := versions.get(label))
                else (str(label), "", "not checked")
                for label in self.reports
            ]
            yield Entry(first.label + tolerance_text(first.check) * alike, lines)

    def _summary_entries(self) -> Iterator[Entry]:
        """Single numbers before the elements of vectors, and consequences before parameters."""
        parameters = {name for r in self._results.values() for name in r.run.parameters}
        lines = dict(zip(self.summary.index, self.summary.to_dict("records"), strict=True))
        names = dict.fromkeys(name for _, name in lines)
        for name in sorted(names, key=lambda n: ("[" in n, n in parameters))[:MOST_DESCRIBED]:
            own = [
                (str(label), "", _spread_text(lines.get((label, name)), results.run.draws))
                for label, results in self._results.items()
            ]
            yield Entry(name, own)

    @cached_property
    def _content(self) -> dict[str, Any]:
        """What the text and the notebook form both say."""
        entries = list(self._check_entries() if self._rows else self._summary_entries())
        rows = len(self._rows) or self.summary.index.get_level_values("quantity").nunique()
        hidden = [f"The table has {rows - len(entries):,} more rows."] * (rows > len(entries))
        what = "draws violating (95% interval)" if self._rows else "median (5% to 95%)"
        return {
            "title": f"Comparison{f' by {self.name}' * bool(self.name)}: {what}",
            "runs": [
                (str(k), "", f"{headline(r)}; {run_line(r)}") for k, r in self._results.items()
            ],
            "entries": entries,
            "notes": [*self._notes[:MOST_DESCRIBED], *hidden],
        }

    def __repr__(self) -> str:
        content = self._content
        entries = [(content["title"], content["runs"]), *content["entries"]]
        lines = [line for title, own in entries for line in [*entry_lines(title, own), ""]]
        return "\n".join([*lines, *content["notes"]]).rstrip()

    def _repr_html_(self) -> str:
        from ._pages import render

        content = self._content
        entries = [*content["entries"], ("Runs", content["runs"])]
        return render(
            "comparison.html", **{**content, "entries": entries, "run_line": "", "code": []}
        )


def _sides_text(row: Row) -> str:
    """A revision can move the violations from one side to the other, and leave their share."""
    if not row.count.hits or row.sides is None or None in (row.check.lower, row.check.upper):
        return ""
    below, above = (percent(draws / row.count.draws) for draws in row.sides)
    return f"; {below} below, {above} above"


def entry_lines(title: str, lines: Sequence[tuple[str, str, str]]) -> Iterator[str]:
    """A title, over columns of labels, verdicts and results."""
    width, room = (max(len(line[column]) for line in lines) for column in (0, 1))
    yield title
    for label, verdict, text in lines:
        cells = [label.ljust(width), verdict.upper().ljust(room), text]
        yield "  " + "  ".join(filter(None, cells))


def _spread_text(line: Mapping[str, Any] | None, draws: int) -> str:
    if line is None:
        return "not in this report"
    failed = f", without {line['failed']:,} failed draws" if line["failed"] else ""
    if pd.isna(line["50%"]):
        return f"not known: {line['failed']:,} draws have no value"
    units = f" {line['units']}" if isinstance(line.get("units"), str) and line["units"] else ""
    low, median, high = (number(line[level]) for level in ("5%", "50%", "95%"))
    kept = line["draws"] + line["failed"]
    first = f" in the first {kept:,} draws" * (kept < draws)
    return f"{median}{units} ({low} to {high}){first}{failed}"


def _stacked(frames: Mapping[Hashable, pd.DataFrame], rows: str) -> pd.DataFrame:
    keys = [(label, row) for label, frame in frames.items() for row in frame.index]
    stacked = pd.concat([frame for frame in frames.values() if len(frame)])
    return stacked.set_axis(pd.MultiIndex.from_tuples(keys, names=["label", rows]))


def compare(reports: Mapping[Any, Report], *, name: str = "") -> Comparison:
    """Put reports side by side, as a table with intervals and as a plot.

    Checks are matched by their labels. With numeric labels the plot is a curve, which shows the
    value at which a prior breaks. Without checks, the summaries are compared.

    Parameters
    ----------
    reports
        Reports by label, such as ``{"wide": before, "revised": after}`` or ``{dose: report}``.
    name
        What the labels are, such as ``"dose (mg)"``, for the axis.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> def checked(highest):
    ...     with pm.Model() as model:
    ...         pm.Uniform("emax", 0, highest)
    ...     return ppc.check(model, [ppc.Plausible("emax", upper=2)], random_seed=1)
    >>> comparison = ppc.compare({"wide": checked(2.4), "revised": checked(1)})
    >>> comparison.table.verdict.tolist()
    ['fail', 'pass']
    """
    if not isinstance(reports, Mapping):
        raise TypeError(
            f"compare() got a {type(reports).__name__}. Give a dictionary of reports by label, "
            'such as {"wide": before, "revised": after}.'
        )
    if not reports:
        raise ValueError("compare() got no reports. Give at least one, by its label.")
    for label, report in reports.items():
        if not isinstance(report, Report):
            raise TypeError(
                f"compare() got a {type(report).__name__} under {label!r}. Give a report, from "
                "ppc.check() or ppc.load()."
            )
    return Comparison(reports, name)
