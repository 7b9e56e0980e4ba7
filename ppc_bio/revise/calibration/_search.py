"""The search for the least change, which gives up the rows that it finds it cannot meet."""

from dataclasses import replace

import numpy as np

from ...report.calibration import ObstacleKind
from ._descent import descend
from ._local import LocalModel
from ._settling import settle
from ._survey import EXTREME, GUARDED, STRESSED, Survey

MOST_ROUNDS = 8
# The edge of a support is this close to where it seemed to be, in units.
NEAR_EDGE = 0.5


def search(survey: Survey) -> None:
    """Each round but the last ends in a change of the rows that are wanted."""
    for _ in range(MOST_ROUNDS):
        model = descend(survey)
        if not (
            _review_hard_rows(survey, model) or _drop_worst(survey, model) or settle(survey, model)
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


def _drop_worst(survey: Survey, model: LocalModel) -> bool:
    """Try the check that is furthest from being met by itself, to see what holds it back.

    It says whether the search must go on.
    """
    unmet = survey.far_from_met(model)
    own = survey.numbers == survey.numbers[np.argmin(np.where(unmet, model.headroom.room, np.inf))]
    if not unmet.any() or not (others := model.wanted & ~own).any():
        return False
    pushes, origin = survey.pushes, 0 * model.point
    try:
        survey.point, survey.set_aside = origin, others
        alone = descend(survey)
    finally:
        survey.point, survey.set_aside, survey.pushes = model.point, np.zeros_like(own), pushes
    if survey.far_from_met(alone).any():
        # It keeps the best that was found for it, unless that costs other checks their pass.
        survey.headroom(model.point, new_gauge=True)
        return survey.give_up(unmet & own & (unmet & others).any(), ObstacleKind.SHORT)
    there = replace(alone, wanted=others, headroom=survey.headroom(alone.point, new_gauge=True))
    if not (broken := survey.far_from_met(there)).any():
        survey.point = alone.point
        return True
    at_first = survey.headroom(origin, new_gauge=True).room
    worse = broken & (there.headroom.room < at_first - 0.1)
    sides = [own & model.wanted, worse if worse.any() else broken]
    # The side that began further from being met goes, which leaves the smaller change.
    dropped, against = sorted(sides, key=lambda rows: at_first[rows].min())
    return survey.give_up(dropped, ObstacleKind.CONFLICT, np.flatnonzero(against).tolist())
