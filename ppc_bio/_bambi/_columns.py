"""The columns of a Bambi model's data as annotations, for `by=` and `where=`."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from .._contract import SAMPLE_DIMS
from .._messages import first_few
from .._recording import record_annotation
from ..blocks._block import as_text
from ._specification import BambiModel, formula_columns, label

ROW_DIM = "__obs__"
# Of a wider table, only the first columns and those that a formula or a check names are kept.
MOST_COLUMNS = 100


def record_columns(
    spec: BambiModel, rows: np.ndarray, checks: Iterable[Any], built: pm.Model
) -> None:
    """Label the rows, and each grouping factor by the columns that are constant in its groups."""
    components = spec.conditional_parameters.values()
    named = formula_columns(spec)
    for check in checks:
        named |= {*check.by_keys, *(check.where or ()), *(check.allow or ())}
        _refuse_ordered_slices(spec.data, check.where or {})
    groups = {
        built.named_vars_to_dims[label(term)][0]: np.asarray(term.group_index).ravel()
        for component in components
        for term in component.group_specific_terms.values()
    }
    for position, name in enumerate(spec.data.columns):
        if (position >= MOST_COLUMNS and name not in named) or not _is_name(name):
            continue
        values = _labels(spec.data.iloc[rows, position])
        record_annotation(ROW_DIM, name, values)
        codes = pd.factorize(values)[0]
        for dim, group in groups.items():
            _, first = np.unique(group, return_index=True)
            if len(first) == len(built.coords[dim]) and (codes[first][group] == codes).all():
                record_annotation(dim, name, values[first])


def _refuse_ordered_slices(data: pd.DataFrame, where: Mapping[str, Any]) -> None:
    """A slice of labels follows the rows or the numbers, and not the order of the categories."""
    for name, dtype in data.dtypes.items():
        if isinstance(where.get(name), slice) and getattr(dtype, "ordered", False):
            levels = dtype.categories
            if not (levels.dtype.kind in "iufM" and levels.is_monotonic_increasing):
                raise ValueError(
                    f"where= has a slice along the ordered column {name!r}. Give a list of its "
                    f"levels, from {first_few(map(repr, levels), 12)}."
                )


def _is_name(name: object) -> bool:
    """Whether PyMC, a netCDF file and the records of blocks all allow it."""
    if not isinstance(name, str) or name in ("", "levels", *SAMPLE_DIMS):
        return False
    return name == name.strip(" :") and not {"/", "@"}.intersection(name)


def _labels(column: pd.Series) -> np.ndarray:
    """Numbers, truth values and dates stay what they are, and all else becomes text."""
    if column.dtype == np.float32:
        # Widening the bits would turn the label 0.1 into 0.10000000149.
        return column.to_numpy().astype(str).astype(float)
    values = column.astype(object).infer_objects()
    if values.hasnans and pd.api.types.infer_dtype(values) in ("integer", "floating"):
        return values.to_numpy(float, na_value=np.nan)
    array = values.to_numpy()
    return array if array.dtype.kind in "biufM" else as_text(values.tolist())
