"""Calibrated values as the priors of a Bambi model, and as the lines that set them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm

from ..._bambi import BambiModel
from ..._bambi._specification import (
    CENTRED_SUFFIX,
    NamedPrior,
    centred_components,
    copied,
    label,
    named_priors,
)
from ..._messages import first_few
from ...report.calibration import Change, Statement
from ...report.calibration._code import value_text
from ...sampling._hyperparameters import Free, as_mapping


class BambiPriors:
    """The priors that `free` names. Its own `free` has the names of their PyMC variables."""

    def __init__(self, spec: BambiModel, free: Free) -> None:
        centred = [label(each.intercept_term) for each in centred_components(spec)]
        self._spec, self._names = spec, {name + CENTRED_SUFFIX: name for name in centred}
        plain = [
            name
            for name, each in named_priors(spec).items()
            if each.prior.dist is None and hasattr(pm, each.prior.name)
        ]
        self.free = {}
        for given, parameters in as_mapping(free).items():
            if (name := self._names.get(given, given)) not in plain:
                raise ValueError(
                    f"free names {given!r}, but the priors of this Bambi model that can be freed "
                    f"are {first_few(map(repr, plain), 20)}. Each is a bambi.Prior with the name "
                    "of a PyMC distribution."
                )
            self.free[name + CENTRED_SUFFIX * (name in centred)] = parameters

    def revised(
        self, changes: Sequence[Change], statements: Iterable[Statement]
    ) -> tuple[BambiModel, list[Change], list[Statement]]:
        """A new Bambi model, with the changes and statements under Bambi's names."""
        spec = copied(self._spec)
        priors = named_priors(spec)
        changes = [each._replace(variable=self._name(each.variable)) for each in changes]
        statements = [each._replace(variable=self._name(each.variable)) for each in statements]
        for statement in statements:
            own = [change for change in changes if change.variable == statement.variable]
            if any(change.moved for change in own):
                # All numbers are restated, since the prior may have had a precision for a scale.
                prior = priors[statement.variable].prior
                prior.args = (
                    {key: value for key, value in prior.args.items() if not _is_number(value)}
                    | {key: x for key, x in statement.arguments.items() if _is_number(x)}
                    | {change.parameter: change.new for change in own}
                )
        written = [s._replace(written=_setting(priors[s.variable])) for s in statements]
        return spec, changes, written

    def _name(self, variable: str) -> str:
        return self._names.get(variable, variable)


def _is_number(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.number | int | float | list)


def _setting(named: NamedPrior) -> str:
    component, term = named.component, named.term
    priors = term.prior
    if term is not component:
        priors = {key: priors for key, each in component.terms.items() if each is term}
    if term is component or not component.is_parent:
        priors = {component.name: priors}
    return f"model.set_priors({_code(priors)})"


def _code(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_code(key)}: {_code(x)}" for key, x in value.items()) + "}"
    if isinstance(value, bool):
        return repr(value)
    if _is_number(value):
        text = value_text(array := np.asarray(value, float))
        return f"np.array({text})" if array.ndim else text
    if hasattr(value, "args"):
        options = {"dist": value.dist, "noncentered": value.noncentered}
        arguments = value.args | {key: x for key, x in options.items() if x is not None}
        listed = (f"{key}={_code(x)}" for key, x in arguments.items())
        return f"bmb.Prior({', '.join([_code(value.name), *listed])})"
    ordered = isinstance(value, type(pm.distributions.transforms.ordered))
    return "pm.distributions.transforms.ordered" if ordered else "..."
