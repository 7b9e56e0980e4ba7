"""Finding the constants of a model that `free` names, and putting others in their place."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.truncated import TruncatedRV
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.xtensor.type import XTensorType, as_xtensor

from .._contract import is_part, part_name
from .._messages import first_few
from .._model_copy import copied_graph, model_of_graph
from ._model import FreeInputs
from ._parametrisations import (
    components,
    family_of,
    parametrisation,
    stored_parameters,
)
from ._rules.domains import REAL, Domain
from ._running import value_of
from ._transforms import forward, parts_of

type Key = tuple[str, str]
type Free = str | Iterable[str] | Mapping[str, str | Iterable[str] | None]
# Takes a parameter's name, graph, domain and family. It may give a graph to take its place.
type Visitor = Callable[[str, Variable, Domain, str], Variable | None]

# A starting value that is left outside a bound would stop any sampler.
_SIDES = {"lower": -1, "m": -1, "upper": 1}


@dataclass(frozen=True, eq=False)
class Hyperparameter:
    """A constant of the prior that may move between `low` and `high`.

    `value` has the shape that it was written with. `family` is PyMC's name for the distribution
    that it belongs to, or "Data".
    """

    value: np.ndarray
    low: float
    high: float
    family: str


def as_mapping(free: Free) -> Mapping[str, str | Iterable[str] | None]:
    """The parameters to free by variable, with None for all."""
    if not isinstance(free, Iterable) or isinstance(free, Variable):
        raise TypeError(f'free={free!r} is not a list of names. Write it like free=["kin"].')
    if isinstance(free, Mapping):
        return free
    return dict.fromkeys([free] if isinstance(free, str) else free)


def find_hyperparameters(model: pm.Model, free: Free) -> dict[Key, Hyperparameter]:
    """Those that `free` names, by variable and parameter."""
    found: dict[Key, Hyperparameter] = {}
    for name, listed in as_mapping(free).items():
        if not isinstance(name, str):
            raise TypeError(f'free holds {name!r}, but takes names as text, like free=["kin"].')
        if name not in model.named_vars:
            raise ValueError(
                f"free names {name!r}, which is not the name of a variable. The model has "
                f"{first_few((repr(x) for x in model.named_vars if not is_part(x)), most=20)}."
            )
        wanted = [listed] if isinstance(listed, str) else None if listed is None else list(listed)
        constants = _constants_of(model, name, wanted or ())
        if not constants or not constants.keys() >= set(wanted or ()):
            asked = f"{first_few(wanted)} of {name!r}" if wanted else repr(name)
            raise ValueError(
                f"Cannot free {asked}: the parameters that can be freed are "
                f"{first_few(constants) or 'none'}. The others restate these, are whole numbers, "
                "depend on other variables, or were converted by PyMC. Write the number as pm.Data "
                "and free that, or free the variables that it depends on."
            )
        found |= {(name, x): constants[x] for x in constants if wanted is None or x in wanted}
    return found


def is_written_out(graph: Variable, named: set[Variable]) -> bool:
    """Whether it follows from constants alone, and from none of a model's `named` variables."""
    behind = list(ancestors([graph], blockers=named))
    return named.isdisjoint(behind) and all(x.owner or isinstance(x, Constant) for x in behind)


def _constants_of(model: pm.Model, name: str, wanted: Collection[str]) -> dict[str, Hyperparameter]:
    variable, found = model[name], {}
    if variable in model.data_vars:
        if is_part(name) or variable in model.rvs_to_values.values():
            raise ValueError(f"Cannot free {name!r}: it is observed or recorded, not a prior.")
        if not variable.type.dtype.startswith("float"):
            raise ValueError(
                f"Cannot free {name!r}: it holds whole numbers ({variable.type.dtype}). Give "
                "pm.Data floats, as in 100.0."
            )
        return {"value": Hyperparameter(variable.get_value(), REAL.low, REAL.high, "Data")}
    named = set(model.named_vars.values())

    def collect(parameter: str, graph: Variable, domain: Domain, family: str) -> None:
        if is_written_out(graph, named):
            value = np.array(value_of(graph), dtype=float)
            if np.isfinite(value).all():
                found[parameter] = Hyperparameter(value, domain.low, domain.high, family)

    if variable in model.basic_RVs:
        _remade(variable, wanted, collect)
    return found


def free_inputs(model: pm.Model, found: Mapping[Key, Hyperparameter]) -> FreeInputs:
    """A shared variable for each hyperparameter, in the same order."""
    shared = {
        key: model[key[0]]
        if each.family == "Data"
        else pytensor.shared(each.value, part_name(*key), shape=each.value.shape)
        for key, each in found.items()
    }
    names = dict.fromkeys(name for (name, _), each in found.items() if each.family != "Data")
    remade = {name: _with_parameters(model[name], name, shared) for name in names}
    for name, variable in remade.items():
        variable.name = name  # for error messages
    return FreeInputs(list(shared.values()), remade)


def checked_values(
    found: Mapping[Key, Hyperparameter], values: Mapping[Key, ArrayLike]
) -> dict[Key, np.ndarray]:
    """Copies of `values`, in the shapes and types of the hyperparameters."""
    checked = {}
    for key, value in values.items():
        if key not in found:
            raise ValueError(f"{key!r} is not free. These are: {first_few(found) or 'none'}.")
        old, new = found[key].value, np.asarray(value, dtype=float)
        if new.shape not in ((), old.shape) or not np.isfinite(new).all():
            raise ValueError(f"{key!r} must be finite, with shape {old.shape}, but is {value!r}.")
        checked[key] = np.full(old.shape, new, old.dtype)
    return checked


