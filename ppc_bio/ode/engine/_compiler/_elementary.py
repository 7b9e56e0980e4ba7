"""The commonest functions in vector arithmetic. LLVM would call the C library lane by lane."""

import math
from collections.abc import Callable
from functools import partial

from numpy.polynomial import Chebyshev, Polynomial

from .._workspace import HAS_AVX512
from ._expression import Node
from ._functions import FUNCTIONS

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
# The leading parts end in zero bits, so their products with whole numbers are exact.
_PI_PARTS = (3.14159265346825122833e00, 1.21542010126079319532e-10, 4.04453249759190126308e-21)
_SMALLEST_NORMAL = 2.0**-1022


def vectorised(node: Node) -> Node:
    """The same value from operations that have vector instructions."""
    return EXPANSIONS[node.op](*node.args) if node.op in EXPANSIONS else node


def estrin[T](x: T, terms: list[T], times: Callable[..., T], fma: Callable[..., T]) -> T:
    """A polynomial by Estrin's scheme, whose chain of dependent operations is short."""
    while len(terms) > 1:
        pairs = [terms[k : k + 2] for k in range(0, len(terms), 2)]
        terms = [fma(pair[1], x, pair[0]) if len(pair) > 1 else pair[0] for pair in pairs]
        x = times(x, x)
    return terms[0]


def _polynomial(x: Node, coefficients: list[float]) -> Node:
    terms = [x.graph.constant(c) for c in coefficients]
    return estrin(x, terms, Node.__mul__, partial(x.graph.apply, "fma"))


def _economised(taylor: list[float], terms: int, low: float, high: float) -> list[float]:
    """Fewer coefficients that do as well between `low` and `high`."""
    series = Polynomial(taylor).convert(domain=[low, high], kind=Chebyshev)
    return series.truncate(terms).convert(kind=Polynomial).coef.tolist()


_EXP_SERIES = _economised([1 / math.factorial(k + 1) for k in range(16)], 11, -0.35, 0.35)
_LOG_SERIES = [2.0, *_economised([2 / (2 * k + 3) for k in range(14)], 7, 0, 0.04)]
EXP2_SERIES = [1.0, *(c * math.log(2) ** (k + 1) for k, c in enumerate(_EXP_SERIES))]
_LOG2_SERIES = [c / math.log(2) for c in _LOG_SERIES]
_clipped = FUNCTIONS["Clip"]


def _times_two_to(x: Node, n: Node) -> Node:
    if HAS_AVX512:
        return x.call("scalef", n)
    # In two halves, so that overflow and underflow come out right.
    half = (n * 0.5).call("floor")
    return x * half.call("two_to") * (n - half).call("two_to")


def _split(x: Node) -> tuple[Node, Node]:
    """m in [0.7, 1.5) and n with x = m * 2 ** n. One is not finite if log(x) is not."""
    if HAS_AVX512:
        mantissa, n = x.call("getmant"), x.call("getexp")
        return mantissa, (mantissa < 1).select(n + 1, n)
    small = x < _SMALLEST_NORMAL
    scaled = small.select(x * 2.0**54, x)
    n = scaled.call("exponent") - small.select(54, 0)
    edge = (x < 0).select(math.nan, x.call("eq", 0).select(-math.inf, x))
    return scaled.call("mantissa"), (x > 0).select(x < math.inf, 0).select(n, edge)


def _exp(x: Node) -> Node:
    x = _clipped(x, -746, 710)
    n = x.call("fma", 1 / math.log(2), 0.5).call("floor")
    r = n.call("fma", -_LN2_LOW, n.call("fma", -_LN2_HIGH, x))
    return _times_two_to(_polynomial(r, _EXP_SERIES).call("fma", r, 1), n)


def _exp2(x: Node) -> Node:
    if not HAS_AVX512:  # Its scaling takes any exponent, and an infinite one overrides NaN.
        x = _clipped(x, -1076, 1025)
    n = x.call("rint")
    return _times_two_to(_polynomial(x - n, EXP2_SERIES), n)


def _log(x: Node) -> Node:
    mantissa, n = _split(x)
    s = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(s * s, _LOG_SERIES)
    return n.call("fma", _LN2_HIGH, s.call("fma", series, n * _LN2_LOW))


def _power(base: Node, exponent: Node) -> Node:
    mantissa, n = _split(abs(base))
    s = (mantissa - 1) / (mantissa + 1)
    doublings = exponent * s.call("fma", _polynomial(s * s, _LOG2_SERIES), n)
    size = exponent.call("eq", 0).select(1, _exp2(doublings))
    whole = exponent.call("floor").call("eq", exponent)
    even = (exponent * 0.5).call("floor").call("eq", exponent * 0.5)
    return size * (base < 0).select(whole.select(even.select(1, -1), math.nan), 1)


def _sine(x: Node, half_turns: float) -> Node:
    """The sine of x plus so many half turns."""
    n = x.call("fma", 1 / math.pi, half_turns + 0.5).call("floor")
    for part in _PI_PARTS:
        x = (n - half_turns).call("fma", -part, x)
    x = _clipped(x, -2, 2)  # For arguments too large to have a phase.
    series = _polynomial(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)])
    value = _clipped(x * series, -1, 1)
    return (n * 0.5).call("floor").call("eq", n * 0.5).select(value, -value)


EXPANSIONS: dict[str, Callable[..., Node]] = {
    "exp": _exp,
    "log": _log,
    "log10": lambda x: _log(x) / math.log(10),
    "pow": _power,
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 0.5),
}
