"""The checks of a model as the score of a splitting engine's event, spread over workers."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from ..blocks import Draws
from ..run.record import Verification
from ..sampling import Workers
from ._margin_map import MarginMap
from .splitting import Event


class Scoring:
    """`score_of` turns a batch's verified draws into scores. It must be picklable.

    `evaluations` and `verification.doubts` add up over all the rows that were scored.
    """

    def __init__(
        self,
        margin_map: MarginMap,
        score_of: Callable[[Draws], np.ndarray],
        cores: int | None,
        executor: Executor | None,
    ) -> None:
        self._workers = Workers(partial(_scored, margin_map, score_of), cores, executor)
        prior = margin_map.prior
        self.event = Event(self._score, prior.is_seed, prior.map_batch_size)
        self.evaluations, self.verification = 0, Verification()

    def _score(self, normals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = self.event.batch_size
        batches = [(normals[start : start + step],) for start in range(0, len(normals), step)]
        scores, log_weights, verifications = zip(*self._workers.results(batches), strict=True)
        self.evaluations += len(normals)
        self.verification = sum(verifications, self.verification)
        return np.concatenate(scores), np.concatenate(log_weights)


def _scored(
    margin_map: MarginMap, score_of: Callable[[Draws], np.ndarray], normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Verification]:
    draws, log_weight = margin_map.draws(normals)
    draws, verification = margin_map.verified(draws)
    return score_of(draws), log_weight, Verification(doubts=verification.doubts)
