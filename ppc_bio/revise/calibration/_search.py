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
        model = _approach(survey)
        if not (
            _review_hard_rows(survey, model) or _drop_worst(survey, model) or settle(survey, model)
        ):
            return
    settle(survey, _approach(survey))


def _approach(survey: Survey) -> LocalModel:
    """From afar a quantile is a better guide than the worst draw, so hard rows start as soft."""
    if not survey.point.any() and (survey.wanted & survey.began_violated).any():
        # Only at the old prior does it show which of them no freed value reaches.
        survey.linearised(survey.point)
        soft = survey.softened()
        if not soft.far_from_met(descend(soft)).any():
            survey.point, survey.pushes = soft.point, soft.pushes
    return descend(survey)


def _review_hard_rows(survey: Survey, model: LocalModel) -> bool:
    """Whether that changed the problem."""
    if (rows := survey.wanted & (survey.stress == STRESSED) & ~survey.far_from_met(model)).any():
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
    """Try the rows that are furthest from being met by themselves, to see what holds them back.

    It says whether the search must go on.
    """
    unmet, slopes = survey.far_from_met(model), model.slopes.room * model.units
    worst = np.argmin(np.where(unmet, model.headroom.room, np.inf))
    own = model.wanted & (survey.numbers == survey.numbers[worst]) & (slopes @ slopes[worst] >= 0)
    if not unmet.any() or not (others := model.wanted & ~own).any():
        return False
    if (alone := _alone(survey, own)) is None:
        # It keeps the best that was found for it, unless other rows have something to lose.
        survey.headroom(model.point, new_gauge=True)
        contested = (others & (unmet | survey.aims.at_stake)).any()
        return survey.give_up(unmet & own & contested, ObstacleKind.SHORT)
    there = replace(alone, wanted=others, headroom=survey.headroom(alone.point, new_gauge=True))
    if not (broken := survey.far_from_met(there)).any():
        survey.point = alone.point
        return True
    at_first = survey.headroom(0 * model.point, new_gauge=True).room
    worse = broken & (there.headroom.room < at_first - 0.1)
    sides = [own, worse if worse.any() else broken]
    rival = sides[1] & (survey.numbers == survey.numbers[sides[1]][np.argmin(at_first[sides[1]])])
    if at_first[rival].min() < 0 and _alone(survey, rival) is None:
        return survey.give_up(rival, ObstacleKind.SHORT)
    # The side that began further from being met goes, which leaves the smaller change.
    dropped, against = sorted(sides, key=lambda rows: at_first[rows].min())
    # A third row may be what keeps the other side from giving way.
    against = against | broken & ~dropped & slopes[:, slopes[against].any(axis=0)].any(axis=1)
    return survey.give_up(dropped, ObstacleKind.CONFLICT, np.flatnonzero(against).tolist())


def _alone(survey: Survey, rows: np.ndarray) -> LocalModel | None:
    """Where those rows are met without the others, if anywhere."""
    point, pushes = survey.point, survey.pushes
    try:
        survey.point, survey.set_aside = 0 * point, ~rows
        model = _approach(survey)
    finally:
        survey.point, survey.set_aside, survey.pushes = point, np.zeros_like(rows), pushes
    return None if survey.far_from_met(model).any() else model
