"""A calibration in words. The text and the notebook form say the same."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..._messages import counted, first_few
from ...run.record import Results, Row
from .._numbers import percent
from .._text import MOST_ROWS, MOST_SENTENCES, row_remarks, run_line
from .._wording import SEVERITY, count_text, tolerance_text
from ._code import change_text
from ._record import CalibrationRecord, Obstacle, ObstacleKind

HARD_REMEDY = (
    "Give the check a tolerance, as in tolerate=0.001; use a bounded prior whose bounds you free; "
    "or cut the violating draws away with ppc.restrict."
)
NO_PROOF = "The search is local, so this does not prove that no values pass."


def row_names(rows: Sequence[Row], numbers: Sequence[int]) -> str:
    return first_few((f'"{rows[number].label}"' for number in numbers), 3)


def _headline(record: CalibrationRecord, after: Results, ok: bool) -> str:
    moved = sum(change.moved for change in record.changes)
    stopped = "interrupted, " * record.interrupted
    if ok and not moved:
        return f"{stopped}every check passes as it is, so nothing changed"
    if ok:
        return f"{stopped}every check passes after {counted(moved, 'change')}"
    unmet = sum(row.verdict != "pass" for row in after.rows)
    best = "The best that was found is below." if moved else "Nothing changed."
    return (
        f"{stopped}NOT MET. Without a pass: {unmet:,} of {counted(len(after.rows), 'row')}. {best}"
    )


def _obstacle_sentence(
    record: CalibrationRecord, rows: Sequence[Row], numbers: Sequence[int], obstacle: Obstacle
) -> str:
    names, first = row_names(rows, numbers), rows[numbers[0]]
    always = first.count.hits == first.count.draws
    hard = f" {HARD_REMEDY}" * (first.check.tolerate == 0 and not always)
    freed = {change.variable for change in record.changes}
    others = [name for name in first.check.parameters or () if name not in freed]
    remedy = f"Free {first_few(others, 8)}" if others else "Look at its range and units"
    match obstacle.kind:
        case ObstacleKind.UNBOUNDED if not always:
            return (
                f"{names} is hard, but the prior's support goes past it whatever the freed values, "
                f"as a normal's tail does. {HARD_REMEDY}"
            )
        case ObstacleKind.UNREACHED | ObstacleKind.UNBOUNDED:
            return (
                f"No freed value reaches {names}: none that was tried left fewer draws violating "
                f"it. {remedy}, or see fit.report.explain().{hard}"
            )
        case ObstacleKind.CONFLICT:
            return (
                f"{names} conflicts with {row_names(rows, obstacle.against)}: what helps one "
                "breaks the other, so it was left out. Loosen one of them, or free more."
            )
    return (
        f"Out of reach of the freed values: {names}. {percent(first.count.probability)} of draws "
        "still violate. Free more, or loosen it; fit.report.explain() shows what is left." + hard
    )


def _unmet_sentences(record: CalibrationRecord, after: Results) -> Iterator[str]:
    rows = after.rows
    groups: dict[tuple[int, Obstacle | None], list[int]] = {}
    for number, row in enumerate(rows):
        if row.verdict != "pass":
            groups.setdefault((row.index, record.obstacles.get(number)), []).append(number)
    for (_, obstacle), numbers in list(groups.items())[:MOST_SENTENCES]:
        first, names = rows[numbers[0]], row_names(rows, numbers)
        if obstacle and not first.doubts:
            yield _obstacle_sentence(record, rows, numbers, obstacle)
        elif first.verdict == "undecided":
            yield " ".join([f"{names} is undecided.", *list(row_remarks(after, first))[:1]])
        elif first.check.tolerate == 0 and not record.interrupted:
            yield f"{names} is hard, and rare draws violate it. {HARD_REMEDY}"
        elif not record.interrupted:
            yield f"The search ended short of {names}. Calibrate fit.model again, or free more."
    if any(obstacle and obstacle.kind != ObstacleKind.UNBOUNDED for _, obstacle in groups):
        yield NO_PROOF


def code_lines(record: CalibrationRecord, rows: Sequence[Row]) -> Iterator[str]:
    """Each changed statement, under comments that say what moved and which rows forced it."""
    for statement in record.statements:
        changes = {c.parameter: c for c in record.changes if c.variable == statement.variable}
        causes: dict[str, list[str]] = {}
        for change in changes.values():
            if change.moved:
                causes.setdefault(row_names(rows, change.forced_by), []).append(change_text(change))
        for names, texts in causes.items():
            # A label with a line break must not end the comment.
            yield " ".join(f"# {', '.join(texts)}{f', for {names}' * bool(names)}".splitlines())
        if causes:
            yield statement.written


def content(record: CalibrationRecord, before: Results, after: Results, ok: bool) -> dict[str, Any]:
    pairs = list(zip(before.rows, after.rows, strict=True))
    if len(pairs) > MOST_ROWS:
        pairs.sort(key=lambda pair: [SEVERITY[row.verdict] for row in reversed(pair)])
    code = list(code_lines(record, after.rows))
    fresh = f"Distance {record.distance:.3g}. Fresh check: " * bool(code)
    notes = list(_unmet_sentences(record, after))
    if hidden := len(pairs[MOST_ROWS:]):
        notes.append(f"fit.report.table has the other {hidden:,} rows.")
    return {
        "title": f"Calibration: {_headline(record, after, ok)}",
        "run_line": fresh + run_line(after),
        "code": code,
        "entries": [
            (
                new.label + tolerance_text(new.check),
                [(when, row.verdict, count_text(row.count)) for when, row in rows],
            )
            for old, new in pairs[:MOST_ROWS]
            for rows in [[("old", old), ("new", new)] if code else [("", new)]]
        ],
        "notes": notes,
    }
