"""Whether a posterior is the fit of this very Bambi model. It keeps no predictors to tell by."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.replace import graph_replace

from .._contract import SAMPLE_DIMS
from ._specification import CENTRED_SUFFIX, BambiModel, copied, formula_columns, label

DATA_GROUP = "fitted_data"


def changed_parameters(tree: xr.DataTree, spec: BambiModel, at_means: list[str]) -> list[str]:
    """The parameters of the likelihood, if the model is a new scenario for the converted `tree`.

    The intercepts `at_means` were given at the means of the fit's predictors.
    """
    same = _has_same_density(tree, spec)
    learnt = [call for call in _calls(spec) if call.stateful_transform is not None] + at_means
    # An equal density is no proof: scale(x) is the same for every shift and multiple of x.
    if learnt and (same is False or not (_was_fitted(spec) or _has_same_data(tree, spec))):
        raise ValueError(
            f"The meaning of {learnt[0]} depends on the model's data, and these draws are not "
            "known to be a fit of this model to those data. Give the model whose fit() made them, "
            f'or add the table that was fitted: idata["{DATA_GROUP}"] = data.to_xarray(). For '
            "other data, use predict(idata, data=...), and check without model=."
        )
    return [label(each) for each in spec.conditional_parameters.values() if same is False]


def _was_fitted(spec: BambiModel) -> bool:
    return bool(spec.built and spec.backend.fit)


def _has_same_data(tree: xr.DataTree, spec: BambiModel) -> bool:
    if DATA_GROUP not in tree.children:
        return False
    table = tree[DATA_GROUP].to_dataset()
    return all(
        name in table
        and spec.data[name].astype(str).tolist() == table[name].to_series().astype(str).tolist()
        for name in formula_columns(spec)
    )


def _has_same_density(tree: xr.DataTree, spec: BambiModel) -> bool | None:
    """Whether the sampler's log density of the first draw is the model's. None if it left none."""
    first = (
        tree["posterior"].to_dataset().isel(dict.fromkeys(SAMPLE_DIMS, 0), missing_dims="ignore")
    )
    stats = tree["sample_stats"].to_dataset() if "sample_stats" in tree.children else xr.Dataset()
    try:
        recorded = stats["lp" if "lp" in stats else "logp"]
        recorded = recorded.sel({dim: first[dim] for dim in SAMPLE_DIMS if dim in recorded.dims})
    except KeyError:
        return None
    if not spec.built:
        with pm.Model(model=None):
            (spec := copied(spec)).build()
    model, values = spec.backend.model, {}
    for variable in model.free_RVs:
        value = first.get(variable.name + CENTRED_SUFFIX, first.get(variable.name))
        dims = model.named_vars_to_dims.get(variable.name, ())
        if value is None or value.shape != tuple(len(model.coords[dim]) for dim in dims):
            return False
        values[variable] = pt.constant(value.values, dtype=variable.dtype)
    point = {}
    for variable, value in values.items():
        if transform := model.rvs_to_transforms[variable]:
            value = transform.forward(value, *variable.owner.inputs)
            value = graph_replace(value, values, strict=False)
        point[model.rvs_to_values[variable]] = value
    density = graph_replace(model.logp(), point, strict=False).eval(mode="FAST_COMPILE")
    # Some samplers record the potential energy, which has the other sign.
    return bool(np.isclose(abs(density), abs(recorded), rtol=1e-6, atol=1e-6).all())


def _calls(spec: BambiModel) -> Iterator[Any]:
    """Every function call among the predictors, nested ones included."""
    pending = []
    for component in spec.conditional_parameters.values():
        for term in (each.term for each in component.terms.values()):
            for part in (term, getattr(term, "expr", None), getattr(term, "factor", None)):
                pending += [getattr(x, "call", None) for x in getattr(part, "components", ())]
    while pending:
        call = pending.pop()
        pending += [*getattr(call, "args", ()), *getattr(call, "kwargs", {}).values()]
        if hasattr(call, "stateful_transform"):
            yield call
