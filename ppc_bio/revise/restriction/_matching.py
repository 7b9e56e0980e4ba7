"""Meeting the soft checks and quantiles, and leaving out those that cannot be met."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from ...diagnostics._counting import TAIL
from ...report.subset._text import unmet_sentence
from .._members import repeats
from ..splitting import effective_size
from ._assessor import Assessor, Pool
from ._conflict import smallest_conflict
from ._picking import pick
from ._tilting import tilted
from ._weights import Reweighting

MOST_UNMET = 4
MOST_PAIRED_ROWS = 12


class Matched(NamedTuple):
    """The draws at `picks` in the `pool`. `unmet` are sets of positions among the soft rows."""

    pool: Pool
    picks: np.ndarray
    binding: np.ndarray
    unmet: list[np.ndarray]

    def effective_draws(self, independent: bool) -> float:
        """Allowing for repeats and, unless the pool's draws are `independent`, for correlation."""
        normals = self.pool.normals[self.picks]
        most = float(len(normals) ** 2 / np.square(repeats(normals)).sum())
        if independent:
            return most
        replicate = self.pool.replicate[self.picks]
        violated = self.pool.soft[self.picks][:, self.binding] < 0
        first, second = np.triu_indices(min(violated.shape[1], MOST_PAIRED_ROWS), 1)
        # Replicates differ in the shares that the targets fix overall, and that is no error.
        fixed = np.column_stack([np.ones(len(violated)), violated])
        for values in (normals, violated[:, first] & violated[:, second]):
            free = values - fixed @ np.linalg.lstsq(fixed, values)[0]
            if (varies := free.std(axis=0) > 1e-6).any():
                most = min(most, effective_size(free[:, varies], replicate))
        # The spread of a few replicates is itself uncertain, as Korn and Graubard allow for.
        carrying = len(replicate) ** 2 / np.square(np.bincount(replicate)).sum()
        return max(1.0, float(most * (ndtri(TAIL) / stdtrit(max(carrying - 1, 1), TAIL)) ** 2))


def matched(
    assessor: Assessor, rng: np.random.Generator, pool: Pool, draws: int, planned: int
) -> Matched:
    """The weights are found as if for `planned` draws, since a few would leave them rough."""

    def hold(rows: np.ndarray) -> bool:
        return tilted(assessor, rng, pool, rows, planned).weights is not None

    rows, unmet = np.arange(len(assessor.soft)), list[np.ndarray]()
    while (found := tilted(assessor, rng, pool, rows, planned)).weights is None:
        unmet.append(smallest_conflict(rows[np.argsort(-found.penalties, kind="stable")], hold))
        rows = np.setdiff1d(rows, unmet[-1])
        if len(unmet) > MOST_UNMET:
            named = assessor.labels(assessor.soft[np.concatenate(unmet)])
            raise ValueError(f"{unmet_sentence(named)} There may be more. Check their units.")
    violated = found.pool.soft[:, rows] < 0
    picks = pick(
        Reweighting(found.weights, found.penalties), violated, assessor.tolerate[rows], draws, rng
    )
    return Matched(found.pool, picks, rows[found.penalties > 0], unmet)
