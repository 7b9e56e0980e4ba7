"""Merging the rows of a repeated pair into one."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._tables import name_key
from ._notes import examples
from ._signs import SIGNED_COLUMNS

_P_VALUES = {"p", "pval", "pvalue", "padj", "adjpval", "qval", "qvalue", "fdr"}


class MergedRows(NamedTuple):
    """One row for each distinct pair, in the order of first appearance."""

    first: np.ndarray
    repeats: np.ndarray
    annotations: pd.DataFrame
    conflicts: np.ndarray
    notes: list[str]


def pair_keys(source: np.ndarray, target: np.ndarray, directed: bool) -> np.ndarray:
    """A number for each pair, which both orders share unless it is directed."""
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    return source.astype(np.int64) << 32 | target


def merge_rows(keys: np.ndarray, annotations: pd.DataFrame) -> MergedRows:
    """Merge the rows that share a key.

    `first` and `repeats` are positions of rows, and `conflicts` those of the first rows of
    pairs listed with opposite signs.
    """
    # Sorting is several times faster than grouping, and most tables repeat nothing.
    if np.diff(np.sort(keys)).all():
        none = np.arange(0)
        return MergedRows(np.arange(len(keys)), none, annotations.reset_index(drop=True), none, [])
    group, _ = pd.factorize(keys)  # Numbered in the order of first appearance.
    is_first = np.diff(np.maximum.accumulate(group), prepend=-1) > 0
    first, repeats = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    annotations = annotations.reset_index(drop=True)
    merged = annotations.iloc[first].reset_index(drop=True)
    rules: dict[str, list[str]] = {}
    conflicted = np.zeros(len(first), bool)
    for name, column in annotations.items():
        differing = _differing(column, repeats, first[group[repeats]])
        if not len(differing):
            continue
        rows = np.isin(group, group[differing], kind="table")
        rule, values, conflicts = _combine(name, column[rows].reset_index(drop=True), group[rows])
        merged[name] = pd.concat([merged[name].drop(values.index), values]).sort_index()
        conflicted[conflicts] = True
        rules.setdefault(rule, []).append(name)
    kept = "; ".join(f"{rule} for {examples(names)}" for rule, names in rules.items())
    notes = [f"Where merged rows differed, kept {kept}."] if rules else []
    return MergedRows(first, repeats, merged, first[conflicted], notes)


def _differing(column: pd.Series, repeats: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """The repeated rows whose value is not that of their pair's first row."""
    column = column.map(str, na_action="ignore") if column.dtype == object else column
    later, earlier = column.array.take(repeats), column.array.take(firsts)
    same = pd.array(later == earlier, "boolean").to_numpy(bool, na_value=False)
    return repeats[~(same | (later.isna() & earlier.isna()))]


def _combine(name: str, column: pd.Series, group: np.ndarray) -> tuple[str, pd.Series, Any]:
    """The rule for a column, each group's value under it, and the groups with opposite signs."""
    if column.dtype == object:
        column = column.convert_dtypes(convert_string=False)
    grouped = column.groupby(group)
    if column.dtype.kind == "b":
        return "true if any was true", grouped.any(), []
    if column.dtype.kind not in "iuf":
        return "every distinct value, joined by '|',", _joined(column, group), []
    low, high = grouped.min(), grouped.max()
    if name_key(name) in _P_VALUES:
        return "the smallest value", low, []
    if name_key(name) not in SIGNED_COLUMNS:
        return "the largest value", high, []
    opposite = ((low < 0) & (high > 0)).fillna(False)
    strongest = high.mask((low < 0).fillna(False), low).mask(opposite, 0)
    return "the strongest value, or 0 if signs were opposite,", strongest, low.index[opposite]


def _joined(column: pd.Series, group: np.ndarray) -> pd.Series:
    codes, words = pd.factorize(column.astype(str).where(column.notna(), ""))
    is_new = ~pd.Index(pair_keys(group, codes, directed=True)).duplicated()
    rows = np.flatnonzero(is_new & (words != "")[codes])
    rows = rows[np.argsort(group[rows], kind="stable")]
    groups = np.flatnonzero(np.bincount(group))
    bounds = np.append(np.searchsorted(group[rows], groups), len(rows))
    values = pa.array(words.tolist(), pa.large_string()).take(codes[rows])
    lists = pa.LargeListArray.from_arrays(bounds, values)
    return pc.binary_join(lists, pa.scalar("|", values.type)).to_pandas().set_axis(groups)
