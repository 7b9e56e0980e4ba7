"""Drawing a visual predictive check, a panel for each stratum."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..._messages import label_text
from ._axis import Axis, fit_axis
from ._bands import add_quantile_curves, widened
from ._data import add_data_points, data_range
from ._scene import Panel, Section
from ._shown import ShownDraws, with_units
from ._trajectory import LOG_DEPTH
from ._vpc_numbers import BELOW_LIMIT, MEASURED, Stratum, Vpc, time_key

LIMIT_LABEL = "limit of quantification"
# Where a steady state is drawn, as a share of the time axis past its last time.
STEADY_STATE_GAP = 0.15


def suits_vpc(shown: ShownDraws) -> bool:
    """Observations over time. A trajectory shows them as well, but not a population's data."""
    if shown.name not in shown.results.run.noisy or shown.options.across or shown.size < 2:
        return False
    if (key := time_key(shown)) is None or (shown.timeline and shown.data is None):
        return False
    vpc = Vpc(shown)
    if np.isnan(vpc.column(key)).any() or (vpc.data is not None and np.isnan(vpc.data).all()):
        return False
    bins = [len(own) for stratum in vpc.strata for own in stratum.bins]
    return len(bins) > len(vpc.strata) and (max(bins) > 1 or not shown.timeline)


@dataclass(frozen=True)
class _Drawn:
    """One stratum, with its rows of the table."""

    vpc: Vpc
    stratum: Stratum

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.vpc.frame(self.stratum)

    def of(self, column: str, statistics: Sequence[str]) -> np.ndarray:
        """Over (statistic, bin)."""
        return np.array([self.frame[column].xs(name, level=-1) for name in statistics])

    def bands(self, statistics: Sequence[str]) -> np.ndarray:
        return np.array([self.of(column, statistics) for column in ("low", "median", "high")])

    @cached_property
    def middles(self) -> np.ndarray:
        return self.frame.index.get_level_values(-2).unique().to_numpy()

    @property
    def is_single(self) -> bool:
        """Whether each bin holds one observation, which is then all of its quantiles."""
        return len(self.stratum.bins) == len(self.stratum.elements)

    @property
    def limits(self) -> np.ndarray:
        limits = np.unique(self.vpc.limits[self.stratum.elements])
        return limits[np.isfinite(limits)]

    @property
    def data(self) -> np.ndarray:
        return np.empty(0) if self.vpc.data is None else self.vpc.data[self.stratum.elements]

    @property
    def kind(self) -> Hashable:
        return tuple(str(self.stratum.level[key]) for key in self.vpc.kind_keys)

    @property
    def measured(self) -> str:
        """The trajectory that all of these observe, if that is known."""
        names = pd.unique(self.vpc.measured[self.stratum.elements])
        return names[0] if len(names) == 1 else ""

    @property
    def title(self) -> str:
        several = (self.vpc.measured != self.vpc.measured[0]).any()
        level = self.stratum.level | ({MEASURED: self.measured} if several else {})
        display = self.vpc.shown.results.schema.display
        texts = (
            display(label) if isinstance(label, str) else f"{key} {label_text(label)}"
            for key, label in level.items()
        )
        return ", ".join(dict.fromkeys(filter(None, texts)))

    def placed(self, times: np.ndarray) -> np.ndarray:
        own = self.vpc.times[self.stratum.elements]
        own = own[np.isfinite(own)] if np.isfinite(own).any() else np.zeros(1)
        return np.where(np.isinf(times), own.max() + STEADY_STATE_GAP * (np.ptp(own) or 1), times)

    def panel(self, values: Axis) -> Panel:
        shown, key = self.vpc.shown, self.vpc.x
        units = shown.results.catalogue.units("time") if key.startswith("time") else ""
        label = with_units(shown.options.name(key, key.replace("_", " ")), units)
        times = self.vpc.times[self.stratum.elements]
        axis = Axis(label, names=None if np.isfinite(times).any() else [])
        panel = Panel(axis.spanning(self.placed(times), 0.03), values, self.title)
        if (self.frame["unknown"] == self.frame["draws"]).all():
            panel.message = "Every draw failed"
        return panel

    @property
    def runs(self) -> list[np.ndarray]:
        """The bins that lines join: a steady state stands apart."""
        parts = np.isfinite(self.middles), np.isinf(self.middles)
        return [np.flatnonzero(part) for part in parts if part.any()]

    @property
    def cuts(self) -> np.ndarray:
        """Halfway between bins, if any holds several times."""
        start, end = (self.of(column, self.vpc.statistics[:1])[0] for column in ("start", "end"))
        return (start[1:] + end[:-1]) / 2 if (start < end).any() else np.empty(0)


def vpc_sections(versions: Sequence[ShownDraws]) -> list[list[Section]]:
    """For the same variable in each of several reports. Panels of one kind share an axis."""
    drawn = [_largest_strata(Vpc(shown)) for shown in versions]
    every = [own for parts in drawn for own in parts]
    kinds = dict.fromkeys(own.kind for own in every)
    axes = {kind: _value_axis([own for own in every if own.kind == kind]) for kind in kinds}
    return [list(_sections(parts, axes)) for parts in drawn]


