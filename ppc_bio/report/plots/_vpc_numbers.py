"""The numbers of a visual predictive check: quantiles of observations in strata and bins of time.

Each statistic is computed in the same way for the data and for every draw.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..._contract import ObservationPart
from ..._messages import first_few
from ...blocks import OdeBlock
from ...diagnostics._observed import is_drawn_directly, side_counts
from ...run.record import Results
from .._observed import in_doubt, measured_trajectories, observed_part, trusted_draws
from ._facets import MOST_LEVELS, POPULATION_DIMS, is_pooled
from ._options import Options, quantity_names
from ._shown import ShownDraws, quantiles
from ._time_bins import bins_between, equal_bins, usual_bins

# Labels known by their names, in any letter case.
TIME_LABELS = ("time", "times", "t", "hour", "hours", "day", "days", "week", "weeks")
MEASURED = "measured"
KIND_LABELS = ("observable", "dvid", "ytype", "cmt", MEASURED)
ARM_LABELS = ("condition", "scenario", "arm", "trt", "treatment", "group", "cohort")
BELOW_LIMIT = "below limit"
OBSERVATIONS_PER_BIN, FEWEST_BINNED = 25, 100


def time_key(shown: ShownDraws) -> str | None:
    """The label that holds the time of each element, if one is known."""
    if shown.options.x is not None:
        return shown.options.x
    if shown.timeline:
        return shown.timeline.key
    numeric = [key for key, (_, own) in shown.labels.by_key.items() if own.dtype.kind in "fiu"]
    return next(iter(_named(numeric, TIME_LABELS)), None)


def vpc_variables(results: Results, options: Options) -> list[str]:
    """The noisy variables that have a time. Without any, the error says what the first lacks."""
    noisy = [name for name in results.run.noisy if all(results.schema.variables[name].shape)]
    noisy = [name for name in noisy if is_drawn_directly(results.schema, name)] or noisy
    if not noisy:
        raise ValueError(
            "A visual predictive check needs draws of a likelihood, and this report has none. For "
            "existing draws, give check() model=."
        )
    shown = (ShownDraws.of(results, name, replace(options, coords={})) for name in noisy)
    return [own.name for own in shown if time_key(own) in own.labels.by_key] or noisy[:1]


def vpc_table(results: Results, name: str | None, **given: Any) -> pd.DataFrame:
    options = Options.of(given | {"backend": "none"})
    names = vpc_variables(results, options) if name is None else quantity_names(name, None)
    if len(names) > 1:
        raise ValueError(f"A table holds one variable. Name one of {first_few(map(repr, names))}.")
    vpc = Vpc(ShownDraws.of(results, observed_part(results, names[0]), options))
    return pd.concat(map(vpc.frame, vpc.strata))


def _named(keys: Iterable[str], names: Iterable[str]) -> list[str]:
    """Without the prefix of a nested model, in the order of the names."""
    keys = list(keys)
    return [key for name in names for key in keys if key.rpartition("::")[2].lower() == name]


@dataclass(frozen=True)
class Stratum:
    """The elements, by flat position, that have the labels `level`, and those in each bin."""

    level: dict[str, object]
    elements: np.ndarray
    bins: list[np.ndarray]


@dataclass(frozen=True)
class Vpc:
    """Its arrays have the elements that are `shown` along one axis."""

    shown: ShownDraws

    def __post_init__(self) -> None:
        name, results = self.shown.name, self.shown.results
        if name in results.catalogue.trajectories and results.catalogue.trajectories[name].block:
            raise ValueError(
                f"{name!r} is a trajectory, and a visual predictive check is of observations. Name "
                'the likelihood, or plot the trajectory with across="subject".'
            )

    @cached_property
    def x(self) -> str:
        if (key := time_key(self.shown)) is None:
            raise ValueError(
                f"No label of {self.shown.name!r} is known to be its time; it has: "
                f"{first_few(self.shown.labels.by_key) or 'none'}. Name one with x=, or add "
                'pm.Data("time", ..., dims=...) along its dimension. For existing draws, model= '
                "finds the rows of an event table."
            )
        return key

    def column(self, key: str, argument: str = "by") -> np.ndarray:
        """A label of each element."""
        shown = self.shown
        if key == MEASURED and key not in shown.labels.by_key:
            return self.measured
        dim, labels = shown.labels.along(key, argument)
        if key in shown.labels.sets:
            raise ValueError(
                f"{argument}= names {key!r}, whose gene sets overlap. Pick one with coords=."
            )
        shape = [-1 if own == dim else 1 for own in shown.dims]
        return np.broadcast_to(labels[shown.positions(dim)].reshape(shape), shown.shape).ravel()

    def _numbers(self, key: str, argument: str) -> np.ndarray:
        column = self.column(key, argument)
        if column.dtype.kind not in "fiu" or np.isnan(column).any():
            raise ValueError(
                f"{argument}= names {key!r}, which does not give each element of "
                f"{self.shown.name!r} a number. Name a label that does."
            )
        return column.astype(float)

    def _flat(self, whole: np.ndarray) -> np.ndarray:
        return self.shown.take(whole[None]).ravel()

    @cached_property
    def measured(self) -> np.ndarray:
        """The name of the trajectory that each element observes, or "" if that is not known."""
        names = np.full(self.shown.size, "", object)
        for name, mask in measured_trajectories(self.shown.results, self.shown.name).items():
            names[self._flat(mask) > 0] = name
        return names

    @cached_property
    def times(self) -> np.ndarray:
        return self._numbers(self.x, "x")

    @cached_property
    def limits(self) -> np.ndarray:
        """Each element's limit of quantification: `lloq`, or where the model censors it."""
        shown, given = self.shown, self.shown.options.lloq
        stored = shown.results.schema.constants.get(ObservationPart.LIMIT.of(shown.name))
        censored = np.full(shown.size, -np.inf) if stored is None else self._flat(stored.values)
        if given is None:
            return censored
        limits = (
            self._numbers(given, "lloq") if isinstance(given, str) else np.full(shown.size, given)
        )
        if (lower := (limits < censored) & ~np.isclose(limits, censored, 1e-6, 0)).any():
            raise ValueError(
                f"lloq={given!r} lies under {censored[lower].max():g}, where the model censors "
                f"{shown.name!r}, so the share below it is not known. Leave lloq= out."
            )
        return np.maximum(limits, censored)

    @cached_property
    def data(self) -> np.ndarray | None:
        """Like the draws, they are raised to the limit, however the table codes what is below."""
        return None if self.shown.data is None else np.maximum(self.shown.data.ravel(), self.limits)

    @cached_property
    def _draws(self) -> np.ndarray:
        values = self.shown.take(trusted_draws(self.shown.results, self.shown.name))
        return values.reshape(len(values), -1)

    @cached_property
    def by(self) -> list[str]:
        shown, given = self.shown, self.shown.options.by
        if given is not None:
            keys = list(dict.fromkeys([given] if isinstance(given, str) else given))
            if self.x in keys:
                raise ValueError(f"by= names {self.x!r}, which runs along the axis. Leave it out.")
            return keys
        along = shown.labels.along(self.x, "x")[0]
        known = _named([*shown.labels.by_key, MEASURED], KIND_LABELS + ARM_LABELS)
        keys, strata = [], np.zeros(shown.size, int)
        for key in [*known, *(d for d in shown.dims if d != along and not is_pooled(shown, d))]:
            codes, levels = pd.factorize(self.column(key), use_na_sentinel=False)
            finer = pd.factorize(strata * len(levels) + codes)[0]
            many = len(levels) > MOST_LEVELS and _named([key], ["group", "cohort"])
            if finer.max() > strata.max() and key != self.x and not many:
                keys, strata = [*keys, key], finer
        return keys

    @property
    def kind_keys(self) -> list[str]:
        """Those of `by` that tell apart things of different scales, as arms do not."""
        alike = _named(self.by, [*ARM_LABELS, *POPULATION_DIMS])
        dims = [key for key in self.by if key in self.shown.dims and key not in alike]
        return [*_named(self.by, KIND_LABELS), *dims]

    @cached_property
    def strata(self) -> list[Stratum]:
        """Elements whose data are missing are left out, of the draws too."""
        frame = pd.DataFrame({key: self.column(key) for key in self.by}, range(self.shown.size))
        frame = frame if self.data is None else frame[~np.isnan(self.data)]
        if not len(frame):
            raise ValueError(
                f"All the data of {self.shown.name!r} are missing. Try observed=False."
            )
        numeric = all(dtype.kind in "fiu" for dtype in frame.dtypes)
        groups = frame.groupby(self.by, sort=numeric, dropna=False) if self.by else [((), frame)]
        parts = [(level, own.index.to_numpy()) for level, own in groups]
        return [
            Stratum(dict(zip(self.by, level, strict=True)), own, self._bins(own))
            for level, own in parts
        ]

    def _bins(self, elements: np.ndarray) -> list[np.ndarray]:
        """A steady state, whose time is infinite, shares a bin with no other time."""
        endless = np.isinf(self.times[elements])
        timed, bins = elements[~endless], self.shown.options.bins
        times = self.times[timed]
        if not len(timed):
            rows = []
        elif isinstance(bins, Integral):
            rows = equal_bins(times, int(bins))
        elif bins is not None:
            rows = bins_between(times, list(np.ravel(bins)))
        else:
            rows = self._usual_bins(timed)
        return [timed[own] for own in rows] + [elements[endless]] * bool(endless.any())

    def _usual_bins(self, elements: np.ndarray) -> list[np.ndarray]:
        """Times are kept apart where they follow a design, or may belong to one individual."""
        times, subjects = self.times[elements], OBSERVATIONS_PER_BIN
        if self._subjects is None:
            on_grid = any(not b.table for b in self.shown.results.schema.blocks_of(OdeBlock))
            alone = on_grid or len(times) < FEWEST_BINNED
        else:
            subjects = min(subjects, len(pd.unique(self._subjects[elements])))
            alone = subjects == 1
        repeats = np.unique(times, return_counts=True)[1]
        if alone or self.x in self.shown.dims or repeats.max() == repeats.min() > 1:
            return equal_bins(times, len(times))
        return usual_bins(times, round(len(times) / subjects))

    @cached_property
    def _subjects(self) -> np.ndarray | None:
        keys = _named(self.shown.labels.by_key, sorted(POPULATION_DIMS))
        return self.column(keys[0]) if keys else None

    @property
    def statistics(self) -> list[str]:
        return [f"{100 * level:.6g}%" for level in self.shown.options.quantiles]

    def _of_bin(self, values: np.ndarray, elements: np.ndarray) -> np.ndarray:
        """For each row of values, the quantiles and the share at the limit; NaN if any failed."""
        limits = self.limits[elements]
        ascending = np.sort(np.maximum(values, limits), axis=1)
        places = (len(elements) - 1) * np.array(self.shown.options.quantiles)
        low, high = (ascending[:, side(places).astype(int)] for side in (np.floor, np.ceil))
        with np.errstate(invalid="ignore", over="ignore"):
            # NumPy's own interpolation gives NaN beside an infinite value.
            between = np.where(
                (low == high) | np.isinf(low), low, low + (high - low) * (places % 1)
            )
        found = np.column_stack([between, (values <= limits).mean(axis=1)])
        return np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, found)

    def frame(self, stratum: Stratum) -> pd.DataFrame:
        """A row for each bin and statistic."""
        names, times = [*self.statistics, BELOW_LIMIT], [self.times[own] for own in stratum.bins]
        drawn = np.hstack([self._of_bin(self._draws[:, own], own) for own in stratum.bins])
        of_bins = [(np.median(own), own.min(), own.max(), len(own)) for own in times]
        middle, start, end, count = np.repeat(of_bins, len(names), axis=0).T
        low, median, high = quantiles(drawn, self.shown.options.levels[::2])
        columns = {"start": start, "end": end, "count": count.astype(int)}
        columns |= {"low": low, "median": median, "high": high}
        if (data := self.data) is not None:
            value = np.hstack([self._of_bin(data[None, own], own)[0] for own in stratum.bins])
            below, above, _ = side_counts(drawn, value).T / len(drawn)
            columns |= {"value": value, "below": below, "above": above}
        index = pd.MultiIndex.from_arrays(
            [
                *([label] * len(middle) for label in stratum.level.values()),
                middle,
                names * len(times),
            ],
            names=[*stratum.level, self.x, "statistic"],
        )
        frame = pd.DataFrame(columns, index).assign(
            unknown=np.isnan(drawn).sum(axis=0),
            draws=len(drawn),
            in_doubt=in_doubt(self.shown.results, self.shown.name),
        )
        limited = np.isfinite(self.limits[stratum.elements]).any()
        return frame if limited else frame[index.get_level_values(-1) != BELOW_LIMIT]
