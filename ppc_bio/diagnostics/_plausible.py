"""A plausible range for one quantity."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from decimal import Decimal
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
    quantile
        Puts the range on this quantile across draws, such as 0.5 for the median. Each bound gets a
        row: at most this share of the draws lie below `lower`, and at most the rest above `upper`.
        It needs one value in each draw and row, and goes with neither `tolerate` nor `allow`.
    by
        Dimensions, or annotations along them, that get one row per level. Along genes, "pathway"
        gives a row to each gene set.
    where
        Labels to select first, by dimension, annotation or "pathway": a label, a list or a slice.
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
    >>> ppc.Plausible("edges.density", 0.04, 0.06, quantile=0.5)
    Plausible('0.04 <= median of edges.density <= 0.06', quantile=0.5)
    """

    quantity: str | Callable[[xr.Dataset], xr.DataArray]
    lower: float | None = None
    upper: float | None = None
    _: KW_ONLY
    tolerate: float = 0
    quantile: float | None = None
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
        if self.quantile is not None:
            self._require_quantile(self.quantile)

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

    def _require_quantile(self, level: float) -> None:
        self._require_share("quantile", level)
        if not 0 < _complement(level) < 1:
            raise ValueError(
                f"quantile={level!r} for {self.name!r} is the lowest or highest value, which draws "
                "cannot locate. Give a level such as 0.01 or 0.99, or leave quantile= out to bound "
                "every draw."
            )
        if self.tolerate:
            raise ValueError(
                f"{self.name!r} has both quantile= and tolerate=, but the quantile already sets "
                "the share of draws that may lie beyond each bound. Keep one of them."
            )
        if self.allow:
            raise ValueError(
                f"{self.name!r} has both quantile= and allow=, but quantile= is across draws, of "
                "one value in each. For a quantile within a draw, check a function such as "
                'lambda d: d.x.quantile(0.95, "subject").'
            )

    def expanded(self) -> list[tuple["Plausible", str]]:
        """The ordinary checks that this stands for, each with its formula.

        That is the check itself, or for a quantile a one-sided check of each bound. Values equal
        to a bound are inside, so with ties these hold when any of the quantiles is in the range.
        """
        if self.quantile is None:
            return [(self, self.formula)]
        checks = []
        for side, other, share in (
            ("lower", "upper", float(self.quantile)),
            ("upper", "lower", _complement(self.quantile)),
        ):
            if getattr(self, side) is not None:
                alone = replace(self, **{other: None})  # type: ignore[arg-type]
                suffix = f" ({side} bound)" * (getattr(self, other) is not None)
                label = self.label + suffix if self.label else alone.formula
                check = replace(alone, quantile=None, tolerate=share, label=label)
                checks.append((check, alone.formula))
        return checks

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
        text = self.name
        if self.quantile is not None:
            text = f"{quantile_name(self.quantile)} of {text}"
        if self.upper is None:
            text = f"{text} >= {lower}"
        else:
            text = f"{text} <= {upper}"
            text = text if self.lower is None else f"{lower} <= {text}"
        if self.where:
            text += " where " + ", ".join(f"{k}={_selector_text(v)}" for k, v in self.where.items())
        if self.allow:
            shares = (f"{100 * share:g}% of {dim}" for dim, share in self.allow.items())
            text += ", allowing " + " and ".join(shares)
        return text

    def __repr__(self) -> str:
        share = f"quantile={self.quantile}" if self.quantile else f"tolerate={self.tolerate:g}"
        return f"Plausible({self.label or self.formula!r}, {share})"


def quantile_name(level: float) -> str:
    return "median" if level == 0.5 else f"{100 * float(level):.10g}% quantile"


def _complement(share: float) -> float:
    """In decimals, so that 0.95 leaves exactly 0.05."""
    return float(1 - Decimal(str(float(share))))


def _selector_text(selector: Any) -> str:
    if isinstance(selector, slice):
        return "..".join("" if end is None else str(end) for end in (selector.start, selector.stop))
    if isinstance(selector, str) or not hasattr(selector, "__len__"):
        return str(selector)
    return "|".join(map(str, selector)) if len(selector) <= 4 else first_few(selector, 1)
