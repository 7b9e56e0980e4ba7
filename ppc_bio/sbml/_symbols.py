"""A file's formulas as the ODE compiler's expressions, over the file's identifiers.

They are data and never code. Nothing here recurses, because a file decides how deep they go.
"""

from collections.abc import Container, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from ..ode.engine._compiler._expression import (
    ExpressionGraph,
    Node,
    Operand,
    Reads,
    ancestors,
    rebuild,
    substitute,
)

__all__ = ["Node", "Operand"]

MAX_DEPTH = 1000

# Symbols of our own hold an "@", which no identifier in a file can.
TIME = "@time"


class FormulaGraph(ExpressionGraph):
    """The expressions of one model, whose inputs are named symbols."""

    def __init__(self) -> None:
        super().__init__()
        self._depths: dict[Node, int] = {}

    def symbol(self, name: str) -> Node:
        return self.input(name, 0, Reads.TIME if name == TIME else Reads.PARAMS)

    def apply(self, op: str, *operands: Operand) -> Node:
        node = super().apply(op, *operands)
        if not node.args or node in self._depths:
            return node
        # A zero amount is a zero concentration, even in a compartment that has no size.
        for factor in {"mul": node.args, "div": node.args[:1]}.get(node.op, ()):
            if factor.equals(0):
                return factor
        if (depth := 1 + max(self._depths.get(arg, 0) for arg in node.args)) > MAX_DEPTH:
            raise ValueError(
                f"A formula nests more than {MAX_DEPTH} operations deep once its functions and "
                "rules are written out, which is past the limit. Simplify the model."
            )
        self._depths[node] = depth
        return node

    def substitute(self, formulas: Iterable[Node], values: Mapping[str, Operand]) -> list[Node]:
        """Replace symbols all at once, leaving the replacements as they are."""
        nodes = {self.symbol(name): self.constant(value) for name, value in values.items()}
        return substitute(list(formulas), nodes)

    def expand(self, formulas: Iterable[Node], definitions: Mapping[str, Operand]) -> list[Node]:
        """Write out every defined symbol, and those in its definition in turn."""
        formulas = list(formulas)
        uses: dict[str, list[str]] = {}
        for name in (pending := symbols(formulas)):
            if name in definitions and name not in uses:
                uses[name] = symbols([self.constant(definitions[name])])
                pending += uses[name]
        try:
            order = [name for name in TopologicalSorter(uses).static_order() if name in uses]
        except CycleError as error:
            raise ValueError(
                f"{error.args[1][0]!r} is defined in terms of itself. Break the loop of rules, "
                "initial assignments or formulas that passes through it."
            ) from None
        done: dict[Node, Node] = {}
        for name in order:
            definition = self.constant(definitions[name])
            [done[self.symbol(name)]] = rebuild([definition], lambda _, node: node, done)
        return rebuild(formulas, lambda _, node: node, done)


def name_of(formula: Node) -> str:
    """The name of a formula that is one symbol, and "" for any other."""
    return formula.value[0] if formula.op == "input" else ""


def is_number(formula: Node) -> bool:
    return formula.op == "constant"


def symbols(formulas: Iterable[Node]) -> list[str]:
    """The symbols that any of the formulas use."""
    return [name_of(node) for node in ancestors(formulas) if node.op == "input"]


def uses_any(formula: Node, names: Container[str]) -> bool:
    return any(name in names for name in symbols([formula]))
