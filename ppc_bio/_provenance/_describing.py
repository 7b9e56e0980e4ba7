"""Python values as text, with the functions and the inputs among them set apart.

Nothing here calls the `repr` of an object that it does not know, which could hold anything.
"""

import inspect
import json
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import partial
from itertools import islice
from numbers import Real
from pathlib import Path
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._messages import counted, first_few
from ._contents import provenance_of
from ._files import file_name
from ._numbers import MOST_LISTED, array_text, number_text
from ._records import Call, FunctionSource, Input, Provenance, SourceFile
from ._source import outside_names, source_of

MOST_ITEMS = 100
MOST_VALUES = 2000
MOST_FUNCTIONS = 40
MOST_CHARACTERS = 300
MOST_DEPTH = 6

_LIBRARY_FOLDERS = (
    *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]) + os.sep,
)
_SECRET_NAME = re.compile(r"(?i)passw|secret|token|credential|api_?key")
_URL = re.compile(r"(\b[a-zA-Z][\w+.-]{0,20}://)(?:[^\s/'\"]*@)?([^\s?'\"]*)(\?[^\s'\"]*)?")
_ABSOLUTE_PATH = re.compile(r"(~|file:|[A-Za-z]:)?[/\\].*[/\\]|(~|[A-Za-z]:)[/\\]")


def without_credentials(text: str) -> str:
    """Each URL without its user, password and query."""
    return _URL.sub(lambda url: url[1] + url[2] + "?…" * bool(url[3]), text)


