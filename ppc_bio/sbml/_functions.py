"""The mathematical functions of SBML and PEtab, in the operations that the ODE compiler knows."""

import operator
from collections.abc import Callable, Sequence
from itertools import batched, pairwise
from math import inf, nan

from ..ode.engine._compiler._functions import FUNCTIONS as COMPILED
from ._symbols import Node, Operand, is_number

type Function = Callable[..., Operand]


def truth(x: Node) -> Node:
    """1 where `x` is true, as every number but zero is, and else 0."""
    return x if x.op in ("lt", "le", "eq") else ~~x


def _variadic(join: Function, empty: float, each: Function = lambda x: x) -> Function:
    """Join any number of arguments in pairs, so that a long sum stays shallow."""

    def function(*given: Node) -> Operand:
        args = list(map(each, given))
        while len(args) > 1:
            args = [join(*pair) if len(pair) == 2 else pair[0] for pair in batched(args, 2)]
        return args[0] if args else empty

    return function


total = _variadic(operator.add, 0)
product = _variadic(operator.mul, 1)
every = _variadic(operator.and_, 1, truth)
some = _variadic(operator.or_, 0, truth)
exclusive_or = _variadic(COMPILED["XOR"], 0, truth)
sign, ceiling = COMPILED["Sign"], COMPILED["Ceil"]


def minus(x: Node, y: Node | None = None) -> Node:
    return -x if y is None else x - y


def quotient(x: Node, y: Node) -> Node:
    return COMPILED["Trunc"](x / y)


def logarithm(x: Node, base: Operand | None = None) -> Node:
    if base is None:
        return x.call("log")
    base = x.graph.constant(base)
    return x.call("log10") if base.equals(10) else x.call("log") / base.call("log")


def root(degree: Node, x: Node) -> Node:
    is_odd = is_number(degree) and degree.value % 2 == 1
    return sign(x) * abs(x) ** (1 / degree) if is_odd else x ** (1 / degree)


def piecewise(*args: Node) -> Operand:
    """Pairs of a value and its condition, and then perhaps the value otherwise."""
    result = args[-1] if len(args) % 2 else nan
    for value, condition in reversed(list(zip(args[::2], args[1::2], strict=False))):
        result = condition.select(value, result)
    return result


def comparison(name: str) -> Function:
    """LT, LE, GT, GE, EQ or NEQ of any number of arguments, each with the next."""
    return lambda *args: every(*(COMPILED[name](*pair) for pair in pairwise(args)))


def unary(op: str) -> Callable[[Node], Node]:
    return lambda x: x.call(op)


def _circular(op: str, reciprocal: str) -> dict[str, Function]:
    return {
        op: unary(op),
        f"arc{op}": unary(f"a{op}"),
        reciprocal: lambda x: 1 / x.call(op),
        f"arc{reciprocal}": lambda x: (1 / x).call(f"a{op}"),
    }


# The functions that both formats spell alike.
COMMON: dict[str, Function] = {
    "abs": abs,
    "exp": unary("exp"),
    "ln": unary("log"),
    "min": _variadic(COMPILED["Minimum"], inf),
    "max": _variadic(COMPILED["Maximum"], -inf),
    "piecewise": piecewise,
}
for _op, _reciprocal in ("sin", "csc"), ("cos", "sec"), ("tan", "cot"):
    COMMON |= _circular(_op, _reciprocal) | _circular(f"{_op}h", f"{_reciprocal}h")


def call(name: str, function: Function, args: Sequence[Node]) -> Operand:
    """Apply a function that a file names, with as many arguments as the file gives it."""
    try:
        return function(*args)
    except TypeError:
        raise ValueError(f"{name!r} cannot take {len(args)} arguments.") from None
