"""An axis, and the choice of a scale and limits that keep heavy tails readable."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

type Scale = Literal["linear", "log", "symlog"]

# Values this many times the typical size squeeze the rest into a corner of a linear axis.
HEAVY_RATIO = 25
LARGEST = 1e300
MOST_FITTED = 200_000
ROUND_OFF = 1e-12
PADDING = 0.04
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Axis:
    """A "symlog" axis is linear within about `threshold` of zero. `names` label 0, 1, 2..."""

    label: str = ""
    limits: tuple[float, float] = (0, 1)
    scale: Scale = "linear"
    threshold: float = 1
    integer: bool = False
    names: Sequence[str] | None = None
    preferred_ticks: Sequence[float] = ()

    @classmethod
    def listing(cls, names: Sequence[str]) -> "Axis":
        """One line for each name, from the top down."""
        return cls(limits=(len(names) - 0.4, -0.6), names=names)

    def forward(self, values: ArrayLike) -> np.ndarray:
        """Values as distances along the axis."""
        values = np.clip(np.asarray(values, float), -LARGEST, LARGEST)
        if self.scale == "log":
            return np.log10(np.maximum(values, 1 / LARGEST))
        with np.errstate(over="ignore"):
            return np.arcsinh(values / self.threshold) if self.scale == "symlog" else values

    def inverse(self, distances: ArrayLike) -> np.ndarray:
        values = np.asarray(distances, float)
        with np.errstate(over="ignore"):
            if self.scale != "linear":
                values = 10**values if self.scale == "log" else self.threshold * np.sinh(values)
        return np.clip(values, 1 / LARGEST if self.scale == "log" else -LARGEST, LARGEST)

    def at(self, fractions: ArrayLike) -> np.ndarray:
        """The values at fractions of the way along."""
        start, end = self.forward(self.limits)
        return self.inverse(start + np.asarray(fractions) * (end - start))

    def fraction(self, values: ArrayLike) -> np.ndarray:
        start, end = self.forward(self.limits)
        with np.errstate(over="ignore"):
            return (self.forward(values) - start) / (end - start)

    def holds(self, values: ArrayLike) -> np.ndarray:
        return (np.asarray(values) >= min(self.limits)) & (np.asarray(values) <= max(self.limits))

    def spanning(self, values: ArrayLike, padding: float = PADDING) -> "Axis":
        """The same axis, reaching just past the values."""
        distances = self.forward(values)
        low, high = distances.min(), distances.max()
        narrow = high - low <= 1e-9 * abs(high)
        margin = (abs(high) / 10 or 1) if narrow else padding * (high - low)
        start, end = self.inverse([low - margin, high + margin])
        return replace(self, limits=(float(start), float(end)))

    def ticks(self, most: int) -> tuple[list[float], list[str]]:
        if self.names is not None:
            return list(range(len(self.names))), list(self.names)
        values = [] if self.scale == "linear" else list(self.preferred_ticks)
        if self.scale != "linear" and (
            not values or np.diff(self.fraction(values)).min() < 0.6 / most
        ):
            values = self._powers(most)
        narrow = self.scale == "log" and self.limits[1] < 10 * self.limits[0]
        if len(values) < 2 or (narrow and not self.preferred_ticks):
            values = list(self.locator(most).tick_values(*self.limits))
        values = [value for value in values if self.holds(value)]
        return values, [number(value) for value in values]

    def locator(self, most: int) -> MaxNLocator:
        fewest = 1 if self.integer and np.ptp(self.limits) < 3 else 3
        return MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.integer, min_n_ticks=fewest)

    def _powers(self, most: int) -> list[float]:
        top = math.floor(math.log10(max(map(abs, self.limits))))
        bottom = math.floor(math.log10(self.limits[0] if self.scale == "log" else self.threshold))
        patterns = [
            ((1, 2, 5), 1),
            ((1, 3), 1),
            *(((1,), s) for s in (1, 2, 3, 5, 10, 20, 50, 200)),
        ]
        for multiples, stride in patterns[2 * (self.scale == "symlog") :]:
            powers = [p for p in range(bottom, top + 1) if p % stride == 0]
            ticks = [multiple * 10.0**power for power in powers for multiple in multiples]
            if self.scale == "symlog":
                clear = [t for t in ticks if self.fraction(t) - self.fraction(0) > 0.6 / most]
                ticks = [*(-tick for tick in reversed(clear)), 0, *clear]
            if len(ticks := [tick for tick in ticks if self.holds(tick)]) <= most + 1:
                break
        return ticks


def number(value: float, digits: int = 10) -> str:
    """A number as a paper prints it."""
    if value and math.isfinite(value) and not 1e-4 <= abs(value) < 1e6:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        factor = f"{abs(float(mantissa)):.{digits}g}×".removeprefix("1×")
        return f"{'−' * int(value < 0)}{factor}10{str(int(exponent)).translate(SUPERSCRIPTS)}"
    return f"{float(f'{value:.{digits}g}') + 0:,.10g}".replace("-", "−").replace("inf", "∞")


def fit_axis(
    values: np.ndarray,
    label: str,
    scale: Scale | None = None,
    *,
    include: Iterable[float] = (),
    if_near: Iterable[float] = (),
    floor: float | None = None,
    tail: float = 0.001,
) -> Axis:
    """An axis for all values but a far `tail` at each end, and for everything in `include`.

    It reaches what is in `if_near` unless that would squeeze the values. With a `floor`, a log
    axis may leave out zeros and whatever else lies under it, and those do not choose the scale.
    """
    wanted = np.array([value for value in include if np.isfinite(value)], float)
    finite = values[np.isfinite(values)].astype(float)
    if not finite.size:
        finite = wanted if wanted.size else np.array([0.0, 1.0])
    ends = np.array([finite.min(), finite.max()])
    if finite.size > MOST_FITTED:
        finite = np.random.default_rng(0).choice(finite, MOST_FITTED)
    least = min(ends[0], wanted.min(initial=np.inf))
    positive = ends[1] > 0 and (least > 0 or (floor is not None and least == 0))
    if scale is None and floor is not None and positive and _hidden_near_zero(wanted, ends[1]):
        scale = "log"
    axis = _scaled(Axis(label), zeroed(finite, floor or 0), wanted, scale, positive)
    if axis.scale == "log":
        finite, wanted = finite[finite > 0], wanted[wanted > 0]
        finite = finite if finite.size else ends[1:]
    core = np.quantile(finite, [tail, 1 - tail], method="nearest")
    if axis.scale == "log" and floor:
        core[0] = ends[0] = max(core[0], min(floor, core[1] / 10))
    held = np.append(core if core[0] < core[1] else ends, wanted)
    for optional, reach in ((ends, 0.5), (np.array(list(if_near), float), 1.5)):
        near = np.abs(axis.spanning(held).fraction(optional) - 0.5) <= 0.5 + reach
        held = np.append(held, optional[near & ((optional > 0) | (axis.scale != "log"))])
    return axis.spanning(held)


def zeroed(values: np.ndarray, negligible: float) -> np.ndarray:
    return np.where(np.abs(values) <= negligible, 0.0, values)


def round_off_in(values: np.ndarray) -> float:
    """The size of any tiny values that lie orders of magnitude under all the others, or 0."""
    sizes = np.abs(values[np.isfinite(values)])
    tiny = sizes[sizes < ROUND_OFF].max(initial=0)
    rest = sizes[sizes >= ROUND_OFF]
    return float(tiny) if rest.size and tiny < 1e-6 * rest.min() else 0.0


def _hidden_near_zero(wanted: np.ndarray, top: float) -> bool:
    """Whether a positive value could not be told from zero on a linear axis."""
    return bool(np.any((wanted > 0) & (wanted < top / 200)))


def _scaled(
    axis: Axis, values: np.ndarray, wanted: np.ndarray, scale: Scale | None, positive: bool
) -> Axis:
    sizes = np.abs(values[values != 0])
    if scale == "linear" or not sizes.size:
        return axis
    typical, top = np.quantile(sizes, [0.5, 0.995], method="nearest")
    top = max(top, np.abs(wanted).max(initial=0))
    if scale is None and top / HEAVY_RATIO < typical:
        return axis
    if positive and scale != "symlog":
        return replace(axis, scale="log")
    # A threshold under the typical size would split one mode at zero into two.
    signed = values.min() < 0 < values.max()
    threshold = max(2 * typical if signed else min(typical, np.quantile(sizes, 0.1)), top * 1e-100)
    return replace(axis, scale="symlog", threshold=threshold)


def share_axis(label: str, percents: ArrayLike, scale: Scale | None = None) -> Axis:
    """An axis of percentages from 0, which spreads the small ones out if some would be lost."""
    percents = np.asarray(percents, float)
    positive = percents[percents > 0]
    top = positive.max(initial=0) or 1
    if scale == "linear" or (scale is None and positive.min(initial=top) > top / 100):
        return Axis(label).spanning([0, top])
    threshold = 10.0 ** math.floor(math.log10(positive.min(initial=top)))
    return Axis(label, scale="symlog", threshold=threshold).spanning([0, top])
