"""A user's function of the draws, evaluated so that it cannot hide a failed draw."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import xarray as xr

from .._contract import annotate, is_part
from ._batches import draws_with_nan
from ._draws import Layout

# Stand-ins for failed values. A result that moves with them depends on what failed.
STAND_INS = (1e100, -1e100, 0.0, 1.0)
# Inputs change by a share of NUDGE, and a smooth result by less than a share of SMOOTH.
NUDGE, SMOOTH = 1e-9, 1e-5
LARGEST_WHOLE = np.nextafter(2.0**63, 0)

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
        probe, result = self._first_call(self._widened(probe))
        self.needs = self._needed(probe, result, list(probe), [])
        self._typical = {key: probe[key].values for key in self.needs}
        self._shape = result.shape[1:]
        self._require_separate_draws({key: probe[key] for key in self.needs}, result)

    def __call__(self, inputs: Inputs) -> xr.DataArray:
        inputs = self._widened(inputs)
        result = self._apply(inputs)
        if result.shape[1:] != self._shape:
            raise ValueError(
                f"The function for {self._name!r} returns a shape that depends on the draws. "
                "Keep every element: leave out drop=True and dropna."
            )
        failed = np.zeros(len(result), bool)
        for array in inputs.values():
            failed |= draws_with_nan(array.values)
        if not failed.any():
            return result
        values = result.values.astype(float)
        damaged = {key: array[failed] for key, array in inputs.items()}
        values[failed] = np.where(self._trusted(damaged, result[failed]), values[failed], np.nan)
        return result.copy(data=values)

    def _trusted(self, damaged: Inputs, result: xr.DataArray) -> np.ndarray:
        """Which results ignore the failed values: xarray skips NaN, or compares it as False."""
        values = result.values.astype(float)
        trusted = _clear_of_failures(damaged, result)
        # Stand-ins can miss a threshold, so a result beside a failure must also follow its inputs
        # smoothly, as counts and shares do not.
        nudged = {key: _nudged(array) for key, array in damaged.items()}
        with np.errstate(invalid="ignore"):
            moved = np.abs(self._apply(nudged).values - values)
        trusted |= (moved > 0) & (moved <= SMOOTH * np.abs(values) + SMOOTH * NUDGE)
        for filled in self._with_stand_ins(damaged):
            trusted &= np.isclose(self._apply(filled).values, values, rtol=1e-12, atol=0)
        return trusted

    def _with_stand_ins(self, damaged: Inputs) -> Iterator[Inputs]:
        """The inputs with one number for all that failed, then with unequal and typical ones."""
        for stand_in in STAND_INS:
            yield {key: _filled(array, stand_in) for key, array in damaged.items()}
        rng = np.random.default_rng(0)
        for donor in range(len(next(iter(self._typical.values())))):
            filled = {}
            for key, array in damaged.items():
                typical = self._typical[key][donor]
                typical = np.where(np.isnan(typical), rng.lognormal(size=typical.shape), typical)
                filled[key] = _filled(array, typical)
            yield filled

    def _apply(self, inputs: Inputs) -> xr.DataArray:
        try:
            return self._evaluate(inputs)
        except (TypeError, IndexError):
            # Indexing and the operators &, | and ~ refuse floats.
            return self._evaluate({key: self._as_declared(key, x) for key, x in inputs.items()})

    def _widened(self, inputs: Inputs) -> Inputs:
        """Integer variables as floats, whose sums and products cannot wrap around."""
        variables = self._layout.variables
        return {
            key: array.astype(float) if key in variables and array.dtype.kind in "iu" else array
            for key, array in inputs.items()
        }

    def _as_declared(self, name: str, array: xr.DataArray) -> xr.DataArray:
        variable = self._layout.variables.get(name)
        if variable is None or not variable.discrete or array.dtype.kind != "f":
            return array
        whole = array.fillna(0).clip(-LARGEST_WHOLE, LARGEST_WHOLE).round()
        return whole.astype(bool if name in self._layout.booleans else np.int64)

    def _evaluate(self, inputs: Inputs) -> xr.DataArray:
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


def _filled(array: xr.DataArray, stand_in: np.ndarray | float) -> xr.DataArray:
    missing = np.isnan(array.values)
    return array.copy(data=np.where(missing, stand_in, array.values)) if missing.any() else array


def _nudged(array: xr.DataArray) -> xr.DataArray:
    if array.dtype.kind != "f":
        return array
    steps = NUDGE * np.random.default_rng(0).uniform(0.5, 1, array.shape[1:])
    return array.copy(data=array.values + steps * np.where(array == 0, NUDGE, array))


def _clear_of_failures(inputs: Inputs, result: xr.DataArray) -> np.ndarray:
    """The elements of a result at whose labels no input failed."""
    clear = xr.Variable(result.dims, np.ones(result.shape, bool))
    for array in inputs.values():
        shared = [
            dim
            for dim in array.dims
            if dim in result.dims and np.array_equal(array[dim].values, result[dim].values)
        ]
        clear = clear & array.variable.notnull().all([d for d in array.dims if d not in shared])
    return clear.values
