"""The first failure of each draw: at which variable, why, and for a solve when and in whom."""

from collections import Counter

import numpy as np

from ..blocks import Draws

COUNT_OVERFLOW = "count overflow"
NAN_VALUE = "the value is NaN"
NO_TIME_IN_WINDOW = "the window {} lies outside the time solved for subject {}"


class FailureLog:
    """Starts from the failures that the sampler listed and those that the blocks' records show."""

    def __init__(self, draws: Draws) -> None:
        self._causes: list[tuple[str, str]] = []
        self._cause = np.full(draws.size, -1, np.int32)
        self._times = np.full(draws.size, np.nan)
        self._individuals: dict[int, str] = {}
        for listed in draws.batch.failures:
            self.add(*listed)
        for block in draws.schema.drawn_blocks:
            for recorded in block.failures(draws):
                self.add(*recorded)

    def add(
        self,
        positions: np.ndarray,
        variable: str,
        reason: str,
        times: np.ndarray | None = None,
        individuals: np.ndarray | None = None,
    ) -> None:
        """Log those of the draws that have no failure yet."""
        fresh = self._cause[positions] < 0
        if not fresh.any():
            return
        at = positions[fresh]
        self._cause[at] = len(self._causes)
        self._causes.append((variable, reason))
        if times is not None:
            self._times[at] = times[fresh]
        if individuals is not None:
            self._individuals |= zip(at.tolist(), individuals[fresh].tolist(), strict=True)

    @property
    def failed(self) -> np.ndarray:
        return self._cause >= 0

    def counts(self) -> Counter[tuple[str, str]]:
        """The draws by variable and reason."""
        counts = Counter[tuple[str, str]]()
        for cause, count in zip(self._causes, np.bincount(self._cause[self.failed]), strict=True):
            counts[cause] += int(count)
        return counts

    def columns(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The table of the failed draws at `positions`."""
        variables, reasons = np.array(self._causes, dtype=object)[self._cause[positions]].T
        within = np.array([self._individuals.get(at, "") for at in positions.tolist()], object)
        times = self._times[positions]
        return {"reason": reasons, "time": times, "variable": variables, "within": within}
