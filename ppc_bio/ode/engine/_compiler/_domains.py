"""Where expressions are undefined, and where only round-off makes them look so."""

import math
from functools import reduce

from .._workspace import VANISHED
from ._calculus import NoisePropagation
from ._expression import Node, Reads, ancestors, rewrite
from ._functions import is_nan

_NONNEGATIVE = frozenset({"sqrt", "pow", "log", "log10", "log2"})
_PARTIAL = _NONNEGATIVE | {"div", "log1p", "asin", "acos", "acosh", "atanh"}
_COMPARISONS = frozenset({"lt", "le", "eq"})


def guard_domains(roots: list[Node], noise: NoisePropagation | None) -> list[Node]:
    """Read a negative argument of a root, a fractional power or a logarithm as zero.

    With `noise`, only an argument that is within its noise of zero is read so.
    """

    def guard(node: Node) -> Node:
        if node.op not in _NONNEGATIVE or not node.args[0].moves:
            return node
        base, *exponent = node.args
        clipped = base.graph.constant(0)
        if noise is not None:
            clipped = (base >= -noise.of(base)).select(0, base)
        if exponent:
            clipped = exponent[0].call("floor").call("eq", exponent[0]).select(base, clipped)
        return (base < 0).select(clipped, base).call(node.op, *exponent)

    return rewrite(roots, guard)


def has_vanished(root: Node) -> Node:
    """Whether an expression reads a state that has decayed past the range of floats."""
    states = [
        node for node in ancestors([root]) if node.op == "input" and node.reads & Reads.STATES
    ]
    flags = (root.graph.input("vanished", state.value[1], Reads.STEPPER) for state in states)
    return reduce(Node.__or__, flags, root.graph.constant(0))


def guard_vanished(roots: list[Node]) -> list[Node]:
    """Make NaN what would magnify such a state."""

    def guard(node: Node) -> Node:
        if node.op not in _PARTIAL or not node.args[0].reads & Reads.STATES:
            return node
        first, *rest = node.args
        gone = abs(first) < 1e5 * VANISHED
        if node.op in ("log", "log10", "log2"):
            return (gone & has_vanished(first)).select(math.nan, node)
        if node.op == "pow":
            return (gone & has_vanished(first) & (abs(rest[0]) < 0.1)).select(math.nan, node)
        if node.op != "div" or not rest[0].reads & Reads.STATES or _has_offset(rest[0]):
            return node
        lost = (abs(rest[0]) < 1e5 * VANISHED) & (abs(first) < 1e50 * VANISHED)
        return lost.select(math.nan, node)

    return rewrite(roots, guard)


def _has_offset(node: Node) -> bool:
    return node.op == "add" and not all(arg.moves for arg in node.args)


def falling_back(held: Node, written: Node) -> Node:
    """A branch held just past its switch may be undefined there. Then the written one applies."""
    partial = any(
        node.op in _PARTIAL and node.args[-1 if node.op == "div" else 0].moves
        for node in ancestors([held])
    )
    return (abs(held) < math.inf).select(held, written) if partial else held


def compares_nan(roots: list[Node]) -> list[Node]:
    """Whether each root's value rests on a comparison with NaN, which would pass for false."""
    found: dict[Node, Node] = {}
    for node in ancestors(roots):
        found[node] = node.graph.constant(0)
        tested: tuple[Node, ...] = ()
        if node.op == "select":
            test, yes, no = node.args
            found[node] = found[test] | test.select(found[yes], found[no])
            tested = () if test.op in _COMPARISONS else (test,)
        else:
            for arg in node.args:
                found[node] |= found[arg]
            if node.op in _COMPARISONS and node.args[0] is not node.args[1]:  # Else it is isnan.
                tested = node.args
        for arg in tested:
            if arg.op != "input" and arg.op not in _COMPARISONS:
                found[node] |= is_nan(arg)
    return [found[root] for root in roots]
