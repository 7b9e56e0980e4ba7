"""Where a search stands, which rows it still wants, and the measurements that it takes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...report.calibration import Obstacle, ObstacleKind
from ._aims import Aims
from ._freed import IMPOSSIBLE
from ._headroom import Headroom, SoftGauge, hard_headroom
from ._local import LocalModel, Slopes, Step, bend
from ._scoring import FixedSample
from ._space import Space

FIRST_RADIUS = 1.5
LONGEST_DIFFERENCE = 0.12
# A smaller change, as a share of a row's spread, may be the solver's error.
NO_CHANGE = 1e-5
# A hard row is measured on normals inflated by up to these factors: one that passed at the start,
# one that did not, and the same to see whether its support has an edge.
GUARDED, STRESSED, EXTREME = 2, 6, 18
STRESSED_DRAWS, FIRST_TOLERANCE = 256, 0.05


def _stacked(each: Iterable[Headroom]) -> Headroom:
    return Headroom(*map(np.array, zip(*each, strict=True)))


class Survey:
    """`point` is always the best so far, and `obstacles` has the rows that were given up.

    Row r belongs to check `numbers[r]`. At the start it may have had `unknown` draws.
    """

    def __init__(
        self,
        space: Space,
        sample: FixedSample,
        aims: Aims,
        numbers: np.ndarray,
        two_sided: np.ndarray,
        unknown: np.ndarray,
        show: Callable[[str], None],
    ) -> None:
        self.space, self.point = space, np.zeros(space.size)
        self.obstacles: dict[int, Obstacle] = {}
        # Over (row, coordinate), how hard each row last pushed each coordinate upwards.
        self.pushes = np.zeros((len(numbers), space.size))
        self.draws = aims.count_draws[-1]
        self._sample, self.aims, self.numbers, self.show = sample, aims, numbers, show
        self._two_sided, self._unknown = two_sided, unknown
        self.hard = aims.tolerate == 0
        self.stress = np.where(self.began_violated, STRESSED, 0)
        self.excused, self.set_aside = np.zeros(len(numbers)), np.zeros(len(numbers), bool)
        self.differences = np.full(space.size, LONGEST_DIFFERENCE)

    @property
    def wanted(self) -> np.ndarray:
        wanted = (self.aims.soft | (self.stress > 0)) & ~self.set_aside
        wanted[list(self.obstacles)] = False
        return wanted

    @property
    def began_violated(self) -> np.ndarray:
        """The hard rows that the old prior does not pass."""
        return self.hard & self.aims.at_stake

    def softened(self) -> "Survey":
        """The same, but with a tolerance for the hard rows that are violated."""
        tolerate = np.where(self.began_violated, FIRST_TOLERANCE, self.aims.tolerate)
        aims, rows = (
            replace(self.aims, tolerate=tolerate),
            (self.numbers, self._two_sided, self._unknown),
        )
        soft = Survey(self.space, self._sample, aims, *rows, self.show)
        soft.obstacles, soft.set_aside = dict(self.obstacles), self.set_aside
        return soft

    def mark(self, rows: np.ndarray, obstacle: Obstacle) -> None:
        self.obstacles |= dict.fromkeys(np.flatnonzero(rows).tolist(), obstacle)

    def give_up(self, rows: np.ndarray, kind: ObstacleKind, against: Sequence[int] = ()) -> bool:
        """Without those rows the search starts again, so that nothing moves for their sake."""
        if rows.any():
            self.mark(rows, Obstacle(kind, tuple(against)))
            self.point, self.pushes = 0 * self.point, 0 * self.pushes
        return bool(rows.any())

    def stressed(self, points: Sequence[np.ndarray], stress: int) -> Headroom:
        found = self._sample.margins([self.space.values(x) for x in points], STRESSED_DRAWS, stress)
        return _stacked(hard_headroom(own, self._two_sided, self._unknown) for own in found)

    def _headrooms(self, points: Sequence[np.ndarray], new_gauge: bool = False) -> Headroom:
        """Over (point, row)."""
        margins = self._sample.margins(
            [self.space.values(x) for x in points], self.aims.slope_draws
        )
        scores = self.aims.scores(self.draws)
        if new_gauge:
            margins = iter([first := next(margins)])
            self._gauge = SoftGauge(first, scores, self.aims.soft, self._two_sided)
        found = _stacked(self._gauge(own, scores) for own in margins)
        for stress in np.unique(self.stress[self.wanted & self.hard]):
            found = Headroom(*np.where(self.stress == stress, self.stressed(points, stress), found))
        return found._replace(room=found.room - self.excused)

    def headroom(self, point: np.ndarray, new_gauge: bool = False) -> Headroom:
        return Headroom(*(field[0] for field in self._headrooms([point], new_gauge)))

    def _moved(self, point: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Each coordinate moved alone, by less or the other way where the prior requires it."""
        low, high = self.space.limits
        for _ in range(60):
            points = point + np.diag(steps)
            outside = (points.diagonal() < low) | (points.diagonal() > high)
            if not (outside := outside | (self.space.distances(points) >= IMPOSSIBLE)).any():
                break
            steps = np.where(outside, -0.7 * steps, steps)
        return points

    def _slopes(
        self, point: np.ndarray, here: Headroom, steps: np.ndarray
    ) -> tuple[Slopes, np.ndarray]:
        """Forward differences, and the steps that they took."""
        points = self._moved(point, steps)
        there, steps = self._headrooms(list(points)), points.diagonal() - point
        shifts = there.lean - here.lean
        changes = there.room - here.room - bend(here, self.aims.hazard, shifts)[0]
        changes[abs(there.room - here.room) + abs(shifts) <= NO_CHANGE * here.spread] = 0
        return Slopes(changes.T / steps, shifts.T / steps), steps

    def linearised(self, point: np.ndarray) -> LocalModel:
        here, units = self.headroom(point, new_gauge=True), self.space.units(point)
        slopes, _ = self._slopes(point, here, np.where(point > 0, units, -units) * self.differences)
        # A difference should move no row by much more than half its spread.
        near = self.wanted & (here.spread > 0) & (here.room < 3 * here.spread) & ~self.hard
        steepness = (
            (abs(slopes.room) + abs(slopes.lean) / 2)[near] * units / here.spread[near, None]
        )
        self.differences = 0.5 / steepness.max(axis=0, initial=0.5 / LONGEST_DIFFERENCE)
        # A row on a plateau may still answer to a long step.
        for length in (-1, 1, -6, 6):
            if (flat := self.flat(point, here, slopes)).any():
                far, steps = self._slopes(
                    point, here, length * self.space.reach(FIRST_RADIUS, units)
                )
                slopes.room[flat] = np.where(far.room * steps > 0, far.room, 0)[flat]
        # Anywhere but at the old prior, a plateau only shows that the search has strayed.
        if not point.any():
            self.mark(self.flat(point, here, slopes), Obstacle(ObstacleKind.UNREACHED))
        aims = self.aims
        return LocalModel(
            self.space,
            point,
            units,
            here,
            slopes,
            aims.hazard,
            self.wanted,
            self.hard,
            self.numbers,
        )

    def flat(self, point: np.ndarray, here: Headroom, slopes: Slopes) -> np.ndarray:
        """The unmet rows that no possible move helps."""
        helps = (slopes.room > 0) | (slopes.room < 0) & (point > self.space.limits[0] + 1e-6)
        return self.wanted & (here.room < 0) & ~helps.any(axis=1)

    def solved(self, model: LocalModel, radius: float, held: np.ndarray | None = None) -> Step:
        step = model.solve(radius, held)
        pushes = (step.prices / model.scale)[:, None] * model.room(step.point)[1]
        self.pushes = np.where(pushes.any(axis=0), pushes, self.pushes)
        return step

    def far_from_met(self, model: LocalModel) -> np.ndarray:
        """More than the small sample's error and the aim inside the tolerance could explain."""
        aims, (room, spread, _) = self.aims, model.headroom
        errors = 3 + np.sqrt(2 * np.log(np.bincount(self.numbers)))[self.numbers] / 2
        doubt = (
            errors * aims.score_error(aims.slope_draws)
            + aims.scores(np.inf)
            - aims.scores(self.draws)
        )
        return model.wanted & (room + aims.soft * doubt * spread < 0)

    def counted(self, model: LocalModel, point: np.ndarray) -> tuple[LocalModel, np.ndarray]:
        """The model at the point, with each soft row's room taken from its share of violations."""
        shares, found = (
            self._sample.shares(self.space.values(point), self.draws),
            self.headroom(point),
        )
        inside = self.aims.scores(self.draws) - ndtri(shares.clip(0.5 / self.draws, 1 - 1e-9))
        side = np.sign(inside)
        far = side * np.maximum(side * found.room, found.spread)
        room = np.where(abs(inside) < 1, inside * found.spread, far)
        model = model.moved_to(point, found)
        return model.with_room(np.where(self.aims.soft, room, found.room)), shares
