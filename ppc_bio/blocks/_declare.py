"""Giving a user's own variables the records that a block would have written."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from .._contract import SPEC_PART
from .._messages import first_few
from .._provenance import Describer
from ..knowledge import CrossLayer, GeneSets, Network
from ._pathways import PathwaysBlock
from ._record import BlockRecord
from ._schema import Schema
from ._selection import SelectionBlock
from .graph._declared import ALL_PAIRS, labels_of, matrix_record, require_one_order, vector_record


def declare(schema: Schema, structure: Mapping[str, Any]) -> Schema:
    """`schema` with a block for each variable that `structure` maps to its knowledge."""
    if not isinstance(structure, Mapping):
        raise TypeError(
            f"structure must map variable names to their knowledge, as in {{'z': network}}, but is "
            f"a {type(structure).__name__}."
        )
    for name, knowledge in structure.items():
        if name not in schema.variables:
            known = first_few(map(repr, schema.variables), 20)
            raise ValueError(f"structure names {name!r}, which is none of the variables: {known}.")
        if any(block.name == name for block in schema.blocks):
            raise ValueError(f"{name!r} already has its structure. Leave it out of structure=.")
        record = _record(schema, name, knowledge)
        call = Describer().named_call("check", {"structure": {name: knowledge}})
        block = replace(record.block, declared=True, call=call)
        schema = _extended(schema, replace(record, block=block))
    return schema


def _record(schema: Schema, name: str, knowledge: Any) -> BlockRecord:
    shape = schema.variables[name].shape
    if isinstance(knowledge, GeneSets) and shape:
        return _gene_effects(schema, name, knowledge)
    if isinstance(knowledge, str) and knowledge == "selection" and len(shape) == 1:
        return BlockRecord(SelectionBlock(name=name))
    graph = isinstance(knowledge, Network | CrossLayer)
    if graph and len(shape) == 1:
        return vector_record(schema, name, knowledge)
    if len(shape) == 2 and (graph or (isinstance(knowledge, str) and knowledge in ALL_PAIRS)):
        return matrix_record(schema, name, knowledge)
    given = repr(knowledge) if isinstance(knowledge, str) else f"a {type(knowledge).__name__}"
    raise ValueError(
        f"structure gives {name!r}, of shape {shape}, {given}. Gene effects take GeneSets; a "
        "vector of indicators takes a Network, a CrossLayer or 'selection'; a matrix takes a "
        f"Network, a CrossLayer, or one of {ALL_PAIRS} to make every pair a candidate."
    )


def _gene_effects(schema: Schema, name: str, sets: GeneSets) -> BlockRecord:
    variable = schema.variables[name]
    labels = [labels_of(schema, name, dim) for dim in variable.dims]
    genes = set(sets.genes)
    matches = [-1 if names is None else len(genes.intersection(names)) for names in labels]
    axis = max(range(len(labels)), key=lambda axis: (matches[axis], axis))
    if matches[axis] <= 0 and labels[-1] is None and variable.shape[-1] == len(genes):
        require_one_order(schema, name, sets.genes)
        axis = -1
    elif (names := labels[axis]) is not None:
        sets = sets if list(names) == list(sets.genes) else sets.restrict(list(names))
    else:
        raise ValueError(
            f"{name!r} has shape {variable.shape} and no gene names, but the sets have "
            f"{len(genes):,} genes. Label its gene dimension, or give it a value for each of "
            "sets.genes, in that order."
        )
    return PathwaysBlock.record(name, sets, variable.dims[axis], f"{name}_pathway")


def _extended(schema: Schema, record: BlockRecord) -> Schema:
    last = max((schema.constants[b.part(SPEC_PART)].item() for b in schema.blocks), default=0)
    dims, vectors = record.constants(last + 1, set(map(str, schema.constants)))
    coords = {
        dim: schema.coords.get(dim, np.arange(labels) if isinstance(labels, int) else labels)
        for dim, labels in dims.items()
    }
    constants = schema.constants.merge(xr.Dataset(vectors, coords), join="exact", compat="equals")
    return replace(schema, coords={**schema.coords, **coords}, constants=constants)
