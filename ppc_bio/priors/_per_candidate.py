"""Values for candidate edges or links, lined up with them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pytensor.graph import Variable
from pytensor.tensor import TensorVariable

from .._axes import axes_of, shape_of
from ..blocks._block import as_text
from ..blocks.graph._groups import Candidates
from ..blocks.graph._record import as_spelled
from ..knowledge import CrossLayer
from ._arguments import as_tensor, last_index, picked, positions_of, vector


class Pairs(NamedTuple):
    """`source` and `target` are positions in `sources` and `targets`.

    `labels` are those of the candidates' dimension, which the user may have chosen.
    """

    sources: Sequence[str]
    targets: Sequence[str]
    source: np.ndarray
    target: np.ndarray
    directed: bool
    labels: Any = None

    @classmethod
    def of(cls, listed: Candidates, labels: Any = None) -> Self:
        if isinstance(listed, CrossLayer):
            nodes = listed.sources, listed.targets
        else:
            nodes = listed.nodes, listed.nodes
        return cls(*nodes, listed.source_index, listed.target_index, listed.directed, labels)

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return as_text(self.sources)[self.source], as_text(self.targets)[self.target]


def per_candidate(label: str, value: Any, pairs: Pairs, each: str) -> TensorVariable:
    """A scalar, or a vector over candidates: by its labels if they name any, and else in order."""
    value = pd.Series(value) if isinstance(value, dict) else value
    if isinstance(value, pd.Series) and value.index.names == ["target", "source"]:
        value = value.swaplevel()
    tensor, size = as_tensor(label, value), len(pairs.source)
    if tensor.ndim == 1 and isinstance(value, Variable) and (axis := axes_of(value)[0]).sources:
        source, target = pairs.ends()
        for names in (source + ("->" if pairs.directed else "--") + target, pairs.labels):
            if names is not None and axis.dim is None:
                axis.labels_to_match(names, label)
    if tensor.ndim == 1 and (index := last_index(value)) is not None:
        labels = as_text(["->".join(map(str, x)) if isinstance(x, tuple) else x for x in index])
        names = as_spelled(labels, *pairs.ends(), pairs.directed)
        if names is None and _has_own_labels(pairs, labels):
            names = as_text(pairs.labels)
        if names is not None:
            return _reordered(tensor, positions_of(label, labels, [*names], "candidate"))
        if len(labels) == size and (doubt := _doubt(labels, pairs)):
            raise ValueError(
                f"{label} needs a value for each candidate, but {doubt}. Label it by (source, "
                "target), or give a plain array in the order of the knowledge's .edges."
            )
    return vector(label, value, size, each)


def _reordered(tensor: TensorVariable, positions: np.ndarray) -> TensorVariable:
    same = np.array_equal(positions, np.arange(shape_of(tensor)[0]))
    return tensor if same else picked(tensor, positions)


def _has_own_labels(pairs: Pairs, labels: np.ndarray) -> bool:
    numbered = pairs.labels is None or list(pairs.labels) == list(range(len(pairs.source)))
    return not numbered and not set(labels).isdisjoint(as_text(pairs.labels))


def _doubt(labels: np.ndarray, pairs: Pairs) -> str:
    """Why labels that name no candidate cannot simply be ignored, if so."""
    source, target = pairs.ends()
    if np.array_equal(labels, source) or np.array_equal(labels, target):
        return ""
    if set(labels) == set(as_text(range(len(labels)))):
        return "its row numbers are shuffled, so it may follow either them or its own order"
    if set(labels) <= {*pairs.sources, *pairs.targets}:
        return f"its labels are nodes, such as {labels[0]!r}"
    if pairs.directed and as_spelled(labels, target, source, True) is not None:
        return "its labels have the target first"
    return ""
