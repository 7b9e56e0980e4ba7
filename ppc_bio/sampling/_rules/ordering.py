"""Proposals for independent elements that are unlike each other and must come out in order.

The line is cut into bins. Each element's bin is drawn given that the bins never go down, and its
value within that bin. Rejecting the proposals in which two elements of one bin are out of order
leaves the exact law, and rejects few even where unaided draws are never in order.
"""

from typing import Any

import numpy as np
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op

from .._call import OpCall, batch_rule
from .._values import Fixed, Value
from .inversion import mass_between, quantile_between
from .laws import law_of
from .random import prepared

_BINS = 4096


class NearlyOrdered(Op):
    """Takes the inputs of the variable `like`, whose parameters vary only along the last axis."""

    def __init__(self, like: Variable) -> None:
        self.base, self.types = like.owner.op, [each.type for each in like.owner.outputs]

    def make_node(self, *inputs: Variable) -> Apply:
        return Apply(self, list(inputs), [each() for each in self.types])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        raise NotImplementedError("It is only ever drawn in batches.")


@batch_rule.register(NearlyOrdered)
def _nearly_ordered(op: NearlyOrdered, call: OpCall) -> list[Value]:
    _, size, *inputs = call.inputs
    shape, values, invalid = prepared(call, op.base, size, inputs)
    if invalid.any():
        return [Fixed(None), np.full(shape, np.nan)]
    values = [np.broadcast_to(x.ravel(), shape[-1]) for x in values]
    edges, beyond = call.derived(np.stack(values).tobytes(), lambda: _tables(op.base, values))
    bins = np.empty(shape, int)
    current = np.zeros(shape[:-1], int)
    for element, tail in enumerate(beyond):
        target = tail[current] - call.rng.standard_exponential(current.shape)
        current = np.searchsorted(-tail, -target, side="right") - 1
        bins[..., element] = current
    return [Fixed(None), quantile_between(call.rng, op.base, edges[bins], edges[bins + 1], values)]


def _tables(op: Any, values: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Bin edges, and the log weight of each element and all after it lying in or beyond a bin."""
    law, arguments = law_of(op, values)
    count = len(values[0])
    # Quantiles far into the tails, where elements with conflicting priors have to meet.
    levels = 1 / (1 + np.exp(np.linspace(-4, 4, max(_BINS // count, 64)) ** 3 / 2))
    edges = np.unique([-np.inf, *law.ppf(levels[:, None], *arguments).ravel(), np.inf])
    log_mass = np.log(mass_between(op, edges[:-1, None], edges[1:, None], values).clip(0)).T
    beyond = np.empty_like(log_mass)
    later: Any = 0.0
    for element in reversed(range(count)):
        later = beyond[element] = np.logaddexp.accumulate((log_mass[element] + later)[::-1])[::-1]
    if not np.isfinite(beyond[0, 0]):
        raise ValueError("The priors of the elements leave no probability for their order.")
    return edges, beyond
