"""Drawing a variable whose transform rules out part of its distribution.

PyMC's density for such a model is the joint density restricted to the allowed region, so
rejecting whole draws is always exact. Everything else here is a shortcut to the same law.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random import basic
from pytensor.tensor.random.op import RandomVariable, RNGConsumerOp
from pytensor.tensor.random.type import RandomType

from ._lowering import Lowering, lower_graph, lower_node, node_like
from ._rules.families import FAMILIES
from ._rules.laws import TRUNCATABLE
from ._rules.ordering import NearlyOrdered
from ._rules.redrawing import Redraw
from ._symmetry import FreeVariables, constant_value, is_exchangeable, same_along_last_axis
from ._transforms import (
    SIMPLEX,
    SURFACES,
    forward,
    in_range,
    is_elementwise,
    keeps_support,
    kind,
    parts_of,
)
from ._values import has_failed

# Up to this many elements, plain redrawing often finds them in order.
_FEW_ELEMENTS = 3


class Constraint(NamedTuple):
    """`value` takes the variable's place, and `log_weight`, if any, must be honoured too.

    `range_test` is given when the distribution's support is unknown, so that the transform may rule
    out nothing: it is the graph of whether an unconstrained draw is in range.
    """

    value: Variable
    log_weight: Variable | None = None
    range_test: Variable | None = None


def constraint(
    variable: Variable, transform: Any, random: set[Variable], free: FreeVariables
) -> Constraint | None:
    """How to draw `variable`, or None if its transform is only a change of coordinates."""
    parts = [] if transform is None else parts_of(transform)
    natural = parts[:1] if parts and keeps_support(parts[0], variable) else []
    if parts == natural:
        return None
    op, added = variable.owner.op, parts[len(natural) :]
    custom = isinstance(op, CustomDistRV | CustomSymbolicDistRV)
    fixed = _has_fixed_parameters(variable, parts, random)
    value = variable.owner.clone().outputs[variable.index] if fixed else variable
    if not custom and any(kind(part) in SURFACES for part in added):
        return Constraint(_on_surface(parts, value, variable, fixed, free))
    if kind(parts[-1]) == "ordered" and (found := _sorted(parts, natural, variable, fixed, free)):
        return found
    if fixed and _can_propose_in_order(parts, variable):
        value = NearlyOrdered(variable)(*variable.owner.inputs)[1]
    ndims: list[Any] = [getattr(each, "ndim_supp", None) for each in (op, *parts)]
    if all(map(is_elementwise, parts)) and hasattr(op, "core_op"):
        # With named dimensions the core axes may be anywhere, so only scalars are split up.
        ndims = [None if op.core_op.ndim_supp else 0]
    ndim = variable.type.ndim if None in ndims else max(ndims)
    allowed = in_range(parts, value, variable, ndim)
    range_test = allowed if custom else None
    if fixed:
        return Constraint(_Restricted(value, allowed, variable.name)(), range_test=range_test)
    return Constraint(variable, pt.log(allowed), range_test)


def _has_fixed_parameters(variable: Variable, parts: list[Any], random: set[Variable]) -> bool:
    """Whether the chance of being in range is a constant, so that no other law is changed."""
    node = variable.owner
    # The bounds of a transform may be other random variables.
    inputs = list(ancestors([*node.inputs, forward(parts, variable.type(), variable)]))
    if not random.isdisjoint({*inputs, *node.outputs} - {variable}):
        return False
    # Only a distribution that is built from others has unnamed random inputs of its own.
    return not isinstance(node.op, RandomVariable) or not any(
        each.owner and isinstance(each.owner.op, RNGConsumerOp) for each in inputs
    )


def _can_propose_in_order(parts: list[Any], variable: Any) -> bool:
    op = variable.owner.op
    return (
        [kind(part) for part in parts] in (["ordered"], ["log", "ordered"], ["logodds", "ordered"])
        and parts[-1].ascending
        and type(op) in FAMILIES
        and op.name in TRUNCATABLE
        and (variable.type.shape[-1] or np.inf) > _FEW_ELEMENTS
        and all(all(x.type.broadcastable[:-1]) for x in op.dist_params(variable.owner))
    )


def _sorted(
    parts: list[Any], natural: list[Any], variable: Any, fixed: bool, free: FreeVariables
) -> Constraint | None:
    """Exchangeable elements are in order with chance 1/n! whatever their parents: sort them."""
    *before, ordered = parts
    if not is_exchangeable(variable, free):
        return None
    value = variable.owner.clone().outputs[variable.index]
    direction = 1 if ordered.ascending else -1
    if [kind(part) for part in before] == ["simplex"] and not ordered.positive:
        # This transform drops the last element, so the order binds only the others.
        head = pt.sort(value[..., :-1], axis=-1)[..., ::direction]
        return Constraint(pt.concatenate([head, value[..., -1:]], axis=-1))
    intervals = [part for part in before if kind(part) == "interval"]
    ends = [end for part in intervals for end in part.get_a_and_b(variable.owner.inputs)[:2]]
    if not all(map(is_elementwise, before)) or not all(
        same_along_last_axis(pt.as_tensor(x), free) for x in ends
    ):
        return None
    log_weight = None
    if before != natural or ordered.positive:
        candidate = value if fixed else variable
        image = forward(before, candidate, variable)
        outside = has_failed(pt.log(image) if ordered.positive else image)
        allowed = pt.switch(has_failed(candidate), np.nan, ~outside)
        if fixed:
            whole = allowed.min(axis=-1) if variable.owner.op.ndim_supp else allowed
            value = _Restricted(value, whole, variable.name)()
        else:
            log_weight = pt.log(allowed)
    if not before:
        return Constraint(pt.sort(value, axis=-1)[..., ::direction], log_weight)
    # A transform such as log(upper - x) reverses the order.
    keys = forward(before, value, variable)
    order = pt.argsort(pt.switch(has_failed(keys), 0, keys), axis=-1)[..., ::direction]
    return Constraint(pt.take_along_axis(value, order, axis=-1), log_weight)


def _on_surface(
    parts: list[Any], value: Any, variable: Variable, fixed: bool, free: FreeVariables
) -> Variable:
    """The cases in which a density restricted to a surface has a known law."""
    op = value.owner.op
    if fixed and len(parts) == 1 and type(op) in FAMILIES:
        [part], parameters = parts, op.dist_params(value.owner)
        if kind(part) == "zerosum" and isinstance(op, basic.NormalRV):
            variance = pt.broadcast_to(parameters[1].astype(float) ** 2, value.shape)
            if len(part.zerosum_axes) == 1 or all(parameters[1].type.broadcastable):
                for axis in part.zerosum_axes:
                    share = variance / variance.sum(axis, keepdims=True)
                    value = value - share * value.sum(axis, keepdims=True)
                return value
        gamma = isinstance(op, basic.GammaRV | basic.ExponentialRV) and same_along_last_axis(
            parameters[-1], free
        )
        standard = isinstance(op, basic.UniformRV) and all(
            np.all(constant_value(x, free) == end)
            for x, end in zip(parameters, (0, 1), strict=True)
        )
        if kind(part) in SIMPLEX and (gamma or standard):
            value = value if gamma else -pt.log1p(-value)
            return value / value.sum(axis=-1, keepdims=True)
    raise ValueError(
        f"The transform of {variable.name!r} confines it to a surface that its distribution "
        "never lands on, so there is no way to draw it exactly. Use a distribution on that "
        "surface, such as pm.Dirichlet for a simplex or pm.ZeroSumNormal for a sum of zero. A "
        "Gamma or Exponential needs one rate for all elements: a scalar, if it is freed."
    )


class _Restricted(Op):
    """Stands in a graph for a candidate that is redrawn until it is allowed."""

    def __init__(self, candidate: Variable, allowed: Variable, name: str) -> None:
        self.candidate, self.allowed, self.name = candidate, allowed, name

    def make_node(self) -> Apply:
        # Data and hyperparameters are inputs, so that the loop sees any change to them.
        roots = ancestors([self.candidate, self.allowed])
        shared = [x for x in roots if isinstance(x, SharedVariable)]
        inputs = [x for x in shared if not isinstance(x.type, RandomType)]
        return Apply(self, inputs, [self.candidate.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        raise NotImplementedError("It is replaced when the graph is lowered.")


@lower_node.register(_Restricted)
def _restricted(op: _Restricted, node: Apply, inputs: list[int], lowering: Lowering) -> list[int]:
    name = repr(op.name).replace("{", "{{").replace("}", "}}")
    hopeless = (
        f"Only {{accepted}} of {{proposals:,}} proposals for {name} were in the range of its "
        "transform: the acceptance rate is hopeless. Write the constraint into the distribution "
        "(pm.Truncated, or positive increments for an order)."
    )
    body = lower_graph(node.inputs, [op.candidate, op.allowed], lowering.owner)
    declared = node_like(op.candidate, *node.inputs)
    return lowering.emit(Redraw(body, hopeless=hopeless), declared, inputs, random=True)
