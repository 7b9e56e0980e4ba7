"""A user's function of the draws, evaluated so that it cannot hide a failed draw."""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
import xarray as xr

from .._arrays import draws_with_nan
from .._messages import first_few
from ..blocks import Pair, Quantity, Schema
from ._function_inputs import FunctionProbe, Inputs, as_dataset, user_data
from ._intervals import Intervals

type Shares = Mapping[str, np.ndarray]


class DrawFunction:
    """Wraps a function from a Dataset of draws. `needs` names the quantities that it reads."""

    def __init__(
        self, function: Callable[[xr.Dataset], xr.DataArray], name: str, probe: FunctionProbe
    ) -> None:
        self._function, self._name = function, name
        offered, result, read = probe.first_call(self._call)
        self._data, needed = self._needed(probe.schema, offered, result, read)
        self.needs, self.shape = list(needed), result.shape[1:]
        self._require_separate_draws(probe.schema, needed, result)

    def __call__(self, schema: Schema, inputs: Inputs) -> Quantity:
        """The result. Where an input failed it has only those values that cannot depend on it."""
        try:
            result = self._apply(schema, inputs, self._data)
        except (AttributeError, KeyError) as error:
            raise ValueError(
                f"The function for {self._name!r} looks for something in some draws that it did "
                f"not in the first, where it read {first_few(self.needs)}. Read every variable "
                "before any `if`, or choose with `.where`."
            ) from error
        if result.shape[1:] != self.shape:
            raise ValueError(
                f"The function for {self._name!r} returns a shape that depends on the draws. "
                "Keep every element: leave out drop=True and dropna."
            )
        failed = np.zeros(len(result), bool)
        for array in inputs.values():
            failed |= draws_with_nan(array.values)
        if not failed.any():
            return Quantity(result)
        low, high = result.values.astype(float), result.values.astype(float)
        low[failed], high[failed] = self._bounds(
            schema, {k: x[failed] for k, x in inputs.items()}, {}
        )
        return Quantity(result.copy(data=np.where(low == high, low, np.nan)), bounds=(low, high))

    def error_bounds(self, schema: Schema, inputs: Inputs, shares: Shares) -> Pair:
        """What the result can be if each element of the inputs is off by a share of itself."""
        low, high = self._bounds(schema, inputs, shares)
        if np.ndim(low):
            return low, high
        # Intervals cannot follow it, so move the inputs: all together, and against each other.
        ends: list[np.ndarray] = []
        for sign, phase in product((-1, 1), (0, 2)):
            moved, first = dict(inputs), 0
            for key, x in inputs.items():
                places, first = first + np.arange(x[0].size), first + x[0].size
                if (error := shares[key] * np.cos(phase * places).reshape(x.shape[1:])).any():
                    moved[key] = x * (1 + sign * error)
            result = self(schema, moved)
            ends += result.bounds or [result.values.values]
        return np.min(ends, axis=0), np.max(ends, axis=0)

    def _bounds(self, schema: Schema, inputs: Inputs, shares: Shares) -> Pair:
        """What the result can be, whatever the failed values are.

        The plain result is no guide, as xarray skips NaN in a reduction and compares it as False.
        """
        spans = {
            key: x.copy(data=Intervals.around(x.values, shares.get(key, 0)))
            for key, x in inputs.items()
        }
        try:
            result = self._call(as_dataset(schema, spans, self._data)).data
            return result.low, result.high
        except Exception:  # The function does something that intervals cannot follow.
            return np.array(-np.inf), np.array(np.inf)

    def _apply(self, schema: Schema, inputs: Inputs, data: list[str]) -> xr.DataArray:
        try:
            return self._call(as_dataset(schema, inputs, data))
        except (TypeError, IndexError):
            # Indexing and the operators &, | and ~ refuse floats.
            return self._call(as_dataset(schema, inputs, data, declared=True))

    def _call(self, dataset: xr.Dataset) -> xr.DataArray:
        size = dataset.sizes.get("draw")
        with np.errstate(all="ignore"):
            result = self._function(dataset)
        if (
            not isinstance(result, xr.DataArray)
            or result.sizes.get("draw", -1) != size
            or result.dtype.kind not in "biuf"
        ):
            labelled = isinstance(result, xr.DataArray)
            got = f"{result.dtype} over {result.dims}" if labelled else type(result).__name__
            raise ValueError(
                f"The function for {self._name!r} returned {got}. It must return a DataArray of "
                'numbers that keeps every draw: reduce over named dimensions, as in .mean("gene").'
            )
        return result.isel(chain=0, drop=True, missing_dims="ignore").transpose("draw", ...)

    def _needed(
        self, schema: Schema, offered: Inputs, result: xr.DataArray, read: set[str]
    ) -> tuple[list[str], Inputs]:
        """The Data and the quantities that were `read`, if they give the `result`; or else all."""
        inputs = {key: offered[key] for key in sorted(read) if key in offered}
        # Data that it does not name may still bring a dimension, with its labels.
        for names in (read, schema.constants):
            data = user_data(schema, names)
            try:
                if _same(self._apply(schema, inputs, data), result):
                    return data, inputs
            except AttributeError as error:
                # Some operations return a plain Dataset, in which look-ups go unrecorded.
                if error.name and error.name in offered and error.name not in read:
                    return self._needed(schema, offered, result, {*read, error.name})
            except Exception:  # However the user's code fails, it missed something.
                continue
        return data, offered

    def _require_separate_draws(self, schema: Schema, probe: Inputs, result: xr.DataArray) -> None:
        for draw in range(len(result)):
            alone = {key: array[[draw]] for key, array in probe.items()}
            if not _same(self._apply(schema, alone, self._data), result[[draw]]):
                raise ValueError(
                    f"The function for {self._name!r} gives a draw another value when it is "
                    "alone. It must treat each draw on its own, without random numbers: do not "
                    'reduce over "draw", and name the dimensions of every mean, sum or max.'
                )


def _same(result: xr.DataArray, expected: xr.DataArray) -> bool:
    return result.shape == expected.shape and np.allclose(
        result.values, expected.values, rtol=1e-9, atol=0, equal_nan=True
    )
