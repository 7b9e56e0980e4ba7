"""A Numba type for one float in every lane, whose operators are single vector instructions."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, lower_cast, models, register_model

from ...._internals import AbstractTemplate, cgutils, infer_global
from .._compiler._elementary import estrin
from .._workspace import LANES

# To a type checker these are opaque: they exist only inside compiled code.
type Lanes = Any
type Mask = Any

FLOATS = ir.VectorType(ir.DoubleType(), LANES)
BITS = ir.VectorType(ir.IntType(1), LANES)
_INTS = ir.VectorType(ir.IntType(64), LANES)


def new_type(name: str, llvm_type: ir.Type) -> types.Type:
    """A Numba type that is held as the given LLVM type."""
    kind = type(name, (types.Type,), {})
    register_model(kind)(lambda manager, own: models.PrimitiveModel(manager, own, llvm_type))
    return kind(f"ppc_bio.{name}")


lanes = new_type("Lanes", FLOATS)
mask = new_type("Mask", BITS)


def define(
    function: Callable[..., Any], signature: Any, build: Callable[..., Any], overloaded: bool = True
) -> None:
    """Give a function a signature in compiled code. Numbers are converted to fit it."""
    own = {kind for kind in signature.args if not isinstance(kind, types.Number)}

    def fits(given: types.Type, kind: types.Type) -> bool:
        numeric = kind == lanes or isinstance(kind, types.Number)
        return given == kind or (numeric and isinstance(given, types.Number))

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: tuple[types.Type, ...], _: object) -> Any:
            ours = len(args) == len(signature.args) and (own.intersection(args) or not overloaded)
            return signature if ours and all(map(fits, args, signature.args)) else None

    infer_global(function, types.Function(Template))
    lower_builtin(function, *signature.args)(lambda _, builder, __, args: build(builder, *args))


def primitive(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function for compiled code from one that writes its LLVM instructions."""

    def decorate(build: Callable[..., Any]) -> Any:
        def function(*args: Any) -> Any:
            raise TypeError(f"{build.__name__} exists only in compiled code")

        define(function, signature, build, overloaded=False)
        return function

    return decorate


def _constant(number: float) -> ir.Constant:
    return ir.Constant(FLOATS, [float(number)] * LANES)


def _llvm(builder: ir.IRBuilder, name: str, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(FLOATS, [FLOATS] * len(args))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, args)


@lower_cast(types.Number, lanes)
def _broadcast(context: Any, builder: ir.IRBuilder, source: Any, _: Any, value: Any) -> ir.Value:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(ir.Constant(FLOATS, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    )


def _define_operators() -> None:
    def arithmetic(name: str) -> Callable[..., ir.Value]:
        return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])

    def comparison(symbol: str) -> Callable[..., ir.Value]:
        return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)

    for name, instruction in {
        "add": "fadd",
        "sub": "fsub",
        "mul": "fmul",
        "truediv": "fdiv",
    }.items():
        for spelling in (name, f"i{name}"):
            define(getattr(operator, spelling), lanes(lanes, lanes), arithmetic(instruction))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        define(getattr(operator, name), mask(lanes, lanes), comparison(symbol))
    for function in (operator.and_, operator.iand):
        define(function, mask(mask, mask), ir.IRBuilder.and_)
    for function in (operator.or_, operator.ior):
        define(function, mask(mask, mask), ir.IRBuilder.or_)
    for function in (operator.xor, operator.ixor):
        define(function, mask(mask, mask), ir.IRBuilder.xor)
    define(
        operator.invert,
        mask(mask),
        lambda builder, m: builder.xor(m, ir.Constant(BITS, [1] * LANES)),
    )
    define(operator.neg, lanes(lanes), ir.IRBuilder.fneg)
    define(abs, lanes(lanes), lambda builder, x: _llvm(builder, "fabs", x))


_define_operators()


@primitive(lanes(lanes))
def spread(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """A number in every lane."""
    return x


@primitive(lanes(mask, lanes, lanes))
def where(builder: ir.IRBuilder, test: ir.Value, yes: ir.Value, no: ir.Value) -> ir.Value:
    return builder.select(test, yes, no)


@primitive(lanes(lanes, lanes))
def larger(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The larger of the two, and `a` if either is NaN."""
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


@primitive(lanes(lanes, lanes))
def smaller(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The smaller of the two, and `a` if either is NaN."""
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


@primitive(lanes(lanes))
def sqrt(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return _llvm(builder, "sqrt", x)


@primitive(lanes(lanes))
def two_to(builder: ir.IRBuilder, n: ir.Value) -> ir.Value:
    """2 ** n, with n rounded to a whole number from -1022 to 1023."""
    # A number added to 2 ** 52 is rounded into the lowest bits.
    bits = builder.bitcast(builder.fadd(n, _constant(2.0**52 + 1023)), _INTS)
    return builder.bitcast(builder.shl(bits, ir.Constant(_INTS, [52] * LANES)), FLOATS)


@primitive(lanes(lanes))
def exponent(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The whole part of log2(x), for a positive x."""
    bits = builder.lshr(builder.bitcast(x, _INTS), ir.Constant(_INTS, [52] * LANES))
    offset = builder.or_(bits, builder.bitcast(_constant(2.0**52), _INTS))
    return builder.fsub(builder.bitcast(offset, FLOATS), _constant(2.0**52 + 1023))


@primitive(types.float64(lanes))
def highest(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """The largest of the lanes, none of which is NaN."""
    kind, name = ir.FunctionType(ir.DoubleType(), [FLOATS]), f"llvm.vector.reduce.fmax.v{LANES}f64"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [x], fastmath=("nnan", "nsz"))


@primitive(mask(lanes))
def finite(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.fcmp_ordered("<", _llvm(builder, "fabs", x), _constant(np.inf))


@primitive(types.int64(mask))
def members(builder: ir.IRBuilder, test: ir.Value) -> ir.Value:
    """The lanes where a mask holds, as the bits of an integer, which is 0 if there is none."""
    return builder.zext(builder.bitcast(test, ir.IntType(LANES)), ir.IntType(64))


@primitive(types.int64(types.int64))
def first_member(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.cttz(bits, cgutils.true_bit)


@primitive(types.int64(types.int64))
def count_members(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.ctpop(bits)


def polynomial_with(coefficients: list[float]) -> Any:
    @primitive(lanes(lanes))
    def polynomial(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        terms = list(map(_constant, coefficients))
        return estrin(x, terms, builder.fmul, lambda *args: _llvm(builder, "fmuladd", *args))

    return polynomial


def weighted_sum(builder: ir.IRBuilder, weights: np.ndarray, term: Callable[[int], Any]) -> Any:
    """Write out the sum of `weights[k] * term(k)` over the nonzero weights."""
    total = None
    for k in np.flatnonzero(weights):
        if total is None:
            total = builder.fmul(term(int(k)), _constant(weights[k]))
        else:
            total = _llvm(builder, "fmuladd", term(int(k)), _constant(weights[k]), total)
    return _constant(0) if total is None else total
