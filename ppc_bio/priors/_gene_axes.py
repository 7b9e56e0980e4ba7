"""The dimensions of a block with a value for each gene, and arguments lined up with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable, graph_inputs
from pytensor.tensor import TensorVariable

from .._axes import axes_of, labels_of, shape_of
from .._recording import add_dimension
from ._arguments import as_tensor, by_name, labels_to_match, scalar, with_last_axis
from ._blocks import gene_labels
from ._leading import broadcast_over, leading_slots, require_leading

type Dims = str | Sequence[str]


@dataclass(frozen=True)
class GeneAxes:
    """`leading` has the labels, or the length, of each dimension before the genes.

    `genes` are the labels of `gene_dim`, and `own` is the knowledge's order of its genes.
    """

    leading: dict[str, Any]
    gene_dim: str
    genes: list[str]
    own: Sequence[str]

    @classmethod
    def of(cls, name: str, dims: Dims, own: Sequence[str]) -> Self:
        """Those that a block's `dims` name. The model must have the leading ones."""
        leading, gene_dim = split_dims(name, dims)
        require_leading(name, leading)
        return cls(
            {dim: labels_of(dim) for dim in leading}, gene_dim, gene_labels(gene_dim, own), own
        )

    @classmethod
    def following(cls, name: str, dims: Dims, own: Sequence[str], label: str, value: Any) -> Self:
        """With the leading dimensions of `value`, under the names in `dims` if it gives any."""
        given, gene_dim = split_dims(name, dims)
        return replace(cls.of(name, gene_dim, own), leading=_leading_of(name, label, value, given))

    @property
    def dims(self) -> tuple[str, ...]:
        return (*self.leading, self.gene_dim)

    def add_to_model(self) -> None:
        for dim, labels in (self.leading | {self.gene_dim: self.genes}).items():
            add_dimension(dim, labels)

    def for_each_gene(self, values: TensorVariable) -> TensorVariable:
        """What `per_gene` gave, with a last axis that has every gene."""
        return with_last_axis(values, len(self.genes))

    def per_gene(self, label: str, value: Any) -> TensorVariable:
        """Values that broadcast over (..., gene)."""
        return self.along(label, value, partial(self._by_gene, label), "gene")

    def per_field(self, label: str, value: Any) -> TensorVariable:
        """Values that broadcast over the leading dimensions alone."""
        if not self.leading:
            return scalar(label, value)
        value = pd.Series(value) if isinstance(value, dict) else value
        slots = leading_slots(label, value, self.leading, last=False)
        return broadcast_over(as_tensor(label, value), slots, self.leading, last=False)

    def along(
        self, label: str, value: Any, by_last: Callable[[Any], TensorVariable], each: str
    ) -> TensorVariable:
        """Values that broadcast over the leading dimensions and a last one, of `each`.

        `by_last` lines up a value's last axis with that one, and leaves its other axes alone.
        """
        if not self.leading:
            tensor = by_last(value)
            if tensor.ndim > 1:
                raise ValueError(
                    f"{label} has shape {shape_of(tensor)}, but must be one number or a value for "
                    f"each {each}. Name its other dimensions in dims=, with the genes last."
                )
            return tensor
        value = pd.Series(value) if isinstance(value, dict) else value
        slots = leading_slots(label, value, self.leading, last=True)
        own = [at for at, slot in enumerate(slots) if slot.dim is None]
        tensor = as_tensor(label, value)
        if own and shape_of(tensor)[own[0]] > 1:
            order = [*(at for at in range(len(slots)) if at != own[0]), own[0]]
            tensor, slots = by_last(_transposed(value, order)), [slots[at] for at in order]
        return broadcast_over(tensor, slots, self.leading, last=True)

    def _by_gene(self, label: str, value: Any) -> TensorVariable:
        require_clear_order(label, value, self.genes, self.own, "gene")
        return by_name(label, value, self.genes, "gene")


def require_clear_order(
    label: str, value: Any, names: list[str], own: Sequence[str], each: str
) -> None:
    """Refuse values that might follow either the model's `names` or the knowledge's `own`."""
    differ = len(own) == len(names) and list(own) != names
    unlabelled = not isinstance(value, dict) and labels_to_match(label, value, names) is None
    if differ and unlabelled and _varies_along(as_tensor(label, value), len(names)):
        raise ValueError(
            f"{label} has no labels, and the knowledge and the model list their {each}s "
            "differently, so its order is ambiguous. Pass pd.Series(values, index=names), or "
            "a variable with dims=."
        )


