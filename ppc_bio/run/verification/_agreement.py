"""Whether two solves of the same draws agree, to the accuracy that the checks need."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..._arrays import per_draw_any
from ..._contract import allowed_difference, split_summary
from ...blocks import Draws, OdeBlock, Quantity
from ...diagnostics import BoundCheck, CheckSet

# The variables that follow from a solve, each with those of its results that it is made from.
type Dependents = Mapping[str, set[str]]

# A few draws stand for thousands, in some of which the error is larger or the bound nearer.
ERROR_GROWTH = 100
# A rate is a difference of larger terms, so it has fewer good digits than the states.
RATE_LENIENCE = 10
# A trajectory this far below the largest of its block may be nothing but the error in the others.
MAYBE_ZERO = 1e-4
# This far below, 0.1% of it is lost in their last digit.
ROUND_OFF = 2e-13
COMPARED_AS_THE_PATH = ("min", "max", "final", "before", "half_life")


@dataclass(frozen=True)
class Agreement:
    """Each method gives the draws that differ. A value that either solve lacks differs in none."""

    check_set: CheckSet
    ours: Draws
    theirs: Draws
    block: OdeBlock
    dependents: Dependents

    def paths_differ(self) -> np.ndarray:
        """The states and outputs that a check depends on differ by a share of their peaks."""
        catalogue, peaks = self.check_set.catalogue, self._peaks
        differs = np.zeros(self.ours.size, bool)
        for check in self.check_set.checks:
            read = {catalogue.variable_behind(name) for name in check.reads}
            sources = set().union(*(self.dependents.get(name, ()) for name in read))
            # What is made from the solve in some other way may hold any of its trajectories.
            for name in sources if sources <= peaks.keys() else peaks:
                least = _least_size(check, peaks, is_read=name in read)
                gap = _gap(self.ours.dense(name), self.theirs.dense(name))
                differs |= per_draw_any(gap > self._allowed * np.maximum(peaks[name].T, least).T)
        return differs

    def checks_differ(self) -> np.ndarray:
        """What a check reads from the block differs noticeably, or enough to reach a bound."""
        catalogue, peaks = self.check_set.catalogue, self._peaks
        differs = np.zeros(self.ours.size, bool)
        for check in self.check_set.checks:
            behind = {name: catalogue.variable_behind(name) for name in check.reads}
            if any(variable in self.dependents for variable in behind.values()):
                differs |= self._error_reaches_a_bound(check)
            for name, path in behind.items():
                if path not in peaks:
                    continue
                exposure = catalogue.exposures.find(name)
                read: Callable[[Draws], Quantity] = partial(catalogue.quantity, name=name)
                if exposure and exposure.suffix == "half_life":
                    # A review corrects single values, which leaves them no slope to compare.
                    read = replace(exposure, suffix="final").quantity
                ours, theirs = read(self.ours), read(self.theirs)
                size = np.maximum(_peak(ours), _least_size(check, peaks, is_read=True))
                if check.function is None and not exposure:
                    # This includes the ends of a window that lie between outputs.
                    ours, theirs = (
                        self.check_set.quantity(d, check) for d in (self.ours, self.theirs)
                    )
                if name == path or split_summary(name)[1] in COMPARED_AS_THE_PATH:
                    size = np.maximum(size, peaks[path].reshape(len(size), -1).max(axis=1))
                if name == f"{path}.rate":
                    size = RATE_LENIENCE * size
                for own, other in zip(_arrays(ours), _arrays(theirs), strict=True):
                    gaps = _gap(own, other).reshape(len(size), -1)
                    differs |= gaps.max(axis=1) > self._allowed * size
        return differs

    @property
    def _allowed(self) -> float:
        return allowed_difference(self.block.rtol)

    @cached_property
    def _peaks(self) -> dict[str, np.ndarray]:
        """The size of each of the block's trajectories, shaped to broadcast against it."""
        peaks = {}
        for name, path in self.check_set.catalogue.trajectories.items():
            if path.block is self.block and path.channel is not None:
                sizes = np.abs(list(_arrays(path.quantity(self.ours))))
                sizes = np.nan_to_num(sizes, posinf=0).max(axis=0)
                peaks[name] = sizes.max(axis=path.time_axis, keepdims=True)
        return peaks

    def _error_reaches_a_bound(self, check: BoundCheck) -> np.ndarray:
        """However small against the peak, an error counts if a multiple of it decides a row."""
        ours, theirs = (self.check_set.quantity(d, check) for d in (self.ours, self.theirs))
        pairs = list(zip(_arrays(ours), _arrays(theirs), strict=True))
        outcomes = []
        for direction in (-1, 0, 1):
            values, *extremes = (_moved(*pair, self._allowed, direction) for pair in pairs)
            moved = replace(ours, values=ours.values.copy(data=values))
            if extremes:
                moved = replace(moved, extremes=(extremes[0], extremes[1]))
            outcomes.append(check.range_test.ranks(moved) < check.unknown_rank)
        return per_draw_any(np.any(outcomes, axis=0) != np.all(outcomes, axis=0))


def _least_size(check: BoundCheck, peaks: dict[str, np.ndarray], is_read: bool) -> np.ndarray:
    """A trajectory that is zero but for round-off has no peak of its own to compare against.

    Only the bounds of a check on the trajectory itself can show that small amounts do not matter.
    """
    largest = np.max([peak.reshape(len(peak), -1).max(axis=1) for peak in peaks.values()], axis=0)
    if check.function is not None or not is_read:
        return ROUND_OFF * largest
    bounds = np.abs(check.limits)
    return np.minimum(MAYBE_ZERO * largest, bounds[bounds > 0].min(initial=np.inf))


def _arrays(quantity: Quantity) -> Iterator[np.ndarray]:
    for array in (quantity.values.values, *(quantity.extremes or ())):
        yield array.astype(float)


def _peak(quantity: Quantity) -> np.ndarray:
    sizes = np.nan_to_num(np.abs(list(_arrays(quantity))), posinf=0)
    return sizes.max(axis=0).reshape(len(quantity.values), -1).max(axis=1)


def _gap(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        gap = np.abs(ours - theirs)
    return np.where(np.isnan(gap), 0, gap)


def _moved(ours: np.ndarray, theirs: np.ndarray, allowed: float, direction: int) -> np.ndarray:
    """Our values, moved up or down by a multiple of their error where that is noticeable."""
    if not direction:
        return ours
    ours, theirs, gap = direction * ours, direction * theirs, _gap(ours, theirs)
    with np.errstate(invalid="ignore", over="ignore"):
        noticeable = gap > allowed * np.minimum(np.abs(ours), np.abs(theirs))
        highest = np.maximum(ours, theirs)
        # The error in a vanishing amount says nothing against the sign that both solves give it.
        moved = np.fmin(
            ours + ERROR_GROWTH * gap, np.where(highest <= 0, highest / ERROR_GROWTH, np.inf)
        )
    return direction * np.where(noticeable, moved, ours)
