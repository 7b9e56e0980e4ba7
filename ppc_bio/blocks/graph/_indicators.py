"""Reading the indicators of a batch, however they were drawn or declared."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ..._arrays import nan_where
from ..._contract import Values
from .._indicator_codes import INVALID, require_binary
from .._schema import Draws

if TYPE_CHECKING:
    from ._block import GraphBlock


def read_indicators(draws: Draws, block: "GraphBlock") -> tuple[sparse.csr_array, np.ndarray]:
    """The ones of each draw, a column per candidate, and which draws failed."""
    return draws.memo(("indicators", block.name), lambda: _read(draws, block))


def _read(draws: Draws, block: "GraphBlock") -> tuple[sparse.csr_array, np.ndarray]:
    values = draws.raw(block.name)
    if block.matrix:
        values = _listed_entries(draws, block)
    ones = sparse.csr_array(values)
    failed = np.zeros(draws.size, bool)
    if ones.nnz and not ones.data.min() == ones.data.max() == 1:
        unusable = np.isnan(ones.data)
        if not block.declared:
            unusable |= ones.data == INVALID
        require_binary(block.name, ones.data[~unusable])
        failed[np.repeat(np.arange(draws.size), np.diff(ones.indptr))[unusable]] = True
        ones = ones == 1
    return ones, failed


def _listed_entries(draws: Draws, block: "GraphBlock") -> Values:
    """An adjacency matrix as a vector over the candidates, each undirected edge once."""
    matrices, name = draws.dense(block.name), block.name
    rows, columns = (draws.schema.constants[block.part(end)].values for end in ("row", "column"))
    failed = np.isnan(matrices).any(axis=(1, 2))
    known = matrices[~failed] != 0
    unlisted = np.ones(matrices.shape[1:], bool)
    unlisted[rows, columns] = False
    if not block.two_layers:
        mirror = draws.schema.constants[block.part("column_of_row")].values
        unlisted[np.arange(len(mirror)), mirror] = False
        if not block.directed:
            square = known[:, :, mirror]
            if (square != square.transpose(0, 2, 1)).any():
                raise ValueError(
                    f"{name!r} is declared undirected, but is not symmetric. Mirror one triangle "
                    "onto the other, or declare it with a directed network."
                )
            unlisted[:, mirror] &= unlisted[:, mirror].T
    if (known.any(axis=0) & unlisted).any():
        every = "links" if block.two_layers else "directed" if block.directed else "undirected"
        raise ValueError(
            f"{name!r} has edges between pairs that its knowledge does not list as candidates. "
            f"List them, or make every pair a candidate with structure={{{name!r}: {every!r}}}."
        )
    return nan_where(failed, matrices[:, rows, columns])
