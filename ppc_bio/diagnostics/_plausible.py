"""A plausible range for one quantity."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import xarray as xr

from .._messages import first_few


@dataclass(frozen=True)
class Plausible:
    """The range in which a quantity is believable, and how often it may leave it.

    A draw violates the range when any element lies outside it; for a trajectory, at any time,
    between outputs too. A value equal to a bound is inside.

    Parameters
    ----------
    quantity
        A variable's name, a summary's name such as ``"edges.density"``, or a function from an
        `xarray.Dataset` of draws to a DataArray that treats each draw on its own.
    lower, upper
        The bounds. Give at least one.
    tolerate
        The share of draws that may violate. 0 makes the constraint hard.
    by
        Dimensions, or annotations along them, that get one row per level.
    where
        Labels to select first, by dimension or annotation: a label, a list or a slice.
    allow
        The share of a dimension's elements that may lie outside before the draw violates.
    rationale
        Why this is the range. Every report repeats it.
    label
        The name of the row. By default, the range as a formula.

    Examples
    --------
    >>> import ppc_bio as ppc
    >>> ppc.Plausible("C", 1, 20, where={"time": 168}, allow={"subject": 0.05}, tolerate=0.1)
    Plausible('1 <= C <= 20 where time=168, allowing 5% of subject', tolerate=0.1)
    """

    quantity: str | Callable[[xr.Dataset], xr.DataArray]
    lower: float | None = None
    upper: float | None = None
    _: KW_ONLY
    tolerate: float = 0
    by: str | Sequence[str] | None = None
    where: Mapping[str, Any] | None = None
    allow: Mapping[str, float] | None = None
    rationale: str | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        if hasattr(self.quantity, "owner") and getattr(self.quantity, "name", None):
            # A model's variable stands for its name.
            object.__setattr__(self, "quantity", self.quantity.name)  # type: ignore[union-attr]
        if not isinstance(self.quantity, str) and not callable(self.quantity):
            raise TypeError(
                f"Plausible got a {type(self.quantity).__name__} as its quantity. Give the name "
                'of a variable or summary, such as "C" or "edges.density", or a function of the '
                "draws."
            )
        self._require_range()
        self._require_share("tolerate", self.tolerate)
        for argument, example in (("where", '{"time": 24}'), ("allow", '{"subject": 0.05}')):
            if not isinstance(getattr(self, argument), Mapping | None):
                raise TypeError(
                    f"{argument}={getattr(self, argument)!r} for {self.name!r} is not a "
                    f"dictionary. Write it like {argument}={example}."
                )
        for dim, share in (self.allow or {}).items():
            self._require_share(f"allow[{dim!r}]", share)
            if dim in self.by_keys:
                raise ValueError(
                    f"{dim!r} is in both by= and allow= for {self.name!r}. A row that covers one "
                    "element has no share to allow; keep it in one of them."
                )

    def _require_range(self) -> None:
        if self.lower is None and self.upper is None:
            raise ValueError(
                f"Plausible({self.name!r}) has no bounds. Give lower=, upper= or both."
            )
        for side, bound in (("lower", self.lower), ("upper", self.upper)):
            if bound is not None and (not isinstance(bound, Real) or math.isnan(bound)):
                raise ValueError(
                    f"{side}={bound!r} for {self.name!r} is not a number. Give one number in the "
                    "quantity's units, or None for no bound."
                )
        if self.limits[0] > self.limits[1]:
            raise ValueError(
                f"The bounds for {self.name!r} are reversed: lower={self.lower} is above "
                f"upper={self.upper}. Swap them."
            )

    def _require_share(self, argument: str, share: Any) -> None:
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise ValueError(
                f"{argument}={share!r} for {self.name!r} is not a share between 0 and 1. "
                "Write 5% as 0.05."
            )

    @property
    def name(self) -> str:
        """The quantity's name; for a function, the label or else the function's own name."""
        if isinstance(self.quantity, str):
            return self.quantity
        own = getattr(self.quantity, "__name__", "function")
        return self.label or own.replace("<lambda>", "function")

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds, infinite where there is none."""
        return (
            -math.inf if self.lower is None else float(self.lower),
            math.inf if self.upper is None else float(self.upper),
        )

    @property
    def by_keys(self) -> tuple[str, ...]:
        return (self.by,) if isinstance(self.by, str) else tuple(self.by or ())

    @property
    def formula(self) -> str:
        """The range, the selection and the allowance in one line."""
        lower, upper = (f"{b:,.10g}" if abs(b) >= 1e5 else f"{b:.10g}" for b in self.limits)
        if self.upper is None:
            text = f"{self.name} >= {lower}"
        else:
            text = f"{self.name} <= {upper}"
            text = text if self.lower is None else f"{lower} <= {text}"
        if self.where:
            text += " where " + ", ".join(f"{k}={_selector_text(v)}" for k, v in self.where.items())
        if self.allow:
            shares = (f"{100 * share:g}% of {dim}" for dim, share in self.allow.items())
            text += ", allowing " + " and ".join(shares)
        return text

    def __repr__(self) -> str:
        return f"Plausible({self.label or self.formula!r}, tolerate={self.tolerate:g})"


def _selector_text(selector: Any) -> str:
    if isinstance(selector, slice):
        return "..".join("" if end is None else str(end) for end in (selector.start, selector.stop))
    if isinstance(selector, str) or not hasattr(selector, "__len__"):
        return str(selector)
    return "|".join(map(str, selector)) if len(selector) <= 4 else first_few(selector, 1)
