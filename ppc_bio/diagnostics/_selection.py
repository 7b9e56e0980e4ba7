"""Finding a quantity's elements by label, for `where`, `by` and `allow`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from .._contract import ObservationPart, is_part
from .._messages import choices_text, first_few
from ..blocks import Membership, Schema

# Labels made by linspace or arange differ from the typed number by round-off.
LABEL_RTOL = 1e-9
# Stands for the dimension of a quantity's usual gene sets.
PATHWAY = "pathway"


@dataclass(frozen=True, eq=False)
class SetsAlong:
    """Gene sets along a quantity that has some or all of the `known` genes, as `labels`."""

    membership: Membership
    known: np.ndarray
    labels: np.ndarray

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Sets by the quantity's own elements."""
        if np.array_equal(self.known, self.labels):
            return self.membership.matrix
        at = pd.Index(self.known).get_indexer(pd.Index(self.labels))
        found = np.flatnonzero(at >= 0)
        if not len(found) or len(np.unique(at[found])) < len(found):
            problem = "repeat a gene" if len(found) else "have none of its genes"
            raise ValueError(
                f"The sets of {self.membership.block!r} cannot be matched to labels along "
                f"{self.membership.gene_dim!r} that {problem}. Give each gene once, under its name."
            )
        shape = len(self.known), len(at)
        moved = sparse.csr_array((np.ones(len(found)), (at[found], found)), shape=shape)
        return self.membership.matrix @ moved

    def members(self, sets: np.ndarray) -> np.ndarray:
        """The mask of the elements in any of the sets under a mask."""
        chosen = np.zeros(len(self.labels), bool)
        chosen[self.matrix[np.flatnonzero(sets)].indices] = True
        return chosen


