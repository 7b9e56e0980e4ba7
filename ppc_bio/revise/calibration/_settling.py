"""The end of a search: rounded values, corrected by counts on a large sample."""

from dataclasses import replace

import numpy as np

from ...report.calibration import Obstacle, ObstacleKind
from ._local import NEGLIGIBLE, LocalModel
from ._survey import FIRST_RADIUS, GUARDED, LEAST_RADIUS, Survey

MOST_COUNTS = 5
# The share of the distance that aiming inside the tolerances may add.
PRICE_OF_SAFETY = 0.12


def settle(survey: Survey, model: LocalModel) -> bool:
    """Whether a hard row turned out to be violated on that sample, which changes the problem."""
    # The slopes are not measured again, so these steps only correct.
    model = replace(model, damping=8 * model.damping)
    draws = _enough_draws(survey, model)
    model, survey.draws = _aimed_for(survey, model, draws), draws
    hopeless, error = survey.far_from_met(model), survey.aims.score_error(draws)
    survey.obstacles |= dict.fromkeys(
        np.flatnonzero(hopeless).tolist(), Obstacle(ObstacleKind.SHORT)
    )
    radius = LEAST_RADIUS if hopeless.any() else 0.5
    held, best = model.needless(radius), (np.inf, np.inf)
    step = survey.solved(model, radius, held)
    for _ in range(MOST_COUNTS):
        survey.show(f"counting {draws:,} draws of the rounded prior")
        point = _candidate(survey, model, step.point)
        model, shares = survey.counted(model, point)
        room, spread, _ = model.headroom
        missed = np.sum(model.shortfall(np.where(hopeless, 0, room + error * spread)) ** 2)
        distance = survey.space.distance(point)[0]
        if (missed, distance) < best:
            survey.point, best, violated = point, (missed, distance), survey.hard & (shares > 0)
        # What was needless on the small sample may be needed after all.
        step = survey.solved(model, radius, held)
        if step.cost > step.distance + NEGLIGIBLE and not hopeless.any():
            step = survey.solved(model, radius, held := model.needless(radius))
        noise = step.prices @ (error * spread / model.scale)
        if not missed and distance - step.distance <= 3 * NEGLIGIBLE * distance + noise:
            break
    violated[list(survey.obstacles)] = False
    return survey.give_up(violated & (survey.stress > GUARDED), ObstacleKind.UNBOUNDED)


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
            goal + (1 - share) * (model.point - goal) * (goal != 0), share * play
        )
        if not guarded.any() or (survey.headroom(point).room[guarded] >= 0).all():
            break
    return point
