"""Make `==` symbolic, and look-ups an error, on the variables that equations handle.

PyTensor compares and hashes variables by identity, so `p.sex == 1` and `p.sex in {1, 2}` would be
False, without an error. `TensorVariable` itself is never changed. Instead a profile function, which
Python keeps for each thread, sees the variables that reach the user's code, and gives each one a
subclass until the call ends. That subclass differs only for the user's code in that thread.
`is` cannot be overridden, so `is True` and `is False` are refused in code that handles a variable.
"""

import dis
import gc
import linecache
import sys
import sysconfig
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cache, lru_cache, partial
from pathlib import Path
from types import CodeType, FrameType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

LOOK_UP = "A variable in equations cannot be a key."
_SUMS = ("__add__", "__radd__", "__sub__", "__rsub__", "__neg__")
_CONTAINERS = (dict, list, tuple, set, frozenset, deque, MappingProxyType, SimpleNamespace, partial)

_holders: Counter[int] = Counter()  # By id, the calls that hold a variable: threads may share one.
_holders_lock = threading.Lock()
_current = threading.local()


class Author(Enum):
    """Whose code a frame runs."""

    USER = auto()
    GRAPH_LIBRARY = auto()  # It relies on identity.
    INTERMEDIARY = auto()  # NumPy and the standard library work for whoever called them.


def author_of(frame: FrameType) -> Author:
    """Whose code a frame runs."""
    return _author_of_file(frame.f_globals.get("__file__"))


@cache
def _author_of_file(file: str | None) -> Author:
    folders = set(Path(file or "").parents)
    graph_libraries = (pytensor, pm, sys.modules[__name__.partition(".")[0]])
    if any(Path(library.__path__[0]) in folders for library in graph_libraries):
        return Author.GRAPH_LIBRARY
    installed = any(folder.name in ("site-packages", "dist-packages") for folder in folders)
    standard = Path(sysconfig.get_path("stdlib")) in folders and not installed
    return Author.INTERMEDIARY if standard or Path(np.__path__[0]) in folders else Author.USER


def _works_for_user(frame: FrameType | None) -> bool:
    while frame is not None and (author := author_of(frame)) is Author.INTERMEDIARY:
        frame = frame.f_back
    return frame is not None and author is Author.USER


def call_with_symbolic_equality(function: Callable, *arguments: Any) -> Any:
    """Call the user's function, so that it cannot compare or look up a variable by identity."""
    outer, profile = getattr(_current, "swapper", None), sys.getprofile()
    _current.swapper = swapper = _VariableSwapper()
    sys.setprofile(swapper.observe)
    try:
        return function(*arguments)
    finally:
        sys.setprofile(profile)
        _current.swapper = outer
        swapper.release()
        if swapper.refusal is not None:  # Some code, such as that of pandas, swallows the error.
            raise swapper.refusal


class _VariableSwapper:
    """Gives the symbolic subclass to each variable that the user's code can name or receives."""

    def __init__(self) -> None:
        self.refusal: TypeError | None = None
        self._held: list[Variable] = []
        self._seen: dict[Any, Any] = {}  # It keeps each object alive, so that its id is not reused.

    def observe(self, frame: FrameType, event: str, value: Any) -> None:
        if event == "return":
            if value is not None and _works_for_user(frame.f_back):
                self._hold_all([value], frame.f_back)
        elif event == "call" and author_of(frame) is Author.USER:
            named = [frame.f_globals.get(name) for name in frame.f_code.co_names]
            self._hold_all([*frame.f_locals.values(), *named], frame)

    def release(self) -> None:
        with _holders_lock:
            for variable in self._held:
                _holders[id(variable)] -= 1
                if not _holders[id(variable)]:
                    del _holders[id(variable)]
                    variable.__class__ = type(variable).__bases__[0]

    def _hold_all(self, values: list, frame: Any) -> None:
        code = frame.f_code
        handles_variable = any(issubclass(type(value), Variable) for value in values)
        if handles_variable and author_of(frame) is Author.USER and (line := _is_true_test(frame)):
            self.refusal = TypeError(
                "The equations use `is True` or `is False`, which never holds for a state, a "
                "parameter or a comparison of them. Use the condition itself, or `==`. "
                f"The line is: {linecache.getline(code.co_filename, line).strip() or line}"
            )
        while values:
            value = values.pop()
            is_namespace = issubclass(type(value), ModuleType | type)
            key = (id(value), code) if is_namespace else id(value)
            if key in self._seen:
                continue
            self._seen[key] = value
            if is_namespace:
                names = [*code.co_names, *(c for c in code.co_consts if isinstance(c, str))]
                spaces = map(vars, value.__mro__ if isinstance(value, type) else [value])
                values += [space[name] for space in spaces for name in names if name in space]
            elif not issubclass(type(value), Variable):
                values += _contents(value)
            elif hasattr(value.type, "dtype"):
                self._hold(value)

    def _hold(self, variable: Variable) -> None:
        with _holders_lock:
            if id(variable) not in _holders:
                plain: Any = type(variable)
                variable.__class__ = _symbolic_subclass(plain)
            _holders[id(variable)] += 1
        self._held.append(variable)


