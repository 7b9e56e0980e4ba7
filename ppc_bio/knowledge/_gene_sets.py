"""Named sets of genes, which may overlap."""

from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .._messages import counted
from .._provenance import Provenance, records_building, records_change
from .._tables import find_column
from ._columns import SET_ENDS, Column
from ._identifiers import as_identifiers, identifier, match
from ._inputs import check_oriented, is_matrix, matrix_listing, to_listing
from ._listing import Endpoints, usable_rows
from ._meaning import without_negations
from ._merge import merge_rows, pair_keys
from ._notes import examples, note
from ._shuffle import shuffle
from ._signs import add_signs


class GeneSets:
    """Named sets of genes, such as pathways. Sets may overlap, and members may have weights.

    Parameters
    ----------
    sets
        A dict from each set's name to its genes, or to a dict of their weights. Also a long
        DataFrame with the columns `source`, `target` and perhaps `weight`, a NetworkX DiGraph
        from sets to genes, or a sets × genes matrix, sparse or as a labelled DataFrame.
    genes
        The measured genes, in order. Other members are dropped, and genes in no set are kept.
        For a sparse matrix, the names of its columns.
    min_size, max_size
        Sets with fewer or more members, among `genes` if given, are dropped.
    names
        For a sparse matrix, the names of its rows.
    source, target
        The columns of a long table that hold the set and the gene, if they have other names.

    Attributes
    ----------
    names, genes : list of str
    membership : scipy.sparse.csr_array
        Sets × genes, with 1 for each member.
    weights : scipy.sparse.csr_array or None
        The members' weights in the same pattern, if any were given.
    sizes : numpy.ndarray
        The number of members of each set.
    notes : tuple of str
        What was merged or dropped.

    Examples
    --------
    >>> sets = GeneSets({"P": ["g1", "g2"], "Q": ["g2", "g3", "g3"]})
    >>> sets
    GeneSets: 2 sets over 3 genes
      Merged 1 repeated member (g3 in Q).
    >>> sets["P"]
    ['g1', 'g2']
    """

    names: list[str]
    genes: list[str]
    membership: sparse.csr_array
    weights: sparse.csr_array | None
    sizes: np.ndarray
    notes: tuple[str, ...]
    provenance = Provenance()

    @records_building
    def __init__(
        self,
        sets: Any,
        genes: Any = None,
        min_size: int = 1,
        *,
        max_size: int | None = None,
        names: Any = None,
        source: Column = None,
        target: Column = None,
    ) -> None:
        check_oriented(sets, "from sets to genes")
        if names is not None and not sparse.issparse(sets):
            raise TypeError("names labels the rows of a sparse matrix; other inputs have names.")
        if is_matrix(sets):
            listing = matrix_listing(sets, names, genes, ("names", "genes"))
        else:
            listing = to_listing(sets, SET_ENDS, source, target, "read_gene_sets")
        owner, gene, annotations, notes = usable_rows(
            without_negations(listing), sources_are_genes=False
        )
        owner, gene = owner.ordered(listing.sources), gene.ordered(listing.targets)
        weights, sign_notes = _signed(_weights(annotations, owner, gene), annotations)
        notes += sign_notes
        merged = merge_rows(pair_keys(owner.index, gene.index, directed=True), weights)
        repeats, conflicts = merged.repeats, merged.conflicts
        notes += note("Merged {}", len(repeats), "repeated member", _members(owner, gene, repeats))
        notes += merged.notes + note(
            "Set the weight to 0 for {} listed with conflicting signs",
            len(conflicts),
            "member",
            _members(owner, gene, conflicts),
        )
        self._history = notes
        order = np.argsort(owner.index[merged.first], kind="stable")
        weight = merged.annotations["weight"].to_numpy()[order] if "weight" in weights else None
        self._store(owner.take(merged.first[order]), gene.take(merged.first[order]), weight)
        self._select(genes, min_size, max_size, keep_genes=bool(listing.targets))

    @records_change
    def restrict(self, genes: Any, min_size: int = 1, *, max_size: int | None = None) -> Self:
        """The sets over exactly these genes, in this order, that keep within the sizes.

        Examples
        --------
        >>> GeneSets({"P": ["g1", "g2"], "Q": ["g3"]}).restrict(["g2", "g1", "g9"]).names
        ['P']
        """
        other = copy(self)
        other._select(genes, min_size, max_size, keep_genes=True)
        return other

    @records_change
    def shuffled(self, share: float, random_seed: Any = None) -> Self:
        """A copy in which a `share` of the members are replaced by genes that were not in the set.

        Each set keeps its size and its weights, and each gene its number of sets. `notes` says how
        many changed, and a warning says so too if the sets are too few or too alike for the share.

        Examples
        --------
        >>> sets = GeneSets({"P": ["g1", "g2"], "Q": ["g3", "g4"]}).shuffled(1.0, random_seed=1)
        >>> sorted(sets["P"]), sets.notes
        (['g3', 'g4'], ('Shuffled 4 of 4 members (100%) with random_seed=1.',))
        """
        _, genes, said = shuffle(self._owner.index, self._gene.index, share, random_seed, "member")
        other = copy(self)
        other._history, other._gene = [*self._history, said], Endpoints(genes, self.genes)
        other._select(None, 1, None, keep_genes=True)
        return other

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: object) -> bool:
        return identifier(name) in self._row

    def __getitem__(self, name: str) -> list[str]:
        """The members of a set, in the order in which they were listed."""
        if name not in self:
            raise KeyError(f"No gene set {name!r}. The sets are {examples(self.names)}.")
        row = self._row[identifier(name)]
        start, stop = self.membership.indptr[row : row + 2]
        return [self.genes[at] for at in self._gene.index[start:stop]]

    def items(self) -> Iterator[tuple[str, list[str]]]:
        """Each set's name and members, as a dict gives them.

        Examples
        --------
        >>> dict(GeneSets({"P": ["g1", "g2"]}).items())
        {'P': ['g1', 'g2']}
        """
        return ((name, self[name]) for name in self)

    def __repr__(self) -> str:
        kind = "set" if self.weights is None else "weighted set"
        size = f"{counted(len(self), kind)} over {counted(len(self.genes), 'gene')}"
        return "\n  ".join([f"GeneSets: {size}", *self.notes])

    def _select(self, genes: Any, min_size: int, max_size: int | None, keep_genes: bool) -> None:
        if not isinstance(min_size, int | np.integer) or min_size < 1:
            raise ValueError(f"min_size must be a whole number of at least 1, not {min_size!r}.")
        if not len(self._gene.index):
            raise ValueError(" ".join(["No gene set has any member.", *self._history]))
        owner, gene, notes = self._owner, self._gene, list[str]()
        if genes is not None:
            genes = as_identifiers(genes, "genes")
            moved, notes = match(self.genes, genes, "gene", "the gene sets", "the measured genes")
            gene = gene.moved(moved, genes)
        sizes = np.bincount(owner.index[gene.index >= 0], minlength=len(self))
        large, noun = sizes >= min_size, "gene" if genes is None else "measured gene"
        if not large.any():
            raise ValueError(
                f"No set is left: min_size={min_size}, and the largest has "
                f"{counted(sizes.max(), noun)}. Lower min_size. {' '.join(notes)}".strip()
            )
        small = [self.names[at] for at in np.flatnonzero(~large)]
        lacking = f"no {noun}s" if min_size == 1 else f"fewer than {min_size} {noun}s"
        notes += note(f"Dropped {{}} with {lacking}", len(small), "set", small)
        wanted = large & (sizes <= (np.inf if max_size is None else max_size))
        if not wanted.any():
            raise ValueError(
                f"No set is left: max_size={max_size}, and the smallest with min_size={min_size} "
                f"has {counted(sizes[large].min(), noun)}. Raise max_size."
            )
        huge = [self.names[at] for at in np.flatnonzero(large & ~wanted)]
        notes += note(f"Dropped {{}} with more than {max_size} {noun}s", len(huge), "set", huge)
        keep = (gene.index >= 0) & wanted[owner.index]
        gene = gene.take(keep)
        if genes is None and not keep_genes:
            before, gene = len(gene.names), gene.ordered()
            notes += note("Dropped {} found only in those sets", before - len(gene.names), "gene")
        self._history = self._history + notes
        weight = None if self._weight is None else self._weight[keep]
        names = [self.names[at] for at in np.flatnonzero(wanted)]
        self._store(
            owner.take(keep).moved(np.cumsum(wanted, dtype=np.int32) - 1, names), gene, weight
        )
        self.membership = self._matrix(np.ones(len(gene.index)))
        self.weights = None if self._weight is None else self._matrix(self._weight)
        self.sizes = sizes[wanted]
        self.notes = (*self._history, *self._identical_set_notes())

    def _store(self, owner: Endpoints, gene: Endpoints, weight: np.ndarray | None) -> None:
        """Keep the members, which are in order of their sets."""
        self._owner, self._gene, self._weight = owner, gene, weight
        self.names, self.genes = owner.names, gene.names
        self._row = {name: row for row, name in enumerate(self.names)}

    def _matrix(self, values: np.ndarray) -> sparse.csr_array:
        shape = len(self), len(self.genes)
        # Going through columns sorts each row's indices in linear time.
        return sparse.csc_array((values, (self._owner.index, self._gene.index)), shape).tocsr()

    def _identical_set_notes(self) -> list[str]:
        first: dict[bytes, str] = {}
        members, bounds = self.membership.indices, pairwise(self.membership.indptr.tolist())
        alike = [
            name
            for name, (start, stop) in zip(self.names, bounds, strict=True)
            if first.setdefault(members[start:stop].tobytes(), name) != name
        ]
        return note("Kept {} with the same members as an earlier set", len(alike), "set", alike)


