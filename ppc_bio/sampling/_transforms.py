"""What a transform says about the values that a variable may take."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import Constant, Variable
from pytensor.graph.traversal import ancestors
from pytensor.xtensor.type import XTensorType

from .._internals import default_transform
from ._values import has_failed

# These map each element on its own, and give NaN outside their range.
_RANGES = {"log": (0, np.inf), "log_exp_m1": (0, np.inf), "logodds": (0, 1), "interval": None}
SIMPLEX = ("simplex", "sumto1")
# These confine a variable to a surface, which random proposals never hit.
SURFACES = (*SIMPLEX, "zerosum", "cholesky_corr", "cholesky-cov", "cholesky-cov-packed")
_UNBOUNDED = ("normal", "t", "cauchy", "laplace", "logistic", "gumbel", "multivariate_normal")


def parts_of(transform: Any) -> list[Any]:
    """The links of a chain, in the order in which they apply to the variable."""
    links = getattr(transform, "transform_list", None)
    return [transform] if links is None else [part for link in links for part in parts_of(link)]


def kind(part: Any) -> str:
    """The name of one of PyMC's own transforms, or "custom"."""
    return part.name if type(part).__module__.startswith("pymc.") else "custom"


def is_elementwise(part: Any) -> bool:
    return kind(part) in _RANGES


def as_tensor(variable: Variable) -> Variable:
    return variable.values if isinstance(variable.type, XTensorType) else variable


def keeps_support(part: Any, variable: Variable) -> bool:
    """Whether every value of the variable's distribution is sure to be in range of `part`."""
    if getattr(part, "keeps_support", False):
        return True
    if isinstance(variable.type, XTensorType):
        return _keeps_named_support(part, variable)
    default = default_transform(variable.owner.op, variable)
    if default is None:
        return False
    if type(part) is type(default) and kind(part) != "interval":
        return True
    if kind(part) in SIMPLEX:
        return kind(default) in SIMPLEX
    if kind(part) == kind(default) == "interval":
        codes = [getattr(each.args_fn, "__code__", None) for each in (part, default)]
        if codes[0] is codes[1]:
            return True
    allowed, support = _range(part, variable), _range(default, variable)
    return bool(np.all(allowed[0] <= support[0]) and np.all(support[1] <= allowed[1]))


def _range(part: Any, variable: Variable) -> tuple[Any, Any]:
    """The ends of an elementwise transform's range, with NaN for one that is not constant."""
    if kind(part) != "interval":
        return _RANGES.get(kind(part)) or (np.nan, np.nan)
    lower, upper, *_ = part.get_a_and_b(variable.owner.inputs)
    return _constant(lower), _constant(upper)


def _constant(value: Any) -> Any:
    found = pt.get_underlying_scalar_constant_value(pt.as_tensor(value), raise_not_constant=False)
    return np.nan if isinstance(found, Variable) else found


def _keeps_named_support(part: Any, variable: Variable) -> bool:
    """`pymc.dims` keeps no record of its defaults, so this goes by the distribution."""
    family = getattr(getattr(variable.owner.op, "core_op", None), "name", None)
    if kind(part) == "interval":
        constants = [each.data for each in ancestors([variable]) if isinstance(each, Constant)]
        ends = [np.asarray(getattr(end, "data", end)) for end in (part.lower, part.upper)]
        return family not in _UNBOUNDED and all(
            np.isinf(end).all() or any(np.array_equal(end, each) for each in constants)
            for end in ends
        )
    if kind(part) == "logodds":
        return family in ("beta", "kumaraswamy", None)
    return kind(part) != "custom" and family not in _UNBOUNDED


def forward(parts: list[Any], value: Variable, variable: Variable) -> Variable:
    for part in parts:
        value = part.forward(value, *variable.owner.inputs)
    return value


def in_range(parts: list[Any], value: Variable, variable: Variable, ndim: int) -> Variable:
    """Whether the transform can give `value`, for each block of its last `ndim` axes.

    It is NaN where the value itself has failed.
    """
    image = forward(parts, value, variable)
    if all(is_elementwise(x) or kind(x) == "ordered" or keeps_support(x, variable) for x in parts):
        outside = has_failed(as_tensor(image))
    else:
        for part in reversed(parts):
            image = part.backward(image, *variable.owner.inputs)
        gap = as_tensor(abs(image - value) / (1 + abs(value)))
        outside = pt.switch(has_failed(gap), np.True_, gap > 1e-6)
    value = as_tensor(value)
    outside = outside.any(axis=tuple(range(value.ndim - ndim, outside.ndim)))
    failed = has_failed(value).any(axis=tuple(range(value.ndim - ndim, value.ndim)))
    return pt.switch(failed, np.nan, ~outside)
