"""What an empty cell of a covariate stands for."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..._tables import Table, name_key
from .._tracing import known_names
from ._cells import refuse

_RULES = ("previous", "zero")
# Measurements that cannot be 0, so that an empty cell can only mean "as before".
_NEVER_ZERO = re.compile(
    "(body)?(wt|wgt|weight)|bw|bwt|tbw|ibw|lbw|lbm|ffm|ht|hgt|height|bmi|bsa|age|pma"
    "|crcl|clcr|e?gfr|scr|creat(inine)?|alb(umin)?"
)


def rules_by_column(table: Table, empty: str | Mapping[str, str] | None) -> dict[str, str]:
    """The argument `empty`, under the table's own column names."""
    if empty is None:
        return {}
    rules = empty if isinstance(empty, Mapping) else dict.fromkeys(table.columns, empty)
    by_column = {}
    for name, rule in rules.items():
        if rule not in _RULES:
            raise ValueError(f"`empty` holds {rule!r}. Use 'previous' or 'zero'.")
        if (column := table.find(name)) is None:
            raise ValueError(
                f"`empty` names {name!r}, which {table.name} lacks. "
                f"{known_names(name, table.columns)}"
            )
        by_column[column] = rule
    return by_column


def filled(
    table: Table,
    column: str,
    subjects: pd.Series,
    needed: np.ndarray,
    rule: str | None,
    never_zero: bool = False,
) -> np.ndarray:
    """A column with a finite value in every `needed` row.

    NONMEM reads an empty cell as 0 and Monolix as the value before. Without a rule the error
    asks, unless the two agree or the column is `never_zero` or a measurement such as weight.
    """
    values = table.numbers(column)
    refuse(table, needed & np.isinf(values), column, "It must be finite")
    gaps = np.isnan(values)
    if rule == "zero" or not gaps.any():
        return np.where(gaps, 0.0, values)
    carried = pd.Series(values).groupby(subjects).ffill().to_numpy()
    expectation = (
        f"The subject has no earlier value. Fill it in, or pass empty={{{column!r}: 'zero'}} to "
        "read_events if empty means 0"
    )
    refuse(table, needed & np.isnan(carried), column, expectation)
    if rule is None and not (never_zero or _is_measurement(column, values[~gaps])):
        expectation = (
            "That may mean 0 or the value before, as in NONMEM or in Monolix. Pass "
            f"empty={{{column!r}: 'zero'}} or empty={{{column!r}: 'previous'}} to read_events"
        )
        refuse(table, needed & gaps & (carried != 0), column, expectation)
    return carried


def _is_measurement(column: str, values: np.ndarray) -> bool:
    """Whether both the name and the values are those of a positive quantity, and not of codes."""
    codes = (values <= 0).any() or ((values == 1).any() and (values % 1 == 0).all())
    return bool(_NEVER_ZERO.fullmatch(name_key(column))) and not codes
