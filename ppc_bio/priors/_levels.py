"""Find the few distinct probabilities behind a long vector, even when they are random.

`a + b * annotated` has two values in any draw. The expression is rebuilt over one candidate of
each kind, so nothing as long as the candidates is computed per draw.
"""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorVariable
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.subtensor import AdvancedSubtensor


def split_levels(values: TensorVariable, size: int) -> tuple[TensorVariable, np.ndarray]:
    """A short vector and the position in it of each of `size` candidates.

    `values` is a scalar, or a vector over the candidates.
    """
    if values.ndim == 0:
        return values[None], np.zeros(size, int)
    tables = _tables(values)
    if tables is None:
        return values, np.arange(size)
    level = np.zeros(size, int)
    for table in tables:
        for column in table.reshape(size, -1).T:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            level = pd.factorize(level * len(distinct) + codes)[0] if level.any() else codes
    example = np.empty(level.max(initial=-1) + 1, int)
    example[level] = np.arange(size)
    return _take_rows(values, example), level


def _row_inputs(variable: TensorVariable) -> list[int] | None:
    """The inputs whose rows give this variable's rows one for one, or None if rows may mix."""
    # Looking inside a named variable would cut it off from `pm.do`.
    if variable.owner is None or variable.name in pm.modelcontext(None).named_vars:
        return None
    op, inputs = variable.owner.op, variable.owner.inputs
    if isinstance(op, Elemwise) and len(variable.owner.outputs) == 1:
        return [at for at, item in enumerate(inputs) if not item.type.broadcastable[0]]
    if isinstance(op, AdvancedSubtensor) and len(inputs) == 2 and inputs[0].ndim == 1:
        return [1] if inputs[1].dtype != "bool" else None
    keeps_rows = (
        (isinstance(op, DimShuffle) and op.new_order[0] == 0)
        or (isinstance(op, Sum) and op.axis is not None and 0 not in op.axis)
        or (isinstance(op.core_op if isinstance(op, Blockwise) else op, Dot) and variable.ndim == 2)
    )
    return [0] if keeps_rows else None


def _tables(variable: TensorVariable) -> list[np.ndarray] | None:
    """The constants that tell candidates apart, or None if something else does too."""
    if isinstance(variable, Constant):
        return [variable.data]
    positions = _row_inputs(variable)
    if positions is None:
        return None
    tables = []
    for position in positions:
        if (found := _tables(variable.owner.inputs[position])) is None:
            return None
        tables += found
    return tables


def _take_rows(variable: TensorVariable, rows: np.ndarray) -> TensorVariable:
    if isinstance(variable, Constant):
        return pt.constant(variable.data[rows])
    inputs = list(variable.owner.inputs)
    for position in _row_inputs(variable) or ():
        inputs[position] = _take_rows(inputs[position], rows)
    return variable.owner.op.make_node(*inputs).outputs[0]
