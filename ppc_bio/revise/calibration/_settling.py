"""The end of a search: rounded values, corrected by counts on a large sample."""

from dataclasses import replace

import numpy as np

from ...report.calibration import Obstacle, ObstacleKind
from ._local import NEGLIGIBLE, LocalModel
from ._survey import FIRST_RADIUS, Survey

MOST_COUNTS, RADIUS = 6, 0.5
# These steps only correct, and ever more so, since their slopes are old.
FIRST_DAMPING = 2.4
# A count that falls this far short of the model, in normal scores, has the slopes measured again.
SURPRISE = 0.3
# The share of the distance that aiming inside the tolerances may add.
PRICE_OF_SAFETY = 0.12


def settle(survey: Survey, model: LocalModel) -> bool:
    """Whether a hard row turned out to be violated on that sample, which changes the problem."""
    model = replace(model, damping=FIRST_DAMPING)
    draws = _enough_draws(survey, model)
    model, survey.draws = _aimed_for(survey, model, draws), draws
    hopeless, error = survey.far_from_met(model), survey.aims.score_error(draws)
    survey.mark(hopeless, Obstacle(ObstacleKind.SHORT))
    # A row that cannot be met is held where it is.
    model = model.with_room(np.where(hopeless, 0, model.headroom.room))
    model, idle = _without_idle_moves(survey, model)
    held, best = idle | model.needless(RADIUS), (np.inf, np.inf)
    step = survey.solved(model, RADIUS, held)
    for number in range(1, MOST_COUNTS + 1):
        survey.show(f"counting {draws:,} draws of the rounded prior")
        point = _candidate(survey, model, step.point)
        expected = model.room(point)[0].clip(max=0)
        model, shares = survey.counted(model, point)
        if (model.headroom.room < expected - SURPRISE)[
            model.wanted & survey.aims.soft & ~hopeless
        ].any():
            model = survey.linearised(point).with_room(model.headroom.room)
        model = model.with_room(np.where(hopeless, 0, model.headroom.room))
        model = replace(model, damping=FIRST_DAMPING * 3**number)
        room, spread, _ = model.headroom
        missed = np.sum(model.shortfall(room + error * spread) ** 2)
        distance = survey.space.distance(point)
        if (missed, distance) < best:
            survey.point, best, violated = point, (missed, distance), survey.hard & (shares > 0)
        # What was needless on the small sample may be needed after all.
        step = survey.solved(model, RADIUS, held)
        if step.cost > step.distance + NEGLIGIBLE:
            step = survey.solved(model, RADIUS, held := model.needless(RADIUS))
        noise = step.prices @ (error * spread / model.scale)
        if not missed and distance - step.distance <= 3 * NEGLIGIBLE * distance + noise:
            break
    violated[list(survey.obstacles)] = False
    return survey.give_up(violated & survey.began_violated, ObstacleKind.UNBOUNDED)


def _without_idle_moves(survey: Survey, model: LocalModel) -> tuple[LocalModel, np.ndarray]:
    """Also the coordinates that it put back.

    A value can scale a hard row's margin, and so have a slope, without ever changing its sign.
    """
    idle, hard = np.zeros(survey.space.size, bool), survey.wanted & survey.began_violated
    for at in np.flatnonzero(model.point * hard.any()):
        point = model.point * (np.arange(len(idle)) != at)
        expected, soft = model.room(point)[0], model.wanted & survey.aims.soft
        nearer = survey.space.distance(point) < survey.space.distance(model.point)
        if nearer and (expected >= model.headroom.room.clip(max=0))[soft].all():
            found = survey.headroom(point)
            idle[at] = (found.room[survey.wanted & survey.hard] >= 0).all()
            if idle[at]:
                model = model.moved_to(
                    point, found._replace(room=np.where(soft, expected, found.room))
                )
    return model, idle


def _aimed_for(survey: Survey, model: LocalModel, draws: float) -> LocalModel:
    shift = survey.aims.soft * (survey.aims.scores(draws) - survey.aims.scores(survey.draws))
    return model.with_room(model.headroom.room + shift * model.headroom.spread)


def _enough_draws(survey: Survey, model: LocalModel) -> int:
    """The fewest at which aiming inside the tolerances costs little."""
    sizes = survey.aims.count_draws
    if survey.far_from_met(model).any():
        return sizes[0]
    step = _aimed_for(survey, model, np.inf).solve(FIRST_RADIUS)
    if step.cost > step.distance + NEGLIGIBLE:
        return sizes[-1]
    allowed = PRICE_OF_SAFETY * step.distance + 1e-3
    for draws in sizes[:-1]:
        inward = survey.aims.soft * (survey.aims.scores(np.inf) - survey.aims.scores(draws))
        # The prices give a lower bound, which spares most of the solving.
        if step.prices @ (inward * model.headroom.spread / model.scale) > allowed:
            continue
        if _aimed_for(survey, model, draws).solve(FIRST_RADIUS).cost <= step.cost + 1.2 * allowed:
            return draws
    return sizes[-1]


def _candidate(survey: Survey, model: LocalModel, goal: np.ndarray) -> np.ndarray:
    """The goal rounded, or a point nearer to the model's own that breaks no more hard rows."""
    play = model.play(goal, survey.aims.score_error(survey.draws))
    guarded = survey.wanted & survey.hard & (model.headroom.room >= 0)
    for share in 0.25 ** np.arange(6):
        point = survey.space.rounded(
            survey.space.possible(
                model.point, goal + (1 - share) * (model.point - goal) * (goal != 0)
            ),
            share * play,
        )
        if not guarded.any() or (survey.headroom(point).room[guarded] >= 0).all():
            break
    return point
