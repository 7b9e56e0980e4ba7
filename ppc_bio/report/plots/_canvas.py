"""What ArviZ's back ends leave undone: scales, placing, free text and a legend of any marks."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from arviz_plots import PlotCollection
from arviz_plots.backend import none

from ._axis import Axis
from ._layout import FigureLayout, Frame
from ._visuals import Primitive

DOTS_PER_INCH = 100


class Canvas:
    """For the back end "none", which lists what would be drawn. The others build on it."""

    figure_units = "dots"

    @property
    def zoom(self) -> float:
        """How much larger than the layout the figure is."""
        return 1

    def figure_kwargs(self, layout: FigureLayout) -> dict[str, Any]:
        return {"figsize": (layout.width, layout.height), "figsize_units": "dots"}

    def literal(self, text: str) -> str:
        """Text that the back end shows as it is, and does not read as markup."""
        return text

    def position(self, axis: Axis, values: np.ndarray) -> np.ndarray:
        """The coordinates to draw values at."""
        return values

    def style(self, primitive: Primitive, style: dict[str, Any], label: str) -> dict[str, Any]:
        return style | {"label": label}

    def finish(self, plots: PlotCollection, layout: FigureLayout, keys: Mapping[str, Any]) -> None:
        """Set up the axes and write the text. `keys` has an artist for each label of the legend."""
        for target, frame in self.targets(plots, layout):
            x, y = frame.panel.x, frame.panel.y
            none.xlabel(x.label, target)
            none.ylabel(y.label, target)
            none.xscale(target, x.scale)
            none.yscale(target, y.scale)
            none.xlim(x.limits, target)
            none.ylim(y.limits, target)
            if y.names:
                none.yticks(*y.ticks(len(y.names)), target)
        plots.get_viz("figure")["texts"] = [asdict(text) for text in layout.texts]

    @staticmethod
    def targets(plots: PlotCollection, layout: FigureLayout) -> list[tuple[Any, Frame]]:
        return list(zip(plots.viz["plot"].values, layout.frames, strict=True))
