"""Scalar expressions with every repeat shared. Truth values are the numbers 0 and 1."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from enum import IntFlag
from typing import Any

import numpy as np
from scipy import special


class Reads(IntFlag):
    """What an expression depends on."""

    NOTHING = 0
    PARAMS = 1  # Fixed while a lane integrates.
    TIME = 2
    STATES = 4
    STEPPER = 8  # Infusion rates, noise levels and the sides of switches.


_MOVING = int(Reads.TIME | Reads.STATES)

type Operand = Node | float


class Node:
    """A constant, an input (`value` is its group and position) or an operation on `args`."""

    __slots__ = ("args", "graph", "index", "op", "reads", "value")

    def __init__(
        self, graph: "ExpressionGraph", op: str, args: tuple["Node", ...], value: Any, reads: int
    ) -> None:
        self.graph, self.op, self.args, self.value, self.reads = graph, op, args, value, reads
        self.index = len(graph.nodes)

    def equals(self, number: float) -> bool:
        return self.value == number  # Only a constant's value is a number.

    @property
    def moves(self) -> bool:
        """Whether it changes within a step."""
        return bool(self.reads & _MOVING)

    def call(self, op: str, *others: Operand) -> "Node":
        return self.graph.apply(op, self, *others)

    def select(self, if_true: Operand, if_false: Operand) -> "Node":
        return self.call("select", if_true, if_false)

    def __add__(self, other: Operand) -> "Node":
        return self.call("add", other)

    def __sub__(self, other: Operand) -> "Node":
        return self.call("sub", other)

    def __rsub__(self, other: Operand) -> "Node":
        return self.graph.apply("sub", other, self)

    def __mul__(self, other: Operand) -> "Node":
        return self.call("mul", other)

    def __truediv__(self, other: Operand) -> "Node":
        return self.call("div", other)

    def __rtruediv__(self, other: Operand) -> "Node":
        return self.graph.apply("div", other, self)

    def __pow__(self, other: Operand) -> "Node":
        return self.call("pow", other)

    def __neg__(self) -> "Node":
        return self.call("neg")

    def __abs__(self) -> "Node":
        return self.call("abs")

    def __lt__(self, other: Operand) -> "Node":
        return self.call("lt", other)

    def __le__(self, other: Operand) -> "Node":
        return self.call("le", other)

    def __gt__(self, other: Operand) -> "Node":
        return self.graph.apply("lt", other, self)

    def __ge__(self, other: Operand) -> "Node":
        return self.graph.apply("le", other, self)

    def __and__(self, other: Operand) -> "Node":
        return self.select(other, 0)

    def __or__(self, other: Operand) -> "Node":
        return (
            self if self is other or self.graph.constant(other).equals(0) else self.select(1, other)
        )

    def __invert__(self) -> "Node":
        return self.call("eq", 0)

    __radd__ = __add__
    __rmul__ = __mul__


_NAMED_ALIKE = "abs sqrt floor exp expm1 log log10 log2 log1p pow sin cos tan sinh cosh tanh"
_INVERSES = "asin acos atan atan2 asinh acosh atanh"
# Every operation. `scale` is a product in which zero beats infinity and NaN. `cap` is a minimum
# that only keeps a smooth function from overflowing, and so is no switch.
NUMPY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{op: getattr(np, op) for op in f"{_NAMED_ALIKE} {_INVERSES}".split()},
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "lt", "le", "eq")},
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "cap": np.minimum,
    "select": np.where,
    "scale": lambda a, b: np.where((a == 0) | (b == 0), 0, a * b),
    "erf": special.erf,
    "erfc": special.erfc,
    "lgamma": special.gammaln,
    "tgamma": special.gamma,
}
# A higher power stays a `pow`, since it may be steep enough to need watching.
LONGEST_PRODUCT = 16


class ExpressionGraph:
    """The nodes made so far, arguments before their users."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[object, ...], Node] = {}

    def constant(self, number: Operand) -> Node:
        if isinstance(number, Node):
            return number
        return self._shared(("constant", float(number).hex()), (), float(number), Reads.NOTHING)

    def input(self, group: str, position: int, reads: Reads) -> Node:
        return self._shared(("input", group, position), (), (group, position), reads)

    def apply(self, op: str, *operands: Operand) -> Node:
        args = tuple([x if isinstance(x, Node) else self.constant(x) for x in operands])
        reads = 0
        for arg in args:
            reads |= arg.reads
        if not reads and op in NUMPY_FUNCTIONS and all(arg.op == "constant" for arg in args):
            with np.errstate(all="ignore"):
                return self.constant(NUMPY_FUNCTIONS[op](*(np.float64(arg.value) for arg in args)))
        if (simpler := self._simplify(op, *args)) is not None:
            return simpler
        if op in ("add", "mul") and args[0].index > args[1].index:
            args = args[::-1]
        return self._shared((op, *args), args, None, reads)

    def _shared(
        self, key: tuple[object, ...], args: tuple[Node, ...], value: Any, reads: int
    ) -> Node:
        if (node := self.nodes.get(key)) is None:
            node = self.nodes[key] = Node(self, str(key[0]), args, value, int(reads))
        return node

    def _simplify(self, op: str, a: Node, *rest: Node) -> Node | None:
        if not rest:
            undone = a.op == "neg" and op in ("neg", "abs")
            return (a.args[0] if op == "neg" else abs(a.args[0])) if undone else None
        b = rest[0]
        if op == "select":
            if a.op == "constant" or b is rest[1]:
                return rest[1] if a.equals(0) else b
        elif op in ("add", "sub"):
            if b.equals(0):
                return a
            if a.equals(0):
                return b if op == "add" else -b
        elif op in ("mul", "scale"):
            for factor, other in ((a, b), (b, a)):
                if factor.equals(1) or factor.equals(-1):
                    return other if factor.equals(1) else -other
                if factor.equals(0) and op == "scale":
                    return factor
        elif op == "div" and b.equals(1):
            return a
        elif op == "pow" and isinstance(b.value, float):
            return self._constant_power(a, b.value)
        return None

    def _constant_power(self, base: Node, exponent: float) -> Node | None:
        if exponent == 0.5:
            return base.call("sqrt")
        if not exponent.is_integer() or abs(exponent) > LONGEST_PRODUCT:
            return None
        if exponent < 0:
            return 1 / base**-exponent
        if exponent == 0:
            return self.constant(1)
        half = base ** (exponent // 2)
        return half * half * base if exponent % 2 else half * half


def ancestors(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """The roots and all they are made from, arguments first, not looking behind `stop` nodes."""
    seen, pending = set(), list(roots)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if stop is None or not stop(node):
                pending.extend(node.args)
    return sorted(seen, key=operator.attrgetter("index"))


def depth_first(root: Node, is_done: Callable[[Node], bool]) -> Iterator[Node]:
    """What is left to do for a root, each just before its use. The caller does each in turn."""
    pending = [root]
    while pending:
        if is_done(node := pending[-1]):
            pending.pop()
        elif missing := [arg for arg in node.args if not is_done(arg)]:
            # In a long sum, the latest argument is the sum so far, and the other is brief.
            pending.append(max(missing, key=operator.attrgetter("index")))
        else:
            yield pending.pop()


def rebuild(
    roots: list[Node],
    rule: Callable[[Node, Node], Node],
    done: MutableMapping[Node, Node] | None = None,
) -> list[Node]:
    """The roots with `rule(node, node with its rebuilt arguments)` in place of every node.

    `done` holds the nodes whose replacement is known, and gains the others.
    """
    done = {} if done is None else done
    for node in ancestors(roots, stop=done.__contains__):
        if node not in done:
            args = tuple(done[arg] for arg in node.args)
            done[node] = rule(node, node if args == node.args else node.graph.apply(node.op, *args))
    return [done[root] for root in roots]


def rewrite(roots: list[Node], rule: Callable[[Node], Node]) -> list[Node]:
    """The roots with `rule` applied to every node, after it has been applied to the arguments."""
    return rebuild(roots, lambda _, node: rule(node))


def substitute(roots: list[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    return rebuild(roots, lambda _, node: node, dict(replacements))


def listing(roots: list[Node]) -> str:
    """A text that is the same for the same expressions."""
    number = {node: position for position, node in enumerate(ancestors(roots))}
    lines = [(node.op, node.value, [number[arg] for arg in node.args]) for node in number]
    return repr((lines, [number[root] for root in roots]))
