"""The annotations of candidates, and the groups of them whose inclusion is summarised."""

import re

import numpy as np
import pandas as pd

from ...knowledge import CrossLayer, Network
from .._block import as_text

type Candidates = Network | CrossLayer

MAX_GROUPS = 12
_QUANTILE_GROUPS = 4


def annotation_columns(candidates: Candidates) -> dict[str, pd.Series]:
    """The columns worth selecting by: numbers, and anything with few levels."""
    columns = {}
    for title, column in candidates.edges.drop(columns=["source", "target"]).items():
        # The label goes into a variable's name, where netCDF and PyMC reserve these.
        label = re.sub("[/:@]", "_", str(title))
        if pd.api.types.is_numeric_dtype(column) and column.notna().all():
            columns[label] = column
        elif has_few_levels(column):
            columns[label] = column.astype(str).fillna("missing")
    return columns


def column_groups(label: str, column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A group per value, or per quartile where a numeric column has many, and one for no value."""
    if has_few_levels(column) or not pd.api.types.is_numeric_dtype(column):
        codes, values = pd.factorize(column, sort=True)
        labels = [f"{label}={value}" for value in _distinct_text(values)]
    else:
        codes, _ = pd.factorize(pd.qcut(column, _QUANTILE_GROUPS, False, duplicates="drop"), True)
        ranges = column[codes >= 0].groupby(codes[codes >= 0]).agg(["min", "max"]).to_numpy()
        ends = np.reshape(_distinct_text(ranges.ravel()), ranges.shape)
        labels = [f"{label} {low} to {high}" for low, high in ends]
    if (codes < 0).any():
        codes, labels = np.where(codes < 0, len(labels), codes), [*labels, f"no {label}"]
    return codes, as_text(labels)


def annotation_groups(candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """Groups by the annotation that has the fewest levels, if any varies."""
    columns = annotation_columns(candidates)
    varying = {label: n for label, column in columns.items() if (n := column.nunique()) > 1}
    if varying:
        label = min(varying, key=varying.__getitem__)
        return column_groups(label, columns[label])
    size = len(candidates.source_index)
    return np.zeros(size, int), as_text(["listed"] if size else [])


def has_few_levels(column: pd.Series) -> bool:
    try:
        return all(part.nunique() <= MAX_GROUPS for part in (column.head(1000), column))
    except TypeError:  # Cells that hold lists have no levels.
        return False


def _distinct_text(values: np.ndarray) -> list[str]:
    short = [f"{value:.4g}" if isinstance(value, float) else str(value) for value in values]
    return short if len(set(short)) == len(set(values)) else [str(value) for value in values]