class Describer:
    """`symbolic` gives the text of a model's variable or expression, and None for all else."""

    def __init__(self, symbolic: Callable[[Any], str | None] = lambda _: None) -> None:
        self._symbolic, self._budget = symbolic, MOST_VALUES
        self.functions: dict[Any, FunctionSource] = {}
        self.inputs: dict[int, Input] = {}

    def call(
        self,
        function: Callable,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        files: Sequence[SourceFile] = (),
    ) -> Call:
        """A call that read `files` has their path as its first argument."""
        signature = inspect.signature(function)
        given = signature.bind(*args, **kwargs).arguments
        arguments, defaults = dict[str, Any](), []
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments |= given.get(name, {})
            elif name in given:
                arguments[name] = Path(given[name]) if files and not arguments else given[name]
            elif parameter.default is not parameter.empty:
                arguments[name] = parameter.default
                defaults.append(name)
        # A method's own object is an input, but no argument.
        if (owner := arguments.pop("self", None)) is not None:
            self.text(owner)
        call = self.named_call(function.__name__, arguments)
        return replace(call, defaults=tuple(defaults), files=tuple(files))

    def named_call(self, function: str, arguments: Mapping[str, Any]) -> Call:
        texts = {}
        for name, value in arguments.items():
            self._budget = MOST_VALUES
            texts[name] = self.text(value)
        inputs, functions = tuple(self.inputs.values()), tuple(self.functions.values())
        return Call(function, texts, inputs=inputs, functions=functions)

    def text(self, value: Any, depth: int = 0) -> str:
        self._budget -= 1
        if (text := _scalar_text(value) or self._symbolic(value)) is not None:
            return text
        if isinstance(inspect.getattr_static(value, "provenance", None), Provenance):
            return self._input(value)
        if depth < MOST_DEPTH and self._budget > 0:
            for describe in (self._array, self._collection, self._callable, self._record):
                if text := describe(value, depth + 1):
                    return text
        return f"<{type(value).__name__}>"

    def _input(self, value: Any) -> str:
        if id(value) not in self.inputs:
            name = _numbered(type(value).__name__, self.inputs.values())
            lines = [repr(value).strip("<>"), *getattr(value, "details", ())]
            self.inputs[id(value)] = Input(name, "\n".join(lines), provenance_of(value))
        return f"<{self.inputs[id(value)].name}>"

    def _named(self, name: Any, value: Any, depth: int) -> str:
        is_secret = isinstance(value, str | bytes) and _SECRET_NAME.search(str(name))
        return "<withheld>" if is_secret else self.text(value, depth)

    def _array(self, value: Any, depth: int) -> str:
        if type(value).__module__.startswith("pint") and hasattr(value, "magnitude"):
            return f"{self.text(value.magnitude, depth)} {value.units}"
        if _is_data_array(value) and value.ndim == 1 and value.dims[0] in value.indexes:
            value = value.to_series()
        if isinstance(value, pd.Series) and value.index.equals(pd.RangeIndex(len(value))):
            value = value.to_numpy()
        if isinstance(value, pd.Series) and len(value) <= MOST_LISTED and value.index.is_unique:
            return self.text(value.to_dict(), depth)
        if isinstance(value, np.ma.MaskedArray) and value.dtype.kind in "biuf":
            value = np.ma.filled(value.astype(float), np.nan)
        if isinstance(value, np.ndarray | pd.Series | pd.Index) or _is_data_array(value):
            array = np.asarray(value)
            is_text = array.dtype.kind in "OUT"
            return self.text(array.tolist(), depth) if is_text else array_text(array)
        if isinstance(value, pd.DataFrame):
            return f"<table of {counted(len(value), 'row')}: {first_few(value.columns, 12)}>"
        if sparse.issparse(value):
            return f"<sparse matrix of shape {value.shape} with {counted(value.nnz, 'value')}>"
        return ""

    def _collection(self, value: Any, depth: int) -> str:
        if isinstance(value, Mapping) and value is not os.environ:
            items = (
                f"{self.text(key, depth)}: {self._named(key, each, depth)}"
                for key, each in value.items()
            )
            return f"{{{_joined(items, len(value), MOST_ITEMS)}}}"
        if not isinstance(value, list | tuple | set | frozenset) or hasattr(value, "_fields"):
            return ""
        if is_set := isinstance(value, set | frozenset):
            with suppress(TypeError):
                value = sorted(value)
        elif len(value) > MOST_LISTED and all(isinstance(x, Real) for x in value):
            return array_text(np.array(value))
        are_labels = all(isinstance(each, str) for each in value)
        most = 5 if are_labels and len(value) > MOST_LISTED else MOST_ITEMS
        text = _joined((self.text(each, depth) for each in value), len(value), most)
        return f"{{{text}}}" if is_set else f"({text})" if isinstance(value, tuple) else f"[{text}]"

    def _record(self, value: Any, depth: int) -> str:
        """A dataclass, without the fields that are at their defaults, or the like."""
        if is_dataclass(value) and not isinstance(value, type):
            held = ((each, getattr(value, each.name, None)) for each in fields(value) if each.repr)
            own = {each.name: given for each, given in held if given is not each.default}
        elif isinstance(value, SimpleNamespace):
            own = vars(value)
        elif isinstance(value, tuple):
            own = value._asdict()  # type: ignore[attr-defined]
        else:
            return ""
        return f"{type(value).__name__}({', '.join(self._keywords(own, depth))})"

    def _keywords(self, values: Mapping[str, Any], depth: int) -> Iterator[str]:
        return (f"{name}={self._named(name, each, depth)}" for name, each in values.items())

    def _callable(self, value: Any, depth: int) -> str:
        if isinstance(value, ModuleType):
            return f"<module {value.__name__}>"
        if not callable(value):
            return ""
        if isinstance(value, partial):
            given = [self.text(each, depth) for each in (value.func, *value.args)]
            return f"partial({', '.join([*given, *self._keywords(value.keywords, depth)])})"
        if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
            return self._function(value.__func__, value.__self__)
        if isinstance(value, FunctionType):
            return self._function(value)
        # As a cache or a compiler wraps a function.
        if isinstance(inner := inspect.getattr_static(value, "__wrapped__", None), FunctionType):
            return self._function(inner)
        if isinstance(method := type(value).__call__, FunctionType) and not _is_library(method):
            return self._function(method, value)
        return _public_name(value)

    def _function(self, function: FunctionType, owner: Any = None) -> str:
        """Its name here. A library's function needs no more than that."""
        if _is_library(function) and hasattr(function, "__wrapped__"):
            return self.text(function.__wrapped__)
        if _is_library(function) and self.functions and "<" not in function.__qualname__:
            return _public_name(function)
        if (key := (function, id(owner))) in self.functions:
            return self.functions[key].name
        code = function.__code__
        name = code.co_qualname.rpartition("<locals>.")[2].replace("<lambda>", "lambda")
        if len(self.functions) >= MOST_FUNCTIONS:
            return f"<{name}, past the {MOST_FUNCTIONS} functions that are recorded>"
        name = _numbered(name, self.functions.values())
        source, missing = source_of(code, function.__globals__)
        # It is entered first, since it may refer to itself.
        self.functions[key] = own = FunctionSource(name, without_credentials(source), missing)
        for label, value in _outside_values(function, owner):
            if label not in own.values:
                own.values[label] = self._named(label, value, 1)
        return name


