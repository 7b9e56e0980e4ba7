"""Distributions that PyMC builds from others: their graphs are inlined, and then checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import censored, multivariate, timeseries
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph.basic import Apply
from pytensor.tensor.random.basic import GammaRV, UniformRV

from ..._internals import HurdleRV, LKJCholeskyCovRV
from .._call import OpCall, batch_rule
from .._lowering import GENERATOR, Lowering, lower_graph, lower_node, node_like
from .._values import Value, blank, has_nan, leading, pad_after_draws
from .domains import BOUNDS_IN_ORDER, POSITIVE, REAL, SCALE, ParameterDomains, parameters
from .exact_parameters import unconverted
from .families import FAMILIES
from .inversion import LEAST_SHARE
from .laws import TRUNCATABLE
from .random import draw, prepared
from .redrawing import Redraw
from .truncation import NO_MASS, truncated

_BOUNDS = parameters(BOUNDS_IN_ORDER, lower=REAL, upper=REAL)

# The parameters that no inner variable checks, and their positions among the node's inputs.
_UNCHECKED: dict[type, tuple[ParameterDomains, tuple[int, ...]]] = {
    multivariate.LKJCorrRV: (parameters(eta=POSITIVE), (3,)),
    LKJCholeskyCovRV: (parameters(eta=POSITIVE, sd_dist=SCALE), (2, 3)),
    multivariate.KroneckerNormalRV: (parameters(sigma=SCALE), (3,)),
    timeseries.GARCH11RV: (parameters(omega=SCALE, alpha_1=SCALE, beta_1=SCALE), (0, 1, 2)),
    censored.CensoredRV: (_BOUNDS, (1, 2)),
}


@dataclass(frozen=True)
class ParameterGuard:
    """Blanks a variable, its first input, where the parameters that follow are invalid."""

    parameters: ParameterDomains
    ndim_supp: int
    core_ndims: tuple[int, ...]


@batch_rule.register(ParameterGuard)
def _guard(op: ParameterGuard, call: OpCall) -> list[Value]:
    value, *inputs = map(leading, call.inputs)
    outer = value.ndim - op.ndim_supp
    padded = [pad_after_draws(x, outer + n) for x, n in zip(inputs, op.core_ndims, strict=True)]
    return [blank(value, op.parameters.invalid(padded, op.core_ndims, call))]


@lower_node.register(SymbolicRandomVariable)
def _symbolic(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    if type(op) in FAMILIES:
        return lowering.emit(op, node, inputs)
    outputs = lowering.inline(op.inner_inputs, op.inner_outputs, inputs)
    if type(op) in _UNCHECKED:
        checks, positions = _UNCHECKED[type(op)]
        core_ndims = tuple(int(name == "sd_dist") for name in checks.domains)
        slots = [outputs[-1], *(inputs[i] for i in positions)]
        guard = ParameterGuard(checks, op.ndim_supp, core_ndims)
        outputs[-1:] = lowering.emit(guard, node_like(node.outputs[-1]), slots)
    return outputs


@dataclass(frozen=True)
class _ComponentFailures:
    """Blanks a mixture where a component failed, since a lucky choice would hide that."""

    ndim_supp: int


@batch_rule.register(_ComponentFailures)
def _components(op: _ComponentFailures, call: OpCall) -> list[Value]:
    value, *components = map(leading, call.inputs)
    outer = value.ndim - op.ndim_supp
    for component in filter(has_nan, components):
        value = blank(value, np.isnan(component).any(axis=tuple(range(outer, component.ndim))))
    return [value]


@lower_node.register(MixtureRV | HurdleRV)
def _mixture(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    if isinstance(op, HurdleRV) and isinstance(getattr(node.inputs[-1].owner, "op", None), GammaRV):
        # A gamma that underflowed must not count among the zeros.
        gamma = node.inputs[-1].type()
        inputs = [*inputs[:-1], *lowering.inline([gamma], [pt.maximum(gamma, 5e-324)], inputs[-1:])]
    _, value = lowering.inline(op.inner_inputs, op.inner_outputs, inputs)
    declared = node_like(node.outputs[1])
    return [
        GENERATOR,
        *lowering.emit(_ComponentFailures(op.ndim_supp), declared, [value, *inputs[2:]]),
    ]


@dataclass(frozen=True)
class _TruncatedFamily:
    base: Any


@batch_rule.register(_TruncatedFamily)
def _truncated_family(op: _TruncatedFamily, call: OpCall) -> list[Value]:
    _, size, *inputs = call.inputs
    shape, values, invalid = prepared(call, op.base, size, inputs[:-2])
    bounds = [pad_after_draws(leading(x), len(shape)) for x in inputs[-2:]]
    invalid = invalid | _BOUNDS.invalid(bounds, (0, 0), call)
    lower, upper = np.where(invalid, -np.inf, bounds[0]), np.where(invalid, np.inf, bounds[1])
    return [blank(truncated(call, op.base, draw, shape, values, lower, upper), invalid)]


class _CheckedQuantile:
    """Blanks PyMC's inversion where rounding has emptied the interval or moved a draw out of it."""


@batch_rule.register(_CheckedQuantile)
def _checked_quantile(op: _CheckedQuantile, call: OpCall) -> list[Value]:
    value, *limits = map(leading, call.inputs)
    lower, upper, start, end = (pad_after_draws(x, value.ndim) for x in limits)
    # The distribution function may be a difference from one, so only its absolute error is known.
    lost = (end - start < LEAST_SHARE) | (value < lower) | (value > upper) | np.isinf(value)
    call.fail(lost, NO_MASS)
    return [blank(value, lost)]


@lower_node.register(TruncatedRV)
def _truncated(op: TruncatedRV, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    base = op.base_rv_op
    declared = node_like(node.outputs[0], *node.inputs)
    last_random = op.inner_outputs[-1].owner
    if type(base) in FAMILIES and base.name in TRUNCATABLE:
        base, slots = unconverted(base, inputs[:-2], lowering)
        [value] = lowering.emit(_TruncatedFamily(base), declared, slots + inputs[-2:])
    elif isinstance(last_random.op, UniformRV):
        wanted = [op.inner_outputs[0], *last_random.inputs[2:]]
        quantile, *levels = lowering.inline(op.inner_inputs, wanted, inputs)
        slots = [quantile, *inputs[-2:], *levels]
        [value] = lowering.emit(_CheckedQuantile(), node_like(node.outputs[0]), slots)
    else:
        # PyMC's own rejection loop, whose length differs between draws.
        *arguments, lower, upper = copies = [each.type() for each in node.inputs]
        candidate = base.make_node(*arguments).default_output()
        allowed = pt.and_(candidate >= lower, candidate <= upper)
        body = lower_graph(copies, [candidate, allowed], lowering.owner)
        [value] = lowering.emit(Redraw(body, op.max_n_steps), declared, inputs)
    guard, declared = ParameterGuard(_BOUNDS, 0, (0, 0)), node_like(node.outputs[0])
    checked_value = lowering.emit(guard, declared, [value, *inputs[-2:]])
    return checked_value + [GENERATOR] * (len(node.outputs) - 1)
