"""libSBML's syntax trees as formulas, with function definitions written out."""

import math
import operator
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import libsbml

from ..ode.engine._compiler._expression import ancestors
from . import _functions as fn
from ._errors import UnsupportedError
from ._symbols import TIME, FormulaGraph, Node, Operand, name_of

MAX_EXPANDED_TERMS = 200_000

RATE_PREFIX = "@rate of "

_CONSTANTS = {
    libsbml.AST_CONSTANT_E: math.e,
    libsbml.AST_CONSTANT_PI: math.pi,
    libsbml.AST_CONSTANT_TRUE: 1.0,
    libsbml.AST_CONSTANT_FALSE: 0.0,
    # SBML Level 3 fixes this value, which is older than today's definition.
    libsbml.AST_NAME_AVOGADRO: 6.02214179e23,
}
_FUNCTIONS: dict[int, fn.Function] = {
    **{getattr(libsbml, f"AST_FUNCTION_{name.upper()}"): f for name, f in fn.COMMON.items()},
    libsbml.AST_PLUS: fn.total,
    libsbml.AST_MINUS: fn.minus,
    libsbml.AST_TIMES: fn.product,
    libsbml.AST_DIVIDE: operator.truediv,
    libsbml.AST_POWER: operator.pow,
    libsbml.AST_FUNCTION_POWER: operator.pow,
    libsbml.AST_FUNCTION_ROOT: fn.root,
    libsbml.AST_FUNCTION_LOG: lambda base, x: fn.logarithm(x, base),
    libsbml.AST_FUNCTION_FLOOR: fn.unary("floor"),
    libsbml.AST_FUNCTION_CEILING: fn.ceiling,
    libsbml.AST_FUNCTION_FACTORIAL: lambda x: (x + 1).call("tgamma"),
    libsbml.AST_FUNCTION_QUOTIENT: fn.quotient,
    libsbml.AST_FUNCTION_REM: lambda x, y: x - y * fn.quotient(x, y),
    libsbml.AST_LOGICAL_AND: fn.every,
    libsbml.AST_LOGICAL_OR: fn.some,
    libsbml.AST_LOGICAL_XOR: fn.exclusive_or,
    libsbml.AST_LOGICAL_NOT: operator.invert,
    libsbml.AST_LOGICAL_IMPLIES: lambda x, y: fn.some(~x, y),
    libsbml.AST_RELATIONAL_EQ: fn.comparison("EQ"),
    libsbml.AST_RELATIONAL_NEQ: fn.comparison("NEQ"),
    libsbml.AST_RELATIONAL_LT: fn.comparison("LT"),
    libsbml.AST_RELATIONAL_LEQ: fn.comparison("LE"),
    libsbml.AST_RELATIONAL_GT: fn.comparison("GT"),
    libsbml.AST_RELATIONAL_GEQ: fn.comparison("GE"),
}


class _FunctionDefinition(NamedTuple):
    arguments: list[str]
    body: Node
    size: int


class MathReader:
    """Reads the formulas of one model."""

    def __init__(self, model: libsbml.Model, graph: FormulaGraph) -> None:
        self._graph = graph
        self._functions = _FUNCTIONS | {libsbml.AST_FUNCTION_RATE_OF: self._rate_of}
        self._definitions: dict[str, _FunctionDefinition] = {}
        self._expanded_terms = 0
        for function in _callees_first(model):
            names = [function.getArgument(i).getName() for i in range(function.getNumArguments())]
            arguments = [f"@argument {i}" for i in range(len(names))]
            body = self._convert(function.getBody(), dict(zip(names, arguments, strict=True)))
            size = len(ancestors([body]))
            self._definitions[function.getId()] = _FunctionDefinition(arguments, body, size)

    def read(
        self, element: libsbml.SBase | None, local: Mapping[str, str] | None = None
    ) -> Node | None:
        """An element's formula, or None without one. `local` renames a reaction's parameters."""
        if element is None or not element.isSetMath():
            return None
        return self._convert(element.getMath(), local or {})

    def _convert(self, node: libsbml.ASTNode, local: Mapping[str, str]) -> Node:
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            return self._graph.symbol(local.get(node.getName(), node.getName()))
        if kind == libsbml.AST_NAME_TIME:
            return self._graph.symbol(TIME)
        if kind in _CONSTANTS or node.isNumber():
            return self._graph.constant(_CONSTANTS.get(kind, node.getValue()))
        if kind == libsbml.AST_FUNCTION_DELAY:
            raise UnsupportedError(
                f"The model uses a delay, {libsbml.formulaToL3String(node)}. Delay differential "
                "equations are not supported; a chain of transit states can stand in for one."
            )
        args = [self._convert(child, local) for child in _operands(node)]
        name = node.getName() or node.getOperatorName()
        if kind == libsbml.AST_FUNCTION:
            return self._write_out(name, args)
        if kind not in self._functions:
            raise UnsupportedError(f"The MathML function {name!r} is not supported.")
        return self._graph.constant(fn.call(name, self._functions[kind], args))

    def _rate_of(self, x: Node) -> Operand:
        return self._graph.symbol(RATE_PREFIX + name_of(x)) if name_of(x) else math.nan

    def _write_out(self, name: str, args: list[Node]) -> Node:
        if name not in self._definitions:
            raise ValueError(f"The model calls the function {name!r} but does not define it.")
        arguments, body, size = self._definitions[name]
        if len(args) != len(arguments):
            raise ValueError(
                f"The function {name!r} takes {len(arguments)} arguments, but a call gives it "
                f"{len(args)}."
            )
        self._expanded_terms += size
        if self._expanded_terms > MAX_EXPANDED_TERMS:
            raise ValueError(
                f"Writing out the calls of function definitions such as {name!r} takes more than "
                f"{MAX_EXPANDED_TERMS:,} terms, which is past the limit. Simplify the functions."
            )
        values = dict(zip(arguments, args, strict=True))
        rates = {RATE_PREFIX + argument: self._rate_of(value) for argument, value in values.items()}
        return self._graph.substitute([body], {**values, **rates})[0]


def _children(node: libsbml.ASTNode) -> list[libsbml.ASTNode]:
    return [node.getChild(i) for i in range(node.getNumChildren())]


def _operands(node: libsbml.ASTNode) -> list[libsbml.ASTNode]:
    """The arguments as the file lists them: libSBML nests a long sum or product to the left."""
    kind, operands = node.getType(), _children(node)[::-1]
    if kind in (libsbml.AST_PLUS, libsbml.AST_TIMES):
        while operands and operands[-1].getType() == kind:
            operands += _children(operands.pop())[::-1]
    return operands[::-1]


def _callees_first(model: libsbml.Model) -> list[libsbml.FunctionDefinition]:
    functions = {f.getId(): f for f in model.getListOfFunctionDefinitions() if f.isSetBody()}
    calls = {}
    for name, function in functions.items():
        nodes = [function.getBody()]
        for node in nodes:
            nodes += _children(node)
        calls[name] = [node.getName() for node in nodes if node.getType() == libsbml.AST_FUNCTION]
    try:
        order = list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        loop = " -> ".join(error.args[1])
        raise ValueError(f"Function definitions may not call themselves: {loop}.") from None
    return [functions[name] for name in order if name in functions]
