"""What it takes to write a freed variable's statement again."""

import inspect

import numpy as np
import pymc as pm
from pytensor.tensor import TensorType

from ..._internals import BaseModel, default_transform
from ...report.calibration import Statement
from ...sampling._hyperparameters import is_written_out
from ...sampling._parametrisations import (
    family_of,
    parametrisation,
    stored_parameters,
    whole_parameters,
)
from ...sampling._running import value_of
from ._divergences import OF_VECTORS
from ._freed import FreedVariable


def statement(model: BaseModel, freed: FreedVariable) -> Statement:
    name, free = freed.knobs[0].key[0], [knob.key[1] for knob in freed.knobs]
    variable, layout = model[name], {}
    if dims := model.named_vars_to_dims.get(name):
        layout["dims"] = dims[0] if len(dims) == 1 else tuple(dims)
    if variable in model.data_vars:
        return Statement(name, "Data", {"value": None}, layout, True)
    node = variable.owner
    family = family_of(node.op).replace("MultivariateNormal", "MvNormal")
    _, domains, graphs = parametrisation(node, free.__contains__)
    constructor = getattr(getattr(pm, family, None), "dist", None)
    if not constructor or not {*domains, *free} <= inspect.signature(constructor).parameters.keys():
        return Statement(name, None, dict.fromkeys(free), {}, False)
    if not dims and variable.ndim:
        layout["shape"] = variable.type.shape
    named = set(model.named_vars.values())
    arguments: dict[str, np.ndarray | str | None] = {}
    graphs |= (counts := whole_parameters(node))
    for parameter in [*counts, *domains]:
        graph = graphs[parameter]
        if parameter in free:
            arguments[parameter] = None
        elif graph in named:
            arguments[parameter] = str(graph.name)
        elif is_written_out(graph, named):
            arguments[parameter] = value_of(graph)
    required = [x for x in inspect.signature(constructor).parameters.values() if _is_required(x)]
    whole = (
        arguments.keys() >= {*domains, *(each.name for each in required)}
        and len(stored_parameters(node)) == len(domains)
        and (getattr(node.op, "ndim_supp", 1) == 0 or family_of(node.op) in OF_VECTORS)
        and isinstance(variable.type, TensorType)
        and None not in layout.get("shape", ())
        and _has_no_other_options(model, name)
    )
    return Statement(name, family, arguments, layout if whole else {}, whole)


def _is_required(parameter: inspect.Parameter) -> bool:
    return (
        parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    )


def _has_no_other_options(model: BaseModel, name: str) -> bool:
    """No observations, initial value or transform of its own, and no enclosing model's prefix."""
    variable = model[name]
    if variable not in model.free_RVs or model.rvs_to_initial_values.get(variable) is not None:
        return False
    usual = default_transform(variable.owner.op, variable)
    return type(model.rvs_to_transforms[variable]) is type(usual) and "::" not in name
