"""Ops that work along axes: sums, extremes, running totals and sorting."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from pytensor.tensor.elemwise import CAReduce
from pytensor.tensor.extra_ops import CumOp, SearchsortedOp
from pytensor.tensor.math import All, Argmax, Max, Min, Prod, Sum
from pytensor.tensor.math import Any as AnyOf
from pytensor.tensor.sort import ArgSortOp, SortOp

from .._call import OpCall, Unbatchable, batch_rule
from .._values import Value, blank, has_nan, without_nan
from .integers import magnitude, without_overflow

_UFUNCS: dict[type, np.ufunc] = {
    Sum: np.add,
    Prod: np.multiply,
    Max: np.maximum,
    Min: np.minimum,
    All: np.logical_and,
    AnyOf: np.logical_or,
}
# NumPy pays for each row of a reduction, so short rows are combined column by column.
_SHORT_ROW = 8


def _axes(axis: int | Sequence[int] | None, array: np.ndarray) -> tuple[int, ...]:
    """The axes of one draw, as axes of the batch."""
    if axis is None:
        return tuple(range(1, array.ndim))
    return tuple(int(each) % (array.ndim - 1) + 1 for each in np.atleast_1d(axis))


def _reduce(ufunc: np.ufunc, x: np.ndarray, axes: tuple[int, ...], **options: Any) -> np.ndarray:
    if axes == (x.ndim - 1,) and 1 < x.shape[-1] <= _SHORT_ROW and x.dtype == np.float64:
        return reduce(ufunc, np.moveaxis(x, -1, 0))
    return ufunc.reduce(x, axis=axes, **options)


@batch_rule.register(CAReduce)
def _reduction(op: CAReduce, call: OpCall) -> list[Value]:
    ufunc = _UFUNCS.get(type(op)) or getattr(op, "ufunc", None)
    if ufunc is None or ufunc.types == ["OO->O"]:
        raise Unbatchable
    [x] = call.inputs
    axes = _axes(op.axis, x)
    if call.dtype == "bool":
        neutral = ufunc in (np.logical_and, np.minimum, np.bitwise_and)
        x, missing = without_nan(x, "bool", neutral)
        result = _reduce(ufunc, x, axes)
        if missing is not None:
            result = blank(result, missing.any(axis=axes) & (result == neutral))
        return [result]
    if ufunc in (np.maximum, np.minimum):
        options = {"initial": op.initial_value(call.dtype)} if getattr(op, "initial", 0) else {}
        return [_reduce(ufunc, x, axes, **options)]
    dtype = np.result_type(x.dtype, op.acc_dtype or call.dtype)
    result = _reduce(ufunc, x, axes, dtype=dtype)
    if _may_overflow(ufunc, x, call):
        return [without_overflow(result, ufunc.reduce(x, axis=axes, dtype=float), call)]
    return [result]


def _may_overflow(ufunc: np.ufunc, x: np.ndarray, call: OpCall) -> bool:
    if not call.dtype.startswith(("int", "uint")) or ufunc not in (np.add, np.multiply):
        return False
    if ufunc is np.multiply:
        return x.dtype != bool
    return not magnitude(x) * x[0].size < np.iinfo(call.dtype).max


@batch_rule.register(CumOp)
def _running(op: CumOp, call: OpCall) -> list[Value]:
    [x] = call.inputs
    [axis] = _axes(op.axis, x)
    ufunc = np.add if op.mode == "add" else np.multiply
    result = ufunc.accumulate(x, axis=axis)
    if _may_overflow(ufunc, x, call):
        return [without_overflow(result, ufunc.accumulate(x, axis=axis, dtype=float), call)]
    return [result]


@batch_rule.register(Argmax)
def _argmax(op: Argmax, call: OpCall) -> list[Value]:
    [x] = call.inputs
    axes = _axes(op.axis, x)
    x = np.moveaxis(x, axes, range(-len(axes), 0))
    rows = x.reshape(*x.shape[: x.ndim - len(axes)], -1)
    result = rows.argmax(axis=-1)
    return [blank(result, np.isnan(rows).any(axis=-1)) if has_nan(rows) else result]


@batch_rule.register(SortOp | ArgSortOp)
def _sort(op: SortOp | ArgSortOp, call: OpCall) -> list[Value]:
    [x] = call.inputs
    [axis] = _axes(op.axis, x)
    result = (np.sort if isinstance(op, SortOp) else np.argsort)(x, axis=axis, kind=op.kind)
    return [blank(result, np.isnan(x).any(axis=axis, keepdims=True)) if has_nan(x) else result]


@batch_rule.register(SearchsortedOp)
def _searchsorted(op: SearchsortedOp, call: OpCall) -> list[Value]:
    grid, values, *sorter = call.inputs
    result = np.searchsorted(call.fixed(grid), values, op.side, *map(call.fixed, sorter))
    return [blank(np.asarray(result), np.isnan(values))]
