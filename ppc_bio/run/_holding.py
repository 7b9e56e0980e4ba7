"""Holding the random variables of stored draws, and computing all else in another model."""

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from .._contract import Batch, is_part, part_name
from .._internals import BaseModel
from .._messages import first_few
from ..blocks import Schema
from ..diagnostics import CheckSet
from ..diagnostics._roles import noisy_variables
from ..sampling import Potentials, Sampler
from ._fingerprints import fingerprints
from ._origin import Definition
from ._solves import dependents
from ._sources import REPLAY_STREAMS, DrawSource, SamplerFactory, from_stored, honoured, schema_of
from ._stored import StoredDraws

ONLY_THE_DESIGN = (
    "The model may differ in doses, times, Data and Deterministics, not in its priors."
)


def definitions(
    model: BaseModel, check_set: CheckSet, potentials: Mapping[str, str]
) -> dict[str, Definition]:
    """Of a model's random variables and honoured Potentials, where the checks choose a subset."""
    schema, weights = check_set.schema, honoured(potentials)
    read = {check_set.catalogue.variable_behind(n) for c in check_set.checks for n in c.reads}
    choosing = {each.name for each in ancestors(model[name] for name in [*read, *weights])}
    noise = {*noisy_variables(schema), *(schema.dependence or ())}
    names = [*(each.name for each in model.basic_RVs), *weights]
    return {
        name: Definition(digest, name in noise, name in choosing, name in weights)
        for name, digest in fingerprints(model, names).items()
    }


def holding(
    stored: StoredDraws,
    defined: Mapping[str, Definition],
    model: BaseModel,
    sampler_for: SamplerFactory,
    potentials: Potentials,
    seed: int,
) -> Callable[[BaseModel], DrawSource]:
    """What makes a source from `model`, or from it with further solves.

    `defined` says how the model behind the `stored` draws defined their variables.
    """
    source, names = from_stored(stored), {each.name for each in model.potentials}
    if potentials is None and names <= source.origin.potentials.keys():
        potentials = [n for n in honoured(source.origin.potentials) if n in names] or "ignore"
    sampler_for = partial(sampler_for, potentials=potentials)
    plain = sampler_for(model)
    weights, random = honoured(plain.potentials), [each.name for each in model.basic_RVs]
    digests = fingerprints(model, [*random, *weights])
    held = _held(stored.schema, defined, schema_of(plain), digests)
    anew = [name for name in random if name not in held]
    require_drawable(model, plain, anew)
    _require_potentials_met(model, plain, anew, defined, digests)

    noisy = noisy_variables(schema_of(plain))
    own = {n: defined[n] for n in [*held, *weights]}
    own |= {
        n: Definition(digests[n], n in noisy or (n in defined and defined[n].noise)) for n in anew
    }
    origin = replace(source.origin, potentials=plain.potentials, definitions=own)
    source = replace(source, origin=replace(origin, seed=seed) if anew else origin)
    return holding_source(stored, source, model, plain, sampler_for, held, seed)


def holding_source(
    stored: StoredDraws,
    source: DrawSource,
    model: BaseModel,
    plain: Sampler,
    sampler_for: SamplerFactory,
    held: Collection[str],
    seed: int,
) -> Callable[[BaseModel], DrawSource]:
    """The `source` of the stored draws, with all but the `held` variables made by the model."""
    anew = [each.name for each in model.basic_RVs if each.name in plain.variables.keys() - held]
    # What an earlier model drew anew from this seed is now held, and must not be drawn again.
    stream = REPLAY_STREAMS + zlib.crc32(repr(sorted(held)).encode())
    batch_size = stored.in_rounds(min(stored.batch_size, plain.batch_size))

    def source_of(answering: BaseModel) -> DrawSource:
        sampler = plain if answering is model else sampler_for(answering)

        def batch(index: int, size: int, **options: Any) -> Batch:
            given = stored.draws_from(index * batch_size, size, held)
            again = sampler.replay(given.values, size, seed, stream + index, **options)
            return replace(again, failures=given.failures + again.failures)

        return replace(
            source,
            schema=schema_of(sampler),
            batch_size=batch_size,
            batch=batch,
            observed_data=sampler.observed_data,
            sampler=sampler,
            dependents=dependents(answering, []),
            doubts=[replace(doubt, variables=list(sampler.variables)) for doubt in source.doubts],
            drawn_anew=anew,
        )

    return source_of


