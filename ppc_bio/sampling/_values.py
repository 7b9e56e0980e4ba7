"""The forms that a variable takes over a batch of draws.

A plain array has a leading draw axis, and a sparse array has a row per draw. NaN marks failure,
so an integer or boolean variable is held as floats exactly when it contains a failure.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.scalar import IsNan
from pytensor.tensor.elemwise import Elemwise
from scipy import sparse

from .._arrays import per_draw_any


@dataclass(frozen=True, slots=True)
class Fixed:
    """A value that every draw shares.

    Its NaN are missing data, which a model may test for, unless it has `failed`: an Op made them.
    """

    value: Any
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Ragged:
    """Draws that do not stack into one array. A failed draw is None."""

    draws: list[Any]


# An array, a sparse array, Fixed or Ragged. Which one is settled while running.
type Value = Any
type Shape = tuple[int, ...]


class HasFailed(IsNan):
    """For our own graphs. A model's `isnan` fails with its operand, like any other comparison."""


has_failed = Elemwise(HasFailed())


def leading(value: Value) -> np.ndarray:
    """An array whose first axis is the draws, of length one for a fixed value."""
    return np.asarray(value.value)[None] if isinstance(value, Fixed) else value


def spread(array: np.ndarray, size: int) -> np.ndarray:
    """A view of `array` with `size` draws."""
    return array if len(array) == size else np.broadcast_to(array, (size, *array.shape[1:]))


def dense(value: Value) -> Value:
    plain = isinstance(value, (np.ndarray, Fixed))  # far quicker than asking SciPy
    return value if plain or not sparse.issparse(value) else value.toarray()


def pad_after_draws(array: np.ndarray, ndim: int) -> np.ndarray:
    """Insert axes after the first, so that one draw broadcasts as it would alone."""
    return array.reshape(len(array), *(1,) * (ndim - array.ndim), *array.shape[1:])


def has_nan(array: np.ndarray) -> bool:
    # A minimum carries NaN through without allocating a mask.
    return array.dtype.kind in "fc" and array.size > 0 and bool(np.isnan(array.min()))


def failed_draws(value: Value) -> np.ndarray | None:
    """Which draws hold a NaN, or None when none does. A fixed value counts as one draw."""
    if isinstance(value, Ragged):
        mask = np.array([draw is None or has_nan(np.asarray(draw)) for draw in value.draws])
        return mask if mask.any() else None
    if sparse.issparse(value):
        return np.isnan(value.sum(axis=1)) if has_nan(value.data) else None
    array = leading(value)
    return per_draw_any(np.isnan(array)) if has_nan(array) else None


def blank(array: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """`array` with NaN wherever `mask`, which is aligned with its first axes, is true."""
    if not mask.any():
        return array
    return np.where(mask.reshape(mask.shape + (1,) * (array.ndim - mask.ndim)), np.nan, array)


def without_nan(array: np.ndarray, dtype: str, filler: int = 0) -> tuple[np.ndarray, Any]:
    """`array` in its declared type with `filler` for failures, and their mask or None."""
    if not has_nan(array):
        return array, None
    missing = np.isnan(array)
    return np.where(missing, filler, array).astype(dtype), missing


def is_discrete(dtype: str) -> bool:
    return dtype.startswith(("int", "uint", "bool"))


def conform(array: np.ndarray, dtype: str) -> np.ndarray:
    """Give a result its declared type, unless that would erase a failure."""
    if array.dtype == dtype or (is_discrete(dtype) and has_nan(array)):
        return array
    return array.astype(dtype)


def take(value: Value, rows: np.ndarray) -> Value:
    """The draws at some positions."""
    if isinstance(value, Fixed):
        return value
    if isinstance(value, Ragged):
        return Ragged([value.draws[row] for row in rows])
    return value[rows]


def split(value: Value, size: int) -> list[Any]:
    """The value of each draw, with None for a failed ragged one."""
    if isinstance(value, Fixed):
        return [value.value] * size
    if isinstance(value, Ragged):
        return value.draws
    array = dense(value)
    return [array[row, ...] for row in range(size)]


def stack(draws: list[Any], shape: tuple[int | None, ...] | None = None) -> Value:
    """One array where the draws agree in shape. `shape` serves when all of them failed."""
    done = [draw for draw in draws if draw is not None]
    if not all(isinstance(draw, np.ndarray | np.generic) for draw in done):
        return Ragged(draws)
    shapes: set[Any] = {draw.shape for draw in done} or {shape}
    common = shapes.pop()
    if shapes or common is None or None in common:
        return Ragged(draws)
    if len(done) < len(draws):
        failed = np.full(common, np.nan)
        draws = [failed if draw is None else draw for draw in draws]
    return np.array(draws)


def concatenate(parts: list[Value], sizes: list[int]) -> Value:
    """Join runs of draws of one variable."""
    if all(sparse.issparse(part) for part in parts):
        return sparse.vstack(parts, format="csr")
    if all(isinstance(part, np.ndarray) for part in parts) and (
        len({part.shape[1:] for part in parts}) == 1
    ):
        return np.concatenate(parts)
    return stack([one for part, n in zip(parts, sizes, strict=True) for one in split(part, n)])
