"""The least change that meets a local model of the checks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from ._headroom import Headroom
from ._space import Space

# What missing a check costs, against the slope of the distance. A row that can be met will be.
PENALTY = 50
# A row with no Monte Carlo error is aimed this far inside, so that it is not approached forever.
OVERSHOOT = 0.01
# The checks curve in ways that were not measured. This curvature, for a unit of the distance's
# slope, stands in for that, and keeps a step from following the noise in a slope.
DAMPING = 0.3
# A step leaves a range this share of its width, so that one bound pushes the other along.
NARROWEST = 0.3
# Each coordinate that need not move saves this share of the distance, or less.
NEGLIGIBLE = 0.01


class Slopes(NamedTuple):
    """Of each row's room and lean, over (row, coordinate)."""

    room: np.ndarray
    lean: np.ndarray


class Step(NamedTuple):
    """`cost` is the `distance` and the penalty. `prices` are the rows' Lagrange multipliers."""

    point: np.ndarray
    distance: float
    cost: float
    prices: np.ndarray


def bend(headroom: Headroom, hazard: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, ...]:
    """The room that a range loses as its lean shifts, beyond first order, and the slope of that.

    Both tails draw on one tolerance. Each is taken to fall exponentially, at the `hazard` of a
    normal, so the room is a soft minimum of the two sides' own.
    """
    width = np.maximum(headroom.spread / hazard, 1e-12)
    before, after = -headroom.lean / width, -(headroom.lean + shift) / width
    lost = width * (np.logaddexp(0, before) - np.logaddexp(0, after)) - expit(before) * shift
    return lost, expit(after) - expit(before)


