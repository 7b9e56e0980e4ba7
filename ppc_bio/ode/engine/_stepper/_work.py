"""The fields of `_workspace.py` as attributes in compiled code.

On `work`, a field that differs by lane is a `Lanes` or a `Mask`. On `lane_of(work, k)` the same
field is lane k's own number, so the code that follows a schedule reads as if there were one lane.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_getattr_generic, lower_setattr_generic

from ...._internals import AttributeTemplate, cgutils, infer_getattr
from .._workspace import FIELDS, LANES, PER_LANE, WORD, Storage
from ._lanes import FLOATS, define, lanes, mask, new_type, primitive, weighted_sum

type Work = Any
type Lane = Any
type Rows = Any

_WORD, _DOUBLE = ir.IntType(64), ir.DoubleType()
_ADDRESS = _DOUBLE.as_pointer()
_EQUATIONS = ir.FunctionType(ir.VoidType(), [_ADDRESS] * 3)

work_type = new_type("Work", _ADDRESS)
_lane = new_type("Lane", ir.LiteralStructType([_ADDRESS, _WORD]))
_rows = new_type("Rows", _ADDRESS)
_column = new_type("Column", _ADDRESS)
_function = new_type("Function", _EQUATIONS.as_pointer())

# Each kind's type on `work` and on a lane.
_TYPES = {
    Storage.INT: (types.int64,) * 2,
    Storage.COUNTER: (types.int64,) * 2,
    Storage.FLOAT: (types.float64,) * 2,
    Storage.INT_TABLE: (types.CPointer(types.int64),) * 2,
    Storage.FLOAT_TABLE: (types.CPointer(types.float64),) * 2,
    Storage.FUNCTION: (_function,) * 2,
    Storage.ROWS: (_rows, _column),
    Storage.JOB_ROWS: (None, _column),
    Storage.LANE_FLOAT: (lanes, types.float64),
    Storage.LANE_INT: (None, types.int64),
    Storage.LANE_FLAG: (mask, types.boolean),
}


def _load(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=8)


def _load_setting(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type) -> ir.Value:
    """Load what never changes, and tell LLVM so."""
    value = _load(builder, address, kind)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _store(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=8)


def _row(builder: ir.IRBuilder, rows: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(rows, [builder.mul(index, _WORD(LANES))])


def _define_attributes(owner: types.Type) -> None:
    one_lane = owner == _lane

    def locate(builder: ir.IRBuilder, value: ir.Value, name: str) -> ir.Value:
        base = builder.extract_value(value, 0) if one_lane else value
        address = builder.gep(base, [_WORD(WORD[name])])
        kind = FIELDS[name]
        if kind in (Storage.ROWS, Storage.JOB_ROWS):
            address = builder.gep(base, [_load_setting(builder, address, _WORD)])
        if kind is Storage.JOB_ROWS:
            return builder.gep(address, [_load(builder, locate(builder, value, "store"), _WORD)])
        if one_lane and kind in (*PER_LANE, Storage.ROWS):
            address = builder.gep(address, [builder.extract_value(value, 1)])
        return address

    @infer_getattr
    class Attributes(AttributeTemplate):
        key = owner

        def generic_resolve(self, _: types.Type, name: str) -> types.Type | None:
            return _TYPES[FIELDS[name]][one_lane] if name in FIELDS else None

    @lower_getattr_generic(type(owner))
    def read(context: Any, builder: ir.IRBuilder, _: Any, value: ir.Value, name: str) -> ir.Value:
        kind, address = FIELDS[name], locate(builder, value, name)
        if kind in (Storage.ROWS, Storage.JOB_ROWS):
            return address
        if kind is Storage.LANE_FLAG:
            flags = _load(builder, address, _WORD if one_lane else ir.VectorType(_WORD, LANES))
            return builder.icmp_signed("<", flags, ir.Constant(flags.type, None))
        load = _load if kind in (*PER_LANE, Storage.COUNTER) else _load_setting
        return load(builder, address, context.get_value_type(_TYPES[kind][one_lane]))

    @lower_setattr_generic(type(owner))
    def write(context: Any, builder: ir.IRBuilder, signature: Any, args: Any, name: str) -> None:
        kind = FIELDS[name]
        value = context.cast(builder, args[1], signature.args[1], _TYPES[kind][one_lane])
        if kind is Storage.LANE_FLAG:
            value = builder.sext(value, _WORD if one_lane else ir.VectorType(_WORD, LANES))
        _store(builder, locate(builder, args[0], name), value)


def _define_indexing(rows: types.Type, element: types.Type, kind: ir.Type) -> None:
    def read(builder: ir.IRBuilder, first: ir.Value, index: ir.Value) -> ir.Value:
        return _load(builder, _row(builder, first, index), kind)

    def write(builder: ir.IRBuilder, first: ir.Value, index: ir.Value, value: ir.Value) -> None:
        _store(builder, _row(builder, first, index), value)

    define(operator.getitem, element(rows, types.int64), read)
    define(operator.setitem, types.none(rows, types.int64, element), write)
    define(operator.add, rows(rows, types.int64), _row)


_define_attributes(work_type)
_define_attributes(_lane)
_define_indexing(_rows, lanes, FLOATS)
_define_indexing(_column, types.float64, _DOUBLE)


@primitive(_lane(work_type, types.int64))
def lane_of(builder: ir.IRBuilder, work: ir.Value, index: ir.Value) -> ir.Value:
    pair = ir.Constant(ir.LiteralStructType([_ADDRESS, _WORD]), None)
    return builder.insert_value(builder.insert_value(pair, work, 0), index, 1)


@primitive(work_type(_lane))
def work_of(builder: ir.IRBuilder, lane: ir.Value) -> ir.Value:
    return builder.extract_value(lane, 0)


@primitive(types.none(types.CPointer(types.float64), types.int64))
def prefetch(builder: ir.IRBuilder, table: ir.Value, index: ir.Value) -> None:
    """Start bringing a place into the processor's cache. It need not be within the table."""
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [_ADDRESS, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.gep(table, [index]), flag(0), flag(2), flag(1)])


