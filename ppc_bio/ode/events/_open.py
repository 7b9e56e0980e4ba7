"""An event table under NONMEM's column names, without the rows that are commented out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._messages import first_few
from ..._tables import Table, TableFile, name_key, read_chunks
from .._tracing import known_names
from ._cells import distinct_cells, holds, if_covariate, is_set, numbers, refuse, rename_hint
from ._clock import DATE_ORDERS
from ._table import DURATION_NAMES, ITEMS

# Under a first column named C, any text but "." and NA marks a comment.
_COMMENT = r"(?!\.?$|NA$|[-\d])"
# Monolix's column types, and other spellings that leave no doubt.
_SPELLINGS = {
    "AMT": ("AMOUNT",),
    "EVID": ("EVENT ID",),
    "CMT": ("COMPARTMENT",),
    "RATE": ("INFUSION RATE", "INF RATE"),
    "TINF": ("INFUSION DURATION", "INFUSION TIME", "INF DUR", "INF TIME"),
    "ADDL": ("ADDITIONAL DOSES",),
    "II": ("INTERDOSE INTERVAL",),
    "SS": ("STEADY STATE",),
    "MDV": ("IGNORED OBSERVATION",),
    "ADM": ("ADMINISTRATION ID", "ADMID"),
    "CENS": ("CENSORING", "CENSORED"),
}
_ITEM_OF = {
    name_key(name): item
    for item in (*ITEMS, *DURATION_NAMES, *DATE_ORDERS, *_SPELLINGS, "DV", "DVID")
    for name in (item, *_SPELLINGS.get(item, ()))
}
_NO_NUMBER = r"^[^-+.,\d]"
_UNIT = "in|per|s|sec|mins?|minutes|h|hrs?|hours?|d|days?|(k|m|u|µ|mc|n)?(g|mol|l)"
_DROPPED = {"DROP", "SKIP"}
_IGNORED_LINE = "IGNORED LINE"
_EXCLUSION_FLAGS = ("IGNORE", "IGNORED", "IGN", "EXCL", "EXCLFL", "EXCLUDE", "EXCLUDED", "OMIT")
_UNSUPPORTED = {
    "CONT": "CONT continues an event on the next row. Write each event on one row",
    **dict.fromkeys(
        ("RAW_", "MRG_", "RPT_"), "That marks a template or repeated record. Remove such rows"
    ),
    **{f"XVID{n}": "XVID packs several events in a row. Give each its own" for n in range(1, 6)},
}


def open_events(path: Any, columns: Any, comment: str | None, **options: Any) -> Table:
    """The rows and columns that count, or an error for any that cannot be honoured."""
    marks = [re.escape(comment)] if comment else []
    if isinstance(path, pd.DataFrame):
        table = _from_frame(path, columns, marks)
    else:
        table = _from_file(TableFile(path, **options), columns, marks)
    if comment is None:
        _check_no_comments(table)
    table = _without_ignored_lines(_with_item_names(table))
    _check_columns(table)
    return table


def _from_frame(frame: pd.DataFrame, columns: Any, marks: list[str]) -> Table:
    indexed = any(name is not None for name in frame.index.names)
    frame = frame.reset_index() if indexed and not set(frame.index.names) & set(frame) else frame
    table = _renamed(Table.from_frame(frame, "the DataFrame"), columns)
    if pattern := "|".join([*marks, _COMMENT] if _has_comment_column(table) else marks):
        cells = _first_column(table).text("0")
        return table.take(np.array([not re.match(pattern, cell) for cell in cells], bool))
    return table


def _from_file(file: TableFile, columns: Any, marks: list[str]) -> Table:
    given = [*(columns or ()), *(columns.values() if isinstance(columns, Mapping) else ())]
    read = partial(read_chunks, file, [*ITEMS, "AMOUNT", *given], min_known=2, full_rows=True)
    if _has_comment_column(_renamed(next(read()), columns)):
        marks = [*marks, _COMMENT]
    return _renamed(Table.concat(read(comment="|".join(marks) or None)), columns)


def _has_comment_column(table: Table) -> bool:
    return [name.upper() for name in table.columns[:1]] == ["C"]


def _first_column(table: Table) -> Table:
    return replace(table, cells=table.cells.select([0]).rename_columns(["0"]))


def _check_no_comments(table: Table) -> None:
    """Ask about rows that start with a letter or a mark where others do not, as "C12" does."""
    if not table.columns or not holds(_first_column(table), "0", _NO_NUMBER):
        return
    codes, texts = distinct_cells(_first_column(table), "0")
    marked = texts.str.match(_NO_NUMBER)
    if marked.all():
        marked = texts.str.match("[Cc@]") & texts.str[1:].isin(texts)
    elif (texts[~marked] == "").all():
        marked = texts.str.match("[Cc@;]")
    for row in np.flatnonzero(marked.to_numpy(bool)[codes])[:1]:
        cell = texts[codes[row]]
        raise ValueError(
            f"{table.columns[0]} is {cell} on {table.where(row)}, unlike the other rows, so the "
            f"row may be commented out. Pass comment={cell[0]!r} to skip the rows that start "
            "that way, or comment='' to keep them."
        )


def _find(table: Table, name: str) -> str | None:
    """A column by its own name, or by that of its item, which errors use."""
    spelled = (c for c in table.columns if _ITEM_OF.get(name_key(_from_label(c))) == name)
    return table.find(name) or next(spelled, None)


def _renamed(table: Table, columns: Any) -> Table:
    if isinstance(columns, Mapping):
        new_names = {}
        for one, other in columns.items():
            # Either way round is clear, since only one of the two is in the file.
            old, new = (one, other) if _find(table, one) else (other, one)
            if _find(table, old) is None:
                raise ValueError(
                    f"`columns` renames {one!r}, which {table.name} lacks. "
                    f"{known_names(one, table.columns)}"
                )
            new_names[_find(table, old)] = new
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


def _with_item_names(table: Table) -> Table:
    """The table with other spellings, and the labels of $INPUT such as CP=DV, resolved."""
    names = {at: name for at, label in enumerate(table.columns) if (name := _from_label(label))}
    table = replace(table, cells=table.cells.select(list(names))).renamed(list(names.values()))
    for column in table.columns:
        item = _ITEM_OF.get(name_key(column))
        if item and table.find(item) is None:
            table = table.renamed([item if name == column else name for name in table.columns])
    return table


def _from_label(label: str) -> str | None:
    """A column's name, or None if it is dropped. A dropped date still sets the times."""
    sides = [side.strip() for side in label.split("=")]
    if _DROPPED.intersection(map(str.upper, sides)):
        return next((side for side in sides if side.upper() in DATE_ORDERS), None)
    return next((side for side in sides if name_key(side) in _ITEM_OF), label)


