"""Finding a quantity's elements by label, for `where`, `by` and `allow`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._contract import ObservationPart, is_part
from .._messages import choices_text
from ..blocks import Schema

# Labels made by linspace or arange differ from the typed number by round-off.
LABEL_RTOL = 1e-9


@dataclass(frozen=True)
class Labels:
    """The labels of one quantity: its dimensions, their annotations, and Data along them."""

    name: str
    by_key: dict[str, tuple[str, np.ndarray]]

    @classmethod
    def of(cls, name: str, example: xr.DataArray, schema: Schema) -> "Labels":
        dims = [str(dim) for dim in example.dims[1:]]
        vectors = {key: array for dim in dims for key, array in schema.vectors(dim).items()}
        inherited = ObservationPart.LABEL.of(name)
        vectors = {key.removeprefix(inherited): x for key, x in vectors.items()} | vectors
        vectors |= {str(key): array.variable for key, array in example.coords.items()}
        vectors |= {dim: example[dim].variable for dim in dims}
        by_key = {
            str(key): (str(array.dims[0]), array.values)
            for key, array in vectors.items()
            if array.ndim == 1
            and array.dims[0] in dims
            and array.size == example.sizes[array.dims[0]]
            and (key in dims or not is_part(str(key)))
        }
        return cls(name, by_key)

    def along(self, key: str, argument: str) -> tuple[str, np.ndarray]:
        """The dimension that `key` runs along, and its label for each element."""
        if key not in self.by_key:
            raise ValueError(
                f"{argument}= names {key!r}, which is not a dimension or annotation of "
                f"{self.name!r}. {choices_text(key, self.by_key)}"
            )
        return self.by_key[key]

    def select(self, key: str, selector: Any) -> np.ndarray:
        """The mask of the elements that a label, a list of labels or a slice picks."""
        _, labels = self.along(key, "where")
        if isinstance(selector, slice):
            chosen = self._in_slice(key, labels, selector)
        else:
            chosen = np.zeros(len(labels), bool)
            for label in np.atleast_1d(np.asarray(selector, dtype=object)):
                chosen |= self._equal(key, labels, label)
        if not chosen.any():
            raise self.nothing(key, selector)
        return chosen

    def _equal(self, key: str, labels: np.ndarray, label: Any) -> np.ndarray:
        if labels.dtype.kind == "f" and not isinstance(label, str):
            found = np.isclose(labels, label, rtol=LABEL_RTOL, atol=0)
        else:
            found = np.asarray(pd.Index(labels) == label)
        if not found.any():
            raise self.nothing(key, label)
        return found

    def _in_slice(self, key: str, labels: np.ndarray, span: slice) -> np.ndarray:
        if span.step is not None:
            raise ValueError(
                f"where= for {self.name!r} has a slice with a step along {key!r}. Slices are by "
                "label, from start to stop; give a list to pick single labels."
            )
        chosen = np.ones(len(labels), bool)
        for end, side in ((span.start, 1), (span.stop, -1)):
            if end is None:
                continue
            if labels.dtype.kind in "fiu" and not isinstance(end, str):
                slack = LABEL_RTOL * abs(end) if labels.dtype.kind == "f" else 0
                chosen &= side * (labels - float(end)) >= -slack
            elif labels.dtype.kind == "M":
                chosen &= side * (labels - np.datetime64(end)) >= np.timedelta64(0, "s")
            else:
                at = np.flatnonzero(self._equal(key, labels, end))[0 if side > 0 else -1]
                chosen &= side * (np.arange(len(labels)) - at) >= 0
        return chosen

    def nothing(self, key: str, selector: Any) -> ValueError:
        """The error for a selector that picks no element."""
        labels = self.by_key[key][1]
        distinct = np.unique(labels) if labels.dtype.kind in "fiu" else pd.unique(labels)
        known = [repr(label) for label in distinct.tolist()]
        shown = known if len(known) <= 8 else [*known[:5], "...", known[-1]]
        return ValueError(
            f"where= for {self.name!r} finds nothing at {key}={selector!r}. "
            f"Choose among its labels: {', '.join(shown)}."
        )
