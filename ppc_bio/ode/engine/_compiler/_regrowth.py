"""Find the states that can grow back from almost nothing, as a tumour or a virus can.

An error that is negligible beside such a state's peak is magnified when it returns, so it needs
relative accuracy however small it gets. The test is that of ecology: with some states vanished,
and the rest and the parameters at random positive values, can the vanished ones invade?
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ._expression import NUMPY_FUNCTIONS, Node, ancestors

_TRIALS = 256
_VANISHED = 1e-60
# Past this size a group of coupled states is taken to regrow, which is safe and only slower.
_LARGEST_GROUP = 300


def regrowing(states: list[Node], rates: list[Node], jacobian: list[dict[int, Node]]) -> list[bool]:
    n, rng = len(states), np.random.default_rng(0)
    entries = [(i, j) for i, row in enumerate(jacobian) for j in row]
    if not entries:
        return [False] * n
    point = _random_point(rates, states, rng)
    vanished = rng.random((n, _TRIALS)) < rng.uniform(0.3, 1, _TRIALS)
    levels = np.array([point[state] for state in states])
    for _ in range(min(n, 20)):  # A state with a source does not stay vanished.
        point |= dict(zip(states, np.where(vanished, _VANISHED, levels), strict=True))
        fed = vanished & (_evaluate(rates, point) > np.sqrt(_VANISHED))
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
        if len(members) > _LARGEST_GROUP:
            regrows[members] = True
            continue
        inside = (groups[rows] == group) & (groups[columns] == group)
        trials = min(_TRIALS, 4 + 4_000_000 // len(members) ** 3)
        blocks = np.zeros((trials, len(members), len(members)))
        places = np.searchsorted(members, [rows[inside], columns[inside]])
        blocks[:, places[0], places[1]] = slopes[inside, :trials].T
        growth = np.linalg.eigvals(blocks).real.max(axis=1)
        invading = growth > 1e-7 * np.abs(blocks).max(axis=(1, 2)) + np.sqrt(_VANISHED)
        regrows[members] = (vanished[members, :trials] & invading).any(axis=1)
    return regrows.tolist()


def _random_point(
    rates: list[Node], states: list[Node], rng: np.random.Generator
) -> dict[Node, np.ndarray]:
    others = [node for node in ancestors(rates) if node.op == "input"]
    point = {node: 10 ** rng.uniform(-3, 3, _TRIALS) for node in others}
    return point | {state: 10 ** rng.uniform(-9, 12, _TRIALS) for state in states}


def _evaluate(roots: list[Node], point: dict[Node, np.ndarray]) -> np.ndarray:
    values = dict(point)
    with np.errstate(all="ignore"):
        for node in ancestors(roots):
            if node.args:
                result = NUMPY_FUNCTIONS[node.op](*(values[arg] for arg in node.args))
                values[node] = np.asarray(result, dtype=float)
            elif node.op == "constant":
                values[node] = np.asarray(node.value)
    return np.array([np.broadcast_to(values[root], _TRIALS) for root in roots])
