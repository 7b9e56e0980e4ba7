"""Moving a share of a graph's pairs, by swaps that keep every degree."""

import warnings
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._messages import counted
from ._merge import pair_keys

# Swaps tried in a round: for each pair that has yet to move, and in all unless more pairs wait.
_TRIES_EACH, _MOST_TRIES = 64, 50_000
# The search ends after this many rounds without a move, or this many in all.
_IDLE_ROUNDS, _MOST_ROUNDS = 8, 400


class Shuffle(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    note: str


def shuffle(
    source: np.ndarray,
    target: np.ndarray,
    share: Any,
    random_seed: Any,
    noun: str,
    *,
    directed: bool = True,
    selves: np.ndarray | None = None,
) -> Shuffle:
    """Each row stays as it is, or becomes a pair that was not listed. No pair is repeated.

    A directed row keeps its source. No row moves to the target that `selves` has for its source.
    """
    if not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise ValueError(f"share={share!r} is not a share between 0 and 1. Write 20% as 0.2.")
    seed = random_seed
    if not isinstance(seed, Integral):
        seed = np.random.default_rng(random_seed).integers(2**31)
    rng, rows = np.random.default_rng(int(seed)), len(source)
    # The rows are chosen first, so that those of hubs, which are harder to move, get their turn.
    order, wanted = rng.permutation(rows), round(float(share) * rows)
    swaps = _Swaps(np.column_stack([source, target]), directed, selves, rng)
    swaps.move(order[:wanted], wanted)
    swaps.move(order, wanted)
    moved = int(swaps.moved.sum())
    note = f"Shuffled {moved:,} of {counted(rows, noun)} ({100 * moved / max(rows, 1):.3g}%)"
    note += f" with random_seed={seed}."
    if moved < wanted or (share and not moved):
        why = (
            f"no further swap was found that makes new {noun}s: they are too few or too dense, "
            "or a hub has most of them"
            if wanted > 1
            else f"that is fewer than the two {noun}s that one swap moves"
        )
        note += f" {100 * float(share):.3g}% was asked for, but {why}."
        warnings.warn(note, stacklevel=4)
    return Shuffle(swaps.ends[:, 0].copy(), swaps.ends[:, 1].copy(), note)


class _Swaps:
    """Two rows trade one of their `ends`. A row that has `moved` never returns to a listed pair."""

    def __init__(
        self, ends: np.ndarray, directed: bool, selves: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        self.ends, self.moved = ends, np.zeros(len(ends), bool)
        self._directed, self._selves, self._rng = directed, selves, rng
        self._listed = np.sort(self._keys(ends))

    def _keys(self, ends: np.ndarray) -> np.ndarray:
        return pair_keys(ends[..., 0], ends[..., 1], self._directed)

    def move(self, pool: np.ndarray, wanted: int) -> None:
        """Swap among the rows of `pool` until `wanted` have moved, or no more will."""
        idle = 0
        for _ in range(_MOST_ROUNDS):
            left, waiting = wanted - self.moved.sum(), pool[~self.moved[pool]]
            if not left or idle == _IDLE_ROUNDS:
                return
            tries = max(1, min(_TRIES_EACH, _MOST_TRIES // len(waiting)))
            if idle:  # Stirring the rows that have moved may make room for the others.
                self._round(pool[self.moved[pool]][:_MOST_TRIES], pool, 0)
            self._round(np.tile(waiting, tries), pool, left)
            idle = idle + 1 if self.moved.sum() == wanted - left else 0

    def _round(self, firsts: np.ndarray, pool: np.ndarray, most: int) -> None:
        """Offer each of `firsts` a partner, and make the swaps that move at `most` further rows."""
        rows = np.column_stack([firsts, self._rng.choice(pool, len(firsts))])
        ends, each = self.ends[rows], np.arange(len(rows))
        one, other = (1, 1) if self._directed else self._rng.integers(2, size=(2, len(rows)))
        ends[each, 0, one], ends[each, 1, other] = ends[each, 1, other], ends[each, 0, one]
        keys, gains = self._keys(ends), (~self.moved[rows]).sum(axis=1)
        taken = np.sort(np.concatenate([self._listed, self._keys(self.ends[self.moved])]))
        barred = taken[np.searchsorted(taken, keys).clip(max=len(taken) - 1)] == keys
        if self._selves is not None:
            barred |= self._selves[ends[..., 0]] == ends[..., 1]
        at = np.flatnonzero(~barred.any(axis=1) & (gains <= most))
        at = at[~pd.Index(firsts[at]).duplicated()]
        # Of the swaps that want one row or make one pair, only the first is made.
        for claims in (rows, keys):
            at = at[~pd.Index(claims[at].ravel()).duplicated().reshape(-1, 2).any(axis=1)]
        at = at[np.cumsum(gains[at]) <= most]
        self.ends[rows[at]], self.moved[rows[at]] = ends[at], True