def split_dims(name: str, dims: Dims) -> tuple[list[str], str]:
    names: list[Any] = list(dims) if isinstance(dims, tuple | list) else [dims]
    if not names or not all(isinstance(dim, str) for dim in names) or len({*names}) < len(names):
        raise TypeError(
            f"dims of {name!r} must be the name of the gene dimension, or distinct names with the "
            f"genes last, but is {dims!r}."
        )
    return names[:-1], names[-1]


def _transposed(value: Any, order: list[int]) -> Any:
    """With its labels."""
    if order == sorted(order):
        return value
    if isinstance(value, pd.DataFrame):
        return value.T
    if isinstance(value, xr.DataArray) or hasattr(getattr(value, "type", None), "dims"):
        return value.transpose(*(value.dims[at] for at in order))
    return value.transpose(order)


def _varies_along(values: TensorVariable, size: int) -> bool:
    """Whether a last axis of this size is built on numbers that tell its entries apart."""
    if values.ndim == 0 or shape_of(values)[-1] != size:
        return False
    roots = (root for root in graph_inputs([values]) if isinstance(root, Constant | SharedVariable))
    arrays = (root.data if isinstance(root, Constant) else root.get_value() for root in roots)
    return any(size in np.shape(array) and len(np.unique(array)) > 1 for array in arrays)


def _leading_of(name: str, label: str, value: Any, given: list[str]) -> dict[str, Any]:
    """The labels, or the length, of each dimension of a value but its last."""
    model = pm.modelcontext(None)
    shape = () if isinstance(value, dict) else shape_of(as_tensor(label, value))[:-1]
    own: list[Any] = [None] * len(shape)
    labels: list[Any] = list(shape)
    if isinstance(value, Variable):
        for at, axis in enumerate(axes_of(value)[:-1]):
            own[at] = next((dim for dim in axis.source_dims if labels_of(dim) == axis.labels), None)
            if given[at:] and given[at] in model.coords and own[at] != given[at]:
                found = axis.labels_to_match(labels_of(given[at]), label, given[at])
                labels[at] = labels[at] if found is None else found
    elif isinstance(value, pd.DataFrame):
        own, labels = [value.index.name], [value.index]
    elif isinstance(value, xr.DataArray):
        own, labels = list(value.dims[:-1]), [value[dim].values for dim in value.dims[:-1]]
    if given and len(given) != len(shape):
        raise ValueError(
            f"dims of {name!r} has {len(given) + 1} names, but its result has {len(shape) + 1} "
            f"dimensions: those of the {label}, with genes in place of the last."
        )
    last = value.dims[-1:] if isinstance(value, xr.DataArray) else ()
    for at, dim in enumerate([*own, *last]):
        if dim in given and given.index(dim) != at:
            raise ValueError(
                f"The {label} has {dim!r} as its axis {at}, but dims of {name!r} has it as axis "
                f"{given.index(dim)}. Transpose it, or list dims in its order."
            )
    names = given or [dim or f"{model.name_for(name)}_dim_{axis}" for axis, dim in enumerate(own)]
    for dim, length, values in zip(names, shape, labels, strict=True):
        if dim in model.coords:
            _require_same_dimension(label, dim, length, values)
        elif np.ndim(values) and not given:
            # A new dimension would be added, by position, to the model's own with these labels.
            for other, known in model.coords.items():
                if known is not None and len(known) == length and set(known) == set(values):
                    _require_same_dimension(label, other, length, values)
    pairs = zip(names, labels, strict=True)
    return {dim: labels_of(dim) if dim in model.coords else values for dim, values in pairs}


def _require_same_dimension(label: str, dim: str, length: int, labels: Any) -> None:
    known = pm.modelcontext(None).coords[dim]
    named = known is not None and np.ndim(labels) and list(labels) != list(range(length))
    if length != len(labels_of(dim)) or (named and tuple(labels) != known):
        raise ValueError(
            f"The {label} does not line up with the model's {dim!r} dimension. Give it the same "
            "entries, in the same order."
        )
