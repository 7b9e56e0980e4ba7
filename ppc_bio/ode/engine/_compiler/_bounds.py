"""Bound held expressions over a piece of a step, and say how much samples of them could miss.

The bounds are plain interval arithmetic, which is safe but loose. So they only decide whether
every function's argument stays within a range in which the function has no narrow feature. Where
it does, samples show the expression's shape. Where it does not, the function's whole range is
*hidden* from them, and that amount is carried to the result.
"""

import math
from collections.abc import Mapping
from functools import reduce
from itertools import product
from typing import NamedTuple

from ._expression import LONGEST_PRODUCT, Node, Operand, ancestors

# Samples can follow an exponential over this many e-folds, a wave over this many radians, and a
# denominator over this ratio.
_FOLDS, _RADIANS, _RATIO = 20.0, 8.0, 100.0
_EXPONENTIAL = frozenset(
    {"exp", "expm1", "sinh", "cosh", "tanh", "erf", "erfc", "lgamma", "tgamma"}
)
_TURNING_POINTS = {"abs": 0.0, "cosh": 0.0, "pow": 0.0, "lgamma": 1.46163214, "tgamma": 1.46163214}
_KEEP_POSITIVE = frozenset({"add", "mul", "div", "sqrt"})


class Enclosure(NamedTuple):
    low: Node
    high: Node
    hidden: Node

    @property
    def width(self) -> Node:
        return self.high - self.low

    @property
    def size(self) -> Node:
        return abs(self.low).call("max", abs(self.high))

    @property
    def clearance(self) -> Node:
        """The distance from zero."""
        return self.low.call("max", -self.high).call("max", 0)


class Bounds:
    """`inputs` gives the lowest and highest value of the time and of each state.

    `negative` says whether any of them is negative. Otherwise sums, products and low powers of
    them and of positive numbers are as gentle as they are, which spares most rate laws all this.
    """

    def __init__(self, inputs: Mapping[Node, tuple[Node, Node]], negative: Node) -> None:
        self._zero, self._negative = negative.graph.constant(0), negative
        self._ranges = {node: Enclosure(*ends, self._zero) for node, ends in inputs.items()}
        self._positive: dict[Node, Node] = {}

    def of(self, root: Node) -> Enclosure:
        for node in ancestors([root], stop=lambda node: node in self._ranges or not node.moves):
            if node not in self._ranges:
                self._ranges[node] = self._range(node)
        return self._ranges[root]

    def may_hide(self, roots: list[Node]) -> Node:
        """Whether the roots can have a narrow feature while no input is negative."""
        nodes = [node for node in ancestors(roots) if node.moves]
        return reduce(Node.__or__, map(self._is_sharp, nodes), self._zero)

    def _is_sharp(self, node: Node) -> Node:
        if node.op == "div" and node.args[1].moves:
            positive = self._is_positive(node.args[1])
            # Without a power, a negative parameter can only make a pole, which is broad.
            return ~positive if positive.equals(0) or _has_power(node.args[1]) else self._zero
        if node.op == "pow" and not node.args[1].moves:
            base, exponent = node.args
            return (abs(exponent) > LONGEST_PRODUCT) | ((exponent < 0) & ~self._is_positive(base))
        waves = {"pow", "sin", "cos", "tan", "atan", "asinh", "atan2"}
        return node.graph.constant(node.op in _EXPONENTIAL or node.op in waves)

    def _is_positive(self, root: Node) -> Node:
        """Whether an expression is built of the inputs and positive numbers, with no difference."""
        known = self._positive
        for node in ancestors([root], stop=lambda node: node in known or not node.moves):
            if node in known:
                continue
            if not node.moves:
                known[node] = node >= 0
            elif node.op in _KEEP_POSITIVE or node.op in ("input", "pow", "select"):
                parts = {"pow": node.args[:1], "select": node.args[1:]}.get(node.op, node.args)
                known[node] = reduce(Node.__and__, map(known.__getitem__, parts), ~self._zero)
            else:
                known[node] = self._zero
        return known[root]

    def _range(self, node: Node) -> Enclosure:
        if not node.moves:
            return Enclosure(node, node, self._zero)
        a, *rest = args = [self._ranges[arg] for arg in node.args]
        match node.op:
            case "add":
                return Enclosure(*(x + y for x, y in zip(a, rest[0], strict=True)))
            case "sub":
                b = rest[0]
                return Enclosure(a.low - b.high, a.high - b.low, a.hidden + b.hidden)
            case "neg":
                return Enclosure(-a.high, -a.low, a.hidden)
            case "select":
                return Enclosure(*(a.low.select(x, y) for x, y in zip(*rest, strict=True)))
            case "eq":
                holds = a.low.call("eq", rest[0].low) & a.high.call("eq", rest[0].high)
                return Enclosure(holds, holds, self._zero)
            case "mul" if node.args[0] is node.args[1]:
                return Enclosure(a.clearance**2, a.size**2, a.hidden.call("scale", 2 * a.size))
            case "mul":
                return _product(a, rest[0])
            case "div":
                return _product(a, self._reciprocal(node, rest[0]))
        return self._function(node, args, *_ends(node.op, args), _too_wide(node, args))

    def _reciprocal(self, node: Node, x: Enclosure) -> Enclosure:
        if not node.args[1].moves:
            return Enclosure(1 / x.low, 1 / x.low, self._zero)
        apart = x.clearance > 0
        low, high = apart.select(1 / x.high, -math.inf), apart.select(1 / x.low, math.inf)
        return self._function(node, [x], low, high, x.size > _RATIO * x.clearance)

    def _function(
        self, node: Node, args: list[Enclosure], low: Node, high: Node, too_wide: Node
    ) -> Enclosure:
        watched = self._is_sharp(node)
        if node.op in ("div", "pow") and _has_power(node.args[1] if node.op == "div" else node):
            watched |= self._negative
        share = self._zero
        for arg in args:
            if not arg.hidden.equals(0):
                share += (arg.hidden < arg.width).select(arg.hidden / arg.width, arg.hidden > 0)
        return Enclosure(low, high, (watched & too_wide).select(1, share).call("scale", high - low))