@lru_cache(maxsize=1024)
def _tested_for_identity(code: CodeType) -> list[dis.Instruction]:
    """The instruction that ends the left side of each `is True` and `is False`."""
    steps = list(dis.get_instructions(code))
    return [
        left
        for left, right, test in zip(steps, steps[1:], steps[2:], strict=False)
        if test.opname == "IS_OP" and isinstance(right.argval, bool)
    ]


def _is_true_test(frame: FrameType) -> int | None:
    """The first line with such a test of anything but a name that holds a plain flag."""
    for left in _tested_for_identity(frame.f_code):
        is_name = left.opname.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL"))
        names = frame.f_globals if left.opname == "LOAD_GLOBAL" else frame.f_locals
        if not (is_name and isinstance(names.get(left.argval), bool)):
            return getattr(left.positions, "lineno", None) or frame.f_code.co_firstlineno
    return None


def _contents(value: Any) -> Iterable[Any]:
    """What an object holds. Functions are searched when called, and loggers and the like never."""
    kind = type(value)
    if issubclass(kind, np.ndarray):
        return value.ravel().tolist() if value.dtype.hasobject else ()
    if issubclass(kind, _CONTAINERS):
        return gc.get_referents(value)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if kind.__module__ == "builtins" or _author_of_file(file) is Author.INTERMEDIARY:
        return ()
    return gc.get_referents(value)


@cache
def _symbolic_subclass(plain: Any) -> type:
    def asked_by_user() -> bool:
        return getattr(_current, "swapper", None) is not None and _works_for_user(sys._getframe(2))

    def comparison(symbolic: Callable, by_identity: Callable) -> Callable:
        def compare(self: Variable, other: Any) -> Any:
            if other is None or not asked_by_user():
                return by_identity(self, other)
            try:
                operand = pt.as_tensor_variable(int(other) if isinstance(other, bool) else other)
            except (TypeError, ValueError, NotImplementedError):
                what = f"the text {other!r}" if isinstance(other, str) else repr(other)
                raise TypeError(
                    f"The equations compare a number with {what}. `==` and `!=` need a number on "
                    "each side, so give each category a numeric code."
                ) from None
            return symbolic(self, operand)

        return compare

    def counting(operation: Callable) -> Callable:
        def operate(self: Any, *others: Any) -> Any:
            conditions = all(getattr(each, "dtype", None) == "bool" for each in (self, *others))
            return operation(
                self.astype("int64") if conditions and asked_by_user() else self, *others
            )

        return operate

    def hash_by_identity(self: Variable) -> int:
        if asked_by_user():
            _current.swapper.refusal = TypeError(LOOK_UP)
            raise _current.swapper.refusal
        return plain.__hash__(self)

    members = {
        "__slots__": (),
        "__eq__": comparison(pt.eq, plain.__eq__),
        "__ne__": comparison(pt.neq, lambda self, other: self is not other),
        "__hash__": hash_by_identity,
        # PyTensor takes `(t > 1) + (t > 2)` for "or", where Python counts.
        **{name: counting(getattr(plain, name)) for name in _SUMS if hasattr(plain, name)},
        # Clones, copies and pickles outlive the call, so they get the plain class.
        "__new__": lambda cls, *arguments, **options: plain(*arguments, **options),
        "__reduce_ex__": lambda self, protocol: (object.__new__, (plain,), vars(self)),
    }
    return type(plain.__name__, (plain,), members)
