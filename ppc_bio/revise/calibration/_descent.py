"""Sequential convex programming in a trust region: measure slopes, solve, try, repeat."""

import numpy as np

from ._local import NEGLIGIBLE, LocalModel
from ._survey import FIRST_RADIUS, Survey

MOST_STEPS, MOST_LOSSES, LEAST_RADIUS = 100, 3, 1e-4


def descend(survey: Survey) -> LocalModel:
    """To the least change on the small sample, to within that sample's own error."""
    space, model = survey.space, survey.linearised(survey.point)
    radius, measured, losses = max(FIRST_RADIUS, np.sqrt(model.widths_away)), [model], 0
    longest, error = np.inf, survey.aims.score_error(survey.aims.slope_draws)
    for _ in range(MOST_STEPS):
        distance, room = space.distance(survey.point), model.headroom.room
        allowance = error * model.headroom.spread
        missed = model.shortfall(room + allowance)
        survey.show(f"{np.count_nonzero(missed)} checks unmet at a distance of {distance:.3g}")
        step = survey.solved(model, radius)
        expected = model.room(step.point)[0]
        # A trade of distance for room within the sample's error is left to the last counts.
        traded = np.clip(expected - room, -2 * allowance, 2 * allowance)
        gain = distance - step.distance + step.prices @ (traded / model.scale)
        mended = model.penalty * (missed - model.shortfall(expected + allowance)).sum()
        enough = NEGLIGIBLE * min(distance, 3) + 1e-5
        if radius < LEAST_RADIUS or (abs(gain) < max(enough, distance / 1000) and mended < enough):
            break
        found = survey.headroom(step.point)
        prices = np.bincount(survey.numbers, step.prices)
        weights = np.clip(2 * prices, 1 + np.sqrt(2 * distance), model.penalty)
        hoped, achieved = (
            distance - step.distance + weights @ (missed - model.shortfall(own + allowance))
            for own in (expected, found.room)
        )
        as_hoped = achieved >= min(hoped, 0.6 * hoped) - 1e-12
        # A step across a plateau is worth taking if it costs nothing.
        as_hoped |= (
            np.allclose(found.room, room, atol=0.01) and abs(step.distance - distance) < 1e-9
        )
        length = np.linalg.norm((step.point - survey.point) / model.reach(radius))
        growth = 2.5 if abs(achieved - hoped) <= 0.4 * hoped or radius < FIRST_RADIUS else 1
        radius *= max(1, growth * length) if as_hoped else length * (0.7 if achieved > 0 else 0.35)
        if as_hoped or achieved > 0:
            survey.point = step.point
            model = model.moved_to(survey.point, found)
        away = (abs(survey.point - measured[-1].point) / model.units / survey.differences).max()
        if away <= (1.5 if as_hoped else 0.5):
            continue
        last, left, model = measured[-1], model.gap, survey.linearised(survey.point)
        if _has_strayed(survey, model, last):
            travelled = np.linalg.norm((model.point - last.point) / last.units)
            survey.point, model = last.point, survey.linearised(last.point)
            radius = longest = min(0.3 * travelled, np.sqrt(travelled))
            continue
        measured.append(model)
        longest *= 2
        radius = min(max(radius, np.sqrt(model.widths_away) * as_hoped), longest)
        # A prior that shrinks between two checks is ever more of its own widths from both.
        losses = (losses + 1) * (left > last.gap / 2 and model.gap > 1.3 * last.gap + 1)
        if losses == MOST_LOSSES:
            break
    if survey.far_from_met(model).any():
        # The last steps of a search that fails gain next to nothing, at any distance.
        good_enough = min(map(_missing, [*measured, model])) + NEGLIGIBLE
        survey.point = next(x for x in [*measured, model] if _missing(x) <= good_enough).point
        return survey.linearised(survey.point)
    return model


def _has_strayed(survey: Survey, model: LocalModel, last: LocalModel) -> bool:
    """Whether the `last` scores flattered a step onto a plateau, or far beyond a bound."""
    levelled = (model.headroom.room < -3) & (model.steepness < last.steepness / 4) & model.wanted
    lost = levelled | survey.flat(model.point, model.headroom, model.slopes)
    return bool(lost.any()) or _missing(model) > 3 * _missing(last) + 10


def _missing(model: LocalModel) -> float:
    return float(-model.headroom.room[model.wanted].clip(max=0).sum())
