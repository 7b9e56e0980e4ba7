"""libSBML's syntax trees as formulas, with function definitions written out."""

import math
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import libsbml

from . import _functions as fn
from ._errors import UnsupportedError
from ._expression import TIME, Expr, apply, parts, substitute

MAX_EXPANDED_TERMS = 200_000

RATE_PREFIX = "@rate of "

_CONSTANTS: dict[int, Expr] = {
    libsbml.AST_CONSTANT_E: math.e,
    libsbml.AST_CONSTANT_PI: math.pi,
    libsbml.AST_CONSTANT_TRUE: 1.0,
    libsbml.AST_CONSTANT_FALSE: 0.0,
    # SBML Level 3 fixes this value, which is older than today's definition.
    libsbml.AST_NAME_AVOGADRO: 6.02214179e23,
    libsbml.AST_NAME_TIME: TIME,
}


def rate_of(symbol: Expr) -> Expr:
    """The symbol that stands for another's derivative."""
    return RATE_PREFIX + symbol if isinstance(symbol, str) else math.nan


_FUNCTIONS: dict[int, fn.Function] = {
    **{getattr(libsbml, f"AST_FUNCTION_{name.upper()}"): f for name, f in fn.COMMON.items()},
    libsbml.AST_PLUS: fn.total,
    libsbml.AST_MINUS: fn.minus,
    libsbml.AST_TIMES: fn.product,
    libsbml.AST_DIVIDE: fn.ratio,
    libsbml.AST_POWER: fn.power,
    libsbml.AST_FUNCTION_POWER: fn.power,
    libsbml.AST_FUNCTION_ROOT: fn.root,
    libsbml.AST_FUNCTION_LOG: lambda base, x: fn.logarithm(x, base),
    libsbml.AST_FUNCTION_FLOOR: lambda x: apply("floor", x),
    libsbml.AST_FUNCTION_CEILING: lambda x: apply("ceil", x),
    libsbml.AST_FUNCTION_FACTORIAL: lambda x: apply("gamma", fn.total(x, 1.0)),
    libsbml.AST_FUNCTION_QUOTIENT: fn.quotient,
    libsbml.AST_FUNCTION_REM: lambda x, y: fn.minus(x, fn.product(y, fn.quotient(x, y))),
    libsbml.AST_FUNCTION_RATE_OF: rate_of,
    libsbml.AST_LOGICAL_AND: fn.every,
    libsbml.AST_LOGICAL_OR: fn.some,
    libsbml.AST_LOGICAL_XOR: fn.odd,
    libsbml.AST_LOGICAL_NOT: fn.negation,
    libsbml.AST_LOGICAL_IMPLIES: lambda x, y: fn.some(fn.negation(x), y),
    libsbml.AST_RELATIONAL_EQ: fn.chain("equal"),
    libsbml.AST_RELATIONAL_NEQ: fn.chain("not_equal"),
    libsbml.AST_RELATIONAL_LT: fn.chain("less"),
    libsbml.AST_RELATIONAL_LEQ: fn.chain("less_equal"),
    libsbml.AST_RELATIONAL_GT: fn.chain("greater"),
    libsbml.AST_RELATIONAL_GEQ: fn.chain("greater_equal"),
}


class _Definition(NamedTuple):
    arguments: list[str]
    body: Expr
    size: int


class MathReader:
    """Reads the formulas of one model."""

    def __init__(self, model: libsbml.Model) -> None:
        self._definitions: dict[str, _Definition] = {}
        self._expanded_terms = 0
        for function in _callees_first(model):
            names = [function.getArgument(i).getName() for i in range(function.getNumArguments())]
            arguments = [f"@argument {i}" for i in range(len(names))]
            body = self._convert(function.getBody(), dict(zip(names, arguments, strict=True)))
            self._definitions[function.getId()] = _Definition(arguments, body, len(parts([body])))

    def read(
        self, element: libsbml.SBase | None, local: Mapping[str, str] | None = None
    ) -> Expr | None:
        """An element's formula, or None without one. `local` renames a reaction's parameters."""
        if element is None or not element.isSetMath():
            return None
        return self._convert(element.getMath(), local or {})

    def _convert(self, node: libsbml.ASTNode, local: Mapping[str, str]) -> Expr:
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            return local.get(node.getName(), node.getName())
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if node.isNumber():
            return float(node.getValue())
        if kind == libsbml.AST_FUNCTION_DELAY:
            raise UnsupportedError(
                f"The model uses a delay, {libsbml.formulaToL3String(node)}. Delay differential "
                "equations are not supported; a chain of transit states can stand in for one."
            )
        args = [self._convert(child, local) for child in _operands(node)]
        name = node.getName() or node.getOperatorName()
        if kind == libsbml.AST_FUNCTION:
            return self._write_out(name, args)
        if kind not in _FUNCTIONS:
            raise UnsupportedError(f"The MathML function {name!r} is not supported.")
        return fn.call(name, _FUNCTIONS[kind], args)

    def _write_out(self, name: str, args: list[Expr]) -> Expr:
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
        rates = {RATE_PREFIX + argument: rate_of(value) for argument, value in values.items()}
        return substitute([body], values | rates)[0]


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
