"""How a block leaves its record in the model, so that any sampler carries it into the DataTree."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from ._contract import SPEC_PART, annotation_name, part_name
from ._internals import keep_records_out_of_posteriors
from ._provenance import Describer, reading
from .blocks import Block, BlockRecord, NamesBlock
from .blocks._record import Constants, annotation_constants, description_dim
from .sampling._formula import FormulaWriter

# The blocks written so far by the outermost call that is being recorded.
_WRITTEN: ContextVar[list[Block] | None] = ContextVar("written", default=None)


class _FilterOnUnpickling:
    """Travels with a block, so that its records stay out of posteriors in another process too."""

    def __reduce__(self) -> tuple:
        return _with_filter, ()


def _with_filter() -> _FilterOnUnpickling:
    keep_records_out_of_posteriors()
    return _FilterOnUnpickling()


def write_record(record: BlockRecord) -> None:
    """The block's name is its full one, with the prefix of a nested model."""
    model = pm.modelcontext(None)
    _add(record.constants(len(model.named_vars), model.named_vars, model.name_for))
    model[record.block.part(SPEC_PART)].tag.ppc_bio_filter = _FilterOnUnpickling()
    if (written := _WRITTEN.get()) is not None and not isinstance(record.block, NamesBlock):
        written.append(record.block)


def records_call[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Keep a call with the first block that it writes, for the page of every report.

    That takes in its arguments, the source of the functions and the files behind the knowledge
    among them, and the files that it reads. The function adds to the open model, or returns one.
    """

    @wraps(function)
    def recording(*args: P.args, **kwargs: P.kwargs) -> T:
        if _WRITTEN.get() is not None:
            return function(*args, **kwargs)
        model = pm.Model.get_context(error_if_none=False)
        earlier = set() if model is None else set(model.named_vars)
        token = _WRITTEN.set(written := list[Block]())
        try:
            with reading() as files:
                result = function(*args, **kwargs)
        finally:
            _WRITTEN.reset(token)
        built: Any = result if isinstance(result, pm.Model) else model
        for block in written[:1]:
            writer = FormulaWriter(built)
            call = Describer(writer.text).call(function, args, kwargs, files)
            made = {x.name: writer.formula(x) for x in built.basic_RVs if x.name not in earlier}
            made |= {x.name: "" for x in built.deterministics if x.name not in earlier}
            call = replace(call, function=function.__qualname__, priors=made)
            described = replace(block, call=call)
            built.coords[description_dim(block.name)] = (described.to_json(),)
        return result

    return recording


def record_names(names: Mapping[str, str]) -> None:
    """Give variables, by their full names, other names that checks accept and reports show."""
    model = pm.modelcontext(None)
    if names := {variable: name for variable, name in names.items() if name and name != variable}:
        block = NamesBlock(name=model.name_for(f"names {len(model.named_vars)}"), names=names)
        write_record(BlockRecord(block))


def recorded_block(name: str) -> Block | None:
    """The block with this full name in the current model, if there is one."""
    description = pm.modelcontext(None).coords.get(description_dim(name))
    return description and Block.from_json(name, description[0])


def record_draws(block: str, part: str, values: TensorVariable, dims: Sequence[str]) -> None:
    """Store a value with each prior draw. Posterior traces leave it out."""
    keep_records_out_of_posteriors()
    pm.Deterministic(part_name(block, part), values, dims=tuple(dims))


def record_annotation(dim: str, label: str, values: ArrayLike) -> None:
    """Label the elements of a dimension, for `by=` and `where=`. A repeat is ignored."""
    model = pm.modelcontext(None)
    if (name := model.name_for(annotation_name(dim, label))) not in model.named_vars:
        _add(annotation_constants(name, dim, values))


def add_dimension(dim: str, labels: Sequence | np.ndarray | int) -> None:
    """Give the model a dimension, by its labels or its length, unless it has it already."""
    model = pm.modelcontext(None)
    if dim in model.coords:
        return
    if isinstance(labels, int):
        model.add_coord(dim, length=labels)
    else:
        model.add_coord(dim, labels)


def _add(constants: Constants) -> None:
    for dim, labels in constants.coords.items():
        add_dimension(dim, labels)
    for name, (dim, values) in constants.vectors.items():
        pm.Data(name, np.asarray(values), dims=(dim,))
