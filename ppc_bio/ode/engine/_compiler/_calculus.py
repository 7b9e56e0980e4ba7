"""Sparse forward derivatives, and how the solver's error spreads through an expression."""

import math
from collections.abc import Callable, Hashable, Mapping

from ._expression import Node, Operand, Reads, ancestors
from ._functions import digamma

EPSILON = 2.0**-52
STEPWISE = frozenset({"lt", "le", "eq", "floor"})
# Their slopes can be infinite at a point that the solution visits, such as a zero state.
_SINGULAR = frozenset({"sqrt", "pow", "log", "log10", "log2", "scale"})
_KEEP_DIGITS = frozenset({"mul", "scale", "div", "neg", "abs", "sqrt", "pow", "select"})


def _gaussian(x: Node) -> Node:
    return 2 / math.sqrt(math.pi) * (-x * x).call("exp")


# The partial derivatives of result `r` with respect to each argument.
_PARTIALS: dict[str, Callable[..., tuple[Operand, ...]]] = {
    "add": lambda r, a, b: (1, 1),
    "sub": lambda r, a, b: (1, -1),
    "mul": lambda r, a, b: (b, a),
    "scale": lambda r, a, b: (b, a),
    "div": lambda r, a, b: (1 / b, -r * (1 / b)),
    "pow": lambda r, a, b: (b.call("scale", a ** (b - 1)), r.call("scale", a.call("log"))),
    "neg": lambda r, x: (-1,),
    "abs": lambda r, x: ((x < 0).select(-1, 1),),
    "sqrt": lambda r, x: (0.5 / r,),
    "exp": lambda r, x: (r,),
    "expm1": lambda r, x: (r + 1,),
    "log": lambda r, x: (1 / x,),
    "log10": lambda r, x: (1 / math.log(10) / x,),
    "log2": lambda r, x: (1 / math.log(2) / x,),
    "log1p": lambda r, x: (1 / (1 + x),),
    "sin": lambda r, x: (x.call("cos"),),
    "cos": lambda r, x: (-x.call("sin"),),
    "tan": lambda r, x: (1 + r * r,),
    "sinh": lambda r, x: (x.call("cosh"),),
    "cosh": lambda r, x: (x.call("sinh"),),
    "tanh": lambda r, x: (1 - r * r,),
    "asin": lambda r, x: (1 / (1 - x * x) ** 0.5,),
    "acos": lambda r, x: (-1 / (1 - x * x) ** 0.5,),
    "atan": lambda r, x: (1 / (1 + x * x),),
    "atan2": lambda r, a, b: (b / (a * a + b * b), -a / (a * a + b * b)),
    "asinh": lambda r, x: (1 / (x * x + 1) ** 0.5,),
    "acosh": lambda r, x: (1 / (x * x - 1) ** 0.5,),
    "atanh": lambda r, x: (1 / (1 - x * x),),
    "erf": lambda r, x: (_gaussian(x),),
    "erfc": lambda r, x: (-_gaussian(x),),
    "lgamma": lambda r, x: (digamma(x),),
    "tgamma": lambda r, x: (r * digamma(x),),
}


def as_choice(node: Node) -> tuple[Node, ...] | None:
    """The condition and the two branches of a node that picks between expressions."""
    if node.op == "select":
        return node.args
    if node.op in ("max", "min", "cap"):
        a, b = node.args
        return (a < b, b, a) if node.op == "max" else (b < a, b, a)
    return None


