"""A random variable as the call that would make it: a family, and arguments by name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.simulator import SimulatorRV
from pymc.distributions.truncated import TruncatedRV
from pytensor import scalar
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import Join, MakeVector, as_tensor_variable
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.type import TensorType

from ._as_written import as_written
from ._elementwise import are_same, arithmetic_value, operands, without_padding
from ._parametrisations import (
    CONVERSIONS,
    components,
    family_of,
    is_component,
    is_point_mass,
    parameter_names,
    parametrisation,
    stored_parameters,
    whole_parameters,
)

_PUBLIC_NAMES = {"MultivariateNormal": "MvNormal", "_lkjcholeskycov": "LKJCholeskyCov"}
# By their place, the inputs that cannot be freed. Those without a name follow from the others.
_OTHER_INPUTS: dict[str, dict[int, str]] = {
    "AR": {2: "init_dist", 3: ""},
    "CAR": {3: "W", 6: ""},
    "Censored": {0: "dist"},
    "DiracDelta": {1: "c"},
    "DirichletMultinomial": {2: "n"},
    "EulerMaruyama": {0: "init_dist", 1: ""},
    "GARCH11": {0: "omega", 1: "alpha_1", 2: "beta_1", 3: "initial_vol", 4: "", 5: ""},
    "Interpolated": {2: "x_points", 3: "pdf_points", 4: ""},
    "KroneckerNormal": {2: "mu", 3: "sigma"},
    "LKJCorr": {2: "n"},
    "RandomWalk": {0: "init_dist", 1: "innovation_dist", 2: ""},
    "Wishart": {2: "nu", 3: "scale_chol"},
    "ZeroSumNormal": {3: ""},
    "_lkjcholeskycov": {1: "n", 3: "sd_dist"},
}
# The Op, its public name, and its function's keyword and attribute.
_DRAWN_BY_FUNCTIONS = (
    (CustomDistRV, "CustomDist", "random", "_random_fn"),
    (SimulatorRV, "Simulator", "fn", "fn"),
)
# Each of these restates one stored parameter, whatever the others are.
_STAND_ALONE = ("tau", "lam", "logit_p")
# Arguments that say nothing at these values.
_NEUTRAL = {"loc": 0.0, "lower": -np.inf, "upper": np.inf}


class Distribution(NamedTuple):
    """An argument is a graph, an array, a function, finished text, a distribution, or a list.

    One whose name is not known stands under its position. Unless it is `whole`, the family has
    further arguments.
    """

    family: str
    arguments: dict[str | int, Any]
    whole: bool = True


def is_random(variable: Variable) -> bool:
    """Whether it is the value of a random variable."""
    op = getattr(variable.owner, "op", None)
    random = isinstance(getattr(op, "core_op", op), RandomVariable | SymbolicRandomVariable)
    return random and hasattr(variable.type, "dtype")


def distribution_of(
    node: Apply, freed: Mapping[str, str] = {}, label: Callable[[str], str] = str
) -> Distribution:
    """`freed` has the text to stand for some parameters, by the names that `calibrate` uses."""
    names = stored_parameters(node).values() if freed else ()
    labels = components(node, [name for name, _ in names], label)

    def argument(at: int) -> Any:
        value = node.inputs[at]
        if is_component(node, value) or is_point_mass(value):
            return distribution_of(value.owner, freed, labels.get(at, label))
        return without_padding(value)

    found = _of_op(node.op, node.inputs, argument)
    return _without_neutral(_zero_inflated(_with_freed(found, node, freed, label)))


def _of_op(op: Any, inputs: Sequence[Variable], argument: Callable[[int], Any]) -> Distribution:
    if isinstance(op, TruncatedRV):
        base, end = _of_op(op.base_rv_op, inputs[:-2], argument), len(inputs) - 2
        lower, upper = argument(end), argument(end + 1)
        return Distribution("Truncated", {"dist": base, "lower": lower, "upper": upper})
    family, places = family_of(op), _parameter_places(op, inputs)
    if own := getattr(op, "printed_arguments", None):
        return Distribution(family, own(*map(argument, places)), False)
    if printed := getattr(op, "printed_parameters", None):
        named: Any = as_written(family, dict(zip(printed, map(argument, places), strict=False)))
        return Distribution(family, named, False)
    names = _names(op, places, len(inputs))
    # The user chooses the name of a custom distribution, so it says nothing. PyMC has one too.
    for kind, public, keyword, attribute in _DRAWN_BY_FUNCTIONS:
        if isinstance(op, kind):
            given: Any = dict(enumerate(map(argument, places)))
            return Distribution(public, given | {keyword: getattr(type(op), attribute)}, False)
    if isinstance(op, CustomSymbolicDistRV) and family != "LogitNormal":
        return Distribution("CustomDist", {0: _inner_draw(op, inputs)}, False)
    if family in ("Mixture", "Hurdle") and 1 in names:
        parts = [argument(at) for at in places[1:]]
        mixed = parts if len(parts) > 1 else parts[0]
        return Distribution(family, {"w": argument(1), "comp_dists": mixed})
    stored: Any = {names.get(at, at): argument(at) for at in places if names.get(at) != ""}
    if all(isinstance(each, Variable) for each in stored.values()):
        stored = as_written(family, stored)
    if family == "KroneckerNormal":
        stored["covs"] = [stored.pop(at) for at in places[2:]]
    if family == "EulerMaruyama":
        stored["sde_pars"] = [stored.pop(at) for at in places[2:]]
        stored |= {"dt": as_tensor_variable(op.dt), "sde_fn": op.sde_fn}
    if family == "AR" and op.constant_term:
        stored["constant"] = "True"
    if family == "ZeroSumNormal" and getattr(op, "ndim_supp", 1) > 1:
        stored["n_zerosum_axes"] = str(op.ndim_supp)
    return Distribution(_PUBLIC_NAMES.get(family, family), stored)


def _inner_draw(op: Any, inputs: Sequence[Variable]) -> Variable:
    """The graph that a `dist=` function returned, on the variable's own inputs."""
    inner = dict(zip(op.inner_inputs, inputs, strict=True))
    for step in toposort(op.inner_outputs):
        copy = step.op.make_node(*(inner.get(each, each) for each in step.inputs))
        inner.update(zip(step.outputs, copy.outputs, strict=True))
    return inner[op.inner_outputs[op.default_output]]


