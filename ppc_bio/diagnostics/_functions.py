"""A user's function of the draws, evaluated so that it cannot hide a failed draw."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from .._contract import annotate, is_part
from ._draws import Layout

# Stand-ins for failed values. A result that moves with them depends on what failed.
STAND_INS = (1e100, -1e100, 0.0, 1.0)

type Inputs = Mapping[str, xr.DataArray]


class DrawFunction:
    """Wraps a function from a Dataset of draws. `needs` names the quantities that it reads."""

    def __init__(
        self,
        function: Callable[[xr.Dataset], xr.DataArray],
        name: str,
        layout: Layout,
        probe: Inputs,
    ) -> None:
        self._function, self._name, self._layout = function, name, layout
        probe, result = self._first_call(probe)
        self.needs = self._needed(probe, result, list(probe), [])
        self._require_separate_draws({key: probe[key] for key in self.needs}, result)

    def __call__(self, inputs: Inputs) -> xr.DataArray:
        result = self._apply(inputs)
        failed = np.zeros(len(result), bool)
        for array in inputs.values():
            failed |= np.isnan(array.values).reshape(len(result), -1).any(axis=1)
        if not failed.any():
            return result
        # xarray's reductions skip NaN and comparisons turn it into False, so NaN in the result
        # is not enough: only numbers that ignore the failed values are kept.
        values = result.values.astype(float)
        trusted = np.full(values[failed].shape, result.dtype.kind == "f")
        damaged = {key: array[failed] for key, array in inputs.items()}
        for stand_in in STAND_INS:
            filled = {key: array.fillna(stand_in) for key, array in damaged.items()}
            trusted &= np.isclose(self._apply(filled).values, values[failed], rtol=1e-12, atol=0)
        values[failed] = np.where(trusted, values[failed], np.nan)
        return result.copy(data=values)

    def _apply(self, inputs: Inputs) -> xr.DataArray:
        constants = self._layout.constants
        data = {key: array for key, array in constants.items() if not is_part(str(key))}
        data |= {key: array.expand_dims(chain=[0]) for key, array in inputs.items()}
        with np.errstate(all="ignore"):
            result = self._function(annotate(xr.Dataset(data), self._layout.annotations))
        size = len(next(iter(inputs.values()))) if inputs else None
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

    def _first_call(self, probe: Inputs) -> tuple[Inputs, xr.DataArray]:
        # One Dataset cannot hold `subject` both as a dimension and as a label of records.
        labels = {label for along in self._layout.annotations.values() for label in along}
        apart = {key: array for key, array in probe.items() if labels.isdisjoint(array.dims)}
        try:
            return probe, self._apply(probe)
        except (KeyError, AttributeError, ValueError):
            if len(apart) == len(probe):
                raise
            return apart, self._apply(apart)

    def _gives(self, inputs: Inputs, expected: xr.DataArray) -> bool:
        result = self._apply(inputs)
        return result.shape == expected.shape and np.allclose(
            result.values, expected.values, rtol=1e-9, atol=0, equal_nan=True
        )

    def _needed(
        self, probe: Inputs, result: xr.DataArray, suspects: list[str], rest: list[str]
    ) -> list[str]:
        """Those `suspects` without which the function fails or changes, found by halving."""
        try:
            if self._gives({key: probe[key] for key in rest}, result):
                return []
        except Exception:  # However the user's code fails, it missed one of the suspects.
            pass
        if len(suspects) == 1:
            return suspects
        first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        needed = self._needed(probe, result, first, second + rest)
        return needed + self._needed(probe, result, second, needed + rest)

    def _require_separate_draws(self, probe: Inputs, result: xr.DataArray) -> None:
        for draw in range(len(result)):
            alone = {key: array[[draw]] for key, array in probe.items()}
            if not self._gives(alone, result[[draw]]):
                raise ValueError(
                    f"The function for {self._name!r} gives a draw another value when it is "
                    "alone. It must treat each draw on its own, without random numbers: do not "
                    'reduce over "draw", and name the dimensions of every mean, sum or max.'
                )
