"""Draws that Bambi or PyMC made from a Bambi model, in the variables of `as_pymc`."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors

from ._columns import ROW_DIM
from ._fitted import changed_parameters
from ._model import is_partly_observed
from ._specification import (
    CENTRED_SUFFIX,
    OFFSET_SUFFIX,
    BambiModel,
    centred_components,
    label,
    predictor_means,
)


def in_pymc_terms(
    tree: xr.DataTree, group: str, spec: BambiModel, model: pm.Model
) -> tuple[xr.DataTree, list[str]]:
    """A new tree, whose `group` holds the random variables of `model`, the spec's conversion.

    The names are the variables that the model changes, if it is a new scenario for a posterior.
    """
    if group not in tree.children:
        return tree, []
    tree, draws = tree.copy(), tree[group].to_dataset()
    by_bambi = draws.attrs.get("modeling_interface") == "bambi"
    if fitted := by_bambi and group == "posterior":
        # `predict` adds its results to a fit, for whichever data and effects it was last asked for.
        draws = draws.drop_dims(ROW_DIM, errors="ignore")
    for name, dims in model.named_vars_to_dims.items():
        if name in draws and set(dims) <= set(draws[name].dims):
            draws[name] = draws[name].transpose(..., *dims)
    draws = _with_offsets(draws, model)
    at_means = []
    for component in centred_components(spec):
        name = label(component.intercept_term)
        # `fit` reports an intercept at predictors of zero, and all else at the predictors' means.
        if not fitted and name + CENTRED_SUFFIX not in draws:
            at_means.append(name)
        draws = _with_both_intercepts(draws, component, name in at_means, model)
    tree[group] = draws
    if is_partly_observed(spec):
        # Bambi's own variable is cut at the observed values.
        cut = by_bambi or "Bambi@block" not in tree.children.get("constant_data", ())
        tree = tree.drop_nodes(["observed_data", *["prior_predictive"] * cut], errors="ignore")
    return tree, changed_parameters(tree, spec, at_means) if group == "posterior" else []


def refuse_inner_model(tree: xr.DataTree, group: str, model: pm.Model | None) -> None:
    """`fit` rewrites its draws, which then no longer suit the PyMC model that made them."""
    if group != "posterior" or group not in tree.children or model is None:
        return
    if tree[group].attrs.get("modeling_interface") == "bambi" and ROW_DIM in model.coords:
        raise ValueError(
            "These draws are from Bambi's fit(), which moves the intercepts, so they do not suit "
            "the PyMC model inside it. Give the Bambi model itself as model=."
        )


def random_names(names: list[str], model: pm.Model) -> list[str]:
    """The random variable behind each group effect or intercept. Other names stay."""
    behind = {
        each.name.removesuffix(suffix): each.name
        for each in model.free_RVs
        for suffix in (OFFSET_SUFFIX, CENTRED_SUFFIX)
    }
    return [behind.get(name, name) for name in names]


def _with_both_intercepts(
    draws: xr.Dataset, component: Any, at_means: bool, model: pm.Model
) -> xr.Dataset:
    name, means = label(component.intercept_term), predictor_means(component)
    if not {name, *means} <= set(draws):
        return draws
    shift = sum(_product(mean, draws[key], model) for key, mean in means.items())
    if at_means:
        if not draws.attrs:
            raise ValueError(
                f"The draws have lost their attributes, which tell whether {name!r} is at "
                "predictors of zero, as fit() gives it, or at their means. Give the draws as they "
                "were made, or choose among them with idata.isel()."
            )
        draws = draws.assign({name: draws[name] - shift})
    return draws.assign({name + CENTRED_SUFFIX: draws[name] + shift})


def _product(means: np.ndarray, coefficient: xr.DataArray, model: pm.Model) -> xr.DataArray:
    if not means.ndim:
        return means * coefficient
    dim = model.named_vars_to_dims[coefficient.name][0]
    if list(map(str, coefficient.indexes.get(dim, ()))) != list(map(str, model.coords[dim])):
        raise ValueError(
            f"The levels of {coefficient.name!r} in the draws are not those of the Bambi model, in "
            "its order. Give the model that made them, or one whose data have the same levels."
        )
    return xr.dot(xr.DataArray(means, dims=dim), coefficient)


def _with_offsets(draws: xr.Dataset, model: pm.Model) -> xr.Dataset:
    """Bambi keeps a group effect, `offset * sigma`, and leaves the random offset out."""
    for offset in model.free_RVs:
        effect = offset.name.removesuffix(OFFSET_SUFFIX)
        if offset.name in draws or effect not in draws:
            continue
        others = set(model.named_vars.values()) - {model[effect]}
        (sigma,) = others.intersection(ancestors([model[effect]], others)) - {offset}
        if sigma.name in draws:
            scale = draws[sigma.name]
            draws[offset.name] = draws[effect] / scale.where(scale != 0, 1)
    return draws