def _without_ignored_lines(table: Table) -> Table:
    if column := table.find(_IGNORED_LINE):
        table = table.take(~is_set(table, column))
    flags = [column for name in _EXCLUSION_FLAGS if (column := table.find(name))]
    for at, column in enumerate(table.columns):
        marks = ["", "0", "C" if at else "1"]
        if column.upper() == "C" and distinct_cells(table, column)[1].isin(marks).all():
            flags.append(column)
    for column in flags:
        remedy = f"To skip such rows, pass {rename_hint(column, _IGNORED_LINE)}"
        expectation = f"That may exclude the row. {remedy}. {if_covariate(column)}"
        refuse(table, is_set(table, column), column, expectation)
    return table


def _check_columns(table: Table) -> None:
    for item in ("ID", "TIME", "AMT"):
        if table.find(item) is None and not (item == "AMT" and table.find("EVID")):
            raise ValueError(
                f"{table.name} has no {item} column; it has {first_few(table.columns, 30)}. "
                f"Add one, or rename one with columns={{'its name': {item!r}}}."
            )
    if not len(table):
        raise ValueError(f"{table.name} has a header but no rows.")
    for column in table.columns:
        _check_no_unit(table, column)
        if reason := _UNSUPPORTED.get(column.upper()):
            refuse(table, is_set(table, column), column, f"{reason}. {if_covariate(column)}")
        if column.upper() == "METHOD":
            codes, texts = distinct_cells(table, column)
            changes = texts.str.fullmatch("(?i)rep(lace)?|mult(iply)?").to_numpy(bool)[codes]
            refuse(table, changes, column, "A dose can only add. Use `assignments` of the ODE")
        if column.upper() == "REPL_":
            copied = numbers(table, column) > 1
            refuse(table, copied, column, "That copies the subject. Give each copy its own ID")


def _check_no_unit(table: Table, column: str) -> None:
    """Refuse a header such as "RATE (mg/min)", whose unit need not be that of TIME and AMT."""
    stem = re.fullmatch(rf"(?i)(.+?)(\s*[(\[].*[)\]]|([_ ./-]({_UNIT}))+)", column)
    item = _ITEM_OF.get(name_key(stem[1])) if stem else None
    if item not in (None, "DV", "DVID") and table.find(item) is None:
        raise ValueError(
            f"Column {column!r} of {table.name} looks like {item}. If it is, in the units of TIME "
            f"and AMT, pass {rename_hint(column, item)}. {if_covariate(column)}."
        )
