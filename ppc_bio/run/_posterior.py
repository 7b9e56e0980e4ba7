"""The draws of a fit, run through its model or through that of a new scenario."""

import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr
from pytensor.graph.traversal import ancestors

from .._contract import is_part
from .._internals import BaseModel
from .._messages import first_few
from ..blocks import GraphBlock, Schema
from ..blocks.graph._unlisted import has_indicators
from ..diagnostics._roles import noisy_variables
from ..sampling import Potentials, Sampler
from ..sampling._model import FreeInputs, is_only_a_density
from . import _audit
from ._chains import with_mixing
from ._holding import holding_source, require_drawable, reshaped
from ._sources import AUDITED_DRAWS, REPLAY_STREAMS, DrawSource, from_stored, schema_of
from ._stored import StoredDraws


def posterior_in(
    model: BaseModel,
    stored: StoredDraws,
    redraw: Sequence[str],
    potentials: Potentials,
    seed: int,
) -> Callable[[BaseModel], DrawSource]:
    """What makes a source from `model`, or from it with further solves.

    The free variables keep their fitted values. The observed ones are simulated, and so are those
    in `redraw` and all that depend on them.
    """
    free = [each.name for each in model.free_RVs]
    if unknown := [name for name in redraw if name not in {each.name for each in model.basic_RVs}]:
        raise ValueError(
            f"redraw names {first_few(map(repr, unknown))}, but the model's free random variables "
            f"are {first_few(map(repr, free), 20)}."
        )
    redrawn = {name for name in free if redraw and _behind(model, [name]) & {*redraw}}
    held = [name for name in free if name in stored.fitted and name not in redrawn]
    if not held and not model.named_vars.keys().isdisjoint(stored.fitted):
        raise ValueError(
            "Every fitted variable is fixed or drawn anew here, so nothing is left of the "
            "posterior. Check the model itself, as in check(model, checks)."
        )
    if not held:
        raise ValueError(
            f"The posterior holds none of the model's free variables ({first_few(free)}). Give "
            "the model that was fitted."
        )
    anew = [each.name for each in model.basic_RVs if each.name not in held]
    densities = [name for name in anew if is_only_a_density(model[name])]
    if densities:
        warnings.warn(
            f"{first_few(map(repr, densities))} has a density but no way to draw from it, so the "
            "report leaves it out, with all that depends on it. Give it random= or dist=.",
            stacklevel=3,
        )
    sampler_for = partial(_sampler, held=frozenset(held), densities=densities)
    plain = sampler_for(model)
    schema = schema_of(plain)
    _require_fitted(stored, schema, held, [n for n in free if n in anew and n not in redrawn])
    _require_apart(model, stored, schema, held, [n for n in anew if n in schema.variables])
    _require_no_potential(model, anew, potentials)
    # No likelihood can read a seed, so given what is held, a background still has its prior.
    graphs = [block for block in schema.blocks_of(GraphBlock) if block.background]
    require_drawable(model, plain, [*anew, *(block.part("seed") for block in graphs)])
    backgrounds = [f"the background of {b.name}" for b in graphs if not has_indicators(schema, b)]

    changed = _changed(model, stored, plain, held, seed)
    _require_unchanged_priors(model, stored, held, changed)
    changed = list(dict.fromkeys([*changed, *redraw, *stored.changed]))
    source = with_mixing(from_stored(stored), stored, model)
    source = replace(source, origin=replace(source.origin, seed=seed), changed=changed)
    source_of = holding_source(stored, source, model, plain, sampler_for, held, seed)
    # New subjects in the fit's own design belong beside its data, as in a visual predictive check.
    fitted = [name for name in free if name in stored.fitted]
    if redrawn and not any(reshaped(name, stored.schema, schema) for name in fitted):
        changed = [*_changed(model, stored, plain, fitted, seed), *stored.changed]
    observed = _observed_here(model, stored, plain.observed_data, changed).drop_vars(
        densities, errors="ignore"
    )

    def posterior_of(answering: BaseModel) -> DrawSource:
        own = source_of(answering)
        simulated = [*backgrounds, *(own.drawn_anew or ())]
        return replace(own, observed_data=observed, drawn_anew=simulated)

    return posterior_of


def _sampler(model: BaseModel, held: frozenset[str], densities: Collection[str]) -> Sampler:
    names = [each.name for each in model.basic_RVs + model.deterministics]
    drawable = (name for name in names if _behind(model, [name], held).isdisjoint(densities))
    # The fit has already weighed every Potential into the variables that are held.
    return Sampler(
        model, drawable if densities else None, potentials="ignore", _free=FreeInputs(held=held)
    )


def _behind(model: BaseModel, names: Iterable[str], stops: Collection[str] = ()) -> set[str]:
    """These variables and the named ones upstream of them, as far back as the `stops`."""
    found = {*ancestors([model[name] for name in names], [model[name] for name in stops])}
    return {name for name, variable in model.named_vars.items() if variable in found}


