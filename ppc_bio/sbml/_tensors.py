"""Formulas as PyTensor graphs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ._expression import LOGICAL, Expr, Term, fold

_RENAMED = {
    "subtract": "sub",
    "multiply": "mul",
    "divide": "true_div",
    "negative": "neg",
    "power": "pow",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "neq",
    "logical_and": "and_",
    "logical_or": "or_",
    "logical_not": "invert",
    "where": "switch",
}


def to_tensors(exprs: Iterable[Expr], value_of: Callable[[str], Any]) -> list[TensorVariable]:
    """A float64 graph for each formula. Symbols may stand for arrays, which broadcast."""

    def leaf(leaf: float | str) -> TensorVariable:
        value = value_of(leaf) if isinstance(leaf, str) else leaf
        return _number(pt.as_tensor(np.float64(value) if isinstance(value, float) else value))

    return [_number(tensor) for tensor in fold(exprs, leaf, _operation)]


def to_array(
    exprs: Sequence[Expr], shape: tuple[int, ...], value_of: Callable[[str], Any]
) -> TensorVariable:
    """Scalar formulas as one array. Numbers and repeats add nothing to the graph."""
    formulas = list(dict.fromkeys(expr for expr in exprs if not isinstance(expr, float)))
    numbers = np.array([expr for expr in exprs if isinstance(expr, float)], dtype=float)
    if not formulas:
        return pt.constant(numbers.reshape(shape))
    places: dict[Expr, int] = {formula: place for place, formula in enumerate(formulas)}
    index = np.array([places.get(expr, -1) for expr in exprs])
    pool = pt.stack(to_tensors(formulas, value_of))
    if numbers.size:
        numbers, codes = np.unique(numbers, return_inverse=True)
        index[index < 0] = len(formulas) + codes
        pool = pt.concatenate([pool, numbers])
    return pool[index.reshape(shape)]


def _operation(term: Term, args: list[TensorVariable]) -> TensorVariable:
    conditions = len(args) if term.op in LOGICAL else term.op == "where"
    operation = getattr(pt, _RENAMED.get(term.op, term.op))
    return operation(*args[:conditions], *map(_number, args[conditions:]))


def _number(tensor: TensorVariable) -> TensorVariable:
    return tensor.astype("float64")
