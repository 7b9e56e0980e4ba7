"""Markov chains that keep to the prior below a level of the score, all moved in one array."""

from dataclasses import dataclass

import numpy as np

from ._densities import Gaussian, in_first_half, other_halves
from ._event import Particles, Scorer

_ACCEPTANCE = 0.35
# Each chain takes its own multiple of the step, since modes differ in the step that suits them.
_STEP_SPREAD = 2.0
_LEAST_MOVE_SHARE = 0.25


@dataclass
class Move:
    """A preconditioned Crank–Nicolson move about a Gaussian for each half of the replicates.

    `pace` is the share of its position that a chain forgot in the last such move.
    """

    halves: list[Gaussian]
    step: float = _STEP_SPREAD
    pace: float = 1.0

    def proposed(
        self, current: Particles, is_seed: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Proposals, their log acceptance ratios under the prior, and the shares they forget."""
        steps = np.minimum(self.step * _STEP_SPREAD ** rng.uniform(-1, 1, current.size), 1)[:, None]
        kept = np.sqrt(1 - steps**2)
        normals, log_ratio = current.normals * kept, np.empty(current.size)
        middle = int(in_first_half(current.replicate).sum())
        for gaussian, rows in zip(self.halves, (slice(middle), slice(middle, None)), strict=True):
            new = normals[rows]
            noise = gaussian.deviations(rng, len(new))
            noise *= steps[rows]
            new += noise
            if gaussian.mean.any():
                new += np.multiply(1 - kept[rows], gaussian.mean, out=noise)
            log_ratio[rows] = gaussian.log_ratio(current.normals[rows]) - gaussian.log_ratio(new)
        if is_seed.any():
            # A seed has no small step, so it is drawn anew now and then, and otherwise stays.
            seeds = current.normals[:, is_seed]
            redrawn = rng.random(seeds.shape) < 1 - kept
            normals[:, is_seed] = np.where(redrawn, rng.standard_normal(seeds.shape), seeds)
        return normals, log_ratio, 1 - kept[:, 0]

    def adapt(self, accepted: np.ndarray, forgotten: np.ndarray) -> None:
        self.pace = float(np.mean(accepted * forgotten))
        self.step = min(self.step * np.exp(1.5 * (accepted.mean() - _ACCEPTANCE)), _STEP_SPREAD)


class Chains:
    """`current` is in the order of the replicates. `mixing` adds up the pace of the moves so far.

    Moves about a fitted Gaussian cross thin sets quickly. They take turns with moves about the
    prior, which serve the modes and the tails that a fit leaves out.
    """

    def __init__(self, scorer: Scorer, rng: np.random.Generator, part: int | None) -> None:
        self._scorer, self._rng, self._part = scorer, rng, part
        standard = [Gaussian.standard(scorer.event.dimension)] * 2
        self._plain, self._fitted, self._whole = Move(standard), Move(standard), Move(standard)
        self._turn = 0.0

    def start(self, starts: Particles, level: float, examples: Particles) -> None:
        """From `starts`, which they overwrite. `examples` are any particles below the `level`."""
        is_seed = self._scorer.event.is_seed
        self._fitted.halves = [Gaussian.fitted(half, is_seed) for half in other_halves(examples)]
        self.current, self._level = starts, level
        self.moves, self.mixing, self.unknown_met = 0, 0.0, 0

    def advance(self) -> None:
        move = self._next_move()
        self._try(move, self._scorer.event.is_seed)
        self.moves += 1
        self.mixing += move.pace

    def redraw_some(self) -> None:
        """Draw a few columns anew, which frees those that share a small step with a tight one."""
        self._try(self._whole, np.ones(self._scorer.event.dimension, bool))

    def _try(self, move: Move, is_seed: np.ndarray) -> None:
        current = self.current
        normals, log_ratio, forgotten = move.proposed(current, is_seed, self._rng)
        proposed = self._scorer(normals, current.replicate)
        log_ratio += proposed.log_weight - current.log_weight
        accepted = log_ratio > -self._rng.standard_exponential(current.size)
        self.unknown_met += int((accepted & proposed.unknown).sum())
        # Before the first level the chains range over the whole prior, failed draws included.
        if not np.isnan(self._level):
            accepted &= proposed.score(self._part) < self._level
        rows = np.flatnonzero(accepted)
        for old, new in zip(current, proposed, strict=True):
            old[rows] = new[rows]
        move.adapt(accepted, forgotten)

    def _next_move(self) -> Move:
        """Each has turns in proportion to its pace."""
        share = self._fitted.pace / (self._fitted.pace + self._plain.pace or 1)
        self._turn += min(max(share, _LEAST_MOVE_SHARE), 1 - _LEAST_MOVE_SHARE)
        fitted, self._turn = divmod(self._turn, 1)
        return self._fitted if fitted else self._plain
