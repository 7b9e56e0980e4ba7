"""The margins of one fixed sample of normals, under any values of the hyperparameters."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri
from scipy.stats import qmc

from ...blocks import Draws
from ...diagnostics import BoundCheck, Margins
from ...sampling import Workers
from ...sampling._hyperparameters import Key
from ...sampling._prepared import LARGEST_NORMAL
from .._margin_map import MarginMap

type Values = Mapping[Key, np.ndarray]

MOST_SOBOL_COLUMNS = 64
PILOT_DRAWS = 64
KEPT_NORMALS = 16_000_000
# Less work than this, in bytes written, is not worth a thread.
SHARED_BYTES = 2_000_000


def _log_like(knee: float, values: np.ndarray) -> np.ndarray:
    return np.arcsinh(values / knee)


def _knee(values: np.ndarray, check: BoundCheck) -> float:
    """The size under which a quantity's scale is linear. Above it, it is logarithmic."""
    values = values[np.isfinite(values)].astype(float)
    sizes, bounds = (
        np.abs(values[values != 0]),
        [abs(b) for b in check.limits if 0 < abs(b) < np.inf],
    )
    if not bounds:
        return float(np.median(sizes)) if sizes.size else 1.0
    if check.limits[0] > 0 and values.min(initial=0) >= 0:
        return max(sizes.min(initial=bounds[0]), 1e-200 * bounds[0])
    return max(bounds)


class _Made(dict[tuple[int, int], tuple[np.ndarray, int]]):
    """Normals by chunk and size, kept while they fit: making them takes longer than using them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Made, ()

    def normals(self, seed: int, chunk: int, size: int, width: int) -> tuple[np.ndarray, int]:
        """Also a seed for the variables that take no normals."""
        if (chunk, size) in self:
            return self[chunk, size]
        rng, even = np.random.default_rng([seed, chunk]), min(width, MOST_SOBOL_COLUMNS)
        normals = ndtri(qmc.Sobol(even, rng=rng).random(size) + 2.0**-31)
        if width > even:
            normals = np.hstack([normals, rng.standard_normal((size, width - even))])
        made = normals, int(rng.integers(2**62))
        if width * (size + sum(rows for _, rows in list(self))) <= KEPT_NORMALS:
            self[chunk, size] = made
        return made


@dataclass(frozen=True)
class _Scorer:
    """One chunk of the sample, wherever this runs."""

    margin_map: MarginMap
    knees: Sequence[float]
    seed: int
    made: _Made = field(default_factory=_Made)

    def draws(self, values: Values, chunk: int, size: int, stress: float) -> tuple[Draws, Any]:
        """Also which of them the prior's rejection keeps."""
        margin_map = self.margin_map.with_values(values)
        width = margin_map.prior.dimension + margin_map.prior.rejects
        normals, seed = self.made.normals(self.seed, chunk, size, width)
        own = normals[:, : margin_map.prior.dimension]
        if stress > 1:
            own = (own * np.linspace(1, stress, size)[:, None]).clip(
                -LARGEST_NORMAL, LARGEST_NORMAL
            )
        draws, log_weight = margin_map.draws(own, seed)
        kept = ~(log_weight < log_ndtr(normals[:, -1])) if margin_map.prior.rejects else slice(None)
        return margin_map.verified(draws)[0], kept

    def __call__(self, counted: bool, *chunk: Any) -> Any:
        draws, kept = self.draws(*chunk)
        check_set = self.margin_map.prepared.check_set
        if counted:
            marks = [check_set.ranks(draws, c)[kept] <= c.unknown_rank for c in check_set.checks]
            return np.concatenate([mark.sum(axis=0) for mark in marks]), len(marks[0])
        each = [
            check_set.margins(draws, check, partial(_log_like, knee))
            for check, knee in zip(check_set.checks, self.knees, strict=True)
        ]
        return [np.concatenate(side, axis=1)[kept] for side in zip(*each, strict=True)]


class FixedSample:
    """The same scrambled Sobol normals at every call, so that differences are not noise.

    `acceptance` is the share of them that the prior's rejection is expected to keep.
    """

    def __init__(
        self,
        margin_map: MarginMap,
        seed: int,
        cores: int | None,
        executor: Executor | None,
    ) -> None:
        prior, check_set = margin_map.prior, margin_map.prepared.check_set
        self.acceptance, self._batch = 1.0, prior.map_batch_size
        self._bytes = prior.bytes_per_draw + 24 * len(margin_map.requirements)
        size = _power_of_two(min(PILOT_DRAWS, self._batch))
        self.pilot = _Scorer(margin_map, (), seed).draws({}, 0, size, 1)[0]
        knees = [
            _knee(check_set.quantity(self.pilot, c).values.values, c) for c in check_set.checks
        ]
        scorer = _Scorer(margin_map.narrowed()[0], knees, seed)
        self._shared, self._alone = Workers(scorer, cores, executor), Workers(scorer, 1)

    @property
    def cost(self) -> float:
        """The bytes written for each draw kept. It stands for time, which must decide nothing."""
        return self._bytes / self.acceptance

    def _chunks(
        self, counted: bool, candidates: Sequence[Values], draws: int, stress: float
    ) -> Iterator[list[Any]]:
        proposals = int(draws / self.acceptance)
        parts = 2 if draws * self.cost > SHARED_BYTES else 1
        size = _power_of_two(min(self._batch, proposals // parts))
        count = round(proposals / size)
        calls = [(counted, own, at, size, stress) for own in candidates for at in range(count)]
        workers = self._shared if parts > 1 else self._alone
        with closing(workers.map(calls, len(calls))) as results:
            for _ in candidates:
                yield list(islice(results, count))

    def margins(
        self, candidates: Sequence[Values], draws: int, stress: float = 1
    ) -> Iterator[Margins]:
        """For each candidate, on a scale of ratios. `stress` inflates normals by up to as much."""
        for chunks in self._chunks(False, candidates, draws, stress):
            found = [np.concatenate(side) for side in zip(*chunks, strict=True)]
            # A prior that rejects every draw is as bad as one whose draws all fail.
            yield Margins(*(x if len(x) else np.full((1, x.shape[1]), np.nan) for x in found))

    def shares(self, values: Values, draws: int) -> np.ndarray:
        """For each row, the share of draws that violate it or are unknown in it."""
        (chunks,) = self._chunks(True, [values], draws, 1)
        counts, kept = map(sum, zip(*chunks, strict=True))
        return np.where(kept, counts / max(kept, 1), 1)


def _power_of_two(most: int) -> int:
    return 1 << max(most, 1).bit_length() - 1
