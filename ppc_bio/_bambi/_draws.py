"""Draws that Bambi or PyMC made from a Bambi model, in the variables of `as_pymc`."""

import numpy as np
import pymc as pm
import xarray as xr
from pytensor.graph.traversal import ancestors

from .._contract import SAMPLE_DIMS
from ._columns import ROW_DIM
from ._model import is_partly_observed
from ._specification import (
    CENTRED_SUFFIX,
    BambiModel,
    centred_components,
    label,
    predictor_means,
)

OFFSET_SUFFIX = "_offset"


def in_pymc_terms(tree: xr.DataTree, group: str, spec: BambiModel, model: pm.Model) -> xr.DataTree:
    """A new tree, whose `group` holds the random variables of `model`, the spec's conversion."""
    if group not in tree.children:
        return tree
    tree, draws = tree.copy(), tree[group].to_dataset()
    ours = "Bambi@block" in tree.children.get("constant_data", ())
    fitted = group == "posterior" and draws.attrs.get("modeling_interface") == "bambi"
    # `predict` adds its results to a fit, for whichever data and effects it was last asked about.
    stale = [f"{group}_predictive"] * (fitted or (is_partly_observed(spec) and not ours))
    if fitted:
        draws = draws.drop_dims(ROW_DIM, errors="ignore")
    if not ours:
        for name, dims in model.named_vars_to_dims.items():
            if name in draws and set(dims) <= set(draws[name].dims):
                draws[name] = draws[name].transpose(..., *dims)
        _require_same_levels(draws, model)
        draws = draws.drop_vars(_unlike_predict(spec, draws, model))
        draws = _with_offsets(draws, model)
    for component in centred_components(spec):
        name = label(component.intercept_term)
        means = predictor_means(component)
        if not {name, *means} <= set(draws):
            continue
        shift = sum(_product(mean, draws[key], model) for key, mean in means.items())
        if not (ours or draws.attrs):
            raise ValueError(
                f"The {group} has lost its attributes, which tell whether {name!r} is at "
                "predictors of zero, as fit() gives it, or at their means. Give the draws as they "
                "were made, or choose among them with idata.isel()."
            )
        if not (ours or fitted):
            draws[name] = draws[name] - shift
        draws[name + CENTRED_SUFFIX] = draws[name] + shift
    tree[group] = draws
    stale += ["observed_data"] * is_partly_observed(spec)
    return tree.drop_nodes(stale, errors="ignore")


def _product(means: np.ndarray, coefficient: xr.DataArray, model: pm.Model) -> xr.DataArray:
    if not means.ndim:
        return means * coefficient
    dim = model.named_vars_to_dims[coefficient.name][0]
    return xr.dot(xr.DataArray(means, dims=dim), coefficient)


def _require_same_levels(draws: xr.Dataset, model: pm.Model) -> None:
    for dim in {*map(str, draws.dims)}.intersection(model.coords) - {ROW_DIM, *SAMPLE_DIMS}:
        theirs, ours = (list(map(str, x)) for x in (draws[dim].values, model.coords[dim]))
        if theirs != ours:
            raise ValueError(
                f"The levels along {dim!r} in the draws are not those of the Bambi model, in its "
                "order. Give the model that made them, or one whose data have the same levels."
            )


def _unlike_predict(spec: BambiModel, draws: xr.Dataset, model: pm.Model) -> list[str]:
    """Parameters of the likelihood that Bambi's own variables hold in another shape."""
    names = [label(each) for each in spec.conditional_parameters.values() if label(each) in draws]
    return [name for name in names if draws[name].dims[2:] != tuple(model.named_vars_to_dims[name])]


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
