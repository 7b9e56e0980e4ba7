"""Formulas from files, as trees of a fixed set of operations. They are data and never code.

Equal subtrees are one object and numbers are folded, so substituting stays cheap. Nothing here
recurses, because a file decides how deep its formulas go.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np
from scipy import special

MAX_DEPTH = 1000

# Symbols of our own hold an "@", which no identifier in a file can.
TIME = "@time"

COMPARISONS = frozenset({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"})
LOGICAL = frozenset({"logical_and", "logical_or", "logical_not"})


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Term:
    """An operation, named as in NumPy, on its arguments. Made only by `apply`."""

    op: str
    args: tuple["Expr", ...]
    depth: int


# A number, a symbol's name or an operation. True and false are 1.0 and 0.0.
type Expr = float | str | Term

_terms: WeakValueDictionary[tuple[str, tuple[Expr, ...]], Term] = WeakValueDictionary()


def apply(op: str, *args: Expr) -> Expr:
    """The operation on its arguments, worked out as far as their numbers allow."""
    if all(isinstance(arg, float) for arg in args):
        with np.errstate(all="ignore"):
            return float((special.gamma if op == "gamma" else getattr(np, op))(*args))
    if op in LOGICAL:
        args = tuple(map(truth, args))
    elif op == "where":
        args = (truth(args[0]), *args[1:])
    if (shorter := _shortcut(op, args)) is not None:
        return shorter
    if (term := _terms.get((op, args))) is None:
        depth = 1 + max(arg.depth if isinstance(arg, Term) else 0 for arg in args)
        if depth > MAX_DEPTH:
            raise ValueError(
                f"A formula nests more than {MAX_DEPTH} operations deep once its functions and "
                "rules are written out, which is past the limit. Simplify the model."
            )
        term = _terms[op, args] = Term(op, args, depth)
    return term


def truth(expr: Expr) -> Expr:
    """`expr` as a condition: every number but zero is true."""
    return expr if is_condition(expr) else apply("not_equal", expr, 0.0)


def is_condition(expr: Expr) -> bool:
    return isinstance(expr, Term) and (expr.op in COMPARISONS or expr.op in LOGICAL)


def _shortcut(op: str, args: tuple[Expr, ...]) -> Expr | None:
    match op, *args:
        case ("add" | "logical_or", 0.0, x) | ("add" | "subtract" | "logical_or", x, 0.0):
            return x
        case ("multiply" | "logical_and", 1.0, x):
            return x
        case ("multiply" | "logical_and" | "divide" | "power", x, 1.0):
            return x
        case ("multiply" | "logical_and" | "divide", 0.0, _) | ("multiply" | "logical_and", _, 0.0):
            return 0.0
        case ("logical_or", 1.0, _) | ("logical_or", _, 1.0):
            return 1.0
        case ("where", float() as condition, yes, no):
            return yes if condition else no
        case ("where", _, yes, no) if yes == no:
            return yes
    return None


def fold[T](
    roots: Iterable[Expr],
    leaf: Callable[[float | str], T],
    node: Callable[[Term, list[T]], T],
    definitions: Mapping[str, Expr] | None = None,
) -> list[T]:
    """Compute a value for each root from the leaves up, visiting each subtree once.

    A symbol in `definitions` stands for its definition, which may use further symbols.
    """
    definitions = definitions or {}
    roots = list(roots)
    done: dict[Expr, T] = {}
    opened: set[str] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        expr, ready = stack.pop()
        if expr in done:
            continue
        if isinstance(expr, Term):
            if ready:
                done[expr] = node(expr, [done[arg] for arg in expr.args])
            else:
                stack += [(expr, True), *((arg, False) for arg in reversed(expr.args))]
        elif isinstance(expr, float) or expr not in definitions:
            done[expr] = leaf(expr)
        elif ready:
            done[expr] = done[definitions[expr]]
        elif expr in opened:
            raise ValueError(
                f"{expr!r} is defined in terms of itself. Break the loop of rules, initial "
                "assignments or formulas that passes through it."
            )
        else:
            opened.add(expr)
            stack += [(expr, True), (definitions[expr], False)]
    return [done[root] for root in roots]


def rebuild(term: Term, args: list[Expr]) -> Expr:
    return term if tuple(args) == term.args else apply(term.op, *args)


def expand(exprs: Iterable[Expr], definitions: Mapping[str, Expr]) -> list[Expr]:
    """Write out every defined symbol, and those in its definition in turn."""
    return fold(exprs, lambda leaf: leaf, rebuild, definitions)


def substitute(exprs: Iterable[Expr], values: Mapping[str, Expr]) -> list[Expr]:
    """Replace symbols all at once, leaving the replacements as they are."""
    return fold(
        exprs, lambda leaf: values.get(leaf, leaf) if isinstance(leaf, str) else leaf, rebuild
    )


def parts(exprs: Iterable[Expr]) -> list[Expr]:
    """Every distinct subtree, leaves before the terms that use them."""
    found: list[Expr] = []
    fold(exprs, found.append, lambda term, _: found.append(term))
    return found


def symbols(exprs: Iterable[Expr]) -> list[str]:
    """The symbols in use, in order of first appearance."""
    return [part for part in parts(exprs) if isinstance(part, str)]


def depend_on(exprs: Iterable[Expr], names: Iterable[str]) -> list[bool]:
    """Whether each expression uses any of the symbols."""
    return fold(exprs, frozenset(names).__contains__, lambda _, args: any(args))
