"""Telling from a graph that the elements along a last axis are interchangeable.

The values of the `free` variables may change later, so nothing is concluded from them.
"""

from collections.abc import Collection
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

type FreeVariables = Collection[Variable]

_COPYING = (Alloc, DimShuffle, JoinDims, Repeat, Reshape)


def is_exchangeable(variable: Any, free: FreeVariables) -> bool:
    """Whether the law of a continuous variable is sure to be symmetric along its last axis."""
    node, op = variable.owner, variable.owner.op
    base = getattr(op, "base_rv_op", op)
    if isinstance(base, CustomDistRV | CustomSymbolicDistRV) or variable.dtype.startswith("int"):
        return False
    if isinstance(op, basic.MvNormalRV):
        mean, cov = op.dist_params(node)
        return same_along_last_axis(mean, free) and _compound_symmetric(cov, free)
    ndims = getattr(base, "ndims_params", None)
    if not isinstance(op, basic.DirichletRV) and (ndims is None or any(ndims) or base.ndim_supp):
        return False
    # Censoring and the like take a distribution as an input, which differs along the axis.
    parameters = op.dist_params(node) if base is op else node.inputs[2:]
    return all(same_along_last_axis(x, free) for x in parameters)


def constant_value(variable: Variable, free: FreeVariables) -> np.ndarray | None:
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        if not variable.owner.op.is_left_expand_dims:
            return None
        variable = variable.owner.inputs[0]
    if isinstance(variable, Constant):
        return variable.data
    known = isinstance(variable, SharedVariable) and variable not in free
    return variable.get_value() if known else None


def same_along_last_axis(variable: Variable, free: FreeVariables) -> bool:
    """Whether a parameter is sure to be the same all along its last axis."""
    if variable.type.shape[-1:] in ((), (1,)):
        return True
    if (data := constant_value(variable, free)) is not None:
        return bool((data == data[..., :1]).all())
    if (node := variable.owner) is None:
        return False
    if isinstance(node.op, Elemwise):
        return all(same_along_last_axis(x, free) for x in node.inputs)
    if _uniform(variable):
        return True
    expands = isinstance(node.op, DimShuffle) and node.op.is_left_expand_dims
    return (expands or isinstance(node.op, Alloc)) and same_along_last_axis(node.inputs[0], free)


def _uniform(variable: Variable) -> bool:
    """Whether a parameter is copies of one number."""
    while not all(variable.type.broadcastable):
        if variable.owner is None or not isinstance(variable.owner.op, _COPYING):
            return False
        variable = variable.owner.inputs[0]
    return True


def _compound_symmetric(cov: Variable, free: FreeVariables) -> bool:
    if (data := constant_value(cov, free)) is None or data.ndim != 2:
        return False
    diagonal = np.eye(len(data), dtype=bool)
    return all(len(np.unique(data[where])) <= 1 for where in (diagonal, ~diagonal))