def _require_fitted(
    stored: StoredDraws, model: Schema, held: Iterable[str], lacking: Iterable[str]
) -> None:
    """A variable that the trace left out must not pass for a new one, and get its prior."""
    for name in held:
        if change := reshaped(name, stored.schema, model):
            raise ValueError(
                f"{name!r} {change}, so its fitted values cannot be used. For new individuals, "
                f"give redraw=[{name!r}]; otherwise give the model that was fitted."
            )
        rounded = model.variables[name].discrete and not stored.schema.variables[name].discrete
        if rounded and (stored.by_chain(name) % 1 > 0).any():
            raise ValueError(
                f"{name!r} is discrete in the model, but its draws are not whole numbers. Give "
                "the model that was fitted."
            )
    measured = {*noisy_variables(model), *stored.observed_data}
    measured -= {parent for name in held for parent in model.variables[name].parents}
    if missing := [name for name in lacking if name not in measured]:
        raise ValueError(
            f"The posterior has no draws of {first_few(map(repr, missing))}. Fit without "
            f"var_names=. Or, if the fit had no such variable, give redraw={missing[:8]} to draw "
            "it given the fitted ones."
        )


def _require_apart(
    model: BaseModel, stored: StoredDraws, schema: Schema, held: Sequence[str], anew: Sequence[str]
) -> None:
    """A fitted value goes with the data, and not with what is simulated in their place."""
    for name in (each.name for each in model.observed_RVs if each.name in anew):
        if name in stored.fitted and not schema.variables[name].parents:
            raise ValueError(
                f"{name!r} was fitted, but this model observes it, so it would be simulated from "
                "its prior. To fix its value, use pm.do."
            )
    for name in held:
        parents, node = schema.variables[name].parents, model[name].owner
        # The missing and the observed part of a multivariate variable come from one node.
        if tied := [each for each in anew if each in parents or model[each].owner is node]:
            raise ValueError(
                f"{name!r} was fitted given {first_few(map(repr, tied))}, which is simulated here, "
                f"so its fitted values do not hold. Give redraw=[{name!r}] to simulate both."
            )


def _require_no_potential(model: BaseModel, anew: Collection[str], potentials: Potentials) -> None:
    for each in model.potentials if potentials != "ignore" else ():
        if weighed := [name for name in anew if name in _behind(model, [each.name])]:
            raise ValueError(
                f"The Potential {each.name!r} depends on {first_few(map(repr, weighed))}, which "
                'must be simulated without it. Give potentials="ignore" to accept that.'
            )


def _changed(
    model: BaseModel, stored: StoredDraws, sampler: Sampler, held: Collection[str], seed: int
) -> list[str]:
    """The Data and Deterministics that were otherwise in the fit, and what is now fixed."""
    fitted, own = stored.schema.constants, sampler.constant_data
    data = [
        str(name)
        for name, values in own.items()
        if name in fitted and not is_part(str(name)) and not _same(values, fitted[name])
    ]
    computed = {each.name for each in model.basic_RVs + model.deterministics}
    fixed = [name for name in stored.fitted if name in model.named_vars.keys() - computed]
    # What follows from an observed variable was computed from the data in the fit.
    comparable = [
        name
        for name, info in sampler.variables.items()
        if name in stored.fitted and name not in held and {*info.parents} <= {*held}
    ]
    few = min(AUDITED_DRAWS, stored.size)
    given = stored.draws_from(0, few, held).values
    again = sampler.replay(given, few, seed, REPLAY_STREAMS, names=comparable)
    feeding = _behind(model, [each.name for each in model.basic_RVs])
    return [*data, *fixed, *_audit.differing(stored.draws_from(0, few, comparable), again, feeding)]


def _same(ours: xr.DataArray, theirs: xr.DataArray) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-6, 0, equal_nan=True)


def _require_unchanged_priors(
    model: BaseModel, stored: StoredDraws, held: Sequence[str], changed: list[str]
) -> None:
    random = {each.name for each in model.basic_RVs}
    unknown = [each.name for each in model.data_vars if each.name not in stored.schema.constants]
    unknown = [name for name in unknown if not is_part(name)]
    for name in held if changed or unknown else ():
        behind = _behind(model, [name], others := random - {name})
        if moved := [each for each in changed if each in behind]:
            raise ValueError(
                f"{name!r} depends on {first_few(map(repr, moved))}, which this model changes, so "
                f"its fitted values do not hold here. Give redraw=[{name!r}] to draw it anew."
            )
        # Without a random parent, Data only set a prior, which plays no part.
        if behind & others and (unseen := [each for each in unknown if each in behind]):
            raise ValueError(
                f"{name!r} depends on the Data {first_few(map(repr, unseen))}, which the fit did "
                "not store, so its fitted values may not hold here. Fit with pm.sample(), add the "
                f"fit's Data to the group constant_data, or give redraw=[{name!r}]."
            )


def _observed_here(
    model: BaseModel, stored: StoredDraws, own: xr.Dataset, changed: list[str]
) -> xr.Dataset:
    """A new scenario that still carries the fit's data has no observations of its own."""
    fitted = stored.observed_data
    stale = [
        name
        for name, values in own.items()
        # Where the draws come without their data, these may be the same.
        if (_same(values, fitted[name]) if name in fitted else stored.changed or not fitted)
        and not _behind(model, [str(name)]).isdisjoint(changed)
    ]
    return own.drop_vars(stale)