@primitive(types.boolean(types.CPointer(types.float64)))
def is_wanted(builder: ir.IRBuilder, result: ir.Value) -> ir.Value:
    return builder.icmp_unsigned("!=", result, ir.Constant(result.type, None))


@primitive(types.none(work_type, _function, _rows, _rows))
def evaluate(builder: ir.IRBuilder, work: Any, function: Any, point: Any, results: Any) -> None:
    """Call one of the compiled equations for all lanes."""
    offset = _load_setting(builder, builder.gep(work, [_WORD(WORD["params"])]), _WORD)
    builder.call(function, [point, builder.gep(work, [offset]), results])


@primitive(types.none(_lane, _function))
def call_for(builder: ir.IRBuilder, lane: ir.Value, function: ir.Value) -> None:
    """Call one of the functions of `_events.py` for a lane."""
    work = builder.extract_value(lane, 0)
    _store(
        builder, builder.gep(work, [_WORD(WORD["calling_lane"])]), builder.extract_value(lane, 1)
    )
    _call(builder, work, function)


def _call(builder: ir.IRBuilder, work: ir.Value, function: ir.Value) -> None:
    """Call a function of the workspace that is compiled apart."""
    kind = ir.FunctionType(ir.IntType(8), [_ADDRESS])
    builder.call(builder.bitcast(function, kind.as_pointer()), [work])


call = primitive(types.none(work_type, _function))(_call)


def _strided(builder: ir.IRBuilder, rows: ir.Value, stride: ir.Value) -> Callable[[int], Any]:
    return lambda k: _load(builder, _row(builder, rows, builder.mul(stride, _WORD(k))), FLOATS)


def dot_with(weights: Any) -> Any:
    """A function of `(rows, stride)` that sums `weights[k] * rows[k * stride]`, unrolled."""

    @primitive(lanes(_rows, types.int64))
    def dot(builder: ir.IRBuilder, rows: ir.Value, stride: ir.Value) -> ir.Value:
        return weighted_sum(builder, weights, _strided(builder, rows, stride))

    return dot


def product_with(matrix: np.ndarray) -> Any:
    """`dot_with` for a matrix: a function of `(rows, stride, results, their stride, factor)`."""

    @primitive(types.none(_rows, types.int64, _rows, types.int64, lanes))
    def product(builder: ir.IRBuilder, *args: ir.Value) -> None:
        rows, stride, results, spacing, factor = args
        terms = list(map(_strided(builder, rows, stride), range(matrix.shape[1])))
        for k, weights in enumerate(matrix):
            total = builder.fmul(weighted_sum(builder, weights, terms.__getitem__), factor)
            _store(builder, _row(builder, results, builder.mul(spacing, _WORD(k))), total)

    return product


def dot_with_row(matrix: Sequence[Any] | np.ndarray) -> Any:
    """Like `dot_with`, for a function of `(row of the matrix, rows, stride)`."""

    @primitive(lanes(types.int64, _rows, types.int64))
    def dot(builder: ir.IRBuilder, row: ir.Value, rows: ir.Value, stride: ir.Value) -> ir.Value:
        blocks = [builder.append_basic_block() for _ in matrix]
        done, choice = builder.append_basic_block(), builder.switch(row, blocks[-1])
        sums = []
        for k, (block, weights) in enumerate(zip(blocks, matrix, strict=True)):
            choice.add_case(_WORD(k), block)
            builder.position_at_end(block)
            sums.append(weighted_sum(builder, weights, _strided(builder, rows, stride)))
            builder.branch(done)
        builder.position_at_end(done)
        total = builder.phi(FLOATS)
        for block, value in zip(blocks, sums, strict=True):
            total.add_incoming(value, block)
        return total

    return dot
