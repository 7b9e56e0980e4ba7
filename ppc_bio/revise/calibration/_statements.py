"""The freed variables' statements with their new values, as lines to paste into the model."""

import inspect
import json
import keyword
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorType

from ..._internals import BaseModel, default_transform
from ..._provenance import exact_form
from ...report.calibration import Change, Statement
from ...report.calibration._code import value_text
from ...sampling._distribution import Distribution, distribution_of, is_random
from ...sampling._expression import ATOM, SIGN, Term
from ...sampling._formula import FormulaWriter
from ...sampling._hyperparameters import is_written_out
from ...sampling._parametrisations import family_of
from ...sampling._running import value_of
from ._divergences import OF_VECTORS

MOST_WRITTEN = 16
# Those of `pm.math` that take the arguments which an expression gives them.
_FUNCTIONS = {"exp", "log", "sqrt", "abs", "sigmoid", "tanh", "maximum", "minimum", "switch", "sum"}


class _NotCodeError(Exception):
    """An argument cannot be written out, so three dots stand for it."""


def statements_of(model: BaseModel, changes: Sequence[Change]) -> list[Statement]:
    writer, by_variable = _CodeWriter(model), dict[str, list[Change]]()
    for change in changes:
        by_variable.setdefault(change.variable, []).append(change)
    return [_statement(model, writer, name, own) for name, own in by_variable.items()]


def _statement(
    model: BaseModel, writer: "_CodeWriter", name: str, changes: Sequence[Change]
) -> Statement:
    variable, layout = model[name], []
    is_data = variable in model.data_vars
    family = (
        "Data"
        if is_data
        else family_of(getattr(variable.owner.op, "base_rv_op", variable.owner.op))
    )
    freed = {change.parameter: _new_value(change, family) for change in changes}
    if dims := model.named_vars_to_dims.get(name):
        layout = [f"dims={_literal(dims[0] if len(dims) == 1 else tuple(dims))}"]
    if is_data:
        return Statement(name, {}, _assigned(name, "Data", [freed["value"], *layout]))
    found = distribution_of(variable.owner, freed)
    numbers = {
        str(key): each if isinstance(each, np.ndarray) else value_of(each)
        for key, each in found.arguments.items()
        if isinstance(each, np.ndarray)
        or (isinstance(each, Variable) and is_written_out(each, set(writer.named)))
    }
    try:
        arguments = writer.arguments(found)
    except _NotCodeError:
        moved = ", ".join(f"{c.parameter}={freed[c.parameter]}" for c in changes if c.moved)
        return Statement(name, numbers, f"# In the prior of {_literal(name)}: {moved}")
    if not dims and variable.ndim:
        layout = [f"shape={variable.type.shape}"]
    if arguments[-1] != "...":
        arguments += layout if _has_no_other_options(model, name) else ["..."]
    return Statement(name, numbers, _assigned(name, found.family, arguments))


class _CodeWriter(FormulaWriter):
    """Writes what runs where `pm`, `np` and the model's variables are defined, or else refuses."""

    def name(self, variable: Variable) -> Term:
        if not _is_name(str(variable.name)):
            raise _NotCodeError
        return super().name(variable)

    def constant(self, value: np.ndarray) -> Term:
        if value.size > MOST_WRITTEN or value.dtype == bool or np.isnan(value).any():
            raise _NotCodeError
        text = _constant(value)
        return Term(text, SIGN if text.startswith("-") else ATOM)

    def call(self, function: str, arguments: Iterable[str]) -> Term:
        if function not in _FUNCTIONS:
            raise _NotCodeError
        return super().call(f"pm.math.{function}", arguments)

    def summary(self, what: str, graphs: Sequence[Variable]) -> Term:
        raise _NotCodeError

    def applied(self, variable: Variable) -> Term:
        if is_random(variable):
            raise _NotCodeError
        return super().applied(variable)

    def argument(self, value: Any) -> str:
        if isinstance(value, Distribution):
            return f"pm.{value.family}.dist({', '.join(self.arguments(value))})"
        return super().argument(value)

    def arguments(self, found: Distribution) -> list[str]:
        """With three dots at the end for those that stay as they were written."""
        constructor = getattr(getattr(pm, found.family, None), "dist", None)
        parameters = inspect.signature(constructor).parameters if constructor else {}
        if not (constructor and found.arguments.keys() <= parameters.keys()):
            raise _NotCodeError
        written = {}
        for name, value in found.arguments.items():
            try:
                written[name] = self.argument(value)
            except _NotCodeError:
                # It may hold a freed parameter.
                if isinstance(value, Distribution | list):
                    raise
        required = {name for name, each in parameters.items() if _is_required(each)}
        whole = found.whole and written.keys() >= {*found.arguments, *required}
        texts = [text if name == "dist" else f"{name}={text}" for name, text in written.items()]
        return texts + ["..."] * (not whole or _needs_own_shape(found))


def _needs_own_shape(found: Distribution) -> bool:
    """A mixture of one batched distribution, whose parameters do not show how many it holds."""
    batch = found.arguments.get("comp_dists")
    if not isinstance(batch, Distribution):
        return False
    return not any(
        "[" in each if isinstance(each, str) else getattr(each, "ndim", 0)
        for each in batch.arguments.values()
    )


def _new_value(change: Change, family: str) -> str:
    if change.new.size > MOST_WRITTEN:
        # A factor on what the user wrote would be wrong if that was a precision, say.
        return f"fit.changes.new[{_literal(change.variable)}, {_literal(change.parameter)}]"
    return _constant(change.new, floats=family == "Data")


def _constant(value: np.ndarray, floats: bool = False) -> str:
    """Logarithms and roots as they were most likely written: `np.log(0.2)`."""
    forms = [exact_form(float(each)) for each in value.flat]
    for name in {form[0] for form in forms if form}:
        # The logarithm of 1 looks like any other 0.
        inner = [form[1] if form and form[0] == name else 1.0 for form in forms]
        short = np.reshape(inner, value.shape)
        if np.allclose(getattr(np, name)(short), value, rtol=1e-14, atol=0):
            return f"np.{name}({value_text(short)})"
    text = value_text(value, floats)
    return f"np.array({text})" if value.ndim else text


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _assigned(name: str, family: str, arguments: Sequence[str]) -> str:
    call = f"pm.{family}({', '.join([_literal(name), *arguments])})"
    return f"{name} = {call}" if _is_name(name) else call


def _is_required(parameter: inspect.Parameter) -> bool:
    return (
        parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    )


def _has_no_other_options(model: BaseModel, name: str) -> bool:
    """No observations, initial value or transform of its own, and no enclosing model's prefix."""
    variable = model[name]
    if variable not in model.free_RVs or model.rvs_to_initial_values.get(variable) is not None:
        return False
    op = variable.owner.op
    return (
        isinstance(variable.type, TensorType)
        and (getattr(op, "ndim_supp", 1) == 0 or family_of(op) in OF_VECTORS)
        and (name in model.named_vars_to_dims or None not in variable.type.shape)
        and type(model.rvs_to_transforms[variable]) is type(default_transform(op, variable))
        and "::" not in name
    )