def _scalar_text(value: Any) -> str | None:
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, str):
        text = without_credentials(value[: 10 * MOST_CHARACTERS])
        text = f"…/{file_name(text)}" if _ABSOLUTE_PATH.match(text) else text
        text = text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…"
        return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False)
    if isinstance(value, os.PathLike):
        return _scalar_text(file_name(value))
    plain = date | timedelta | np.datetime64 | np.timedelta64 | complex | Decimal | Fraction | range
    if value is None or isinstance(value, plain):
        return str(value)
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return number_text(value)
    if isinstance(value, slice):
        ends = (_scalar_text(end) or "…" for end in (value.start, value.stop, value.step))
        return f"slice({', '.join(ends)})"
    return None


def _numbered(name: str, others: Iterable[Input | FunctionSource]) -> str:
    alike = sum(each.name.partition(" #")[0] == name for each in others)
    return f"{name} #{alike + 1}" if alike else name


def _joined(texts: Iterable[str], total: int, most: int) -> str:
    return ", ".join([*islice(texts, most), *[f"… {total:,} in all"] * (total > most)])


def _is_library(value: Any) -> bool:
    """Whether a function or a module comes with Python, with an installed package, or with us."""
    file = value.__code__.co_filename if isinstance(value, FunctionType) else None
    file = file or vars(value).get("__file__")
    return not file or file.startswith(_LIBRARY_FOLDERS) or "site-packages" in file


def _public_name(value: Any) -> str:
    name, module = getattr(value, "__name__", None), getattr(value, "__module__", None)
    if not isinstance(name, str):
        return ""
    return f"{module.partition('._')[0]}.{name}" if isinstance(module, str) else name


def _outside_values(function: FunctionType, owner: Any) -> Iterator[tuple[str, Any]]:
    """Its defaults, and what it reads from around it. Of a module or an object, the attributes."""
    code, defaults = function.__code__, function.__defaults__ or ()
    positional = code.co_varnames[: code.co_argcount]
    yield from zip(positional[len(positional) - len(defaults) :], defaults, strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    own = {} if owner is None else dict.fromkeys(positional[:1], owner)
    scopes = {"global": function.__globals__, "local": own, "enclosed": dict(own)}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            scopes["enclosed"][name] = cell.cell_contents
    for scope, name, attribute in outside_names(code):
        if name not in scopes[scope]:
            continue
        value = scopes[scope][name]
        if isinstance(value, ModuleType) and _is_library(value):
            continue
        held = inspect.getattr_static(value, attribute, None) if _is_plain_object(value) else None
        if isinstance(held, FunctionType) and not isinstance(value, ModuleType | type):
            held = MethodType(held, value)
        if held is None or inspect.isdatadescriptor(held):
            yield name, value
        else:
            yield f"{name}.{attribute}", held


def _is_plain_object(value: Any) -> bool:
    """Whether it is the user's own module, class or instance, of which little else can be said."""
    if isinstance(value, ModuleType):
        return True
    module = inspect.getmodule(value if isinstance(value, type) else type(value))
    return module is None or module.__name__ == "__main__" or not _is_library(module)


def _is_data_array(value: Any) -> bool:
    """Asked without loading xarray, which reading a file never needs."""
    return isinstance(value, getattr(sys.modules.get("xarray"), "DataArray", ()))
