"""Distributions that PyMC builds from others: their graphs are inlined, and then checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import censored, continuous, discrete, multivariate, timeseries
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.mixture import MixtureRV
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph.basic import Apply
from pytensor.scan.op import Scan

from ..._internals import HurdleRV, LKJCholeskyCovRV
from .._call import Call, Cause, Reason, batch_rule
from .._lowering import GENERATOR, Lowering, lower_graph, lower_node, node_like
from .._values import Value, blank, has_nan, leading, pad_after_draws
from .domains import BOUNDS_IN_ORDER, FRACTION, POSITIVE, REAL, SCALE, Parameters, parameters
from .families import FAMILIES
from .random import batch_shape, checked
from .redrawing import Redraw
from .truncation import SCIPY_LAWS, truncated

_BOUNDS = parameters(BOUNDS_IN_ORDER, lower=REAL, upper=REAL)

# The parameters that no inner variable checks, and their positions among the node's inputs.
_UNCHECKED: dict[type, tuple[Parameters, tuple[int, ...]]] = {
    continuous.KumaraswamyRV: (parameters(a=POSITIVE, b=POSITIVE), (2, 3)),
    continuous.AsymmetricLaplaceRV: (parameters(b=POSITIVE, kappa=POSITIVE), (2, 3)),
    continuous.WeibullBetaRV: (parameters(beta=SCALE), (3,)),
    discrete.DiscreteWeibullRV: (parameters(q=FRACTION, beta=POSITIVE), (2, 3)),
    multivariate.LKJCorrRV: (parameters(eta=POSITIVE), (3,)),
    LKJCholeskyCovRV: (parameters(eta=POSITIVE, sd_dist=SCALE), (2, 3)),
    multivariate.KroneckerNormalRV: (parameters(sigma=SCALE), (3,)),
    timeseries.GARCH11RV: (parameters(omega=SCALE, alpha_1=SCALE, beta_1=SCALE), (0, 1, 2)),
    censored.CensoredRV: (_BOUNDS, (1, 2)),
}


@dataclass(frozen=True)
class _Guard:
    """Blanks a variable, its first input, where the parameters that follow are invalid."""

    parameters: Parameters
    ndim_supp: int
    core_ndims: tuple[int, ...]


@batch_rule.register(_Guard)
def _guard(op: _Guard, call: Call) -> list[Value]:
    value, *inputs = map(leading, call.inputs)
    outer = value.ndim - op.ndim_supp
    padded = [pad_after_draws(x, outer + n) for x, n in zip(inputs, op.core_ndims, strict=True)]
    return [blank(value, op.parameters.invalid(padded, op.core_ndims, call))]


@lower_node.register(SymbolicRandomVariable)
def _symbolic(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    outputs = lowering.inline(op.inner_inputs, op.inner_outputs, inputs)
    if type(op) in _UNCHECKED:
        checks, positions = _UNCHECKED[type(op)]
        core_ndims = tuple(int(name == "sd_dist") for name in checks.domains)
        slots = [outputs[-1], *(inputs[i] for i in positions)]
        guard = _Guard(checks, op.ndim_supp, core_ndims)
        outputs[-1:] = lowering.emit(guard, node_like(node.outputs[-1]), slots)
    return outputs


@dataclass(frozen=True)
class _Components:
    """Blanks a mixture where a component failed, since a lucky choice would hide that."""

    ndim_supp: int


@batch_rule.register(_Components)
def _components(op: _Components, call: Call) -> list[Value]:
    value, *components = map(leading, call.inputs)
    outer = value.ndim - op.ndim_supp
    for component in filter(has_nan, components):
        value = blank(value, np.isnan(component).any(axis=tuple(range(outer, component.ndim))))
    return [value]


@lower_node.register(MixtureRV)
@lower_node.register(HurdleRV)
def _mixture(op: Any, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    _, value = lowering.inline(op.inner_inputs, op.inner_outputs, inputs)
    declared = node_like(node.outputs[1])
    return [GENERATOR, *lowering.emit(_Components(op.ndim_supp), declared, [value, *inputs[2:]])]


@dataclass(frozen=True)
class _TruncatedFamily:
    base: Any


@batch_rule.register(_TruncatedFamily)
def _truncated_family(op: _TruncatedFamily, call: Call) -> list[Value]:
    _, size, *inputs = call.inputs
    *values, lower, upper = map(leading, inputs)
    shape = batch_shape(call, size, values, op.base.ndims_params)
    values, invalid = checked(call, op.base, values, call.node.inputs[2:-2])
    bounds = [pad_after_draws(x, len(shape)) for x in (lower, upper)]
    invalid = invalid | _BOUNDS.invalid(bounds, (0, 0), call)
    lower, upper = np.where(invalid, -np.inf, bounds[0]), np.where(invalid, np.inf, bounds[1])
    return [blank(truncated(call, op.base, shape, values, lower, upper), invalid)]


class _FiniteQuantile:
    """Inverting a distribution function gives infinity for bounds too far into its tail."""


@batch_rule.register(_FiniteQuantile)
def _finite_quantile(op: _FiniteQuantile, call: Call) -> list[Value]:
    infinite = np.isinf(call.inputs[0])
    call.fail(infinite, Reason("the truncation bounds are too far into the tail", Cause.CHANCE))
    return [blank(call.inputs[0], infinite)]


@lower_node.register(TruncatedRV)
def _truncated(op: TruncatedRV, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    base = op.base_rv_op
    declared = node_like(node.outputs[0], *node.inputs)
    if type(base) in FAMILIES and base.name in SCIPY_LAWS:
        [value] = lowering.emit(_TruncatedFamily(base), declared, inputs)
    elif any(isinstance(inner.op, Scan) for inner in op.fgraph.toposort()):
        # PyMC's own rejection loop, whose length differs between draws.
        *arguments, lower, upper = copies = [each.type() for each in node.inputs]
        candidate = base.make_node(*arguments).default_output()
        allowed = pt.and_(candidate >= lower, candidate <= upper)
        body = lower_graph(copies, [candidate, allowed], lowering.owner)
        [value] = lowering.emit(Redraw(body, op.max_n_steps), declared, inputs)
    else:
        quantile = lowering.inline(op.inner_inputs, op.inner_outputs[:1], inputs)
        [value] = lowering.emit(_FiniteQuantile(), node_like(node.outputs[0]), quantile)
    guard, declared = _Guard(_BOUNDS, 0, (0, 0)), node_like(node.outputs[0])
    checked_value = lowering.emit(guard, declared, [value, *inputs[-2:]])
    return checked_value + [GENERATOR] * (len(node.outputs) - 1)
