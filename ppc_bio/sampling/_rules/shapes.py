"""Ops that read shapes, or rearrange elements without changing them."""

import math

import numpy as np
from pytensor.tensor.basic import Alloc, ExtractDiag, Join, MakeVector, Split
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.extra_ops import Repeat
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape

from .._call import OpCall, batch_rule
from .._values import Fixed, Value, leading, pad_after_draws, spread


@batch_rule.register(Shape)
def _shape(op: Shape, call: OpCall) -> list[Value]:
    return [Fixed(np.array(call.inputs[0].shape[1:], dtype="int64"))]


@batch_rule.register(Shape_i)
def _length(op: Shape_i, call: OpCall) -> list[Value]:
    return [Fixed(np.array(call.inputs[0].shape[op.i + 1], dtype="int64"))]


@batch_rule.register(SpecifyShape)
def _specify_shape(op: SpecifyShape, call: OpCall) -> list[Value]:
    x, *lengths = call.inputs
    expected = [call.fixed(length) for length in lengths]
    if any(n is not None and n != got for n, got in zip(expected, x.shape[1:], strict=True)):
        shape = tuple(None if n is None else int(n) for n in expected)
        raise ValueError(f"Expected the shape {shape}, got {x.shape[1:]}.")
    return [x]


@batch_rule.register(DimShuffle)
def _dimshuffle(op: DimShuffle, call: OpCall) -> list[Value]:
    [x] = call.inputs
    shape = [1 if axis == "x" else x.shape[axis + 1] for axis in op.new_order]
    return [x.transpose(0, *(axis + 1 for axis in (*op.shuffle, *op.drop))).reshape(len(x), *shape)]


@batch_rule.register(Reshape)
def _reshape(op: Reshape, call: OpCall) -> list[Value]:
    shape = call.fixed(call.inputs[1])
    return [call.inputs[0].reshape(call.size, *shape)]


@batch_rule.register(JoinDims)
def _join_dims(op: JoinDims, call: OpCall) -> list[Value]:
    [x] = call.inputs
    start, stop = op.start_axis + 1, op.start_axis + 1 + op.n_axes
    return [x.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:])]


@batch_rule.register(SplitDims)
def _split_dims(op: SplitDims, call: OpCall) -> list[Value]:
    x, lengths = call.inputs[0], call.fixed(call.inputs[1])
    return [x.reshape(*x.shape[: op.axis + 1], *lengths, *x.shape[op.axis + 2 :])]


@batch_rule.register(Alloc)
def _alloc(op: Alloc, call: OpCall) -> list[Value]:
    shape = (call.size, *(int(call.fixed(length)) for length in call.inputs[1:]))
    return [np.broadcast_to(pad_after_draws(call.inputs[0], len(shape)), shape)]


@batch_rule.register(MakeVector)
def _make_vector(op: MakeVector, call: OpCall) -> list[Value]:
    return [np.stack([spread(leading(value), call.size) for value in call.inputs], axis=1)]


@batch_rule.register(Join)
def _join(op: Join, call: OpCall) -> list[Value]:
    return [np.concatenate([spread(leading(x), call.size) for x in call.inputs], axis=op.axis + 1)]


@batch_rule.register(Split)
def _split(op: Split, call: OpCall) -> list[Value]:
    x, lengths = call.inputs[0], call.fixed(call.inputs[1])
    if lengths.sum() != x.shape[op.axis + 1]:
        raise ValueError(f"Split sizes {lengths} do not add up to {x.shape[op.axis + 1]}.")
    return np.split(x, np.cumsum(lengths[:-1]), axis=op.axis + 1)


@batch_rule.register(Repeat)
def _repeat(op: Repeat, call: OpCall) -> list[Value]:
    repeats = call.fixed(call.inputs[1])
    return [np.repeat(call.inputs[0], repeats, axis=op.axis + 1)]


@batch_rule.register(ExtractDiag)
def _diagonal(op: ExtractDiag, call: OpCall) -> list[Value]:
    return [call.inputs[0].diagonal(op.offset, op.axis1 + 1, op.axis2 + 1)]
