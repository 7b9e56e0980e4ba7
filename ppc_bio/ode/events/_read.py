"""Read an event table, and refuse any row whose meaning is in doubt."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..._tables import Table, read_table
from .._dose import MAX_DOSES
from .._rows import TIME_ROUND_OFF
from .._tracing import known_names
from ._table import DOSE_CODES, ITEMS, MODELLED_DURATION, MODELLED_RATE, RESET_CODES, EventTable

# Under a first column named C, any text but "." and NA marks a comment.
_COMMENT = r"(?!\.?$|NA$|[-\d])"


def read_events(
    path: str | os.PathLike | pd.DataFrame,
    compartments: Sequence[str] | Mapping | None = None,
    columns: Sequence[str] | Mapping[str, str] | None = None,
    *,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> EventTable:
    """Read a NONMEM-style table of doses and observations, to pass to `ODE` as `doses`.

    The columns ID, TIME, EVID, AMT, CMT, RATE, ADDL, II and SS mean what they do in NONMEM, in
    any letter case. The equations can read every other column through `p`.

    Parameters
    ----------
    path
        A text file with any separator, compressed or not, an Excel workbook, or a DataFrame.
    compartments
        The states that CMT 1, 2, ... stand for. By default, the states in the order of `initial`.
        A dict gives the numbers, as in `{1: "depot", 3: "central"}`, either way round.
    columns
        A name for every column, in order, for a file without a header; or a dict that renames
        some, such as `{"Dose": "AMT"}`.
    encoding, decimal, sheet
        The text encoding, decimal mark and workbook sheet, where the file leaves them in doubt.

    Returns
    -------
    EventTable
        With `subjects`, `observations`, `baseline(column)` and each column by `events[name]`.

    Examples
    --------
    >>> import pandas as pd, ppc_bio as ppc
    >>> rows = {"ID": [1, 1, 2, 2], "TIME": [0, 4, 0, 6], "AMT": [100, 0, 50, 0], "WT": 70}
    >>> ppc.read_events(pd.DataFrame(rows), compartments=["depot", "central"])
    <EventTable: 4 rows, 2 subjects, 2 dose rows; other columns: WT>
    """
    if isinstance(compartments, str) or isinstance(columns, str):
        raise TypeError("`compartments` and `columns` take a list of names, not one string.")
    table = _open(path, columns, encoding=encoding, decimal=decimal, sheet=sheet)
    _check_columns(table)
    items = pd.DataFrame({"ID": _identifiers(table), "TIME": _numbers(table, "TIME")})
    _refuse(table, items["TIME"].isna(), "TIME", "Every row needs a time")
    for item in ("AMT", "RATE", "ADDL", "II", "SS", "EVID"):
        items[item] = _numbers(table, item)
    items["EVID"] = _event_codes(table, items)
    is_dose = items["EVID"].isin(DOSE_CODES)
    no_amount = is_dose & items["AMT"].isna() & ~(items["SS"] > 0)
    _refuse(table, no_amount, "AMT", "A dose needs an amount")

    dose_items = ["AMT", "RATE", "ADDL", "II", "SS"]
    items[dose_items] = items[dose_items].where(is_dose, axis=0).fillna(0.0)
    _check_doses(table, items)
    _check_order(table, items)
    numbered = None if compartments is None else _numbered(compartments)
    items["CMT"] = _compartments(table, is_dose.to_numpy(), numbered)
    items = items.astype({"ADDL": int, "SS": int})[list(ITEMS)]
    return EventTable(items["ID"].drop_duplicates().tolist(), items, table)


def _open(path: Any, columns: Any, **options: Any) -> Table:
    """The table under its final column names, without comment rows."""
    if isinstance(path, pd.DataFrame):
        indexed = any(name is not None for name in path.index.names)
        frame = path.reset_index() if indexed and not set(path.index.names) & set(path) else path
        table = _renamed(Table.from_frame(frame, "the DataFrame"), columns)
        if not _has_comment_column(table):
            return table
        return table.take(
            np.array([not re.match(_COMMENT, c) for c in table.text(table.columns[0])])
        )

    known = [*ITEMS, *(columns or ()), *(columns.values() if isinstance(columns, Mapping) else ())]
    read = partial(read_table, path, known, min_known=2, full_rows=True, **options)
    try:
        table = _renamed(read(), columns)
    except ValueError:
        # Comments need not fit the columns, so they can spoil a reading that keeps them.
        if not _has_comment_column(_renamed(read(comment=_COMMENT), columns)):
            raise
    else:
        if not _has_comment_column(table):
            return table
    return _renamed(read(comment=_COMMENT), columns)


def _has_comment_column(table: Table) -> bool:
    return [name.upper() for name in table.columns[:1]] == ["C"]


def _renamed(table: Table, columns: Any) -> Table:
    if isinstance(columns, Mapping):
        new_names = {}
        for one, other in columns.items():
            # Either way round is clear, since only one of the two is in the file.
            old, new = (one, other) if table.find(one) else (other, one)
            if table.find(old) is None:
                raise ValueError(
                    f"`columns` renames {one!r}, which {table.name} lacks. "
                    f"{known_names(one, table.columns)}"
                )
            new_names[table.find(old)] = new
        columns = [new_names.get(name, name) for name in table.columns]
    if columns is not None:
        return table.renamed(list(columns))
    if not table.has_header:
        raise ValueError(
            f"{table.name} has no header with ID, TIME and AMT. Name its {len(table.columns)} "
            f"columns in order, as in columns=['ID', 'AMT', 'TIME', 'DV'], or rename its own, as "
            f"in columns={{'Subject': 'ID', 'Hours': 'TIME'}}."
        )
    return table


def _check_columns(table: Table) -> None:
    for item in ("ID", "TIME", "AMT"):
        if table.find(item) is None and not (item == "AMT" and table.find("EVID")):
            raise ValueError(
                f"{table.name} has no {item} column; it has {', '.join(table.columns)}. Add one, "
                f"or rename one with columns={{'its name': {item!r}}}."
            )
    if not len(table):
        raise ValueError(f"{table.name} has a header but no rows.")


def _refuse(table: Table, wrong: Any, item: str, expectation: str) -> None:
    """Raise for the first row that `wrong` marks, quoting its cell of `item`."""
    rows = np.flatnonzero(wrong)
    if rows.size:
        column = table.find(item)
        cell = table.take(rows[:1]).text(column)[0] if column else ""
        more = f" {rows.size - 1:,} more rows have the same fault." if rows.size > 1 else ""
        raise ValueError(
            f"{item} is {cell if cell not in ('', '.') else 'empty'} on {table.where(rows[0])}. "
            f"{expectation}.{more}"
        )


def _numbers(table: Table, item: str) -> np.ndarray:
    column = table.find(item)
    values = np.full(len(table), np.nan) if column is None else table.numbers(column)
    _refuse(table, np.isinf(values), item, "It must be finite")
    return values


def _identifiers(table: Table) -> np.ndarray:
    """IDs as whole numbers where all are such, and otherwise as written."""
    codes, distinct = pd.factorize(table.text(table.find("ID") or "ID"))
    texts = pd.Series(distinct, dtype=object)
    _refuse(
        table, texts.isin(["", "."]).to_numpy()[codes], "ID", "Every row needs its subject's ID"
    )
    summary = texts.str.fullmatch(r"(?i)(grand |sub)?total|sum|mean|average").to_numpy()
    _refuse(table, summary[codes], "ID", "That looks like a summary row: remove it")
    whole = texts.str.extract(r"^(0|-?[1-9]\d{0,17})(?:[.,]0{0,2}|\.0{4,})?$")[0]
    return (texts if whole.isna().any() else whole.astype(np.int64)).to_numpy()[codes]


def _event_codes(table: Table, items: pd.DataFrame) -> pd.Series:
    _refuse(table, items["AMT"] < 0, "AMT", "A dose cannot be negative")
    constant_infusion = (items["SS"] > 0) & (items["RATE"].fillna(0) != 0)
    codes = items["EVID"].fillna(((items["AMT"] > 0) | constant_infusion).astype(float))
    expected = "Use 0 (observation), 1 (dose), 2 (other), 3 (reset) or 4 (reset and dose)"
    _refuse(table, ~codes.isin(range(5)), "EVID", expected)
    stray = (items["AMT"] > 0) & ~codes.isin(DOSE_CODES)
    _refuse(table, stray, "AMT", "Its EVID is not that of a dose: set EVID to 1, or clear AMT")
    return codes.astype(int)


def _check_doses(table: Table, items: pd.DataFrame) -> None:
    amount, rate, added, interval, steady = (items[i] for i in ("AMT", "RATE", "ADDL", "II", "SS"))
    modelled = rate.isin([MODELLED_RATE, MODELLED_DURATION])
    constant_infusion = (amount == 0) & ((rate > 0) | (rate == MODELLED_RATE))
    total = (items["EVID"].isin(DOSE_CODES) + added).groupby(items["ID"]).cumsum()
    for wrong, item, expectation in [
        ((rate < 0) & ~modelled, "RATE", "Use 0, a rate above 0, -1 or -2"),
        ((added < 0) | (added % 1 != 0), "ADDL", "Expected a whole number of further doses"),
        (interval < 0, "II", "The time between doses cannot be negative"),
        (~steady.isin(range(3)), "SS", "Use 0, 1 (replace the states) or 2 (add to them)"),
        ((added > 0) & (interval == 0), "II", "ADDL needs the time between doses"),
        (
            (steady > 0) & (interval == 0) & ~constant_infusion,
            "II",
            "SS needs the time between doses",
        ),
        (
            total > MAX_DOSES,
            "ADDL",
            f"That takes the subject past the limit of {MAX_DOSES:,} doses",
        ),
    ]:
        _refuse(table, wrong, item, expectation)


def _check_order(table: Table, items: pd.DataFrame) -> None:
    time = items["TIME"]
    step = time.groupby(items["ID"]).diff()
    backwards = (step < -TIME_ROUND_OFF * time.abs()) & ~items["EVID"].isin(RESET_CODES)
    expected = (
        "That is before the subject's previous row. Sort each subject's rows by time, or restart "
        "time with a reset (EVID 3 or 4)"
    )
    _refuse(table, backwards, "TIME", expected)


def _numbered(compartments: Sequence[str] | Mapping) -> dict[int, str]:
    pairs = (
        compartments.items() if isinstance(compartments, Mapping) else enumerate(compartments, 1)
    )
    numbered: dict = dict((b, a) if isinstance(a, str) else (a, b) for a, b in pairs)
    if len(numbered) < len(compartments) or not all(
        isinstance(number, Integral) and isinstance(name, str) for number, name in numbered.items()
    ):
        raise TypeError(
            f"`compartments` is {compartments!r}. Give a list of state names, or a dict with one "
            "for each CMT number, as in {1: 'depot', 3: 'central'}."
        )
    return numbered


def _compartments(table: Table, is_dose: np.ndarray, numbered: dict[int, str] | None) -> np.ndarray:
    """Each dose's compartment: a name, or a number from 1 where there are no names."""
    column = table.find("CMT")
    cells = np.full(len(table), "") if column is None else table.text(column)
    compartments = np.full(len(table), None, dtype=object)
    for cell in pd.unique(cells[is_dose]):
        rows = is_dose & (cells == cell)
        whole = re.fullmatch(r"(\d{1,9})(?:[.,]0*)?|\.?|NA", cell)
        found: int | str = max(int(whole[1] or 0), 1) if whole else str(cell)
        if numbered is not None:
            names = numbered.values()
            known = {name.lower(): name for name in names} | {name: name for name in names}
            name = (
                numbered.get(found)
                if isinstance(found, int)
                else known.get(cell, known.get(cell.lower()))
            )
            listed = ", ".join(f"{number} ({name})" for number, name in numbered.items())
            _refuse(table, rows & (name is None), "CMT", f"The compartments are {listed}")
            found = name or found
        compartments[rows] = found
    return compartments
