"""A Bambi model as a PyMC model whose variables mean what `fit` and `predict` mean by them."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from .._messages import first_few
from .._recording import record_names, write_record
from ..blocks import BambiBlock, BlockRecord
from ._columns import ROW_DIM, record_columns
from ._specification import (
    CENTRED_SUFFIX,
    OFFSET_SUFFIX,
    BambiModel,
    centred_components,
    copied,
    formula_columns,
    is_bambi,
    label,
    named_priors,
    predictor_means,
    scaled_to_data,
    used_rows,
)


def as_pymc(model: Any, checks: Iterable[Any] = ()) -> Any:
    """A new PyMC model for a Bambi model, with the columns that the checks select by.

    Anything else is returned as it is.
    """
    if not is_bambi(model):
        return model
    rows, spec, checks = used_rows(model), copied(model), list(checks)
    centred = {label(each.intercept_term): each for each in centred_components(spec)}
    renamed = {name: name + CENTRED_SUFFIX for name in centred}
    for name, component in centred.items():
        component.intercept_term.alias = renamed[name]
    spec.potentials = [
        ([renamed.get(name, name) for name in np.atleast_1d(names)], constraint)
        for names, constraint in model.potentials or ()
    ]
    _simplify_response(spec)
    # Bambi's variables go to the enclosing model too, which must be this one and not the user's.
    with pm.Model(model=None) as built:
        spec.build()
        if model.built:
            _carry_additions(model.backend.model, built, renamed)
        for name, component in centred.items():
            shift = sum(
                pt.tensordot(means, built[coefficient], means.ndim)
                for coefficient, means in predictor_means(component).items()
            )
            dims = built.named_vars_to_dims.get(renamed[name])
            pm.Deterministic(name, built[renamed[name]] - shift, dims=dims)
        _align_parameters(spec, built)
        response = built[label(spec.response_term)]
        if is_partly_observed(model):
            unknown = np.full(len(spec.response_term.data), np.nan)
            built.rvs_to_values[response] = pt.constant(unknown, name=response.name)
        if not model.response_term.alias and (column := _response_column(model)):
            record_names({response.name: column})
        record_columns(model, rows, checks, built)
        notes = (*_notes(model, rows), *_surprises(model, checks, built))
        write_record(BlockRecord(BambiBlock(name="Bambi", notes=notes)))
    return built


def is_partly_observed(spec: BambiModel) -> bool:
    """Whether the observed values are no sample of the response, and so cannot stand beside it."""
    return spec.response_term.is_censored or spec.response_term.is_truncated


def _simplify_response(spec: BambiModel) -> None:
    """Draw the response as `predict` does. Bambi's own variable is clipped at observed values."""
    response = spec.response_term
    if is_partly_observed(spec) or response.is_weighted:
        response.is_censored = response.is_truncated = response.is_weighted = False
        response.term = copy(response.term)
        response.term.data = response.term.data[:, 0]


def _response_column(spec: BambiModel) -> str | None:
    """The `y` of `p(y, n)`, `censored(y, status)` and their like, whose values are those of y."""
    term, response = spec.response_term.term, spec.response_term
    wrapped = is_partly_observed(spec) or response.is_weighted or response.is_constrained
    if wrapped or term.kind == "proportion":
        return getattr(term.components[0].call.args[0], "name", None)
    return None


def _carry_additions(theirs: pm.Model, ours: pm.Model, renamed: dict[str, str]) -> None:
    """Deterministics and Potentials that the user added to the model that Bambi built."""
    same = {}
    for name, variable in theirs.named_vars.items():
        if renamed.get(name, name) in ours.named_vars:
            same[variable] = ours[renamed.get(name, name)]
        elif variable in theirs.deterministics or variable in theirs.potentials:
            add = pm.Potential if variable in theirs.potentials else pm.Deterministic
            dims = theirs.named_vars_to_dims.get(name)
            for dim in set(dims or ()) - {None, *ours.coords}:
                ours.add_coord(dim, theirs.coords[dim], length=theirs.dim_lengths[dim].eval())
            same[variable] = add(name, graph_replace(variable, same, strict=False), dims=dims)
        else:
            raise ValueError(
                f"{name!r} was added to the PyMC model inside this Bambi model, and is neither a "
                "Deterministic nor a Potential. Give that model itself: model.backend.model."
            )


def _align_parameters(spec: BambiModel, built: pm.Model) -> None:
    """Give each parameter of the likelihood a value for every row, as `predict` does."""
    response = built[label(spec.response_term)]
    families = type(spec.family).__mro__
    ordinal = any(family.__name__ in ("Cumulative", "StoppingRatio") for family in families)
    for component in spec.conditional_parameters.values():
        old = built[name := label(component)]
        dims = built.named_vars_to_dims[name]
        shape = tuple(len(built.coords[dim]) for dim in dims)
        # For an ordinal response, Bambi's variable holds the probabilities at the thresholds.
        value = response.owner.inputs[-1] if ordinal and component.is_parent else old
        if value is old and old.type.shape[:1] != (1,) and old.ndim == len(dims):
            continue
        built.deterministics.remove(old)
        del built.named_vars[name], built.named_vars_to_dims[name]
        old.name = None
        pm.Deterministic(name, pt.broadcast_to(value, shape), dims=dims)


def _notes(spec: BambiModel, rows: np.ndarray) -> Iterator[str]:
    response = spec.response_term
    name = response.alias or _response_column(spec) or response.name
    scaled, by_response = scaled_to_data(spec)
    if scaled:
        source = f"the observed values of {name}" if by_response else "the spread of the predictors"
        twice = ", and a fit uses those values twice" * by_response
        yield (
            f"The priors of {first_few(scaled, 12)} were scaled to {source}. They state no "
            f"knowledge{twice}. Give priors= to check your own."
        )
    for intercept in (label(each.intercept_term) for each in centred_components(spec)):
        yield (
            f"{intercept} is at predictors of zero, as fit() reports it. Its stated prior is that "
            f"of {intercept}{CENTRED_SUFFIX}, at the predictors' means."
        )
    if not rows.all():
        yield (
            f"{(~rows).sum():,} of the data's {len(rows):,} rows have missing values and are not "
            f"in the model. {ROW_DIM} numbers the others."
        )
    if is_partly_observed(spec):
        cut = "censoring" if response.is_censored else "truncation"
        yield f"{name} is drawn without {cut}, so it is not compared with the observed values."
    if response.categorical and response.success is not None:
        yield f"{name} is 1 for {response.success}, and 0 otherwise."
    elif response.categorical:
        codes = (f"{code} for {level}" for code, level in enumerate(response.levels))
        yield f"{name} is {first_few(codes, 12)}."


def _surprises(spec: BambiModel, checks: list[Any], built: pm.Model) -> Iterator[str]:
    """Where the model is not what its author may take it for."""
    for name, each in named_priors(spec).items():
        if name + OFFSET_SUFFIX in built.named_vars and np.any(each.prior.args.get("mu", 0) != 0):
            yield (
                f"The prior of {name} has a mu, which Bambi ignores in a non-centred effect, as "
                "does this report. Give noncentered=False to use it."
            )
    both = sorted(formula_columns(spec) & {each.name for each in built.free_RVs})
    if both and any(callable(check.quantity) for check in checks):
        yield (
            f"In a function, d[{both[0]!r}] is the coefficient, and not the column of that name. "
            "To read a column, copy it under a name that no term has."
        )
