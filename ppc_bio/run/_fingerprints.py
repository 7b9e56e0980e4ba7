"""Telling whether two models define a variable alike, when only one of them is at hand."""

import hashlib
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np
from pytensor.compile import SharedVariable, ViewOp
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.op import Op
from pytensor.graph.traversal import toposort
from pytensor.scalar import Identity, ScalarOp
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i

from .._internals import BaseModel

LIBRARIES = ("pytensor", "pymc", "ppc_bio")


def fingerprints(model: BaseModel, names: Iterable[str]) -> dict[str, str]:
    """A digest of all that lies between each variable and the random variables upstream of it.

    It covers constants, Data, equations and doses. Equal digests mean the same distribution given
    those variables. Digests may differ where one distribution is merely written in two ways.
    """
    hasher = _Hasher({variable: _digest(variable.name) for variable in model.basic_RVs})
    found = {}
    for name in names:
        variable = model[name]
        own = hasher.of_node(variable.owner) if variable.owner else hasher.of(variable)
        found[name] = _digest(own, hasher.of(model.rvs_to_transforms.get(variable)))
    return found


class _Hasher:
    """Digests by content. Placeholders have none, so they are numbered as they are first met."""

    def __init__(self, known: Mapping[Variable, str]) -> None:
        self._known = dict(known)

    def of(self, value: Any) -> str:
        if isinstance(value, Variable):
            return self._of_variable(value)
        if isinstance(value, Op):
            return _of_op(value)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            content = np.ascontiguousarray(value, float)
            return _digest(value.shape, hashlib.sha256(content.data).hexdigest())
        if value is None or isinstance(value, str | bytes | int | float):
            return _digest(value)
        if isinstance(value, Mapping):
            return self.of(list(value.items()))
        if isinstance(value, list | tuple):
            return _digest(*map(self.of, value))
        if is_dataclass(value):
            return self.of([getattr(value, each.name) for each in fields(value)])
        if _is_library(type(value)) and hasattr(value, "__dict__"):
            return _digest(type(value).__name__, self.of(vars(value)))
        try:
            return _digest(cloudpickle.dumps(value))
        except Exception:  # What cannot be read is like nothing else.
            return uuid.uuid4().hex

    def of_node(self, node: Apply) -> str:
        if isinstance(node.op, Shape | Shape_i) and _has_value(node.inputs[0]):
            return _digest(_of_op(node.op), _value(node.inputs[0]).shape)
        inputs = [self._of_variable(each) for each in node.inputs]
        if isinstance(getattr(node.op, "scalar_op", node.op), ViewOp | Identity):
            return inputs[0]
        return _digest(_of_op(node.op), *inputs)

    def _of_variable(self, variable: Variable) -> str:
        known = self._known
        if variable in known:
            return known[variable]
        if isinstance(variable.type, RandomType):
            return "generator"
        if variable.owner is None:
            known[variable] = self.of(_value(variable) if _has_value(variable) else len(known))
            return known[variable]
        # In order, since a graph can be deeper than Python's stack.
        for node in toposort([variable], blockers=known):
            digest, several = self.of_node(node), len(node.outputs) > 1
            for index, output in enumerate(node.outputs):
                known.setdefault(output, _digest(digest, index) if several else digest)
        return known[variable]


def _of_op(op: Op) -> str:
    if isinstance(op, ScalarOp) and not hasattr(op, "inner_outputs"):
        return str(op)
    kind = type(op)
    settings = [getattr(op, name) for name in getattr(op, "__props__", ())]
    inner = [getattr(op, name, None) for name in ("inner_inputs", "inner_outputs")]
    attributes = [*vars(op).values(), *vars(kind).values()]
    functions = [f for f in attributes if isinstance(f, FunctionType) and not _is_library(f)]
    # An Op whose code is the user's may hold settings that it does not declare.
    undeclared = vars(op) if functions and inner[0] is None else None
    return _Hasher({}).of([kind.__name__, settings, inner, functions, undeclared])


def _is_library(thing: Any) -> bool:
    return str(thing.__module__).partition(".")[0] in LIBRARIES


def _has_value(variable: Variable) -> bool:
    return isinstance(variable, Constant | SharedVariable)


def _value(variable: Any) -> Any:
    return variable.data if isinstance(variable, Constant) else variable.get_value(borrow=True)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
