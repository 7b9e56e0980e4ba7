"""The mathematical functions of SBML and PEtab, written in the operations of `_expression`."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched, pairwise
from math import inf, nan

from ._expression import Expr, apply, truth

type Function = Callable[..., Expr]


def combine(op: str, empty: float, args: Sequence[Expr]) -> Expr:
    """Join any number of arguments in pairs, so that a long sum stays shallow."""
    while len(args) > 1:
        args = [apply(op, *pair) if len(pair) == 2 else pair[0] for pair in batched(args, 2)]
    return args[0] if args else empty


def total(*args: Expr) -> Expr:
    return combine("add", 0.0, args)


def product(*args: Expr) -> Expr:
    return combine("multiply", 1.0, args)


def every(*args: Expr) -> Expr:
    return combine("logical_and", 1.0, [truth(arg) for arg in args])


def some(*args: Expr) -> Expr:
    return combine("logical_or", 0.0, [truth(arg) for arg in args])


def odd(*args: Expr) -> Expr:
    return combine("not_equal", 0.0, [truth(arg) for arg in args])


def negation(x: Expr) -> Expr:
    return apply("logical_not", x)


def minus(x: Expr, y: Expr | None = None) -> Expr:
    return apply("negative", x) if y is None else apply("subtract", x, y)


def ratio(x: Expr, y: Expr) -> Expr:
    return apply("divide", x, y)


def power(x: Expr, y: Expr) -> Expr:
    return apply("power", x, y)


def quotient(x: Expr, y: Expr) -> Expr:
    return apply("trunc", ratio(x, y))


def logarithm(x: Expr, base: Expr | None = None) -> Expr:
    if base is None:
        return apply("log", x)
    return apply("log10", x) if base == 10.0 else ratio(apply("log", x), apply("log", base))


def root(degree: Expr, x: Expr) -> Expr:
    if degree == 2.0:
        return apply("sqrt", x)
    if isinstance(degree, float) and degree % 2 == 1:
        return product(apply("sign", x), power(apply("abs", x), 1 / degree))
    return power(x, ratio(1.0, degree))


def piecewise(*args: Expr) -> Expr:
    """Pairs of a value and its condition, and then perhaps the value otherwise."""
    result = args[-1] if len(args) % 2 else nan
    for value, condition in reversed(list(zip(args[::2], args[1::2], strict=False))):
        result = apply("where", condition, value, result)
    return result


def chain(op: str) -> Function:
    """A comparison of any number of arguments, each with the next."""
    return lambda *args: every(*(apply(op, *pair) for pair in pairwise(args)))


def _unary(op: str, x: Expr) -> Expr:
    return apply(op, x)


def _reciprocal_of(op: str, x: Expr) -> Expr:
    return ratio(1.0, apply(op, x))


def _of_reciprocal(op: str, x: Expr) -> Expr:
    return apply(op, ratio(1.0, x))


_RECIPROCALS = {
    "csc": "sin",
    "sec": "cos",
    "cot": "tan",
    "csch": "sinh",
    "sech": "cosh",
    "coth": "tanh",
}

# The functions that both formats spell alike.
COMMON: dict[str, Function] = {
    **{op: partial(_unary, op) for op in ("abs", "exp", *_RECIPROCALS.values())},
    **{f"arc{op}": partial(_unary, f"arc{op}") for op in _RECIPROCALS.values()},
    **{name: partial(_reciprocal_of, op) for name, op in _RECIPROCALS.items()},
    **{f"arc{name}": partial(_of_reciprocal, f"arc{op}") for name, op in _RECIPROCALS.items()},
    "ln": partial(_unary, "log"),
    "min": lambda *args: combine("minimum", inf, args),
    "max": lambda *args: combine("maximum", -inf, args),
    "piecewise": piecewise,
}


def call(name: str, function: Function, args: Sequence[Expr]) -> Expr:
    """Apply a function that a file names, whose arguments nothing has counted yet."""
    try:
        return function(*args)
    except TypeError:
        raise ValueError(f"{name!r} cannot take {len(args)} arguments.") from None
