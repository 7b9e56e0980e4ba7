"""Telling from a graph that the elements along a last axis are interchangeable."""

from typing import Any

import numpy as np
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, Variable
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.extra_ops import Repeat
from pytensor.tensor.random import basic
from pytensor.tensor.reshape import JoinDims
from pytensor.tensor.shape import Reshape

_COPYING = (Alloc, DimShuffle, JoinDims, Repeat, Reshape)


def is_exchangeable(variable: Any) -> bool:
    """Whether the law of a continuous variable is sure to be symmetric along its last axis."""
    node, op = variable.owner, variable.owner.op
    base = getattr(op, "base_rv_op", op)
    if isinstance(base, CustomDistRV | CustomSymbolicDistRV) or variable.dtype.startswith("int"):
        return False
    if isinstance(op, basic.MvNormalRV):
        mean, cov = op.dist_params(node)
        return same_along_last_axis(mean) and _compound_symmetric(cov)
    ndims = getattr(base, "ndims_params", None)
    if not isinstance(op, basic.DirichletRV) and (ndims is None or any(ndims) or base.ndim_supp):
        return False
    # Censoring and the like take a distribution as an input, which is never level.
    return all(map(same_along_last_axis, op.dist_params(node) if base is op else node.inputs[2:]))


def constant_value(variable: Variable) -> np.ndarray | None:
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        if not variable.owner.op.is_left_expand_dims:
            return None
        variable = variable.owner.inputs[0]
    if isinstance(variable, Constant):
        return variable.data
    return variable.get_value() if isinstance(variable, SharedVariable) else None


def same_along_last_axis(variable: Variable) -> bool:
    """Whether a parameter is sure to be the same all along its last axis."""
    if variable.type.shape[-1:] in ((), (1,)):
        return True
    if (data := constant_value(variable)) is not None:
        return bool((data == data[..., :1]).all())
    node = variable.owner
    if isinstance(node.op, Elemwise):
        return all(map(same_along_last_axis, node.inputs))
    if _uniform(variable):
        return True
    expands = isinstance(node.op, DimShuffle) and node.op.is_left_expand_dims
    return (expands or isinstance(node.op, Alloc)) and same_along_last_axis(node.inputs[0])


def _uniform(variable: Variable) -> bool:
    """Whether a parameter is copies of one number."""
    while not all(variable.type.broadcastable):
        if variable.owner is None or not isinstance(variable.owner.op, _COPYING):
            return False
        variable = variable.owner.inputs[0]
    return True


def _compound_symmetric(cov: Variable) -> bool:
    if (data := constant_value(cov)) is None or data.ndim != 2:
        return False
    diagonal = np.eye(len(data), dtype=bool)
    return all(len(np.unique(data[where])) <= 1 for where in (diagonal, ~diagonal))
