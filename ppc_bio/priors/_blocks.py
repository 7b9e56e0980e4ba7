"""Steps that every block takes: checking its knowledge, and matching its genes to the model's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, graph_inputs
from pytensor.tensor import TensorVariable

from .._axes import shape_of
from ..blocks._block import as_text
from ._arguments import as_tensor, labels_to_match, per_name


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
    if not isinstance(dim, str):
        raise TypeError(f"dims must be the name of the gene dimension, but is {dim!r}.")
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


def per_gene(label: str, value: Any, genes: list[str], own: Sequence[str]) -> TensorVariable:
    """One number, or a vector over the model's `genes`. `own` is the knowledge's order of them."""
    differ = len(own) == len(genes) and list(own) != genes
    unlabelled = not isinstance(value, dict) and labels_to_match(label, value, genes) is None
    if differ and unlabelled and _varies_along(as_tensor(label, value), len(own)):
        raise ValueError(
            f"{label} has no labels, and the knowledge and the model list their genes differently, "
            f"so its order is ambiguous. Pass pd.Series(values, index=names), or a variable with "
            "dims=."
        )
    return per_name(label, value, genes, "gene")


def _varies_along(vector: TensorVariable, size: int) -> bool:
    """Whether a vector of this size is built on numbers that tell its entries apart."""
    if vector.ndim != 1 or shape_of(vector) != (size,):
        return False
    roots = (root for root in graph_inputs([vector]) if isinstance(root, Constant | SharedVariable))
    arrays = (root.data if isinstance(root, Constant) else root.get_value() for root in roots)
    return any(size in np.shape(array) and len(np.unique(array)) > 1 for array in arrays)
