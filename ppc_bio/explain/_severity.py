"""What the search predicts: how far past each bound a draw is, on a scale without heavy tails."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ._outcomes import Outcomes, Sample
from ._ranks import quantile_places

# Margins are told apart within this many normal scores of the bound, or else in the nearest draws.
NEAR_SCORES, NEAR_DRAWS = 1.0, 400
# Fewer draws on one side of a boundary do not show its shape.
BOUNDARY_DRAWS = 60
# With allow=, a draw can violate by the two bounds together and by neither alone.
MOST_ON_NEITHER_SIDE = 0.1


@dataclass(frozen=True)
class Severity:
    """A row for each of the `sides` that draws violate, and a column for each draw of `sample`.

    `scores` are normal scores of the margin's ranks, high for violations and flat far from the
    bound. Without margins they say no more than `beyond`, whether the draw violates that side.
    `worse` marks the violating draws, or where one kind is rare, those past a nearby boundary.
    """

    sample: Sample
    sides: tuple[str, ...]
    scores: np.ndarray
    beyond: np.ndarray
    worse: np.ndarray

    @classmethod
    def of(cls, outcomes: Outcomes, for_rule: bool) -> "Severity":
        graded = outcomes.within(outcomes.graded)
        # Margins of a few draws of a large quantity say less than the verdicts of them all.
        scant = for_rule and graded.rarest < min(outcomes.rarest, NEAR_DRAWS) / 2
        if outcomes.margins is None or scant or not len(graded.hits):
            sample = outcomes.sample()
            return cls(sample, ("overall",), 1.0 * sample.hit[None], sample.hit[None], sample.hit)
        sample = graded.sample()
        margins, hit = outcomes.margins(sample.draws)._asdict(), sample.hit
        past = {side: hit & (margins[side] < 0) for side in ("lower", "upper")}
        beyond = {side: own for side, own in past.items() if own.any()}
        if (past["lower"] | past["upper"])[hit].mean() < 1 - MOST_ON_NEITHER_SIDE:
            beyond = {"overall": hit}
        scores = [_near_bound(_places(margins[side], own), own) for side, own in beyond.items()]
        places = _places(np.min([margins[side] for side in beyond], axis=0), hit)
        least = min(BOUNDARY_DRAWS / len(hit), 0.25)
        worse = places > np.clip(1 - hit.mean(), least, 1 - least)
        worse = worse if np.ptp(1 * worse) else hit
        return cls(sample, tuple(beyond), np.array(scores), np.array([*beyond.values()]), worse)

    @cached_property
    def targets(self) -> np.ndarray:
        """Over (scores or `beyond`, side, draw), each with variance 1 unless it is constant."""
        both = np.stack([self.scores, self.beyond])
        spread = both.std(axis=-1, keepdims=True)
        return (both - both.mean(axis=-1, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf)

    @property
    def weights(self) -> np.ndarray:
        """Each side's share of the violations."""
        return self.beyond.sum(axis=1) / self.beyond.sum()

    @property
    def varying(self) -> np.ndarray:
        """For each side, the draws' worth of variation: for verdicts, about the rarer kind's."""
        fourth = (self.targets[0] ** 4).mean(axis=1)
        return np.where(fourth > 0, len(self.worse) / fourth.clip(1), 0)

    @property
    def evidence(self) -> np.ndarray:
        """The same, but no more than the violations: fine draws only hint at what causes those."""
        return np.minimum(self.varying, self.beyond.sum(axis=1))

    def ungraded(self, sides: np.ndarray) -> "Severity":
        """With only the verdicts on the marked sides."""
        return replace(self, scores=np.where(sides[:, None], self.beyond, self.scores))


def _places(margin: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """From 0 for the safest draw to 1 for the worst. The verdict wins over a margin, or a NaN."""
    margin = np.where(beyond, np.fmin(margin, -np.finfo(float).tiny), np.fmax(margin, 0))
    return quantile_places(-margin[None])[0].astype(float)


def _near_bound(places: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    half = 0.5 / len(places)
    bound = ndtri(np.clip(1 - beyond.mean(), half, 1 - half))
    edge = -ndtri(min(NEAR_DRAWS / len(places), 0.5))
    return ndtri(places).clip(min(bound - NEAR_SCORES, edge), max(bound + NEAR_SCORES, -edge))
