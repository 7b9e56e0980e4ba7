"""The search for the least change, which gives up the rows that it finds it cannot meet."""

import numpy as np

from ...report.calibration import ObstacleKind
from ._descent import descend
from ._local import LocalModel
from ._settling import settle
from ._survey import EXTREME, FIRST_RADIUS, GUARDED, STRESSED, Survey

MOST_ROUNDS = 8
# The edge of a support is this close to where it seemed to be, in units.
NEAR_EDGE = 0.5


def search(survey: Survey) -> None:
    """Each round but the last ends in a change of the rows that are wanted."""
    for _ in range(MOST_ROUNDS):
        model = descend(survey)
        if not (
            _review_hard_rows(survey, model)
            or _drop_conflict(survey, model)
            or settle(survey, model)
        ):
            return
    settle(survey, descend(survey))


def _review_hard_rows(survey: Survey, model: LocalModel) -> bool:
    """Whether that changed the problem."""
    if (rows := survey.wanted & (survey.stress == STRESSED)).any():
        room, was = survey.stressed([survey.point], EXTREME).room[0], survey.point
        survey.stress[rows] = EXTREME
        if (room[rows] < 0).any():
            descend(survey)
            if np.linalg.norm((survey.point - was) / model.units) > NEAR_EDGE:
                far = room / model.scale
                survey.give_up(rows & (far <= far[rows].min() / 2), ObstacleKind.UNBOUNDED)
            return True
    if survey.point.any() and (rows := survey.hard & (survey.stress == 0)).any():
        was, now = survey.stressed([0 * survey.point, survey.point], GUARDED).room[:, rows]
        survey.excused[rows] = np.minimum(was, 0)
        survey.stress[rows] = GUARDED * (now < survey.excused[rows] - 1e-6)
        return bool(survey.stress[rows].any())
    return False


def _drop_conflict(survey: Survey, model: LocalModel) -> bool:
    """Give up the row that is furthest from being met, if other rows hold it back."""
    if not (unmet := survey.far_from_met(model)).any():
        return False
    prices = model.solve(FIRST_RADIUS).prices
    directions = model.slopes.room * model.units / model.scale[:, None]
    for row in np.flatnonzero(unmet)[np.argsort((model.headroom.room / model.scale)[unmet])]:
        products = directions * directions[row]
        opposed = prices * products.clip(max=0).sum(axis=1)
        if (against := opposed < -0.05 * model.penalty * products[row].sum()).any():
            same = unmet & (survey.numbers == survey.numbers[row]) & ~against
            return survey.give_up(same, ObstacleKind.CONFLICT, np.flatnonzero(against).tolist())
    return False
