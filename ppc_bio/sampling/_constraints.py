"""Drawing a variable whose transform rules out part of its distribution.

PyMC's density for such a model is the joint density restricted to the allowed region, so
rejecting whole draws is always exact. Everything else here is a shortcut to the same law.
"""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import ancestors
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.extra_ops import Repeat
from pytensor.tensor.random import basic
from pytensor.tensor.reshape import JoinDims
from pytensor.tensor.shape import Reshape

from ._lowering import Lowering, lower_graph, lower_node
from ._rules.families import FAMILIES
from ._rules.ordering import NearlyOrdered
from ._rules.redrawing import Redraw
from ._rules.truncation import SCIPY_LAWS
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

# So few are often in order unaided.
_FEW_ELEMENTS = 3
_COPYING = (Alloc, DimShuffle, JoinDims, Repeat, Reshape)


class Constraint(NamedTuple):
    """`value` takes the variable's place, and `log_weight`, if any, must be honoured too.

    `doubt` is given when the distribution's support is unknown, so that the transform may rule
    out nothing: it is the graph of whether an unconstrained draw is in range.
    """

    value: Variable
    log_weight: Variable | None = None
    doubt: Variable | None = None


def constraint(variable: Variable, transform: Any, random: set[Variable]) -> Constraint | None:
    """How to draw `variable`, or None if its transform is only a change of coordinates."""
    parts = [] if transform is None else parts_of(transform)
    natural = parts[:1] if parts and keeps_support(parts[0], variable) else []
    if parts == natural:
        return None
    op, added = variable.owner.op, parts[len(natural) :]
    custom = isinstance(op, CustomDistRV | CustomSymbolicDistRV)
    # Only then is the chance of being in range a constant, which leaves the parents' law alone.
    alone = random.isdisjoint(ancestors(variable.owner.inputs)) and (
        random.isdisjoint(set(variable.owner.outputs) - {variable})
    )
    value = variable.owner.clone().outputs[variable.index] if alone else variable
    if not custom and any(kind(part) in SURFACES for part in added):
        return Constraint(_on_surface(parts, value, variable, alone))
    if kind(parts[-1]) == "ordered" and (found := _sorted(parts, natural, variable, alone)):
        return found
    if alone and _can_propose_in_order(parts, variable):
        value = NearlyOrdered(variable)(*variable.owner.inputs)[1]
    ndims: list[Any] = [getattr(each, "ndim_supp", None) for each in (op, *parts)]
    if all(map(is_elementwise, parts)) and hasattr(op, "core_op"):
        # With named dimensions the core axes may be anywhere, so only scalars are split up.
        ndims = [None if op.core_op.ndim_supp else 0]
    ndim = variable.type.ndim if None in ndims else max(ndims)
    allowed = in_range(parts, value, variable, ndim)
    doubt = allowed if custom else None
    if alone:
        return Constraint(_Restricted(value, allowed, variable.name)(), doubt=doubt)
    return Constraint(variable, pt.log(allowed), doubt)


def _can_propose_in_order(parts: list[Any], variable: Any) -> bool:
    op = variable.owner.op
    return (
        [kind(part) for part in parts] in (["ordered"], ["log", "ordered"], ["logodds", "ordered"])
        and parts[-1].ascending
        and type(op) in FAMILIES
        and op.name in SCIPY_LAWS
        and (variable.type.shape[-1] or np.inf) > _FEW_ELEMENTS
        and all(all(x.type.broadcastable[:-1]) for x in op.dist_params(variable.owner))
    )


def _sorted(parts: list[Any], natural: list[Any], variable: Any, alone: bool) -> Constraint | None:
    """Exchangeable elements are in order with chance 1/n! whatever their parents: sort them."""
    *before, ordered = parts
    if not _exchangeable(variable):
        return None
    value = variable.owner.clone().outputs[variable.index]
    direction = 1 if ordered.ascending else -1
    if [kind(part) for part in before] == ["simplex"] and not ordered.positive:
        # This transform drops the last element, so the order binds only the others.
        head = pt.sort(value[..., :-1], axis=-1)[..., ::direction]
        return Constraint(pt.concatenate([head, value[..., -1:]], axis=-1))
    if not all(map(is_elementwise, before)):
        return None
    log_weight = None
    if before != natural or ordered.positive:
        candidate = value if alone else variable
        image = forward(before, candidate, variable)
        outside = pt.isnan(pt.log(image) if ordered.positive else image)
        allowed = pt.switch(pt.isnan(candidate), np.nan, ~outside)
        if alone:
            whole = allowed.min(axis=-1) if variable.owner.op.ndim_supp else allowed
            value = _Restricted(value, whole, variable.name)()
        else:
            log_weight = pt.log(allowed)
    if not before:
        return Constraint(pt.sort(value, axis=-1)[..., ::direction], log_weight)
    # A transform such as log(upper - x) reverses the order.
    keys = forward(before, value, variable)
    order = pt.argsort(pt.switch(pt.isnan(keys), 0, keys), axis=-1)[..., ::direction]
    return Constraint(pt.take_along_axis(value, order, axis=-1), log_weight)


