"""Read an event table, and refuse any row whose meaning is in doubt."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..._provenance import records_reading
from ..._tables import Table
from .._dose import MAX_DOSES
from .._rows import TIME_ROUND_OFF
from ._cells import if_covariate, is_set, numbers, refuse, rename_hint
from ._clock import hours, read_times
from ._compartments import read_compartments
from ._covariates import rules_by_column
from ._open import open_events
from ._table import (
    DOSE_CODES,
    DURATION_NAMES,
    ITEMS,
    MODELLED_DURATION,
    MODELLED_RATE,
    OTHER,
    RESET_CODES,
    EventTable,
)

# What rxode2 means by the codes that other tools use differently.
_FOREIGN_CODES = {5: "replaces an amount", 6: "multiplies an amount", 7: "is a phantom dose"}
# A duration written beside a rate is often rounded.
_DURATION_ROUNDING = 0.05


@records_reading
def read_events(
    path: str | os.PathLike | pd.DataFrame,
    compartments: Sequence[str] | Mapping | None = None,
    columns: Sequence[str] | Mapping[str, str] | None = None,
    *,
    empty: str | Mapping[str, str] | None = None,
    comment: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> EventTable:
    """Read a NONMEM-style table of doses and observations, to pass to `ODE` as `doses`.

    The columns ID, TIME, EVID, AMT, CMT, RATE, ADDL, II, SS, MDV and DATE mean what they do in
    NONMEM, in any letter case, and DUR or TINF is an infusion's duration. The equations can read
    every other column through `p`.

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
    empty : {"previous", "zero"}, optional
        What an empty cell of a covariate means, for all columns or in a dict by column. By
        default it is an error, except in a body measurement such as WT, which cannot be 0.
    comment
        Rows that start with this text are skipped, like those that start with "#". By default a
        row that looks commented out is an error, and with "" it is data.
    encoding, decimal, sheet
        The text encoding, decimal mark and workbook sheet, where the file leaves them in doubt.

    Returns
    -------
    EventTable
        With `subjects`, `observations`, `baseline(column)`, `scaled(factor)` and each column by
        `events[name]`.

    Examples
    --------
    >>> import pandas as pd, ppc_bio as ppc
    >>> rows = {"ID": [1, 1, 2, 2], "TIME": [0, 4, 0, 6], "AMT": [100, 0, 50, 0], "WT": 70}
    >>> ppc.read_events(pd.DataFrame(rows), compartments=["depot", "central"])
    <EventTable: 4 rows, 2 subjects, 2 dose rows; other columns: WT>
    """
    if isinstance(compartments, str) or isinstance(columns, str):
        raise TypeError("`compartments` and `columns` take a list of names, not one string.")
    table = open_events(path, columns, comment, encoding=encoding, decimal=decimal, sheet=sheet)
    subjects = _identifiers(table)
    items = pd.DataFrame({"ID": subjects, "TIME": read_times(table, subjects)})
    for item in ("AMT", "RATE", "ADDL", "II", "SS", "EVID"):
        items[item] = hours(table, item) if item == "II" else numbers(table, item)
    items["EVID"] = _event_codes(table, items)
    is_dose = items["EVID"].isin(DOSE_CODES)
    no_amount = is_dose & items["AMT"].isna() & ~(items["SS"] > 0)
    refuse(table, no_amount, "AMT", "A dose needs an amount")

    dose_items = ["AMT", "RATE", "ADDL", "II", "SS"]
    items[dose_items] = items[dose_items].where(is_dose, axis=0).fillna(0.0)
    _check_doses(table, items)
    _check_order(table, items)
    items["CMT"], switches = read_compartments(table, items["EVID"].to_numpy(), compartments)
    items = items.astype({"ADDL": int, "SS": int})[list(ITEMS)]
    return EventTable(
        items["ID"].drop_duplicates().tolist(),
        items,
        table,
        _durations(table, items),
        switches,
        rules_by_column(table, empty),
    )


def _identifiers(table: Table) -> np.ndarray:
    """IDs as whole numbers where all are such, and otherwise as written."""
    cells = table.checked_strings(table.find("ID") or "ID").dictionary_encode().combine_chunks()
    codes, texts = cells.indices.to_numpy(), cells.dictionary.to_pandas()
    refuse(table, texts.isin(["", "."]).to_numpy()[codes], "ID", "Every row needs its subject's ID")
    summary = texts.str.fullmatch(r"(?i)(grand |sub)?total|sum|mean|average").to_numpy(bool)
    refuse(table, summary[codes], "ID", "That looks like a summary row: remove it")
    if texts.str.fullmatch(r"(0|-?[1-9][0-9]{0,17})([.,]0{0,2}|\.0{4,})?").all():
        return texts.str.replace(r"[.,]0*$", "", regex=True).astype(np.int64).to_numpy()[codes]
    return texts.to_numpy(object)[codes]


def _event_codes(table: Table, items: pd.DataFrame) -> pd.Series:
    refuse(table, items["AMT"] < 0, "AMT", "A dose cannot be negative")
    constant_infusion = (items["SS"] > 0) & (items["RATE"].fillna(0) != 0)
    missing = table.find("MDV")
    no_dose = OTHER * is_set(table, missing) if missing else 0
    implied = np.where((items["AMT"] > 0) | constant_infusion, 1.0, no_dose)
    codes = items["EVID"].fillna(pd.Series(implied))
    for code, meaning in _FOREIGN_CODES.items():
        expected = f"In rxode2 that {meaning}, but tools disagree. Use `assignments` of the ODE"
        refuse(table, codes == code, "EVID", expected)
    expected = "Use 0 (observation), 1 (dose), 2 (other), 3 (reset) or 4 (reset and dose)"
    refuse(table, ~codes.isin(range(5)), "EVID", expected)
    stray = (items["AMT"] > 0) & ~codes.isin(DOSE_CODES)
    refuse(table, stray, "AMT", "Its EVID is not that of a dose: set EVID to 1, or clear AMT")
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
            (interval > 0) & (table.find("ADDL", "SS") is None),
            "II",
            "Without ADDL or SS the dose is given once. Name the column that repeats it, as in "
            "columns={'its name': 'ADDL'}, or pass columns={'II': 'DROP'}",
        ),
        (
            total > MAX_DOSES,
            "ADDL",
            f"That takes the subject past the limit of {MAX_DOSES:,} doses",
        ),
    ]:
        refuse(table, wrong, item, expectation)


def _durations(table: Table, items: pd.DataFrame) -> np.ndarray:
    """The duration of each dose that has one in place of a rate, and otherwise 0."""
    columns = [column for name in DURATION_NAMES if (column := table.find(name))]
    if len(columns) > 1:
        raise ValueError(
            f"{table.name} has the durations {' and '.join(columns)}. Keep that of infusions, and "
            f"rename the other, as in {rename_hint(columns[-1], 'OTHER')}."
        )
    if not columns:
        return np.zeros(len(table))
    column, is_dose = columns[0], items["EVID"].isin(DOSE_CODES)
    duration, rate = np.nan_to_num(numbers(table, column)), items["RATE"]
    refuse(table, is_dose & (duration < 0), column, "For a modelled duration, set RATE to -2")
    mismatch = abs(rate * duration - items["AMT"]) > _DURATION_ROUNDING * items["AMT"]
    refuse(
        table,
        (rate > 0) & (duration > 0) & (items["AMT"] > 0) & mismatch,
        column,
        f"That is not AMT / RATE. Clear one of the two. {if_covariate(column)}",
    )
    applies = is_dose & (rate == 0) & (duration > 0)
    # To NONMEM the column is a covariate, and this dose a bolus.
    like_covariate = (duration[~is_dose] > 0).any() or (rate == MODELLED_DURATION).any()
    if like_covariate and column != table.find("TINF"):
        expectation = (
            "Other rows use the column as a covariate, so this dose may be a bolus. If it is an "
            f"infusion, pass {rename_hint(column, 'TINF')}. {if_covariate(column)}"
        )
        refuse(table, applies, column, expectation)
    return np.where(applies, duration, 0.0)


def _check_order(table: Table, items: pd.DataFrame) -> None:
    time, subjects = items["TIME"], items["ID"]
    if not time.is_monotonic_increasing:
        expected = (
            "That ID has come before, which to NONMEM makes a new subject and to Monolix the same "
            "one. Give a new subject its own ID, or put each subject's rows together"
        )
        refuse(table, subjects.duplicated() & (subjects != subjects.shift()), "ID", expected)
    step = time.groupby(subjects).diff()
    backwards = (step < -TIME_ROUND_OFF * time.abs()) & ~items["EVID"].isin(RESET_CODES)
    expected = (
        "That is before the subject's previous row. Sort each subject's rows by time, give clock "
        "times a DATE, or restart time with a reset (EVID 3 or 4), which a new OCC does not imply"
    )
    refuse(table, backwards, "TIME", expected)