def _has_power(root: Node) -> bool:
    """Whether an expression could come near zero without changing sign."""
    return any(
        node.moves and (node.op == "pow" or (node.op == "mul" and node.args[0] is node.args[1]))
        for node in ancestors([root])
    )


def _extremes(values: list[Node]) -> tuple[Node, Node]:
    values = list(dict.fromkeys(values))
    return (
        reduce(lambda a, b: a.call("min", b), values),
        reduce(lambda a, b: a.call("max", b), values),
    )


def _product(a: Enclosure, b: Enclosure) -> Enclosure:
    low, high = _extremes([x.call("scale", y) for x in a[:2] for y in b[:2]])
    hidden = a.hidden.call("scale", b.size) + b.hidden.call("scale", a.size)
    return Enclosure(low, high, hidden)


def _ends(op: str, args: list[Enclosure]) -> tuple[Node, Node]:
    """The least and the greatest value of a function."""
    x = args[0]
    if op in ("sin", "cos"):
        middle, reach = 0.5 * (x.low + x.high), 0.5 * x.width
        value, slope = middle.call(op), middle.call("cos" if op == "sin" else "sin")
        change = reach * (abs(slope) + 0.5 * reach)
        return (value - change).call("max", -1), (value + change).call("min", 1)
    points = [list(arg[:2]) for arg in args]
    if op in _TURNING_POINTS:
        points[0].append(x.low.call("max", _TURNING_POINTS[op]).call("min", x.high))
    low, high = _extremes([first.call(op, *rest) for first, *rest in product(*points)])
    broken: Operand = 0
    if op == "tan":
        broken = (x.width > 1) | (x.high.call(op) < x.low.call(op))
    elif op == "atan2":
        broken = (x.clearance <= 0) & (args[1].low <= 0)
    elif op in ("lgamma", "tgamma"):
        broken = (x.low <= 0) & (x.low.call("floor") < x.high.call("floor"))
    limit, broken = math.pi if op == "atan2" else math.inf, low.graph.constant(broken)
    return broken.select(-limit, low), broken.select(limit, high)


def _too_wide(node: Node, args: list[Enclosure]) -> Node:
    x = args[0]
    if node.op in _EXPONENTIAL:
        return x.width > _FOLDS
    if node.op in ("sin", "cos"):
        return x.width > _RADIANS
    if node.op in ("atan", "asinh"):
        return x.size > 0.1 * _RATIO * (1 + x.clearance)
    if node.op == "atan2":
        return x.size + args[1].size > _RATIO * (x.clearance + args[1].clearance)
    if node.op in ("pow", "tan"):
        powers = Enclosure(*_ends(node.op, args), x.hidden)
        return powers.size > _RATIO * (powers.clearance + (node.op == "tan"))
    return node.graph.constant(0)