@dataclass(frozen=True)
class Labels:
    """The labels of one quantity: its dimensions, their annotations, and Data along them.

    A key among `sets` has a label for each gene set and not for each element, as sets overlap.
    """

    name: str
    by_key: dict[str, tuple[str, np.ndarray]]
    sets: dict[str, SetsAlong]

    @classmethod
    def of(
        cls, name: str, example: xr.DataArray, schema: Schema, of_function: bool = False
    ) -> "Labels":
        """A function may be labelled like a variable, and does not have that one's sets."""
        dims = [str(dim) for dim in example.dims[1:]]
        vectors = {key: array for dim in dims for key, array in schema.vectors(dim).items()}
        inherited = ObservationPart.LABEL.of(name)
        vectors = {key.removeprefix(inherited): x for key, x in vectors.items()} | vectors
        vectors |= {str(key): array.variable for key, array in example.coords.items()}
        vectors |= {dim: example[dim].variable for dim in dims}
        by_key = {
            str(key): (str(array.dims[0]), array.values)
            for key, array in vectors.items()
            if array.ndim == 1
            and array.dims[0] in dims
            and array.size == example.sizes[array.dims[0]]
            and (key in dims or not is_part(str(key)))
        }
        sets = {}
        over_sets = [own for own in schema.gene_sets if own.set_dim in dims]
        over_genes = [own for own in schema.gene_sets if own.gene_dim in example.indexes]
        for own in over_genes:
            if (key := own.set_dim) not in by_key:
                sets[key] = SetsAlong(own, schema.coords[own.gene_dim], by_key[own.gene_dim][1])
                by_key[key] = own.gene_dim, schema.coords[key]
        usual = schema.usual_sets("" if of_function else name, over_sets or over_genes)
        if usual and PATHWAY not in by_key:
            by_key[PATHWAY] = by_key[usual.set_dim]
            if usual.set_dim in sets:
                sets[PATHWAY] = sets[usual.set_dim]
        return cls(name, by_key, sets)

    def along(self, key: str, argument: str) -> tuple[str, np.ndarray]:
        """The dimension that `key` runs along, and its label for each element."""
        if key in self.sets:
            raise ValueError(
                f"{argument}= names {key!r}, but gene sets overlap, so they give the genes of "
                f"{self.name!r} no single label. Pick a set with coords={{{key!r}: name}}."
            )
        return self.find(key, argument)

    def find(self, key: str, argument: str) -> tuple[str, np.ndarray]:
        """The same, or for one of `sets` its dimension and their names."""
        if key == PATHWAY and key not in self.by_key:
            remedy = (
                f"several collections of sets. Name one: {first_few(map(repr, self.sets))}."
                if self.sets
                else "no gene sets. It needs the gene dimension, with its labels, of a "
                "block with sets, or of a variable in structure={name: sets}. A summary covers "
                "all genes, unless it is one for each set such as pathway_correlation."
            )
            raise ValueError(f"{argument}= names {key!r}, but {self.name!r} has {remedy}")
        if key not in self.by_key:
            raise ValueError(
                f"{argument}= names {key!r}, which is not a dimension or annotation of "
                f"{self.name!r}. {choices_text(key, self.by_key)}"
            )
        return self.by_key[key]

    def select(self, key: str, selector: Any) -> np.ndarray:
        """The mask of the elements that a label, a list of labels or a slice picks."""
        chosen = self.select_labels(key, selector)
        return self.sets[key].members(chosen) if key in self.sets else chosen

    def in_set(self, key: str, name: str) -> np.ndarray:
        """The positions of the genes of one set."""
        return np.flatnonzero(self.sets[key].members(self.by_key[key][1] == name))

    def select_labels(self, key: str, selector: Any) -> np.ndarray:
        _, labels = self.find(key, "where")
        if isinstance(selector, slice):
            chosen = self._in_slice(key, labels, selector)
        else:
            chosen, index = np.zeros(len(labels), bool), pd.Index(labels)
            for label in np.atleast_1d(np.asarray(selector, dtype=object)):
                chosen |= self._equal(key, index, label)
        if not chosen.any():
            raise self.nothing(key, selector)
        return chosen

    def _equal(self, key: str, labels: pd.Index, label: Any) -> np.ndarray:
        if labels.dtype.kind == "f" and not isinstance(label, str):
            found = np.isclose(labels, label, rtol=LABEL_RTOL, atol=0)
        else:
            found = np.asarray(labels == label)
        if not found.any():
            raise self.nothing(key, label)
        return found

    def _in_slice(self, key: str, labels: np.ndarray, span: slice) -> np.ndarray:
        if span.step is not None:
            raise ValueError(
                f"where= for {self.name!r} has a slice with a step along {key!r}. Slices are by "
                "label, from start to stop; give a list to pick single labels."
            )
        chosen = np.ones(len(labels), bool)
        for end, side in ((span.start, 1), (span.stop, -1)):
            if end is None:
                continue
            if labels.dtype.kind in "fiu" and not isinstance(end, str):
                slack = LABEL_RTOL * abs(end) if labels.dtype.kind == "f" else 0
                chosen &= side * (labels - float(end)) >= -slack
            elif labels.dtype.kind == "M":
                chosen &= side * (labels - np.datetime64(end)) >= np.timedelta64(0, "s")
            else:
                if (np.diff(pd.factorize(labels)[0]) < 0).any():
                    raise ValueError(
                        f"where= for {self.name!r} has a slice along {key!r}, whose labels are "
                        "interleaved and so have no order. Give a list of labels."
                    )
                at = np.flatnonzero(self._equal(key, pd.Index(labels), end))[0 if side > 0 else -1]
                chosen &= side * (np.arange(len(labels)) - at) >= 0
        return chosen

    def nothing(self, key: str, selector: Any) -> ValueError:
        """The error for a selector that picks no element."""
        labels = self.by_key[key][1]
        distinct = np.unique(labels) if labels.dtype.kind in "fiu" else pd.unique(labels)
        known = [repr(label) for label in distinct.tolist()]
        shown = known if len(known) <= 8 else [*known[:5], "...", known[-1]]
        return ValueError(
            f"where= for {self.name!r} finds nothing at {key}={selector!r}. "
            f"Choose among its labels: {', '.join(shown)}."
        )