def _exchangeable(variable: Any) -> bool:
    """Whether the law of a continuous variable is sure to be symmetric along its last axis."""
    node, op = variable.owner, variable.owner.op
    base = getattr(op, "base_rv_op", op)
    if isinstance(base, CustomDistRV | CustomSymbolicDistRV) or variable.dtype.startswith("int"):
        return False
    if isinstance(op, basic.MvNormalRV):
        mean, cov = op.dist_params(node)
        return _level(mean) and _compound_symmetric(cov)
    ndims = getattr(base, "ndims_params", None)
    if not isinstance(op, basic.DirichletRV) and (ndims is None or any(ndims) or base.ndim_supp):
        return False
    # Censoring and the like take a distribution as an input, which is never level.
    return all(map(_level, op.dist_params(node) if base is op else node.inputs[2:]))


def _data(variable: Variable) -> np.ndarray | None:
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        if not variable.owner.op.is_left_expand_dims:
            return None
        variable = variable.owner.inputs[0]
    if isinstance(variable, Constant):
        return variable.data
    return variable.get_value() if isinstance(variable, SharedVariable) else None


def _level(variable: Variable) -> bool:
    """Whether a parameter is sure to be the same all along its last axis."""
    if variable.type.shape[-1:] in ((), (1,)):
        return True
    if (data := _data(variable)) is not None:
        return bool((data == data[..., :1]).all())
    node = variable.owner
    if isinstance(node.op, Elemwise):
        return all(map(_level, node.inputs))
    if _uniform(variable):
        return True
    expands = isinstance(node.op, DimShuffle) and node.op.is_left_expand_dims
    return (expands or isinstance(node.op, Alloc)) and _level(node.inputs[0])


def _uniform(variable: Variable) -> bool:
    """Whether a parameter is copies of one number."""
    while not all(variable.type.broadcastable):
        if variable.owner is None or not isinstance(variable.owner.op, _COPYING):
            return False
        variable = variable.owner.inputs[0]
    return True


def _compound_symmetric(cov: Variable) -> bool:
    if (data := _data(cov)) is None or data.ndim != 2:
        return False
    diagonal = np.eye(len(data), dtype=bool)
    return all(len(np.unique(data[where])) <= 1 for where in (diagonal, ~diagonal))


def _on_surface(parts: list[Any], value: Any, variable: Variable, alone: bool) -> Variable:
    """The cases in which a density restricted to a surface has a known law."""
    op = value.owner.op
    if alone and len(parts) == 1 and type(op) in FAMILIES:
        [part], parameters = parts, op.dist_params(value.owner)
        if kind(part) == "zerosum" and isinstance(op, basic.NormalRV):
            variance = pt.broadcast_to(parameters[1].astype(float) ** 2, value.shape)
            if len(part.zerosum_axes) == 1 or all(parameters[1].type.broadcastable):
                for axis in part.zerosum_axes:
                    share = variance / variance.sum(axis, keepdims=True)
                    value = value - share * value.sum(axis, keepdims=True)
                return value
        gamma = isinstance(op, basic.GammaRV | basic.ExponentialRV) and _level(parameters[-1])
        unit = isinstance(op, basic.UniformRV) and all(
            np.all(_data(x) == end) for x, end in zip(parameters, (0, 1), strict=True)
        )
        if kind(part) in SIMPLEX and (gamma or unit):
            value = value if gamma else -pt.log1p(-value)
            return value / value.sum(axis=-1, keepdims=True)
    raise ValueError(
        f"The transform of {variable.name!r} confines it to a surface that its distribution "
        "never lands on, so there is no way to draw it exactly. Use a distribution on that "
        "surface, such as pm.Dirichlet for a simplex or pm.ZeroSumNormal for a sum of zero."
    )


class _Restricted(Op):
    """Stands in a graph for a candidate that is redrawn until it is allowed."""

    def __init__(self, candidate: Variable, allowed: Variable, name: str) -> None:
        self.candidate, self.allowed, self.name = candidate, allowed, name

    def make_node(self) -> Apply:
        return Apply(self, [], [self.candidate.type()])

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
    body = lower_graph([], [op.candidate, op.allowed], lowering.owner)
    declared = Apply(None, [], [op.candidate.type()])
    return lowering.emit(Redraw(body, hopeless=hopeless), declared, [], random=True)
