"""A labelled quantity over a batch of draws, and the recipe that computes a summary."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from .._internals import relabelled
from ._schema import Draws

type Pair = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Quantity:
    """Values over ("draw", ...), NaN where a draw failed, and what else is known of them.

    `bounds` say that each true value lies between two arrays; they decide what they can for
    values that are NaN. `extremes` are the lowest and highest values that a trajectory reached
    in the interval that ends at each element. Both have the shape of `values`.
    """

    values: xr.DataArray
    bounds: Pair | None = None
    extremes: Pair | None = None

    def of_draws(self, at: np.ndarray) -> "Quantity":
        pairs = (pair and (pair[0][at], pair[1][at]) for pair in (self.bounds, self.extremes))
        if any("draw" in each.dims for each in self.values.coords.variables.values()):
            return Quantity(self.values[at], *pairs)
        return Quantity(relabelled(self.values, self.values.values[at]), *pairs)


@dataclass(frozen=True)
class Summary:
    """A named summary, such as "edges.density". It must survive cloudpickle.

    `description` says what the number is, with its denominator. `of` is the variable it
    summarises. An `automatic` summary is computed for every report, the others on request.
    A `costly` one is not even tried on a few draws unless a check names it or a function looks for
    it. `undefined` says why it may be NaN in a draw that has not failed otherwise.
    """

    name: str
    of: str
    description: str
    compute: Callable[[Draws], Quantity]
    automatic: bool = True
    costly: bool = False
    undefined: str = ""
