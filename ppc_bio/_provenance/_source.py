"""A function's source, shown only if it compiles to the code that runs."""

import __future__

import ast
import dis
import linecache
import textwrap
import warnings
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any

NO_FILE = "Python kept no source for it, as for code typed at a prompt or run with exec"
CHANGED = "its file or cell no longer holds the code that ran"

type Definition = ast.Lambda | ast.FunctionDef


def source_of(code: CodeType, namespace: dict[str, Any]) -> tuple[str, str]:
    """The text that defines it, or else why that is missing."""
    found = "", NO_FILE
    # The lines that Python remembers may be older or newer than the function.
    for refresh in (False, True):
        if refresh:
            linecache.checkcache(code.co_filename)
        if text := "".join(linecache.getlines(code.co_filename, namespace)):
            if source := _verified_source(code, text):
                return source, ""
            found = "", CHANGED
    return found


@lru_cache(maxsize=256)
def outside_names(code: CodeType) -> tuple[tuple[str, str, str], ...]:
    """Each name that it loads: its scope, and the attribute that is then taken, if any."""
    scopes = {"LOAD_GLOBAL": "global", "LOAD_DEREF": "enclosed"}
    found = []
    for each in _with_inner(code):
        steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
        for step, following in pairwise(steps):
            if step.opname in scopes or step.opname.startswith("LOAD_FAST"):
                name = step.argval[-1] if isinstance(step.argval, tuple) else step.argval
                attribute = following.argval if following.opname == "LOAD_ATTR" else ""
                found.append((scopes.get(step.opname, "local"), name, attribute))
    return tuple(dict.fromkeys(found))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


@lru_cache(maxsize=8)
def _statements(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (SyntaxError, ValueError):
        return []


@lru_cache(maxsize=256)
def _verified_source(code: CodeType, text: str) -> str:
    line = code.co_firstlineno
    for statement in _statements(text):
        if _first_line(statement) <= line <= (statement.end_lineno or 0):
            node = _definition(statement, code)
            if node and _compiles_to(statement, code):
                return _segment(text, node)
    return ""


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _definition(statement: ast.stmt, code: CodeType) -> Definition | None:
    """Among lambdas that share a line, the innermost whose body holds all its instructions."""
    nodes = [
        node
        for node in ast.walk(statement)
        if isinstance(node, ast.Lambda | ast.FunctionDef)
        and (_first_line(node), getattr(node, "name", "<lambda>"))
        == (code.co_firstlineno, code.co_name)
    ]
    if len(nodes) <= 1:
        return next(iter(nodes), None)
    spans: list[Any] = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if d]
    holding = [node for node in nodes if spans and all(_holds(node.body, *x) for x in spans)]
    return holding[-1] if holding else None


def _holds(body: Any, start: tuple[int, int], end: tuple[int, int]) -> bool:
    return (body.lineno, body.col_offset) <= start and end <= (body.end_lineno, body.end_col_offset)


def _compiles_to(statement: ast.stmt, code: CodeType) -> bool:
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            module = compile(ast.Module([statement], []), "", "exec", flags, dont_inherit=True)
    except SyntaxError:
        return False
    place = code.co_name, code.co_firstlineno
    alike = [each for each in _with_inner(module) if (each.co_name, each.co_firstlineno) == place]
    return code in alike or _steps(code) in map(_steps, alike)


def _steps(code: CodeType) -> list[Any]:
    """Its instructions, less what differs with the imports that are compiled along with it."""
    steps: list[Any] = [code.co_varnames]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(_steps(step.argval))
        elif step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP"):
            value = None if step.opcode in dis.hasjrel else step.argval
            value = value if isinstance(value, frozenset) else repr(value)
            steps.append((step.opname, value, step.opname == "LOAD_CONST" and step.positions))
    return steps


def _segment(text: str, node: Definition) -> str:
    lines = text.split("\n")[_first_line(node) - 1 : node.end_lineno]
    if isinstance(node, ast.Lambda):
        indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
        # Columns count bytes.
        lines[-1] = lines[-1].encode()[: node.end_col_offset].decode()
        lines[0] = indent + lines[0].encode()[node.col_offset :].decode()
    return textwrap.dedent("\n".join(lines)).strip()