def _weights(annotations: pd.DataFrame, owner: Endpoints, gene: Endpoints) -> pd.DataFrame:
    """The members' weights as a table of one column, or of none."""
    column = find_column(annotations, "weight", "mor")
    if column is None:
        return annotations[[]]
    weight = pd.to_numeric(annotations[column], errors="coerce").to_numpy(float, na_value=np.nan)
    if len(bad := np.flatnonzero(~np.isfinite(weight))):
        said = note(
            "No finite weight is given for {}", len(bad), "member", _members(owner, gene, bad)
        )
        raise ValueError(f"{said[0]} Give a number for all members or none.")
    return pd.DataFrame({"weight": weight})


def _signed(weights: pd.DataFrame, annotations: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Weights that carry no sign, with the signs that another column gives if any is negative."""
    size = weights["weight"].to_numpy() if "weight" in weights else 1.0
    if annotations.empty or np.any(size < 0):
        return weights, []
    signed, notes = add_signs(annotations, always=False)
    if "sign" not in signed or not (signed["sign"] < 0).any():
        return weights, notes
    signs = signed["sign"].to_numpy()
    notes += note("Set the weight to 0 for {} of unknown sign", (signs == 0).sum(), "member")
    return pd.DataFrame({"weight": size * signs}), notes


def _members(owner: Endpoints, gene: Endpoints, rows: np.ndarray) -> Iterator[str]:
    return (f"{gene.names[gene.index[row]]} in {owner.names[owner.index[row]]}" for row in rows)
