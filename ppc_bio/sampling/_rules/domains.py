"""The values that a distribution's parameters may take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._call import FailureKind, OpCall, Reason

_TINY, _HUGE = np.float64(5e-324), np.finfo(float).max
# Just short of what 64 bits hold.
LARGEST_WHOLE = 9.2e18


class Domain(NamedTuple):
    """A closed interval, and a value within it to stand in for those outside.

    Values within `slack` of it are put down to rounding, and moved onto it. So are those
    next to a whole number, where it must be `whole`.
    """

    low: float
    high: float
    text: str
    stand_in: float = 1
    slack: float = 0
    whole: bool = False


REAL = Domain(-np.inf, np.inf, "a number")
FINITE = Domain(-_HUGE, _HUGE, "finite")
POSITIVE = Domain(_TINY, _HUGE, "positive and finite")
# Parameters that are added up must leave room for their sum.
CONCENTRATION = Domain(_TINY, 1e300, "positive and at most 1e300")
WHOLE = Domain(-LARGEST_WHOLE, LARGEST_WHOLE, "a whole number within 64 bits", whole=True)
COUNT = WHOLE._replace(low=0, text="a whole number from 0 to 9.2e18")
# Zero is allowed: proportional noise on a concentration of zero is simply zero.
SCALE = Domain(0, _HUGE, "finite and not negative")
NOT_NEGATIVE = Domain(0, np.inf, "at least 0")
PROBABILITY = Domain(0, 1, "between 0 and 1", slack=1e-12)
WEIGHT = SCALE._replace(slack=1e-12)
FRACTION = Domain(_TINY, np.nextafter(1, 0), "strictly between 0 and 1", 0.5)


class Relation(NamedTuple):
    """A condition that involves several parameters, or several elements of one."""

    holds: Callable[..., np.ndarray]
    text: str


@dataclass(frozen=True)
class ParameterDomains:
    """A domain for each parameter, by the name that users know it by."""

    domains: dict[str, Domain]
    relation: Relation | None = None

    def rounded(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        results = []
        for (low, high, *_, slack, whole), x in zip(self.domains.values(), values, strict=True):
            if whole and x.dtype.kind == "f":
                x = np.where(np.isclose(x, x.round(), rtol=1e-12, atol=1e-12), x.round(), x)
            if slack and x.size and not (low <= x.min() and x.max() <= high):
                nearest = x.clip(low, high)
                x = np.where(abs(x - nearest) <= slack, nearest, x)
            results.append(x)
        return results

    def invalid(self, values: Sequence[np.ndarray], core_ndims: Sequence[int], call: OpCall) -> Any:
        """Where any parameter is invalid, over the axes outside their cores. Notes the reasons."""
        found: Any = np.False_
        for (name, domain), x, ndim in zip(self.domains.items(), values, core_ndims, strict=False):
            fractional = x % 1 > 0 if domain.whole and x.dtype.kind == "f" else np.False_
            if x.size == 0 or (
                domain.low <= x.min() and x.max() <= domain.high and not fractional.any()
            ):
                continue
            outside, missing = (x < domain.low) | (x > domain.high) | fractional, np.isnan(x)
            call.fail(outside, Reason(f"invalid parameter: {name} must be {domain.text}"))
            call.fail(missing, Reason(f"invalid parameter: {name} is NaN", FailureKind.INHERITED))
            found = found | (outside | missing).any(axis=tuple(range(-ndim, 0)))
        if self.relation is not None:
            broken = ~self.relation.holds(*values) & ~found
            call.fail(broken, Reason(f"invalid parameter: {self.relation.text}"))
            found = found | broken
        return found

    def patched(
        self, values: Sequence[np.ndarray], core_ndims: Sequence[int], invalid: np.ndarray
    ) -> list[np.ndarray]:
        """The parameters with valid stand-ins wherever `invalid` is true."""
        return [
            np.where(invalid.reshape(invalid.shape + (1,) * ndim), domain.stand_in, x)
            for domain, x, ndim in zip(self.domains.values(), values, core_ndims, strict=True)
        ]


def parameters(relation: Relation | None = None, **domains: Domain) -> ParameterDomains:
    return ParameterDomains(domains, relation)


def _in_order(*values: np.ndarray) -> np.ndarray:
    return values[-2] <= values[-1]


# Programs hold this one, and a lambda could not be pickled with them.
BOUNDS_IN_ORDER = Relation(_in_order, "lower must not exceed upper")
