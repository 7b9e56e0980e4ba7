"""PEtab's formulas, read with the format's own grammar and never through a computer algebra system.

`petab` itself goes on to SymPy, whose simplifications can take any time on a hostile formula.
"""

import operator
import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from .. import _functions as fn
from .._symbols import FormulaGraph, Node

MAX_LENGTH = 20_000
MAX_NESTING = 100

IDENTIFIER = re.compile(r"[a-zA-Z_]\w*", re.ASCII)

_FUNCTIONS: dict[str, fn.Function] = {
    **fn.COMMON,
    "pow": operator.pow,
    "sqrt": fn.unary("sqrt"),
    "log": fn.logarithm,
    "log2": lambda x: fn.logarithm(x, 2.0),
    "log10": lambda x: fn.logarithm(x, 10.0),
    "sign": fn.sign,
}
_OPERATORS: dict[str, fn.Function] = {
    "+": fn.total,
    "-": fn.minus,
    "*": fn.product,
    "/": operator.truediv,
    "^": operator.pow,
    "!": operator.invert,
    "&&": fn.every,
    "||": fn.some,
    "<": fn.comparison("LT"),
    "<=": fn.comparison("LE"),
    ">": fn.comparison("GT"),
    ">=": fn.comparison("GE"),
    "==": fn.comparison("EQ"),
    "!=": fn.comparison("NEQ"),
}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


class FormulaParser:
    """Reads the formulas of one problem. `aliases` maps the tables' names to the model's."""

    def __init__(self, graph: FormulaGraph, aliases: Mapping[str, str]) -> None:
        self.graph, self._aliases = graph, aliases
        self._parsed = {word: graph.constant(value) for word, value in _TRUTH_VALUES.items()}

    def parse(self, text: str, place: str) -> Node:
        if text not in self._parsed:
            try:
                self._parsed[text] = self._parse(text)
            except ValueError as error:
                raise ValueError(
                    f"The formula {text[:80]!r} on {place} cannot be read. {error}"
                ) from None
        return self._parsed[text]

    def _symbol(self, name: str) -> Node:
        return self.graph.symbol(self._aliases.get(name, name))

    def _parse(self, text: str) -> Node:
        if IDENTIFIER.fullmatch(text):
            return self._symbol(text)
        # Version 1 was long read by SymPy, so published tables write powers both ways.
        text = " ".join(text.split()).replace("**", "^")
        _check_size(text)
        nodes = [_syntax_tree(text)]
        for node in nodes:
            nodes += _branches(node)
        values: dict[Any, Any] = {}
        for node in reversed(nodes):
            values[node] = self._value(node, [values.pop(branch) for branch in _branches(node)])
        return values[nodes[0]]

    def _value(self, node: Any, args: list[Any]) -> Any:
        """The value of a node of the grammar, given those of its branches."""
        words = [child.getText() for child in node.getChildren() if not child.getChildCount()]
        match type(node).__name__.removesuffix("Context"):
            case "Number":
                return self.graph.constant(float(words[0]))
            case "BooleanLiteral":
                return self._parsed[words[0].lower()]
            case "Var":
                return self._symbol(words[0])
            case "Comp_op":
                return words[0]
            case "ArgumentList":
                return args
            case "FunctionCall":
                if words[0] not in _FUNCTIONS:
                    raise ValueError(f"PEtab has no function {words[0]!r}.")
                return fn.call(words[0], _FUNCTIONS[words[0]], args[0])
            case "ComparisonExpr":
                return _OPERATORS[args[1]](args[0], args[2])
        return _OPERATORS[words[0]](*args) if words and words[0] in _OPERATORS else args[0]


def _check_size(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"It is longer than the limit of {MAX_LENGTH:,} characters.")
    brackets = accumulate({"(": 1, ")": -1}.get(character, 0) for character in text)
    # Runs of signs and towers of powers nest without brackets.
    runs = re.findall(r"(?:[-+!]\s*)+|(?:\^[^*/^+]*)+", text)
    signs = (sum(map(run.count, "^" if run[0] == "^" else "-+!")) for run in runs)
    if max([0, *brackets, *signs]) > MAX_NESTING:
        raise ValueError(f"It nests past the limit of {MAX_NESTING} deep.")


def _syntax_tree(text: str) -> Any:
    # Importing petab takes a second, which tables of plain names and numbers never need.
    from petab.v1.math import sympify as grammar

    lexer = grammar.PetabMathExprLexer(grammar.InputStream(text))
    parser = grammar.PetabMathExprParser(grammar.CommonTokenStream(lexer))
    for stage in lexer, parser:
        stage.removeErrorListeners()
        stage.addErrorListener(grammar.MathErrorListener())
    try:
        return parser.petabExpression()
    except RecursionError:
        raise ValueError("It nests too deep.") from None


def _branches(node: Any) -> list[Any]:
    return [child for child in node.getChildren() if child.getChildCount()]
