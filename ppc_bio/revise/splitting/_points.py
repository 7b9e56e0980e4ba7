"""Equally weighted points of the set, and how many independent ones they are worth."""

import numpy as np

from ._chains import Chains
from ._event import Event, Particles, Progress, Scorer, Weighted

# A chain's correlation with its start is about exp(-mixing).
_ENOUGH_MIXING, _MOST_MOVES = 3.0, 200
_MOVES_PER_LOOK, _NEARLY_ALL = 20, 0.9


def resampled(sample: Weighted, size: int, rng: np.random.Generator) -> Particles:
    """Systematic resampling, which repeats particles as little as the weights allow."""
    particles, ends = sample.particles, np.cumsum(sample.weights)
    rows = np.searchsorted(ends, (np.arange(size) + rng.random()) / size * ends[-1], side="right")
    return particles.at(rows.clip(max=particles.size - 1))


def moved(
    scorer: Scorer,
    rng: np.random.Generator,
    starts: Particles,
    examples: Particles,
    most_moves: int = _MOST_MOVES,
) -> Particles:
    """The `starts`, in their order, once chains within the set have made them independent."""
    order = np.argsort(starts.replicate, kind="stable")
    chains = Chains(scorer, rng, None)
    chains.start(starts.at(order), 0.0, examples)
    while chains.mixing < _ENOUGH_MIXING and chains.moves < most_moves:
        chains.advance()
        if chains.moves > _MOVES_PER_LOOK:
            chains.redraw_some()
        if chains.moves % _MOVES_PER_LOOK == 0:
            worth = effective_size(chains.current.normals, chains.current.replicate)
            if worth >= _NEARLY_ALL * starts.size:
                break
    return chains.current.at(np.argsort(order))


def decorrelated(
    event: Event,
    rng: np.random.Generator,
    points: np.ndarray,
    replicate: np.ndarray,
    progress: Progress | None = None,
    most_moves: int = _MOST_MOVES,
) -> np.ndarray:
    """Move `points` of the set, in replicates 0 to 19, until copies of one have parted.

    The event's log weight may here be any tilt of the prior, positive too.
    """
    scorer = Scorer(event, progress)
    starts = scorer(np.array(points, float), replicate)
    return moved(scorer, rng, starts, starts, most_moves).normals


def effective_size(values: np.ndarray, replicate: np.ndarray) -> float:
    """How many independent rows would give means as precise, by the spread between replicates.

    It goes by the average column, or by the direction of most variance if that is worse, since
    that is the one which tells modes apart.
    """
    groups, sizes = np.unique(replicate, return_inverse=True, return_counts=True)[1:]
    if len(sizes) < 2:
        return float(len(sizes))
    centred = np.reshape(values, (len(values), -1)) - np.mean(values, axis=0).ravel()
    leading = centred[np.argmax(np.einsum("ij,ij->i", centred, centred))]
    for _ in range(10):
        leading = centred @ leading @ centred
        leading /= np.linalg.norm(leading) or 1
    columns = np.column_stack([centred, centred @ leading])
    squares = np.einsum("ij,ij->j", columns, columns)
    if not squares.any():
        return float(len(sizes))
    sums = (groups == np.arange(len(sizes))[:, None]) @ columns[:, squares > 0]
    # Each sum lacks what its own replicate gave to the mean.
    inflation = (1 / (1 - sizes / len(values))) @ sums**2 / squares[squares > 0]
    return len(values) / max(1.0, float(inflation.mean()), float(inflation[-1]))