def _held(
    stored: Schema, defined: Mapping[str, Definition], model: Schema, digests: Mapping[str, str]
) -> list[str]:
    """The stored random variables that keep their values. Only noise may go, or be drawn anew."""
    for name, definition in defined.items():
        if not (definition.potential or definition.noise or name in digests):
            raise ValueError(
                f"The draws hold the random variable {name!r}, but the model has none of that "
                f"name, so they cannot be run through it. {ONLY_THE_DESIGN}"
            )
    changes = {
        name: _change(name, stored, model, defined[name].fingerprint == digests[name])
        for name in model.variables
        if name in digests and name in defined and name in stored.variables
    }
    held = [name for name, change in changes.items() if not change]
    while orphans := [name for name in held if not {*model.variables[name].parents} <= {*held}]:
        held = [name for name in held if name not in orphans]
        changes |= dict.fromkeys(orphans, "depends on a variable that is not held")
    for name in (name for name, change in changes.items() if change):
        if not defined[name].noise:
            raise ValueError(
                f"{name!r} {changes[name]}, so its draws cannot be held. {ONLY_THE_DESIGN}"
            )
        if defined[name].chosen_by:
            raise ValueError(
                f"The draws were chosen by the noisy {name!r}, which {changes[name]}, so its "
                "stored values would be wrong here. Give it another name in this model, to have "
                "it measured anew in the same draws."
            )
    return held


def reshaped(name: str, stored: Schema, model: Schema) -> str:
    """How the elements of the model's variable differ from the stored ones, if they do."""
    theirs, ours = stored.variables[name], model.variables[name]
    if ours.shape != theirs.shape:
        return f"has shape {theirs.shape} in the draws and {ours.shape} in the model"
    for their_dim, dim in zip(theirs.dims, ours.dims, strict=True):
        if their_dim != dim and their_dim in ours.dims:
            return f"has its dimensions in the order {theirs.dims} in the draws"
        renamed = their_dim != dim and is_part(their_dim) and is_part(dim)
        if renamed or _ends_differ(stored, model, dim):
            return "lies along other pairs of nodes in the model than in the draws"
        # ArviZ's name for a dimension that has none, whose elements go by position.
        unnamed = any(own.startswith(f"{name}_dim_") for own in (their_dim, dim))
        if not unnamed and [*map(str, stored.coords[their_dim])] != [*map(str, model.coords[dim])]:
            return f"has other labels along {dim!r} in the model than in the draws"
    return ""


def _ends_differ(stored: Schema, model: Schema, dim: str) -> bool:
    """Very many candidates have no labels, but their blocks record the ends of each."""
    ends = tuple(part_name("", end) for end in ("source", "target", "gene"))
    theirs = stored.vectors(dim)
    return any(
        not own.equals(theirs[name])
        for name, own in model.vectors(dim).items()
        if name.endswith(ends) and name in theirs and model.coords[dim].dtype.kind in "iu"
    )


def _change(name: str, stored: Schema, model: Schema, same_fingerprint: bool) -> str:
    """How the model's variable differs from the stored one, if it does."""
    theirs, ours = stored.variables[name], model.variables[name]
    if change := reshaped(name, stored, model):
        return change
    if same_fingerprint:
        return ""
    if theirs.formula and theirs.formula != ours.formula:
        return f"was drawn from {theirs.formula}, but is {ours.formula} in the model"
    return "depends on constants, Data, equations or doses that differ in the model"


def require_drawable(model: BaseModel, sampler: Sampler, anew: Collection[str]) -> None:
    """All randomness must be held by name, or be drawn without turning a held draw down."""
    for variable in (each for each in model.deterministics if each.name not in anew):
        roots = ancestors([variable], blockers=model.basic_RVs)
        if any(isinstance(root.type, RandomType) for root in roots):
            raise ValueError(
                f"{variable.name!r} has randomness without a name, from .dist(), which the draws "
                "cannot hold. Make that a named random variable, or leave model= out."
            )
    if sampler.rejects and (constrained := sampler.stock_problems().keys() & {*anew}):
        raise ValueError(
            f"{first_few(map(repr, sorted(constrained)))} must be drawn anew, but has a transform "
            "that may take rejection. Add it to the model that the draws are made from."
        )


def _require_potentials_met(
    model: BaseModel,
    sampler: Sampler,
    anew: Collection[str],
    defined: Mapping[str, Definition],
    digests: Mapping[str, str],
) -> None:
    """Held draws cannot be turned down, so they must have met every constraint already."""
    for name in honoured(sampler.potentials):
        behind = {each.name for each in ancestors([model[name]])}
        known = name in defined and defined[name].fingerprint == digests[name]
        if not known or not behind.isdisjoint(anew):
            raise ValueError(
                f"The draws were not made under the Potential {name!r} as this model has it, and "
                'none of them can be rejected now. Give potentials="ignore".'
            )
