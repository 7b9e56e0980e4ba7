"""Find the states that can grow back from almost nothing, as a tumour or a virus can.

An error that is negligible beside such a state's peak is magnified when it returns, so it needs
relative accuracy however small it gets. The test is that of ecology: with some states vanished,
and the rest and the parameters at random positive values, can the vanished ones invade?
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ._expression import NUMPY_FUNCTIONS, Node, Reads, ancestors

_FEWEST_TRIALS, _MOST_TRIALS = 256, 4096
_VANISHED, _FAINT = 1e-60, 1e-30
# Past this size a group of coupled states is taken to regrow, which is safe and only slower.
_LARGEST_GROUP = 300


def regrowing(states: list[Node], rates: list[Node], jacobian: list[dict[int, Node]]) -> list[bool]:
    n, rng = len(states), np.random.default_rng(0)
    entries = [(i, j) for i, row in enumerate(jacobian) for j in row]
    if not entries:
        return [False] * n
    trials = min(max(20_000 // n, _FEWEST_TRIALS), _MOST_TRIALS)
    point = _random_point(rates, states, rng, trials)
    vanished = rng.random((n, trials)) < rng.uniform(0.3, 1, trials)
    levels = np.array([point[state] for state in states])
    for _ in range(min(n, 20)):  # A state with a source does not stay vanished.
        point |= dict(zip(states, np.where(vanished, _VANISHED, levels), strict=True))
        fed = vanished & (_evaluate(rates, point) > _FAINT)
        if not fed.any():
            break
        vanished &= ~fed
    rows, columns = np.transpose(entries)
    slopes = _evaluate([jacobian[i][j] for i, j in entries], point)
    slopes = np.where(np.isfinite(slopes) & vanished[rows] & vanished[columns], slopes, 0)

    pattern = sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape=(n, n))
    groups = connected_components(pattern, connection="strong")[1]
    regrows = np.zeros(n, dtype=bool)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        inside = (groups[rows] == group) & (groups[columns] == group)
        places = np.searchsorted(members, [rows[inside], columns[inside]])
        invading = _is_unstable(len(members), places, slopes[inside])
        regrows[members] = vanished[members][:, invading].any(axis=1)
    return regrows.tolist()


def _is_unstable(size: int, places: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """For each trial, whether a group's Jacobian has a growing mode."""
    unstable = np.full(entries.shape[1], size > _LARGEST_GROUP)
    if size <= _LARGEST_GROUP:
        # Growth needs a positive entry, and eigenvalues are dear.
        tried = np.flatnonzero((entries > _FAINT).any(axis=0))[: 4 + 2_000_000 // size**3]
        blocks = np.zeros((len(tried), size, size))
        blocks[:, *places] = entries[:, tried].T
        growth = np.linalg.eigvals(blocks).real.max(axis=1)
        unstable[tried] = growth > 1e-7 * np.abs(blocks).max(axis=(1, 2)) + _FAINT
    return unstable


def _random_point(
    rates: list[Node], states: list[Node], rng: np.random.Generator, trials: int
) -> dict[Node, np.ndarray]:
    others = [node for node in ancestors(rates) if node.op == "input"]
    point = {
        node: 10 ** rng.uniform(-3, 5 if node.reads & Reads.TIME else 3, trials) for node in others
    }
    return point | {state: 10 ** rng.uniform(-9, 12, trials) for state in states}


def _evaluate(roots: list[Node], point: dict[Node, np.ndarray]) -> np.ndarray:
    values = dict(point)
    with np.errstate(all="ignore"):
        for node in ancestors(roots):
            if node.args:
                result = NUMPY_FUNCTIONS[node.op](*(values[arg] for arg in node.args))
                values[node] = np.asarray(result, dtype=float)
            elif node.op == "constant":
                values[node] = np.asarray(node.value)
    shape = next(iter(point.values())).shape
    return np.array([np.broadcast_to(values[root], shape) for root in roots])