def with_hyperparameters(model: pm.Model, values: Mapping[Key, ArrayLike]) -> pm.Model:
    """A copy of the model with other values, keyed by (variable, parameter) as they are freed.

    Examples
    --------
    >>> import pymc as pm
    >>> from ppc_bio.sampling import with_hyperparameters
    >>> with pm.Model() as model:
    ...     rate = pm.LogNormal("rate", 0, 1)
    >>> narrow = with_hyperparameters(model, {("rate", "sigma"): 0.5})
    >>> float(narrow["rate"].owner.inputs[-1].data)
    0.5
    """
    free = {name: [x for other, x in values if other == name] for name, _ in values}
    checked = checked_values(find_hyperparameters(model, free), values)
    constants = {key: pt.constant(value, dtype=value.dtype) for key, value in checked.items()}
    _refuse_uncopyable_transforms(model)
    graph, copies = copied_graph(model)
    for name in free:
        variable = copies[model[name]].owner.inputs[0]
        if model[name] in model.data_vars:
            variable.set_value(checked[name, "value"])
        else:
            remade = _with_parameters(variable, name, constants)
            graph.replace(variable, remade, import_missing=True)
    new = model_of_graph(graph, model)
    for (name, parameter), bound in checked.items():
        start, side = new.rvs_to_initial_values.get(new[name]), _SIDES.get(parameter)
        if side and isinstance(start, np.ndarray) and (side * (start - bound) >= 0).any():
            new.set_initval(new[name], None)
    return new


def _refuse_uncopyable_transforms(model: pm.Model) -> None:
    """PyMC's copy keeps each transform as it is, so one would go on reading the old model."""
    named = set(model.named_vars.values())
    for variable, transform in model.rvs_to_transforms.items():
        if transform is not None:
            image = forward(parts_of(transform), variable.type(), variable)
            own = set(variable.owner.inputs)
            if not named.isdisjoint(set(ancestors([image], blockers=own)) - own):
                raise ValueError(
                    f"The transform of {variable.name!r} refers to other variables, so the model "
                    "cannot be copied. Write the bounds into the distribution, with pm.Truncated."
                )


def _with_parameters(variable: Variable, name: str, graphs: Mapping[Key, Variable]) -> Variable:
    own = {parameter: graph for (owner, parameter), graph in graphs.items() if owner == name}
    try:
        return _remade(variable, own, lambda parameter, *_: own.get(parameter))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot free {first_few(own)} of {name!r}: PyMC cannot remake this distribution. "
            "Write the number as pm.Data and free that."
        ) from error


def _remade(
    variable: Any, wanted: Collection[str], visit: Visitor, label: Callable[[str], str] = str
) -> Variable:
    """A random variable with the parameters that `visit` replaces, or else the variable itself.

    The distributions that it is built from are visited too. Their parameters get a number, as in
    `mu[1]`, where a name would be ambiguous.
    """
    node = variable.owner
    inputs, places = list(node.inputs), stored_parameters(node)
    conversion, domains, old = parametrisation(node, lambda name: label(name) in wanted)
    new = {}
    for name, domain in domains.items():
        if (graph := visit(label(name), old[name], domain, family_of(node.op))) is not None:
            named_axes = isinstance(old[name].type, XTensorType)
            new[name] = as_xtensor(graph, old[name].type.dims) if named_axes else graph
    if not new.keys().isdisjoint(conversion.domains):
        converted = conversion.store(*((old | new)[name] for name in conversion.domains))
        new |= dict(zip(conversion.stored, converted, strict=True))
    for at, (name, _) in places.items():
        if name in new:
            inlined = isinstance(node.op, OpFromGraph) and not isinstance(node.op, TruncatedRV)
            if inlined and node.inputs.count(node.inputs[at]) > 1:
                raise ValueError("Its inner graph reads two parameters from one input.")
            padded = new[name].ndim < inputs[at].ndim
            inputs[at] = pt.atleast_Nd(new[name], n=inputs[at].ndim) if padded else new[name]

    for at, numbered in components(node, domains, label).items():
        inputs[at] = _remade(inputs[at], wanted, visit, numbered)
    if all(x is y for x, y in zip(inputs, node.inputs, strict=True)):
        return variable
    return _applied(node.op, inputs).outputs[variable.index]


def _applied(op: Any, inputs: list[Variable]) -> Apply:
    """An Op with an inner graph is made for one type of input, so 0 cannot simply become 0.1."""
    if isinstance(op, TruncatedRV):
        base = _applied(op.base_rv_op, inputs[:-2]).default_output()
        return pm.Truncated.rv_op(base, *inputs[-2:], op.max_n_steps, size=inputs[1]).owner
    if isinstance(op, OpFromGraph) and op.input_types != [each.type for each in inputs]:
        inner = [each.type() for each in inputs]
        copies = dict(zip(op.inner_inputs, inner, strict=True))
        for node in toposort(op.inner_outputs):
            copy = _applied(node.op, [copies.get(each, each) for each in node.inputs])
            copies.update(zip(node.outputs, copy.outputs, strict=True))
        outputs = [copies.get(each, each) for each in op.inner_outputs]
        declared = op.output_types
        op = op.clone_with_inner_graph(FunctionGraph(inner, outputs, clone=False))
        # The inner graph does not see a constant size, which gave the outputs their shapes.
        op.output_types = [
            new.clone(shape=old.shape) if isinstance(new, pt.TensorType) else new
            for old, new in zip(declared, op.output_types, strict=True)
        ]
    return op.make_node(*inputs)
