"""Finding the summaries that are made only when asked for, by name or by a check's `where`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._contract import split_summary
from ..blocks import OdeBlock, Schema
from ..blocks.ode import WINDOWED, Exposure, Trajectory, Window
from ._selection import LABEL_RTOL


class Exposures:
    """Those of a model's `trajectories`, which a variable or a summary of the same name hides."""

    def __init__(self, schema: Schema, trajectories: Mapping[str, Trajectory]) -> None:
        self.schema, self._trajectories = schema, trajectories
        self._found: dict[str, Exposure | None] = {}

    def find(self, name: str) -> Exposure | None:
        if name not in self._found:
            self._found[name] = None if name in self.schema.variables else self._parse(name)
        return self._found[name]

    def names(self, variable: str) -> list[str]:
        """Those of a variable that have no window."""
        names = (f"{variable}.{suffix}" for suffix in Exposure.suffixes(True, windowed=False))
        return list(filter(self.find, names))

    def _parse(self, name: str) -> Exposure | None:
        variable, suffix, ending = split_summary(name)
        window, path = Window.parse(ending), self._path(variable)
        if window is None or path is None:
            return None
        follows = (self.schema.dependence or {}).get(variable)
        continuous = path.block is not None or (follows is not None and follows.continuous)
        if suffix not in Exposure.suffixes(continuous, windowed=bool(ending)):
            return None
        if any(summary.name == name for summary in path.summaries()):
            return None
        if window.start is not None and window.stop is not None and window.start >= window.stop:
            raise ValueError(f"The window of {name!r} holds no time. Its start must come first.")
        return Exposure(name, path, suffix, window, continuous)

    def _path(self, variable: str) -> Trajectory | None:
        """A Deterministic that has yet to be examined is taken to run along the likeliest axis."""
        if variable in self._trajectories:
            return self._trajectories[variable]
        follows = (self.schema.dependence or {}).get(variable)
        for block in self.schema.blocks_of(OdeBlock) if follows and follows.continuous else ():
            for axis in block.possible_time_axes(self.schema.variables[variable]):
                return Trajectory(variable, self.schema, time_axis=axis + 1)
        return None

    def windowed(self, name: str, where: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
        """The name of a summary over the window in `where`, and the rest of that selection."""
        variable, suffix, ending = split_summary(name)
        path = None if name in self.schema.variables else self._path(variable)
        if path is None or suffix not in WINDOWED or ending:
            return name, where
        keys = {"time"} if path.block and path.block.table else {"time", path.time_dim}
        if (key := next((key for key in where if key in keys), None)) is None:
            return name, where
        window = _window(where[key], name, key)
        exposure = self.find(f"{name}{window}")
        if exposure is not None:
            self._require_solver_times(exposure, key)
        return f"{name}{window}", {k: selector for k, selector in where.items() if k != key}

    def _require_solver_times(self, exposure: Exposure, key: str) -> None:
        times = exposure.times
        labels = self.schema.coords[key] if key == exposure.path.time_dim else times
        if labels.dtype.kind not in "fiu" or not np.allclose(labels, times, LABEL_RTOL, 0):
            raise ValueError(
                f"A window for {exposure.path.name!r} needs its times, and the labels of {key!r} "
                "are not those. Label that dimension with the output times."
            )


def _window(selector: Any, name: str, key: str) -> Window:
    if isinstance(selector, slice) and selector.step is None:
        start = None if selector.start == -np.inf else selector.start
        ends = (start, None if selector.stop == np.inf else selector.stop)
        if all(end is None or (isinstance(end, Real) and np.isfinite(float(end))) for end in ends):
            return Window(*(None if end is None else float(end) for end in ends))
    raise ValueError(
        f"where= for {name!r} has {key}={selector!r}, but a summary takes a window of time. Give "
        f"a slice of numbers, such as {{{key!r}: slice(144, 168)}}."
    )
