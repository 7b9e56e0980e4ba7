"""Dates and clock times as hours since each subject's first row."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._tables import Table
from ._cells import distinct_cells, holds, if_covariate, numbers, refuse, rename_hint

DATE_ORDERS = {"DATE": "mdy", "DAT1": "dmy", "DAT2": "ymd", "DAT3": "ydm"}
_PARTS = {"d": "day", "m": "month", "y": "year"}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(?i)^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?$"
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_COMMON_YEAR, _LEAP_YEAR = 2001, 2004
_FIRST_OF_1900S = 51  # Of years written with two digits.


def read_times(table: Table, subjects: np.ndarray) -> np.ndarray:
    """TIME as written or, where there are dates or clock times, hours from the subject's start."""
    dates = [column for name in DATE_ORDERS if (column := table.find(name))]
    if len(dates) > 1:
        raise ValueError(f"{table.name} has the dates {' and '.join(dates)}. Keep one of them.")
    column = table.find("TIME") or "TIME"
    if holds(table, column, rf"^{_ISO_DATE}"):
        table, dates = _split_timestamps(table, column), ["DAT2"]
    time, on_clock = hours(table, "TIME"), holds(table, column, ":")
    refuse(table, np.isnan(time), "TIME", "Every row needs a time")
    if dates and (on_clock or _is_time_of_day(table, dates[0], time, subjects)):
        time = 24 * _days(table, dates[0], subjects) + time
    elif on_clock:
        _check_no_other_date(table, subjects)
    else:
        return time
    return _since_first(time, subjects)


def hours(table: Table, item: str) -> np.ndarray:
    """An item's numbers, among which hh:mm and hh:mm:ss count as hours."""
    column = table.find(item)
    if column is None or not holds(table, column, ":"):
        return numbers(table, item)
    codes, texts = distinct_cells(table, column)
    parts = texts.str.extract(_CLOCK)
    hour, minute, second = (parts[at].astype(float) for at in range(3))
    half = parts[3].map({"a": 0, "A": 0, "p": 12, "P": 12}).astype(float)
    hour = hour.where(half.isna(), (hour % 12 + half).where(hour <= 12))
    clock = (hour + minute / 60 + second.fillna(0) / 3600).to_numpy()[codes]
    plain = ~texts.str.contains(":").to_numpy(bool)[codes]
    refuse(table, ~plain & np.isnan(clock), item, "Write a clock time as hh:mm or hh:mm:ss")
    clock[plain] = numbers(table.take(plain), item)
    return clock


def _since_first(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    return values - pd.Series(values).groupby(subjects).transform("first").to_numpy()


def _changes(table: Table, column: str, subjects: np.ndarray) -> np.ndarray:
    """The rows with a value other than their subject's first."""
    codes, texts = distinct_cells(table, column)
    return (
        np.abs(_since_first(np.where(texts.to_numpy()[codes] == "", np.nan, codes), subjects)) > 0
    )


def _split_timestamps(table: Table, column: str) -> Table:
    """A table of dates and times of day, from a TIME that holds both."""
    parts = pd.Series(table.text(column)).str.extract(rf"^({_ISO_DATE})(?:[ T]([\d:.]+)Z?)?$")
    expected = "Write every time as yyyy-mm-dd hh:mm, without a time zone"
    refuse(table, parts[0].isna(), "TIME", expected)
    cells = pa.table({"DAT2": parts[0].tolist(), column: parts[1].fillna("0:00").tolist()})
    return replace(table, cells=cells)


def _is_time_of_day(table: Table, dates: str, time: np.ndarray, subjects: np.ndarray) -> bool:
    """Whether plain numbers in TIME are hours of the day. If they count from the start, ask."""
    from_zero = not (time - _since_first(time, subjects)).any() and not table.is_numeric(dates)
    if not from_zero and ((time >= 0) & (time < 24)).all():
        return True
    expectation = (
        "Beside a date TIME is the time of day, but here it seems to count from the start. If it "
        f"does, pass {rename_hint(dates, 'DROP')}; otherwise write it as hh:mm"
    )
    refuse(table, _changes(table, dates, subjects), dates, expectation)
    return False


def _check_no_other_date(table: Table, subjects: np.ndarray) -> None:
    for column in table.columns:
        if re.search("(?i)day|date", column):
            expectation = (
                "TIME is a clock time, so it needs the day. If this column holds it, pass "
                f"{rename_hint(column, 'DATE')}. {if_covariate(column)}"
            )
            refuse(table, _changes(table, column, subjects), column, expectation)


def _days(table: Table, column: str, subjects: np.ndarray) -> np.ndarray:
    """The days since each subject's first row, or an error if the dates are ambiguous."""
    codes, texts = distinct_cells(table, column)
    order = DATE_ORDERS[next(name for name in DATE_ORDERS if table.find(name) == column)]

    def read(order: str, year: int = _COMMON_YEAR) -> np.ndarray:
        return np.array([_day_number(text, order, year) for text in texts])[codes]

    written = "/".join(_PARTS[part] for part in order)
    expected = (
        f"Expected a day's number or a date as {written}. The column's name gives the order: "
        f"DATE month first, DAT1 day first, DAT2 year first, as in {rename_hint(column, 'DAT1')}"
    )
    refuse(table, np.isnan(read(order)), column, expected)
    parts = texts.str.count(r"\b\d+\b").where(~texts.str.fullmatch(r"-?\d+(\.0)?"), 1).to_numpy()
    refuse(table, parts[codes] != parts[codes[0]], column, "Write every date in the same way")
    days = _since_first(read(order), subjects)
    leap = _since_first(read(order, _LEAP_YEAR), subjects) != days
    refuse(table, leap, column, "The days since February depend on the year. Add it")
    # Only NONMEM's own label, with its own separators, is sure to put the month first.
    if order == "mdy" and (column != "DATE" or texts.str.contains(".", regex=False).any()):
        day_first = _since_first(read("dmy"), subjects)
        if not np.isnan(day_first).any():
            expectation = (
                f"For day/month pass {rename_hint(column, 'DAT1')}, and for month/day write "
                "the dates with '/' under the name DATE"
            )
            refuse(table, day_first != days, column, expectation)
    return days


def _day_number(text: str, order: str, usual_year: int) -> float:
    """A date as a count of days, or NaN. Five digits at most are a count already."""
    text = text.removesuffix(".0").removesuffix(" 00:00:00")
    if re.fullmatch(r"-?\d{1,5}", text):
        return int(text)
    named = re.fullmatch(r"(\d\d?)[- ]?([a-z]{3})[a-z]*[- ]?(\d\d|\d{4})", text.lower())
    if named and named[2] in _MONTHS:
        text, order = f"{named[1]}/{_MONTHS.index(named[2]) + 1}/{named[3]}", "dmy"
    found = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text) or re.fullmatch(
        r"(\d{1,4})[-/.](\d\d?)(?:[-/.](\d{1,4}))?", text
    )
    if not found:
        return np.nan
    if found[3] is None:
        order = order.replace("y", "")
    elif len(found[1]) == 4 and order[0] != "y":
        order = "ymd"
    parts = dict(zip(order, (int(part) for part in found.groups() if part), strict=True))
    year = parts.get("y", usual_year)
    if year < 100:
        year += 1900 if year >= _FIRST_OF_1900S else 2000
    with suppress(ValueError):
        return date(year, parts["m"], parts["d"]).toordinal()
    return np.nan
