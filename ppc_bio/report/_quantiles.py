"""What a failing row of a quantile's range means."""

from collections.abc import Iterator

from ..diagnostics._plausible import quantile_name
from ..run.record import Results, Row
from ._wording import beyond_text


def quantile_sentences(results: Results, row: Row) -> Iterator[str]:
    """Which way the quantile is off and, if another is off the other way, what the two imply."""
    if row.check.quantile is None or row.verdict != "fail":
        return
    level, too_low = row.check.quantile.level, row.check.upper is None
    text = f"So the {quantile_name(level)} is {beyond_text(row.check)}"
    for other in _failing_on_the_same_value(results, row):
        stated = other.check.quantile
        if stated and stated.level != level and (other.check.upper is None) != too_low:
            width = "narrow" if (level > stated.level) == too_low else "wide"
            text += (
                f", while the {quantile_name(stated.level)} is {beyond_text(other.check)}: the "
                f"distribution is too {width}"
            )
            break
    yield f"{text}."


def _failing_on_the_same_value(results: Results, row: Row) -> Iterator[Row]:
    first = 0
    for check in results.checks:
        if row.position < len(check.levels):
            other = results.rows[first + row.position]
            ours, theirs = (
                (r.level, r.check.name, r.check.selected, r.check.times) for r in (row, other)
            )
            if ours == theirs and other.verdict == "fail":
                yield other
        first += len(check.levels)
