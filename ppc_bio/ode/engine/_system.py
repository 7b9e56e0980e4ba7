"""A system of equations as scalar PyTensor graphs, and the tensors that solving it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pytensor.tensor import TensorVariable


@dataclass(frozen=True, eq=False)
class Trigger:
    """An assignment that is made each time `condition` turns true, after any `delay`.

    The values in `held` and the delay are computed when it turns true. At execution the held
    values are set first, and `assignment` is computed from the result. Of the firings due at one
    instant the highest `priority` goes first, and otherwise the oldest.

    Unless it is `persistent`, a firing is dropped if the condition turns false before it is
    executed. `initially_true` is what the condition counts as before the start. An `intrinsic`
    trigger belongs to the model and not to a protocol: it acts during equilibration, and before
    the doses at the start.
    """

    condition: TensorVariable
    assignment: Mapping[TensorVariable, TensorVariable] = field(default_factory=dict)
    held: Mapping[TensorVariable, TensorVariable] = field(default_factory=dict)
    delay: TensorVariable | None = None
    priority: TensorVariable | None = None
    persistent: bool = True
    initially_true: bool = False
    intrinsic: bool = False


@dataclass(frozen=True, eq=False)
class System:
    """Equations over float64 scalar placeholders `time`, `states` and `params`.

    The graphs depend on nothing else but constants. They may index, stack, sum and multiply
    small fixed-size vectors. Each assignment maps states or parameters to their new values,
    which are all computed from the old ones. `amounts` are formulas for the amounts of doses.
    """

    time: TensorVariable
    states: tuple[TensorVariable, ...]
    params: tuple[TensorVariable, ...]
    derivatives: tuple[TensorVariable, ...]
    outputs: tuple[TensorVariable, ...] = ()
    assignments: tuple[Mapping[TensorVariable, TensorVariable], ...] = ()
    triggers: tuple[Trigger, ...] = ()
    amounts: tuple[TensorVariable, ...] = ()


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
    event_times: TensorVariable  # (event, individual), the first that triggers acted at, then +inf
    status: TensorVariable  # (individual,), a SolveStatus
    failure_time: TensorVariable  # (individual,), +inf where there was no failure
