"""Reading the indicators of a batch, however they were drawn or declared."""

import numpy as np
from scipy import sparse

from ..._contract import BlockSpec, Values
from ..._structure.record import INVALID
from .._draws import Draws


def indicators(draws: Draws, block: BlockSpec) -> tuple[sparse.csr_array, np.ndarray]:
    """The ones of each draw, a column per candidate, and which draws failed."""
    return draws.memo(("indicators", block.name), lambda: _read(draws, block))


def nan_where(failed: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not failed.any():
        return values
    values = values.astype(float)
    values[failed] = np.nan
    return values


def require_binary(name: str, values: np.ndarray) -> None:
    other = values[(values != 0) & (values != 1) & (values == values)]
    if len(other):
        raise ValueError(
            f"{name!r} must hold only 0 and 1 to be summarised as indicators, but holds "
            f"{other[0]:g}. Name the indicators themselves, or a Deterministic that thresholds it."
        )


def _read(draws: Draws, block: BlockSpec) -> tuple[sparse.csr_array, np.ndarray]:
    values = draws.raw(block.name)
    if block.details.get("matrix"):
        values = _listed_entries(draws, block)
    ones = sparse.csr_array(values)
    failed = np.zeros(draws.size, bool)
    if ones.nnz and not ones.data.min() == ones.data.max() == 1:
        unusable = np.isnan(ones.data)
        if not block.details.get("declared"):
            unusable |= ones.data == INVALID
        require_binary(block.name, ones.data[~unusable])
        failed[np.repeat(np.arange(draws.size), np.diff(ones.indptr))[unusable]] = True
        ones = ones == 1
    return ones, failed


def _listed_entries(draws: Draws, block: BlockSpec) -> Values:
    """An adjacency matrix as a vector over the candidates, each undirected edge once."""
    matrices, name = draws.dense(block.name), block.name
    rows, columns = (draws.layout.constants[block.part(end)].values for end in ("row", "column"))
    failed = np.isnan(matrices).any(axis=(1, 2))
    known = matrices[~failed] != 0
    unlisted = np.ones(matrices.shape[1:], bool)
    unlisted[rows, columns] = False
    if block.kind == "edges":
        mirror = draws.layout.constants[block.part("column_of_row")].values
        unlisted[np.arange(len(mirror)), mirror] = False
        if not block.details["directed"]:
            square = known[:, :, mirror]
            if (square != square.transpose(0, 2, 1)).any():
                raise ValueError(
                    f"{name!r} is declared undirected, but is not symmetric. Mirror one triangle "
                    "onto the other, or declare it with a directed network."
                )
            unlisted[:, mirror] &= unlisted[:, mirror].T
    if (known.any(axis=0) & unlisted).any():
        every = (
            "links"
            if block.kind == "links"
            else "un" * (not block.details["directed"]) + "directed"
        )
        raise ValueError(
            f"{name!r} has edges between pairs that its knowledge does not list as candidates. "
            f"List them, or make every pair a candidate with structure={{{name!r}: {every!r}}}."
        )
    return nan_where(failed, matrices[:, rows, columns])
