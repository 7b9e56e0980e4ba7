"""Arrays whose elements are known only to lie between two bounds.

They follow a user's function through NumPy, to show what holds whatever a failed value was. An
operation without a rule here raises a TypeError.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

type Ends = tuple[np.ndarray, np.ndarray]

# The direction in which the result moves with each argument.
_MONOTONE: dict[np.ufunc, tuple[int, ...]] = {
    **dict.fromkeys([np.exp, np.expm1, np.log, np.log1p, np.log2, np.log10, np.sqrt], (1,)),
    **dict.fromkeys([np.add, np.maximum, np.minimum], (1, 1)),
    **dict.fromkeys([np.subtract, np.greater, np.greater_equal], (1, -1)),
    **dict.fromkeys([np.less, np.less_equal], (-1, 1)),
    np.negative: (-1,),
}
_MONOTONE_IN_BOOLEANS: dict[np.ufunc, tuple[int, ...]] = {
    **dict.fromkeys([np.bitwise_and, np.bitwise_or, np.logical_and, np.logical_or], (1, 1)),
    **dict.fromkeys([np.invert, np.logical_not], (-1,)),
}
# Functions that only move the elements of their first argument, or never fall as one rises.
_RISING = {
    *(np.transpose, np.reshape, np.broadcast_to, np.moveaxis, np.expand_dims, np.squeeze),
    *(np.concatenate, np.stack, np.take, np.pad, np.roll, np.flip),
    *(np.sum, np.mean, np.max, np.min, np.median, np.cumsum),
    *(np.nansum, np.nanmean, np.nanmax, np.nanmin, np.nanmedian, np.nancumsum),
}
_OF_THE_FORM = {np.zeros_like, np.ones_like, np.full_like, np.shape, np.ndim}


class Intervals(NDArrayOperatorsMixin):
    """Each element lies from `low` to `high`. Both are NaN where it is certainly NaN."""

    def __init__(self, low: Any, high: Any) -> None:
        low, high = np.broadcast_arrays(low, high)
        self.low, self.high = low, high
        self.shape, self.ndim, self.size, self.dtype = low.shape, low.ndim, low.size, low.dtype

    @classmethod
    def around(cls, values: np.ndarray, share: np.ndarray | float = 0) -> "Intervals":
        """The values give or take a share of themselves, with any number for each NaN."""
        if values.dtype.kind != "f":
            values = values if values.dtype == bool else values.astype(float)
            return cls(values, values)
        failed = np.isnan(values)
        low, high = np.sort([values * (1 - share), values * (1 + share)], axis=0)
        return cls(np.where(failed, -np.inf, low), np.where(failed, np.inf, high))

    @property
    def open(self) -> np.ndarray:
        return self.low < self.high

    # xarray takes a type for an array only if it has these two.
    @property
    def real(self) -> "Intervals":
        return self

    @property
    def imag(self) -> np.ndarray:
        return np.zeros_like(self.low)

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("Intervals are no plain array.")

    def __bool__(self) -> bool:
        raise TypeError("Intervals are neither true nor false.")

    def __getitem__(self, key: Any) -> "Intervals":
        return Intervals(self.low[key], self.high[key])

    def transpose(self, *axes: Any) -> "Intervals":
        return Intervals(self.low.transpose(*axes), self.high.transpose(*axes))

    def astype(self, dtype: Any, **_: Any) -> "Intervals":
        if self.dtype == bool or np.dtype(dtype).kind == "f":
            return Intervals(self.low.astype(dtype), self.high.astype(dtype))
        _require_no_finite_width([_ends(self)])
        return _exact_or_anything(self.low.astype(dtype), self.open)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1 or ufunc.signature:
            return NotImplemented
        ends = [_ends(each) for each in inputs]
        booleans = all(low.dtype == bool for low, _ in ends)
        directions = _MONOTONE.get(ufunc) or (booleans and _MONOTONE_IN_BOOLEANS.get(ufunc))
        opened = np.any(np.broadcast_arrays(*(low < high for low, high in ends)), axis=0)
        skipped = np.any(np.broadcast_arrays(*(np.isnan(low) for low, _ in ends)), axis=0)
        if directions:
            lows, highs = zip(*(e[::d] for e, d in zip(ends, directions, strict=True)), strict=True)
            low, high = ufunc(*lows), ufunc(*highs)
        elif ufunc in (np.multiply, np.divide):
            corners = [ufunc(a, b) for a in ends[0] for b in ends[1]]
            low, high = np.min(corners, axis=0), np.max(corners, axis=0)
            if ufunc is np.divide:
                least, most = ends[1]
                low = np.where((least < most) & (least <= 0) & (most >= 0), np.nan, low)
        elif ufunc is np.absolute:
            nearest, sizes = np.clip(0, *ends[0]), np.abs(ends[0])
            low, high = np.abs(nearest), sizes.max(axis=0)
        elif ufunc is np.isnan:
            # A failed value stands for a number, so a reduction must not skip it.
            low = high = np.isnan(ends[0][0])
        else:
            _require_no_finite_width(ends)
            return _exact_or_anything(ufunc(*(low for low, _ in ends)), opened)
        return _widened(low, high, opened & ~skipped)

    def __array_function__(
        self, function: Callable, _: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
    ) -> Any:
        first, *rest = arguments
        if function is np.result_type:
            return function(*(x.dtype if isinstance(x, Intervals) else x for x in arguments))
        if function is np.where:
            return _chosen(*map(_ends, arguments))
        if function in _OF_THE_FORM:
            return function(first.low, *rest, **options)
        if function in (np.any, np.all):
            first = first.astype(bool)
        elif function not in _RISING:
            return NotImplemented
        listed = isinstance(first, list | tuple)
        ends = zip(*map(_ends, first), strict=True) if listed else _ends(first)
        low, high = (function(end, *rest, **options) for end in ends)
        return _widened(low, high, np.isnan(low) != np.isnan(high))


def _ends(value: Any) -> Ends:
    return (value.low, value.high) if isinstance(value, Intervals) else (np.asarray(value),) * 2


def _widened(low: np.ndarray, high: np.ndarray, opened: np.ndarray) -> Intervals:
    """An end that is NaN because of an `opened` input, as in inf - inf, bounds nothing."""
    if low.dtype.kind != "f":
        return Intervals(low, high)
    lost = opened & (np.isnan(low) | np.isnan(high))
    return Intervals(np.where(lost, -np.inf, low), np.where(lost, np.inf, high))


def _require_no_finite_width(ends: list[Ends]) -> None:
    """Without a rule, a small error would turn into no knowledge at all."""
    if any(a.dtype.kind == "f" and ((a < b) & np.isfinite(b - a)).any() for a, b in ends):
        raise TypeError("Intervals have no rule for this operation.")


def _exact_or_anything(values: np.ndarray, opened: np.ndarray) -> Intervals:
    if values.dtype == bool:
        return Intervals(values & ~opened, values | opened)
    return Intervals(np.where(opened, -np.inf, values), np.where(opened, np.inf, values))


def _chosen(condition: Ends, first: Ends, second: Ends) -> Intervals:
    """`np.where`: either branch, where the condition is open."""
    opened, taken = condition[0] < condition[1], condition[0].astype(bool)
    low, high = (
        np.where(opened, either(a, b), np.where(taken, a, b))
        for either, a, b in zip((np.minimum, np.maximum), first, second, strict=True)
    )
    if (opened & np.isnan(low)).any():
        raise TypeError("An element cannot be both a number and left out.")
    return Intervals(low, high)
