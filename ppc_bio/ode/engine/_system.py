"""A system of equations as scalar PyTensor graphs, and the tensors that solving it gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pytensor.tensor import TensorVariable


@dataclass(frozen=True, eq=False)
class System:
    """Equations over float64 scalar placeholders `time`, `states` and `params`.

    The graphs depend on nothing else but constants. They may index, stack, sum and multiply
    small fixed-size vectors. Each assignment maps states or parameters to their new values,
    which are all computed from the old ones.
    """

    time: TensorVariable
    states: tuple[TensorVariable, ...]
    params: tuple[TensorVariable, ...]
    derivatives: tuple[TensorVariable, ...]
    outputs: tuple[TensorVariable, ...] = ()
    assignments: tuple[Mapping[TensorVariable, TensorVariable], ...] = ()


class Solution(NamedTuple):
    """One draw's solve. Quantities are states then outputs; channels add the states' rates.

    `low` and `high` cover the time since the individual's previous output slot (since its start,
    for the first), both ends and both sides of any dose included. In the interval where a solve
    fails they cover the time up to the failure; later ones, and all values from then on, are NaN.
    """

    values: TensorVariable  # (quantity, slot)
    rate: TensorVariable  # (state, slot), running infusions included
    low: TensorVariable  # (channel, slot)
    high: TensorVariable  # (channel, slot)
    time_of_max: TensorVariable  # (quantity, individual), NaN after a failure
    auc: TensorVariable  # (quantity, individual), up to the last slot, NaN after a failure
    first_negative: TensorVariable  # (quantity, individual), +inf if never, NaN if it failed first
    status: TensorVariable  # (individual,), a SolveStatus
    failure_time: TensorVariable  # (individual,), +inf where there was no failure
