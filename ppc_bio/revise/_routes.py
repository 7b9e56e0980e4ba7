"""The ways to violate the checks, each with a score for chains of its own to follow.

Chains follow whatever is nearest to a bound. So they would never find the other bound, nor an
element that lies further off but varies more, and so crosses more often.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..blocks import Draws
from ._margin_map import MarginMap
from .splitting._event import NUMBERS_KEPT

# Groups for one bound, and for all the bounds together.
MOST_GROUPS, MOST_ROUTES = 8, 24
_FEWEST_PILOT_DRAWS, _MOST_PILOT_DRAWS = 50, 4000
# An element's reach is how far its nearest draws, in these shares, lie from its median.
_NEAREST_SHARES = (0.25, 0.02)
_SIMILAR_REACH = 1.5


class _Groups(NamedTuple):
    """The elements in each group. An element guides chains only at margins below its `ceiling`."""

    members: list[np.ndarray]
    ceiling: np.ndarray


class _Side(NamedTuple):
    """A `field` of the margins in any of the `rows` of check `number`, whole or in `groups`."""

    number: int
    field: str
    rows: list[int]
    label: str
    groups: _Groups | None = None


@dataclass(frozen=True)
class Routes:
    """A draw violates the checks exactly when one of its `scores` is negative."""

    margin_map: MarginMap
    sides: list[_Side]

    @classmethod
    def of(cls, margin_map: MarginMap, rng: np.random.Generator) -> Self:
        sides = list(_sides(margin_map))
        most = min(max(MOST_ROUTES // len(sides), 2), MOST_GROUPS)
        return cls(margin_map, [_with_groups(margin_map, side, most, rng) for side in sides])

    @property
    def labels(self) -> list[str]:
        """One for each column of the scores."""
        counts = (len(side.groups.members) if side.groups else 1 for side in self.sides)
        return [side.label for side, n in zip(self.sides, counts, strict=True) for _ in range(n)]

    def scores(self, draws: Draws) -> np.ndarray:
        margins, columns = self.margin_map.margins(draws), []
        for side in self.sides:
            rows = getattr(margins, side.field)[:, side.rows]
            known = np.fmin.reduce(rows, axis=1)
            # A violation in one row stands, whatever is unknown in another.
            whole = np.where(known < 0, known, rows.min(axis=1))
            if side.groups is None:
                columns.append(whole)
                continue
            each = _element_margins(self.margin_map, side, draws)
            each = np.where(each < side.groups.ceiling, each, np.inf)
            unknown = np.isnan(whole)
            columns += [np.where(unknown, np.nan, each[:, at].min(1)) for at in side.groups.members]
        # The engine keeps minus infinity for rows that no score leads to.
        return np.column_stack(columns).clip(min=np.finfo(float).min)


def _sides(margin_map: MarginMap) -> Iterator[_Side]:
    requirements = margin_map.requirements
    for number, check in {each.number: each.check for each in requirements}.items():
        rows = [row for row, each in enumerate(requirements) if each.number == number]
        limits = zip(("lower", "upper"), check.limits, strict=True)
        ends = [end for end, limit in limits if math.isfinite(limit)]
        # An allowance ties a row's elements together, so there only the rows can be told apart.
        apart = check.allow and len(requirements) <= MOST_GROUPS
        pieces = [([row], requirements[row].label) for row in rows] if apart else []
        for own, label in pieces or [(rows, check.label or check.formula)]:
            for end in ends:
                yield _Side(number, end, own, f"the {end} bound of " * (len(ends) > 1) + label)
            # Elements beyond either bound use up one allowance, so the two can violate together.
            if not ends or (check.allow and len(ends) > 1):
                yield _Side(number, "overall", own, label)


def _element_margins(margin_map: MarginMap, side: _Side, draws: Draws) -> np.ndarray:
    check_set = margin_map.prepared.check_set
    check = check_set.checks[side.number]
    quantity = check_set.quantity(draws, check)
    return check.range_test.element_margins(quantity, side.field == "lower", *check.slack)


def _with_groups(margin_map: MarginMap, side: _Side, most: int, rng: np.random.Generator) -> _Side:
    if margin_map.requirements[side.rows[0]].check.allow or side.field == "overall":
        return side
    prior = margin_map.prior

    def drawn(size: int) -> np.ndarray:
        draws, _ = margin_map.draws(rng.standard_normal((size, prior.dimension)))
        return _element_margins(margin_map, side, draws)

    if (elements := drawn(1).size) == 1:
        return side
    size = min(max(NUMBERS_KEPT // (4 * elements), _FEWEST_PILOT_DRAWS), _MOST_PILOT_DRAWS)
    step = prior.map_batch_size
    pilot = np.concatenate([drawn(min(step, size - start)) for start in range(0, size, step)])
    return side._replace(groups=_grouped(pilot, most))


@np.errstate(invalid="ignore", divide="ignore", over="ignore")
def _grouped(margins: np.ndarray, most: int) -> _Groups | None:
    """The nearest element with those like it, and so on with the rest. None if all are alike."""
    known = ~np.isnan(margins).all(axis=1)
    if not known.any():
        return None
    ordered = np.sort(np.fmin(margins[known], np.inf), axis=0)
    median = ordered[len(ordered) // 2]
    nearest = [ordered[: math.ceil(share * len(ordered))] for share in _NEAREST_SHARES]
    reach = np.log([(median - each).mean(axis=0) for each in nearest])
    # One that never comes nearer than usual, like a fixed initial value, would only stall chains.
    flat = ~(ordered[0] < median)
    left, members = np.flatnonzero(~flat), list[np.ndarray]()
    while len(left) and len(members) < most - 1:
        leader = left[np.argmin(nearest[-1][-1, left])]
        apart = (np.abs(reach[:, left] - reach[:, [leader]]) > math.log(_SIMILAR_REACH)).any(axis=0)
        apart |= np.log(np.abs(median[left] - median[leader])) > reach[-1, leader]
        members.append(left[~apart])
        left = left[apart]
    members += [left] * bool(len(left))
    if flat.all() or (len(members) == 1 and not flat.any()):
        return None
    members[0] = np.concatenate([members[0], np.flatnonzero(flat)])
    return _Groups(members, np.where(flat, median.clip(min=0), np.inf))
