"""Steps that every block takes: checking its knowledge, and matching its genes to the model's."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import pymc as pm

from ..blocks._block import as_text


def require_knowledge(block: str, knowledge: Any, expected: type) -> None:
    if not isinstance(knowledge, expected):
        other = {("Edges", "CrossLayer"): "Links", ("Links", "Network"): "Edges"}
        instead = other.get((block, type(knowledge).__name__))
        build = f"Build one with ppc.{expected.__name__}(...), or read it from a file."
        raise TypeError(
            f"{block} needs a ppc.{expected.__name__}, but got {type(knowledge).__name__}. "
            + (f"Use ppc.{instead} for that." if instead else build)
        )


def gene_labels(dim: str, own: Sequence[str]) -> list[str]:
    """The labels of the model's gene dimension, or the block's `own` if there is none yet."""
    model = pm.modelcontext(None)
    if dim not in model.coords:
        return list(own)
    if model.coords[dim] is None:
        raise ValueError(
            f"The model's {dim!r} dimension has no labels, so genes cannot be matched by name. "
            f"Give it some with pm.Model(coords={{{dim!r}: names}})."
        )
    labels = pd.Index(as_text(model.coords[dim]))
    if not labels.is_unique:
        raise ValueError(
            f"The model's {dim!r} coordinate repeats {labels[labels.duplicated()][0]!r}, so genes "
            "cannot be matched by name. Make its labels unique."
        )
    return labels.tolist()
