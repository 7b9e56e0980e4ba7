"""The commonest functions in vector arithmetic. LLVM would call the C library lane by lane."""

import math
from collections.abc import Callable

from ._expression import Node
from ._functions import FUNCTIONS

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
# The leading parts end in zero bits, so their products with whole numbers are exact.
_PI_PARTS = (3.14159265346825122833e00, 1.21542010126079319532e-10, 4.04453249759190126308e-21)
_SMALLEST_NORMAL = 2.0**-1022


def vectorised(node: Node) -> Node:
    """The same value from operations that have vector instructions."""
    return EXPANSIONS[node.op](*node.args) if node.op in EXPANSIONS else node


def _polynomial(x: Node, coefficients: list[float]) -> Node:
    """Estrin's scheme, whose chain of dependent operations is short."""
    terms = [x.graph.constant(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [terms[k : k + 2] for k in range(0, len(terms), 2)]
        terms = [pair[1].call("fma", x, pair[0]) if len(pair) > 1 else pair[0] for pair in pairs]
        x = x * x
    return terms[0]


_clipped = FUNCTIONS["Clip"]


def _exp(x: Node) -> Node:
    x = _clipped(x, -746, 710)
    n = x.call("fma", 1 / math.log(2), 0.5).call("floor")
    r = n.call("fma", -_LN2_LOW, n.call("fma", -_LN2_HIGH, x))
    series = _polynomial(r, [1 / math.factorial(k + 1) for k in range(13)]).call("fma", r, 1)
    # In two halves, so that overflow and underflow come out right.
    half = (n * 0.5).call("floor")
    return series * half.call("two_to") * (n - half).call("two_to")


def _log(x: Node) -> Node:
    small = x < _SMALLEST_NORMAL
    scaled = small.select(x * 2.0**54, x)
    mantissa = scaled.call("mantissa")
    n = scaled.call("exponent") - small.select(54, 0)
    s = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(s * s, [2 / (2 * k + 1) for k in range(10)])
    value = n.call("fma", _LN2_HIGH, s.call("fma", series, n * _LN2_LOW))
    edge = (x < 0).select(math.nan, x.call("eq", 0).select(-math.inf, x))
    return (x > 0).select(x < math.inf, 0).select(value, edge)


def _power(base: Node, exponent: Node) -> Node:
    size = _exp(exponent.call("eq", 0).select(0, exponent * _log(abs(base))))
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
