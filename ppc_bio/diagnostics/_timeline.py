"""The time axis of a quantity, and which stretches of it a selection covers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ._draws import Layout
from ._selection import LABEL_RTOL, Labels


@dataclass(frozen=True)
class Timeline:
    """Dimension `dim` runs through time. `key` names its times, which in a table are annotations.

    `units` tells a table's subjects apart, and `start` is where the solve began.
    """

    dim: str
    key: str
    times: np.ndarray
    units: np.ndarray
    start: np.ndarray | float

    @classmethod
    def find(cls, labels: Labels, layout: Layout) -> "Timeline | None":
        solved = [block.details for block in layout.blocks if block.kind == "ode"]
        views = [
            {**details, "time_dim": layout.variables[name].dims[view["time_axis"]]}
            for details in solved
            for name, view in details.get("views", {}).items()
            if name in layout.variables and details["time_dim"] in layout.coords
        ]
        for details in [*solved, *views, {"time_dim": "time"}]:
            dim, table = details["time_dim"], details.get("table", False)
            key = "time" if table or (dim in layout.view_times and dim != "time") else dim
            if dim not in labels.by_key or key not in labels.by_key:
                continue
            along, times = labels.by_key[key]
            if along != dim or times.dtype.kind not in "fiu":
                continue
            subjects = labels.by_key.get("subject") if table else None
            units = np.zeros(len(times), int) if subjects is None else pd.factorize(subjects[1])[0]
            return cls(dim, key, times, units, times if table else details.get("t0", times[0]))
        return None

    def splits_time(self, key: str, labels: Labels) -> bool:
        """Whether a label changes over a unit's time, as a subject's study arm does not."""
        dim, values = labels.by_key[key]
        if dim != self.dim:
            return False
        return bool(pd.Series(values).groupby(self.units).nunique(dropna=False).max() > 1)

    def intervals_in_one_level(self, key: str, labels: Labels) -> np.ndarray | bool:
        """Which elements' preceding intervals have the same label at both ends."""
        if key != self.key and not self.splits_time(key, labels):
            return True
        codes = pd.Series(pd.factorize(labels.by_key[key][1], use_na_sentinel=False)[0])
        return (codes == codes.groupby(self.units).shift()).to_numpy()

    def intervals_within(
        self, chosen: np.ndarray, where: Mapping[str, Any], labels: Labels
    ) -> np.ndarray:
        """Which elements' preceding intervals a selection covers. Single labels cover none."""
        span = where.get(self.key, slice(None))
        others = [key for key in where if key != self.key and self.splits_time(key, labels)]
        if not isinstance(span, slice) or others:
            return np.zeros(len(chosen), bool)
        from_start = span.start is None or span.start <= self.start
        previous = pd.Series(chosen, dtype=float).groupby(self.units).shift().to_numpy()
        return chosen & np.where(np.isnan(previous), from_start, previous == 1)

    def uncovered_ends(self, chosen: np.ndarray, span: Any) -> bool:
        """Whether a slice of time reaches past a unit's first or last output time inside it."""
        if not isinstance(span, slice):
            return False
        frame = pd.DataFrame({"time": self.times, "start": self.start, "unit": self.units})
        inside = frame[chosen].groupby("unit")["time"]
        first, last = inside.min(), inside.max()
        late = span.stop is not None and span.stop - last.min() > LABEL_RTOL * abs(span.stop)
        if span.start is None:
            return bool(late)
        early = first - span.start > LABEL_RTOL * abs(span.start)
        begun = frame.groupby("unit")["start"].min()[first.index] < span.start
        return bool((early & begun).any() or late)