def differentiate[K: Hashable](
    roots: list[Node], seeds: Mapping[Node, Mapping[K, Node]]
) -> list[Mapping[K, Node]]:
    """Each root's nonzero derivatives, given those of some inputs."""
    slopes: dict[Node, Mapping[K, Node]] = {}
    for node in ancestors(roots):
        if node.op in STEPWISE or not any(slopes[arg] for arg in node.args):
            slopes[node] = seeds.get(node, {})
        elif choice := as_choice(node):
            test, yes, no = choice[0], slopes[choice[1]], slopes[choice[2]]
            slopes[node] = {k: test.select(yes.get(k, 0), no.get(k, 0)) for k in {**yes, **no}}
        else:
            product = "scale" if node.op in _SINGULAR else "mul"
            total: dict[K, Node] = {}
            for arg, partial in zip(node.args, _PARTIALS[node.op](node, *node.args), strict=True):
                for key, slope in slopes[arg].items():
                    term = slope.call(product, partial)
                    total[key] = total[key] + term if key in total else term
            slopes[node] = {key: slope for key, slope in total.items() if not slope.equals(0)}
    return [slopes[root] for root in roots]


def along(roots: list[Node], direction: Mapping[Node, Operand]) -> list[Node]:
    """The roots' derivatives as the inputs move at the given speeds."""
    seeds = {node: {0: node.graph.constant(speed)} for node, speed in direction.items()}
    slopes = differentiate(roots, seeds)
    return [r.graph.constant(slope.get(0, 0)) for r, slope in zip(roots, slopes, strict=True)]


class NoisePropagation:
    """How far expressions may be off, given each state's noise and a relative noise level.

    Through a nonlinear function only relative noise passes: a first-order estimate of any more
    would be meaningless, and would call log(1e-20) indistinguishable from zero.
    """

    def __init__(self, noise: Mapping[Node, Node], relative: Node) -> None:
        self._known = dict(noise)
        self._relative = relative

    def of(self, root: Node) -> Node:
        for node in ancestors([root], stop=self._known.__contains__):
            if node not in self._known:
                self._known[node] = node.graph.constant(self._spread(node))
        return self._known[root]

    def _spread(self, node: Node) -> Operand:
        if not node.args or node.op in STEPWISE:
            return 0
        if choice := as_choice(node):
            return choice[0].select(self._known[choice[1]], self._known[choice[2]])
        if node.op in ("sin", "cos") and node.reads & Reads.STATES:
            return self._relative  # A phase may drift by far more, but its troughs are real.
        total: Operand = 0
        # Round-off can exceed what the states pass on, as it does in 1 + tanh(x) far below zero.
        if node.op in ("add", "sub") and not all(arg.reads & Reads.STATES for arg in node.args):
            total = 2 * EPSILON * abs(node.args[0])
        partials = map(node.graph.constant, _PARTIALS[node.op](node, *node.args))
        for position, (arg, partial) in enumerate(zip(node.args, partials, strict=True)):
            noise = self._known[arg]
            if noise.equals(0):
                continue
            if node.op in ("add", "sub", "neg", "abs", "mul") or (node.op, position) == ("div", 0):
                total = total + noise * abs(partial)
            else:
                total = total + noise.call("min", self._relative * abs(arg)).call(
                    "scale", abs(partial)
                )
        return total


def round_off(roots: list[Node]) -> list[Node]:
    """How far rounding may scatter the roots from one evaluation to the next."""
    # In units of round-off, and only where that is more than the size of the value itself.
    losses: dict[Node, Node] = {}

    def loss(node: Node) -> Node:
        return losses.get(node, abs(node)) if node.moves else node.graph.constant(0)

    for node in ancestors(roots, stop=lambda node: not node.moves):
        if not (node.moves and node.args) or node.op in STEPWISE:
            continue
        if node.op in _KEEP_DIGITS and not any(arg in losses for arg in node.args):
            continue
        if choice := as_choice(node):
            losses[node] = choice[0].select(loss(choice[1]), loss(choice[2]))
            continue
        # A sum is no larger than its terms, so theirs stands for its own rounding.
        is_sum = node.op in ("add", "sub") and all(arg.moves for arg in node.args)
        losses[node] = node.graph.constant(0) if is_sum else abs(node)
        product = "scale" if node.op in _SINGULAR else "mul"
        for arg, partial in zip(node.args, _PARTIALS[node.op](node, *node.args), strict=True):
            if arg.moves:
                losses[node] += loss(arg).call(product, abs(node.graph.constant(partial)))
    return [2 * EPSILON * loss(root) for root in roots]
