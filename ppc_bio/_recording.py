"""How a block leaves its record in the model, so that any sampler carries it into the DataTree.

Names are given as the user gave them: PyMC adds the prefix of a nested model.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from ._contract import SPEC_PART, annotation_name, part_name
from ._internals import keep_records_out_of_posteriors


def record_block(name: str, kind: str, notes: Iterable[str] = (), **details: Any) -> None:
    """Describe a block. `details` must be JSON, with variables under their full names."""
    model = pm.modelcontext(None)
    text = json.dumps({"kind": kind, "details": details, "notes": list(notes)})
    # Data holds only numbers, so the text travels as the label of a dimension of length one.
    dim = part_name(model.name_for(name), "spec")
    model.add_coord(dim, [text])
    record_constant(name, SPEC_PART, [len(model.named_vars)], dims=[dim])


def record_constant(block: str, part: str, values: ArrayLike, dims: Sequence[str]) -> None:
    """Store numbers that are the same in every draw, in `constant_data`."""
    pm.Data(part_name(block, part), np.asarray(values), dims=tuple(dims))


def record_draws(block: str, part: str, values: TensorVariable, dims: Sequence[str]) -> None:
    """Store a value with each prior draw. Posterior traces leave it out."""
    keep_records_out_of_posteriors()
    pm.Deterministic(part_name(block, part), values, dims=tuple(dims))


def record_annotation(dim: str, label: str, values: ArrayLike) -> None:
    """Label the elements of a dimension, for `by=` and `where=`. A repeat is ignored."""
    model = pm.modelcontext(None)
    name = annotation_name(dim, label)
    if model.name_for(name) in model.named_vars:
        return
    values = np.asarray(values)
    if values.dtype.kind == "f":
        pm.Data(name, values, dims=dim)
        return
    # Data would turn text away and booleans into numbers, so the levels travel as labels.
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    level_dim = part_name(model.name_for(name), "level")
    model.add_coord(level_dim, levels.astype(str) if levels.dtype == object else levels)
    pm.Data(name, codes, dims=dim)
    record_constant(name, "levels", np.arange(len(levels)), dims=[level_dim])