def _names(op: Any, places: Sequence[int], count: int) -> dict[int, str]:
    core = getattr(op, "core_op", op)
    if core is op or isinstance(core, RandomVariable):
        return parameter_names(op, count) | (
            _OTHER_INPUTS.get(family_of(op), {}) if core is op else {}
        )
    # With named dimensions, the same parameters stand in other places.
    own = _parameter_places(core, core.inner_inputs)
    names = _names(core, own, len(core.inner_inputs))
    return {at: names[x] for at, x in zip(places, own, strict=False) if x in names}


def _parameter_places(op: Any, inputs: Sequence[Variable]) -> Sequence[int]:
    """All but the generator and the size."""
    if hasattr(op, "core_op"):
        return range(1 + len(op.extra_dims), len(inputs))
    if isinstance(op, RandomVariable):
        return range(2, len(inputs))
    if op.extended_signature:
        return op.get_input_output_type_idxs(op.extended_signature)[0][2]
    return [at for at, each in enumerate(inputs) if isinstance(each.type, TensorType)]


def _with_freed(
    found: Distribution, node: Apply, freed: Mapping[str, str], label: Callable[[str], str]
) -> Distribution:
    """In a parametrisation that has the freed parameters: the user's own, if that does."""
    if not freed:
        return found
    _, domains, graphs = parametrisation(node, lambda name: label(name) in freed)
    texts = {name: freed[label(name)] for name in domains if label(name) in freed}
    inner = found
    if found.family == "Truncated":
        inner = found.arguments["dist"]
        found.arguments.update({x: texts.pop(x) for x in ("lower", "upper") if x in texts})
        domains = {x: each for x, each in domains.items() if x not in ("lower", "upper")}
    # The bounds of a truncated Uniform have a number.
    texts = {name.removesuffix("[0]"): text for name, text in texts.items()}
    if "psi" in texts:
        inner.arguments["w"] = _Share(texts.pop("psi"))
    counts = whole_parameters(node)
    own = {name.removesuffix("[0]"): graphs[name] for name in domains}
    # With mu freed, a Beta that keeps its sigma is not one that keeps its nu.
    others = inner.arguments.keys() - {*own, *counts, *_STAND_ALONE}
    if texts and (
        not texts.keys() <= inner.arguments.keys() or (others and inner.family in CONVERSIONS)
    ):
        inner.arguments.clear()
        inner.arguments.update(counts | own)
    inner.arguments.update(texts)
    return found


class _Share(NamedTuple):
    """Mixture weights, by the text of the second."""

    text: str


def _zero_inflated(found: Distribution) -> Distribution:
    """A mixture with a point mass at zero, under PyMC's name for it."""
    parts = found.arguments.get("comp_dists")
    if not (isinstance(parts, list) and len(parts) == 2 and _is_at(parts[0], "DiracDelta", c=0)):
        return found
    other, is_hurdle = parts[1], found.family == "Hurdle"
    if is_hurdle and _is_at(other, "Truncated", lower=1) and "upper" not in other.arguments:
        other = other.arguments["dist"]
    family = ("Hurdle" if is_hurdle else "ZeroInflated") + other.family
    if (psi := _second_weight(found.arguments["w"])) is None or not hasattr(pm, family):
        return found
    return Distribution(family, {"psi": psi, **other.arguments}, other.whole)


def _is_at(found: Any, family: str, **values: float) -> bool:
    is_family = isinstance(found, Distribution) and found.family == family
    return is_family and all(_equals(found.arguments.get(x), values[x]) for x in values)


def _equals(argument: Any, number: float) -> bool:
    value = arithmetic_value(argument) if isinstance(argument, Variable) else None
    return value is not None and bool((value == number).all())


def _second_weight(weights: Any) -> Any:
    """The `psi` of weights that are `stack([1 - psi, psi], axis=-1)`."""
    if isinstance(weights, _Share):
        return weights.text
    node = getattr(weights, "owner", None)
    if not node or weights.name or not isinstance(node.op, MakeVector | Join):
        return None
    pair = node.inputs[-2:]
    if isinstance(node.op, Join):
        last = (*range(weights.ndim - 1), "x")
        ops = [getattr(each.owner, "op", None) for each in pair]
        if not all(isinstance(op, DimShuffle) and op.new_order == last for op in ops):
            return None
        pair = [each.owner.inputs[0] for each in pair]
    rest = operands(pair[0], scalar.Sub)
    return pair[1] if rest and _equals(rest[0], 1) and are_same(rest[1], pair[1]) else None


def _without_neutral(found: Distribution) -> Distribution:
    arguments = {
        name: _without_neutral(each) if isinstance(each, Distribution) else each
        for name, each in found.arguments.items()
        if not (name in _NEUTRAL and _is_neutral(found.family, str(name), each))
    }
    return found._replace(arguments=arguments)


def _is_neutral(family: str, name: str, argument: Any) -> bool:
    return (name == "loc" or family.startswith(("Truncated", "Censored"))) and _equals(
        argument, _NEUTRAL[name]
    )
