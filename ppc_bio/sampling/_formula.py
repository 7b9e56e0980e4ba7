"""A random variable's distribution as text, from which its prior can be read."""

import inspect
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.type import TensorType

from ._running import value_of

MOST_LISTED = 6


def formula(variable: Variable, named: Collection[Variable]) -> str:
    """Parameters are named as PyMC stores them, which for a Gamma is by scale and not by rate."""
    node = _core(variable).owner
    op: Any = node.op
    family = getattr(op, "_print_name", ["Unknown"])[0]
    try:
        parameters = op.dist_params(node)
    except (AttributeError, TypeError, ValueError):
        # Only an Op with a signature can tell its parameters from its other inputs.
        parameters = [each for each in node.inputs if isinstance(each.type, TensorType)]
    labels = getattr(op, "printed_parameters", None) or _labels(op, family, len(parameters))
    texts = (
        (f"{label}=" if label else "") + _text(parameter, named)
        for label, parameter in zip(labels, parameters, strict=False)
        # An empty input is the size of a scalar.
        if getattr(parameter.type, "shape", None) != (0,)
    )
    return f"{family}({', '.join(texts)})"


def _core(variable: Variable) -> Variable:
    """The variable behind any change of axes."""
    while variable.owner and isinstance(variable.owner.op, DimShuffle):
        variable = variable.owner.inputs[0]
    return variable


def _labels(op: Any, family: str, count: int) -> Sequence[str]:
    distribution: Any = getattr(pm, family, None)
    kind = getattr(distribution, "rv_type", None)
    if isinstance(kind, type) and isinstance(op, kind) and hasattr(distribution, "logp"):
        labels = list(inspect.signature(distribution.logp).parameters)[1:]
        if len(labels) == count:
            return labels
    return [""] * count


def _text(parameter: Variable, named: Collection[Variable]) -> str:
    if parameter not in named:
        parameter = _core(parameter)
    if parameter in named:
        return str(parameter.name)
    if hasattr(getattr(parameter.owner, "op", None), "_print_name"):
        return formula(parameter, named)
    behind = list(ancestors([parameter], blockers=named))
    names = sorted(str(each.name) for each in behind if each in named)
    if names or any(isinstance(each.type, RandomType) for each in behind):
        return f"f({', '.join(names) or '...'})"
    values = value_of(parameter).ravel()
    return _numbers(values) if values.dtype.kind in "biuf" else "..."


def _numbers(values: np.ndarray) -> str:
    if values.size and values.min() == values.max():
        return f"{values[0]:g}"
    if values.size <= MOST_LISTED:
        return f"[{', '.join(f'{value:g}' for value in values)}]"
    return f"{values.min():g} to {values.max():g}"


class FormulaWriter:
    def __init__(self, model: pm.Model) -> None:
        self._named = set(model.root.named_vars.values())

    def formula(self, variable: Variable) -> str:
        return formula(variable, self._named)

    def text(self, value: Any) -> str | None:
        return _text(value, self._named) if isinstance(value, Variable) else None