def _largest_strata(vpc: Vpc) -> list[_Drawn]:
    by_size = sorted(range(len(vpc.strata)), key=lambda at: -len(vpc.strata[at].elements))
    return [_Drawn(vpc, vpc.strata[at]) for at in sorted(by_size[: vpc.shown.options.max_panels])]


def _sections(parts: Sequence[_Drawn], axes: Mapping[Hashable, Axis]) -> Iterator[Section]:
    shown, notes = parts[0].vpc.shown, list(_notes(parts[0].vpc, parts))
    panels = [_quantile_panel(own, axes[own.kind]) for own in parts]
    yield Section(shown.title, panels, notes=notes)
    if limited := list(_share_panels([own for own in parts if len(own.limits)])):
        title = f"{shown.title}: at or below the {LIMIT_LABEL}"
        yield Section(title, limited, notes=notes, short_title=shown.title)


def _notes(vpc: Vpc, parts: Sequence[_Drawn]) -> Iterator[str]:
    frame = pd.concat([own.frame for own in parts])
    if len(parts) < len(vpc.strata):
        yield f"These are the largest {len(parts)} of {len(vpc.strata):,} panels; see coords=."
    if not all(own.is_single for own in parts):
        yield "Quantiles are taken across the observations in a bin, within each draw."
    if any(len(own.cuts) for own in parts):
        yield "Grey lines part the bins, each drawn at its median time."
    if any(np.isinf(own.middles).any() for own in parts):
        yield "Steady states are drawn apart, after the last time."
    if any(len(own.limits) for own in parts):
        yield f"Values below the {LIMIT_LABEL} count as that limit."
    if (draws := frame["draws"].max()) < vpc.shown.results.run.draws:
        yield f"Drawn from the first {draws:,} draws."
    if failed := frame["unknown"].max():
        yield f"Up to {failed:,} of {draws:,} draws failed in a bin, and are not in its band."
    if frame["in_doubt"].any():
        yield "These draws are in doubt: the report's notes say why."


def _value_axis(parts: Sequence[_Drawn]) -> Axis:
    shown = parts[0].vpc.shown
    bands = np.concatenate([own.bands(own.vpc.statistics) for own in parts], axis=-1)
    data = np.concatenate([own.data for own in parts])
    floor = LOG_DEPTH * np.abs(bands[1][np.isfinite(bands[1])]).max(initial=0)
    return fit_axis(
        # Repeating the middle lets it choose the scale, where the bands are far wider.
        np.concatenate([bands.ravel(), np.tile(np.append(bands[1], data), 3)]),
        with_units(shown.display_name, shown.results.catalogue.units(parts[0].measured)),
        shown.options.scale,
        if_near=np.concatenate([own.limits for own in parts]),
        include=data_range(data[data != 0]),
        floor=floor,
        tail=0,
    )


def _quantile_panel(own: _Drawn, values: Axis) -> Panel:
    vpc, options, panel = own.vpc, own.vpc.shown.options, own.panel(values)
    panel.add("guide", own.cuts[:, None], panel.y.limits, alpha=0.4)
    names = vpc.statistics[:1] if own.is_single else vpc.statistics
    is_median = np.array([own.is_single or name == "50%" for name in names])
    others = " and ".join(name for name, median in zip(names, is_median, strict=True) if not median)
    for run in own.runs:
        x, bands = own.placed(own.middles[run]), own.bands(names)[..., run]
        labels = "median", f"{others} quantiles"
        add_quantile_curves(panel, x, bands, is_median, labels, options)
        if vpc.data is not None and not own.is_single:
            x, lines = widened(panel, x, own.of("value", names)[:, run])
            panel.add("observed", x, lines[is_median], label="data: median")
            panel.add("observed_quantiles", x, lines[~is_median], label=f"data: {others} quantiles")
    if vpc.data is not None:
        add_data_points(
            panel, own.placed(vpc.times[own.stratum.elements]), own.data, not own.is_single
        )
    if len(own.limits) == 1:
        panel.add("quantification", panel.x.limits, own.limits, label=LIMIT_LABEL)
    return panel


def _share_panels(parts: Sequence[_Drawn]) -> Iterator[Panel]:
    highest = (own.of(c, [BELOW_LIMIT]) for own in parts for c in {"high", "value"} & {*own.frame})
    top = 100 * max((np.nan_to_num(shares).max() for shares in highest), default=0)
    for own in parts:
        panel = own.panel(Axis("observations (%)").spanning([0, top or 1]))
        for run in own.runs:
            x, bands = own.placed(own.middles[run]), 100 * own.bands([BELOW_LIMIT])[..., run]
            options = own.vpc.shown.options
            add_quantile_curves(panel, x, bands, np.array([True]), ("median", ""), options)
            if own.vpc.data is not None:
                data = 100 * own.of("value", [BELOW_LIMIT])[0, run]
                panel.add("observed", x, data)
                add_data_points(panel, x, data)
        yield panel