@dataclass(frozen=True)
class LocalModel:
    """The `wanted` rows near a `point`. `numbers` says which check each row belongs to."""

    space: Space
    point: np.ndarray
    units: np.ndarray
    headroom: Headroom
    slopes: Slopes
    hazard: np.ndarray
    wanted: np.ndarray
    hard: np.ndarray
    numbers: np.ndarray
    damping: float = DAMPING

    @cached_property
    def steepness(self) -> np.ndarray:
        return np.linalg.norm(self.slopes.room * self.units, axis=1)

    @cached_property
    def scale(self) -> np.ndarray:
        """Each row's room for a unit of distance. It keeps a row that barely moves from ruling."""
        return np.fmax(self.steepness, 0.1 * self.headroom.spread).clip(min=1e-9)

    @cached_property
    def pad(self) -> np.ndarray:
        room, pad = self.headroom.room, OVERSHOOT * self.steepness
        sharp = self.hard | (self.headroom.spread == 0)
        return sharp * np.where(room < 0, pad, np.minimum(room, pad))

    @cached_property
    def incline(self) -> float:
        """What a unit step adds to the distance here."""
        return 1 + float(np.linalg.norm(self.space.sloping_distance(self.point, self.units)[1]))

    @property
    def penalty(self) -> float:
        return PENALTY * (self.incline + self.gap)

    def room(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With its gradient."""
        step, slopes = point - self.point, self.slopes
        lost, slope = bend(self.headroom, self.hazard, slopes.lean @ step)
        room = self.headroom.room + slopes.room @ step + lost
        return room, slopes.room + slope[:, None] * slopes.lean

    def moved_to(self, point: np.ndarray, headroom: Headroom) -> "LocalModel":
        """With the same slopes for each side, of which the other may now be the nearer."""
        turn = bend(self.headroom, self.hazard, headroom.lean - self.headroom.lean)[1]
        slopes = self.slopes._replace(room=self.slopes.room + turn[:, None] * self.slopes.lean)
        return replace(self, point=point, headroom=headroom, slopes=slopes)

    def with_room(self, room: np.ndarray) -> "LocalModel":
        return replace(self, headroom=self.headroom._replace(room=room))

    def play(self, point: np.ndarray, error: np.ndarray) -> np.ndarray:
        """How far each coordinate can be rounded, where the rows' scores have this `error`."""
        room, slopes = self.room(point)
        spare = np.maximum(0.7 * room + 0.6 * error * self.headroom.spread, -0.1 * room)
        steep = np.abs(slopes[self.wanted]) + np.abs(self.slopes.lean[self.wanted]) / 8
        steep *= np.sqrt(np.count_nonzero(steep * point, axis=1, keepdims=True))
        tightest = (steep / spare[self.wanted, None].clip(min=1e-300)).max(axis=0, initial=1e-300)
        return np.minimum(
            1 / tightest, 0.01 * self.units + 0.05 * np.minimum(np.abs(point), 2 * self.units)
        )

    def shortfall(self, room: np.ndarray) -> np.ndarray:
        """For each check, the distance by which its worst wanted row is missed."""
        worst = np.zeros(self.numbers[-1] + 1)
        np.maximum.at(worst, self.numbers, np.where(self.wanted, -room / self.scale, 0))
        return worst

    def reach(self, radius: float) -> np.ndarray:
        return self.space.reach(radius, self.units)

    @cached_property
    def gap(self) -> float:
        """The largest shortfall."""
        return float(self.shortfall(self.headroom.room).max())

    @property
    def widths_away(self) -> float:
        """The same, but without the long way that a row on a plateau seems to have."""
        room, spread, _ = self.headroom
        return float(self.shortfall(room * self.scale / np.maximum(self.scale, spread)).max())

    def solve(self, radius: float, held: np.ndarray | None = None) -> Step:
        """Within the `radius`, with the `held` coordinates at their old values."""
        space, size, scale, reach = self.space, self.space.size, self.scale, self.reach(radius)
        low, high = np.clip([self.point - reach, self.point + reach], *space.limits)
        if held is not None:
            low[held] = high[held] = 0
        start = self.point.clip(low, high)
        furthest = np.maximum(high - self.point, self.point - low)
        movement = (np.abs(self.slopes.room) + np.abs(self.slopes.lean)) @ furthest
        rows = np.flatnonzero(self.wanted & (self.headroom.room - self.pad < movement))
        checks, owners = np.unique(self.numbers[rows], return_inverse=True)
        # Each check has an elastic variable, so that there is always a solution.
        elastic, units = np.eye(len(checks))[owners], self.units
        tilt = np.append(units / reach * (low < high), np.zeros(len(checks)))
        origin = np.append(start / units, np.zeros(len(checks)))

        damping = min(self.damping, PENALTY) * (self.incline - 1) / (1 + self.gap / 3) ** 2
        unit_cost = self.penalty / PENALTY

        def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
            distance, slope = space.sloping_distance(x[:size] * units, units)
            away = (x - origin)[:size] * (low < high)
            distance, slope = distance + damping * away @ away / 2, slope + damping * away
            # The square shares a shortfall out, where the aims of several checks overlap.
            short, weight = x[size:], 1 / (self.gap + 0.05)
            slopes = np.append(slope / unit_cost, PENALTY * (1 + weight * short))
            return distance / unit_cost + PENALTY * short @ (1 + weight * short / 2), slopes

        def surplus(x: np.ndarray) -> np.ndarray:
            met = ((self.room(x[:size] * units)[0] - self.pad) / scale)[rows] + elastic @ x[size:]
            return np.append(met, 1 - np.sum((tilt * (x - origin)) ** 2))

        def surplus_slopes(x: np.ndarray) -> np.ndarray:
            slopes = self.room(x[:size] * units)[1] * units / scale[:, None]
            return np.vstack([np.hstack([slopes[rows], elastic]), -2 * tilt**2 * (x - origin)])

        def missed(point: np.ndarray) -> np.ndarray:
            return self.shortfall(self.room(point)[0] - self.pad)[checks]

        def spare_width(x: np.ndarray) -> np.ndarray:
            return (space.gaps(x[:size] * units) - NARROWEST * gaps) / np.where(gaps, gaps, 1)

        constraints = [{"type": "ineq", "fun": surplus, "jac": surplus_slopes}]
        if len(gaps := space.gaps(self.point)):
            constraints.append({"type": "ineq", "fun": spare_width})
        result = minimize(
            cost,
            np.append(start / units, missed(start)),
            jac=True,
            method="SLSQP",
            bounds=[*zip(low / units, high / units, strict=True), *[(0, None)] * len(checks)],
            constraints=constraints,
            options={"maxiter": 200, "ftol": 1e-6},
        )
        point = space.possible(self.point, (result.x[:size] * units).clip(low, high))
        prices = np.zeros(len(scale))
        # SciPy gives no multipliers where nothing can move.
        prices[rows] = unit_cost * np.clip(
            result.get("multipliers", 0 * rows)[: len(rows)], 0, PENALTY
        )
        distance = space.distance(point)
        return Step(point, distance, distance + self.penalty * missed(point).sum(), prices)

    def needless(self, radius: float) -> np.ndarray:
        """The coordinates that can return to their old values at next to no cost."""
        best, held = self.solve(radius), np.zeros(self.space.size, bool)
        shares = best.distance - self.space.distances(best.point * (1 - np.eye(len(held))))
        step, allowance = best, NEGLIGIBLE * min(best.distance, 3) + 1e-6
        for at in np.argsort(shares):
            if shares[at] < 2 * allowance:
                held[at] = True
                if abs(step.point[at]) > 1e-9:
                    without = self.solve(radius, held)
                    held[at] = without.cost <= min(step.cost + allowance, best.cost + 4 * allowance)
                    step = without if held[at] else step
        return held
