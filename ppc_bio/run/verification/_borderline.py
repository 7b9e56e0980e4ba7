"""Finding the draws that lie so near a bound that the solver's error could decide a row."""

from dataclasses import replace

import numpy as np

from ..._arrays import per_draw_any
from ...blocks import Draws, Quantity
from ...diagnostics import BoundCheck, CheckSet

# A value within this many rtol of a bound could lie on its other side.
BORDERLINE_RTOLS = 30
# A solver's error does not leave a value this near a bound by chance, so the model has put it
# there: as an initial value, a dose, a limit or a conserved total.
TIE_RTOL = 1e-10


def borderline(check_set: CheckSet, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """The draws that are near a bound, and those that would be but for values that lie on it."""
    near, tied = np.zeros((2, draws.size), bool)
    for check in (check for check in check_set.checks if check.rtol):
        quantity, test = check_set.quantity(draws, check), check.range_test
        margin = BORDERLINE_RTOLS * check.rtol
        bounds = check.bound_sizes
        narrowed = check_set.ranks(draws, check)
        if bounds.any():
            narrowed = test.ranks(quantity, *(-margin * bounds))
        if not len(at := np.flatnonzero(per_draw_any(narrowed < test.unknown_rank))):
            continue
        quantity, rows = quantity.of_draws(at), narrowed[at] < test.unknown_rank
        widened = [margin * (abs(limit) or _peak(quantity)) for limit in check.limits]
        rows &= test.ranks(quantity, *widened) >= test.unknown_rank
        if not len(close := np.flatnonzero(per_draw_any(rows))):
            continue
        tied[at[close]], rows = True, rows[close]
        if bounds.any():
            untied = _without_ties(quantity.of_draws(close), check)
            rows &= test.ranks(untied, *(-margin * bounds)) < test.unknown_rank
        near[at[close]] |= per_draw_any(rows)
    return near, tied & ~near


def _peak(quantity: Quantity) -> np.ndarray:
    """A bound of zero has no size of its own, so each draw's peak stands in."""
    sizes = np.abs(quantity.values.values.reshape(len(quantity.values), -1))
    return np.nan_to_num(np.fmax.reduce(sizes, axis=1), posinf=0)


def _without_ties(quantity: Quantity, check: BoundCheck) -> Quantity:
    """NaN for values on a bound. An interval whose extreme is on one is left with its end."""
    reach = np.minimum(TIE_RTOL * np.abs(check.limits), check.slack)
    ends = [(at - own, at + own) for at, own in zip(check.limits, reach, strict=True) if own]

    def untied(values: np.ndarray, instead: np.ndarray | float) -> np.ndarray:
        on_one = np.any([(low <= values) & (values <= high) for low, high in ends], axis=0)
        return np.where(on_one, instead, values)

    values = untied(quantity.values.values, np.nan)
    reached = quantity.extremes
    extremes = reached and (untied(reached[0], values), untied(reached[1], values))
    return replace(quantity, values=quantity.values.copy(data=values), extremes=extremes)
