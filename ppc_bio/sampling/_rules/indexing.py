"""Reading and writing by index, where the array, the indices or both vary between draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
    indices_from_subtensor,
)
from scipy import sparse

from .._call import OpCall, Reason, Unbatchable, batch_rule
from .._values import Fixed, Value, blank, leading, pad_after_draws, spread, without_nan
from .integers import magnitude, without_overflow

OUT_OF_RANGE = Reason("index out of range")
# More than any index can name.
_ELEMENTS = 2.0**36


@dataclass(frozen=True)
class _Selection:
    """An index into the batch.

    NumPy puts the axes of its array indices at `found`, and one draw alone would have them at
    `expected`. `unknown` marks, over those axes, where an index had failed or was out of range.
    """

    index: tuple[Any, ...]
    found: range = range(0)
    expected: range = range(0)
    unknown: Any = np.False_

    @property
    def plain_axis(self) -> int | None:
        """The axis, when the index is nothing but one fixed array along it."""
        used = [
            axis
            for axis, entry in enumerate(self.index)
            if not (isinstance(entry, slice) and entry == slice(None))
        ]
        return used[0] if len(used) == 1 and np.ndim(self.index[used[0]]) > 0 else None


def _entries(op: Any, call: OpCall, indices: list[Value]) -> list[Any]:
    """A slice or an integer value for each indexed axis."""
    entries: list[Any] = []
    declared = call.node.inputs[len(call.inputs) - len(indices) :]
    if any(
        each.type.dtype == "bool" and not isinstance(index, Fixed)
        for each, index in zip(declared, indices, strict=True)
    ):
        raise Unbatchable
    for entry in indices_from_subtensor(indices, op.idx_list):
        if isinstance(entry, slice):
            bounds = (entry.start, entry.stop, entry.step)
            entries.append(slice(*(None if b is None else int(call.fixed(b)) for b in bounds)))
        elif isinstance(entry, Fixed) and entry.value.dtype == bool:
            entries.extend(Fixed(positions) for positions in entry.value.nonzero())
        else:
            entries.append(entry)
    return entries


def _select(op: Any, call: OpCall, indices: list[Value], shape: tuple[int, ...]) -> _Selection:
    entries = _entries(op, call, indices)
    axes = [axis for axis, entry in enumerate(entries) if not isinstance(entry, slice)]
    ndim = max((leading(entries[axis]).ndim for axis in axes), default=1)
    adjacent = not axes or axes[-1] - axes[0] == len(axes) - 1
    if all(isinstance(entries[axis], Fixed) for axis in axes) and (adjacent or ndim == 1):
        plain = [entry if isinstance(entry, slice) else entry.value[()] for entry in entries]
        return _Selection((slice(None), *plain))
    unknown: Any = np.False_
    for axis in axes:
        index, missing = without_nan(pad_after_draws(leading(entries[axis]), ndim), "int64")
        if not isinstance(entries[axis], Fixed):
            outside = (index >= shape[axis]) | (index < -shape[axis])
            call.fail(outside, OUT_OF_RANGE)
            index = np.where(outside, 0, index)
            unknown = unknown | outside | (False if missing is None else missing)
        entries[axis] = index
    draws = pad_after_draws(np.arange(call.size), ndim)
    start = axes[0] + 1 if adjacent else 1
    return _Selection((draws, *entries), range(1, ndim), range(start, start + ndim - 1), unknown)


@batch_rule.register(Subtensor | AdvancedSubtensor)
def _read(op: Any, call: OpCall) -> list[Value]:
    x = spread(leading(call.inputs[0]), call.size)
    selection = _select(op, call, call.inputs[1:], x.shape[1:])
    if (axis := selection.plain_axis) is not None:
        return [x.take(selection.index[axis], axis=axis)]
    result = blank(x[selection.index], selection.unknown)
    return [np.moveaxis(result, selection.found, selection.expected) if selection.found else result]


@batch_rule.register(IncSubtensor | AdvancedIncSubtensor)
def _write(op: Any, call: OpCall) -> list[Value]:
    x, y = spread(leading(call.inputs[0]), call.size), leading(call.inputs[1])
    selection = _select(op, call, call.inputs[2:], x.shape[1:])
    # Floats that stand for failed integers must stay floats.
    failed = y.dtype != call.node.inputs[1].type.dtype
    result = x.astype(np.result_type(x, y) if failed else x.dtype, order="C")
    sliced = sum(isinstance(entry, slice) for entry in selection.index)
    picked = max(np.ndim(entry) for entry in selection.index)
    y = pad_after_draws(y, x.ndim - len(selection.index) + sliced + picked)
    y = np.moveaxis(y, selection.expected, selection.found)
    if op.set_instead_of_inc:
        result[selection.index] = y
    else:
        _add(op, result, selection, y)
        if call.dtype == "int64" and not magnitude(x) + magnitude(y) * _ELEMENTS < 2.0**63:
            _add(op, exact := x.astype(float), selection, y.astype(float))
            result = without_overflow(result, exact, call)
    unknown = np.atleast_1d(selection.unknown)
    return [blank(result, unknown.reshape(len(unknown), -1).any(axis=1))]


def _add(op: Any, x: np.ndarray, selection: _Selection, y: np.ndarray) -> None:
    if isinstance(op, IncSubtensor) or op.ignore_duplicates:
        x[selection.index] += y
    elif selection.plain_axis == 1 and x.ndim == y.ndim == 2:
        x += _totals(selection.index[1], y, x.shape[1])
    else:
        np.add.at(x, selection.index, y)


def _totals(bins: np.ndarray, y: np.ndarray, length: int) -> np.ndarray:
    """Sum each row of `y` by bin. A sparse product is many times faster than `np.add.at`."""
    count = len(bins)
    columns = (np.ones(count, y.dtype), np.arange(length)[bins], np.arange(count + 1))
    matrix = sparse.csc_array(columns, shape=(length, count))
    return (matrix @ np.broadcast_to(y, (len(y), count)).T).T
