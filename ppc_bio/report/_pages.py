"""Results as HTML: the form that a notebook shows, and self-contained pages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from .._disk import PathLike, write_whole
from ..run.record import CheckRecord, Results, Row
from . import _frames, _text
from ._assumptions import assumptions
from ._notes import notes
from ._numbers import percent
from ._observed import observed_table, wants_data
from ._wording import interval_text, level_text, worst_first

MOST_PAGE_ROWS = 200
MOST_EXPLAINED = 3
MOST_LISTED = 10
MOST_OBSERVED = 30


class Listed(NamedTuple):
    """A check and the rows of it that are shown, each with what its numbers do not say."""

    check: CheckRecord
    quantity: str
    kind: str
    description: str
    rows: list[tuple[Row, list[str]]]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "interval": interval_text,
        "level": level_text,
        "cell": _cell,
    }
    return environment


def render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(content)


def _cell(value: Any) -> str:
    if pd.api.types.is_integer(value):
        return f"{value:,}"
    if pd.api.types.is_float(value):
        return "" if pd.isna(value) else f"{value:.4g}"
    return str(value)


def _listed(results: Results, rows: Sequence[Row]) -> Iterator[Listed]:
    in_order = sorted(rows, key=lambda row: (row.index, row.position))
    for _, group in groupby(in_order, key=lambda row: row.index):
        own = list(group)
        check, lines = own[0].check, []
        description = results.run.summaries.get(check.name, "")
        for row in own:
            lines.append((row, list(_text.row_remarks(results, row))))
        yield Listed(
            check,
            results.schema.display(check.name),
            _text.row_kind(results, own[0]),
            description,
            lines,
        )


def _content(results: Results, rows: Sequence[Row]) -> dict[str, Any]:
    return {
        "title": _text.report_title(results),
        "run_line": _text.run_line(results),
        "checks": list(_listed(results, rows)),
        "hidden_rows": len(results.rows) - len(rows),
        "failures": _text.failure_sentences(results),
        "implied_title": _text.implied_title(results),
        "implied": _text.implied_sentences(results),
        "notes": notes(results),
    }


def notebook_form(results: Results) -> str:
    """The verdicts and findings, with nothing that is slow to compute."""
    content = _content(results, _text.shown_rows(results))
    return render("notebook.html", most_sentences=_text.MOST_SENTENCES, **content)


def write_page(
    path: PathLike,
    template: str,
    reports: Mapping[str, Results],
    /,
    draws: str = "",
    **content: Any,
) -> None:
    """A page that ends with what the `reports` assumed."""
    content |= {"assumptions": assumptions(reports, draws), "several": len(reports) > 1}
    page = render(template, most_rows=MOST_PAGE_ROWS, **content)
    # A label may hold half of a surrogate pair, which UTF-8 cannot.
    write_whole(path, page.encode(errors="replace"))


def stated_checks(reports: Iterable[Results]) -> list[Listed]:
    """Each distinct check of some reports, without its rows."""
    found = {}
    for results in reports:
        for listed in _listed(results, [row for row in results.rows if not row.position]):
            check = listed.check
            found[check.label, check.formula, check.tolerate, check.rationale] = listed
    return list(found.values())


def write_comparison(path: PathLike, reports: Mapping[str, Results], /, **content: Any) -> None:
    """The page of a comparison or of a calibration."""
    remarks = [
        (
            f"{label} ({own.run.distribution})",
            f"{_text.headline(own)}; {_text.run_line(own)}",
            [*_text.failure_sentences(own), *notes(own)],
        )
        for label, own in reports.items()
    ]
    checks = stated_checks(reports.values())
    write_page(path, "comparison_page.html", reports, remarks=remarks, checks=checks, **content)


def write_report(path: PathLike, results: Results, observed: bool | None) -> None:
    from .plots import _gallery

    beside_data = wants_data(results, observed)
    checks = groupby(results.rows, key=lambda row: row.index)
    rows = [row for _, own in checks for row in worst_first(own)[:MOST_PAGE_ROWS]]
    pictures, not_drawn = _gallery.quantity_pictures(results, beside_data)
    write_page(
        path,
        "page.html",
        {"": results},
        overview=_gallery.overview_picture(results),
        explanations=[(e, _gallery.cause_picture(results, e)) for e in _explanations(results)],
        pictures=pictures,
        not_drawn=not_drawn,
        failed_draws=_frames.failure_table(results).set_index("draw"),
        summary=_frames.summary_table(results),
        observed=observed_table(results) if beside_data else None,
        run=results.run,
        most_observed=MOST_OBSERVED,
        most_listed=MOST_LISTED,
        **_content(results, rows),
    )


def _explanations(results: Results) -> Iterator[Any]:
    """Of the worst row of each of the worst failing checks, and of the failed draws."""
    failing: dict[int, str] = {}
    for row in worst_first(row for row in results.rows if row.verdict == "fail"):
        failing.setdefault(row.index, row.label)
    subjects = [
        *list(failing.values())[:MOST_EXPLAINED],
        *["failures"] * bool(results.run.failures),
    ]
    if subjects:
        from .explanation import explain

        yield from (explain(results, subject) for subject in subjects)
