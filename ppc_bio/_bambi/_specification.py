"""Reading and copying Bambi's description of a model, from which it builds the PyMC one."""

import sys
from collections.abc import Iterator
from copy import copy, deepcopy
from typing import Any, NamedTuple

import numpy as np

type BambiModel = Any

CENTRED_SUFFIX = "_centered"
OFFSET_SUFFIX = "_offset"


class NamedPrior(NamedTuple):
    """A `bambi.Prior`, with the name of its variable, and the component and term that hold it."""

    variable: str
    prior: Any
    component: Any
    term: Any


def is_bambi(model: object) -> bool:
    return isinstance(model, getattr(sys.modules.get("bambi"), "Model", ()))


def label(part: Any) -> str:
    """The name of the variable of a term or a component."""
    return part.alias or part.name


def copied(spec: BambiModel) -> BambiModel:
    """An unbuilt copy with its own terms and priors, which Bambi changes as it builds.

    A formula holds its caller's namespace, so `deepcopy` cannot copy the whole.
    """
    new = copy(spec)
    new.built, new.backend, new._added_priors = False, None, {}
    new._response_component = copy(spec._response_component)
    new._response_component.term = copy(spec.response_term)
    new._components = {name: copy(component) for name, component in spec.parameters.items()}
    for component in (new._response_component, *new.parameters.values()):
        component.spec = new
    for component in new.conditional_parameters.values():
        component.terms = {name: copy(term) for name, term in component.terms.items()}
    for _, holder in _prior_holders(new):
        holder.prior = deepcopy(holder.prior)
    return new


def _prior_holders(spec: BambiModel) -> Iterator[tuple[Any, Any]]:
    for component in spec.parameters.values():
        for holder in component.terms.values() if hasattr(component, "terms") else [component]:
            yield component, holder


def named_priors(spec: BambiModel) -> dict[str, NamedPrior]:
    """Every prior and hyperprior, by the name that Bambi gives its variable."""

    def within(name: str, prior: Any, component: Any, term: Any) -> Iterator[NamedPrior]:
        if hasattr(prior, "args"):
            yield NamedPrior(name, prior, component, term)
        # A Gaussian process has a dictionary of priors.
        arguments = prior if isinstance(prior, dict) else getattr(prior, "args", {})
        for key, value in arguments.items():
            suffix = getattr(term, "hyperprior_alias", {}).get(key, key)
            yield from within(f"{name}_{suffix}", value, component, term)

    return {
        each.variable: each
        for component, term in _prior_holders(spec)
        for each in within(label(term), term.prior, component, term)
    }


def centred_components(spec: BambiModel) -> list[Any]:
    """Those whose intercept has its prior at the mean of the predictors."""
    return [
        component
        for component in spec.conditional_parameters.values()
        if spec.center_predictors and component.intercept_term and component.common_terms
    ]


def predictor_means(component: Any) -> dict[str, np.ndarray]:
    """By coefficient: a number, or a vector if the term has several columns."""
    return {
        label(term): np.mean(term.data, axis=0).reshape([-1] * bool(term.coords))
        for term in component.common_terms.values()
    }


def formula_columns(spec: BambiModel) -> set[str]:
    components = spec.conditional_parameters.values()
    return {column for component in components for column in component.design.data.columns}


def used_rows(spec: BambiModel) -> np.ndarray:
    """The mask of the data's rows that are in the model. `dropna=True` leaves some out."""
    masks = [
        spec.data[list(component.design.data.columns)].notna().all(axis=1).to_numpy()
        for component in spec.conditional_parameters.values()
    ]
    if any((mask != masks[0]).any() for mask in masks):
        raise ValueError(
            "The formulas of this Bambi model drop different rows for their missing values, so "
            "their rows do not line up. Drop the incomplete rows from the data first."
        )
    return masks[0]


def scaled_to_data(spec: BambiModel) -> tuple[list[str], bool]:
    """The variables whose priors Bambi scaled to the data, and whether it read the response.

    `set_priors` clears every prior's `auto_scale` flag, so this goes by the numbers.
    """
    if not spec.auto_scale:
        return [], False
    default = copied(spec)
    for _, holder in _prior_holders(default):
        holder.prior = None
    default.family = copy(spec.family)
    default.family.default_priors = deepcopy(spec.family.default_priors)
    for name, component in default.marginal_parameters.items():
        # A custom family may have no default.
        component.prior = None if name in default.family.default_priors else 1
    for prior in default.family.default_priors.values():
        prior.auto_scale = True
    default._build_priors()
    scaler, own = default.scaler, named_priors(spec)

    def is_scaled(each: NamedPrior) -> bool:
        if each.variable not in own or own[each.variable].prior.name != each.prior.name:
            return False
        theirs, ours = each.prior.args, own[each.variable].prior.args
        # Building repeats a prior's numbers for each level of the response.
        same = {
            key: np.array_equal(np.unique(value), np.unique(ours.get(key, np.nan)))
            for key, value in theirs.items()
            if isinstance(value, np.ndarray)
        }
        if "sigma" not in same or not isinstance(sigma := ours.get("sigma"), np.ndarray):
            return False
        # Round numbers were typed, or are Bambi's constants.
        computed = bool((sigma != sigma.round(6)).any())
        if getattr(each.term, "kind", None) == "intercept" and each.component.is_parent:
            # An intercept's scale grows with each slope that was scaled, so it has a range.
            least = scaler.STD * scaler.response_std
            inside = np.all((least <= sigma) & (sigma <= theirs["sigma"]))
            same["sigma"] |= bool(inside and computed)
            if reads_response and same.get("mu") and scaler.response_mean:
                return True
        return all(same.values()) and (computed or (reads_response and bool((sigma != 1).any())))

    reads_response = (scaler.response_mean, scaler.response_std) != (0, 1)
    return [name for name, each in named_priors(default).items() if is_scaled(each)], reads_response
