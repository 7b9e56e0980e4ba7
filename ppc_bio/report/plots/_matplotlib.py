"""Finishing a figure on Matplotlib. It reads the style in force and changes no setting."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from ._axis import Axis, number
from ._canvas import DOTS_PER_INCH, Canvas
from ._layout import MARGIN, FigureLayout
from ._lettering import NORMAL, SMALL
from ._visuals import Primitive

DEFAULT_FONT_SIZE = 10


class MatplotlibCanvas(Canvas):
    figure_units = "inches"

    @property
    def zoom(self) -> float:
        return mpl.rcParams["font.size"] / DEFAULT_FONT_SIZE

    def figure_kwargs(self, layout: FigureLayout) -> dict[str, Any]:
        inches = self.zoom / DOTS_PER_INCH
        return {"figsize": (layout.width * inches, layout.height * inches), "layout": "none"}

    def literal(self, text: str) -> str:
        return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text

    def style(self, primitive: Primitive, style: dict[str, Any], label: str) -> dict[str, Any]:
        ends = {"solid_capstyle": "butt"} if primitive == "line" else {}
        return {"zorder": 2} | ends | style

    def _points(self, pixels: float) -> float:
        return pixels * self.zoom * 72 / DOTS_PER_INCH

    def finish(self, plots: PlotCollection, layout: FigureLayout, keys: Mapping[str, Any]) -> None:
        figure, width, height = plots.get_viz("figure"), layout.width, layout.height
        targets = self.targets(plots, layout)
        for unused in figure.axes[len(targets) :]:
            unused.remove()
        for axes, frame in targets:
            bottom = 1 - (frame.top + frame.height) / height
            axes.set_position(
                (frame.left / width, bottom, frame.width / width, frame.height / height)
            )
            axes.spines[["top", "right"]].set_visible(False)
            for side, most in zip("xy", frame.tick_counts, strict=True):
                self._set_axis(axes, side, getattr(frame.panel, side), most)
        for text in layout.texts:
            figure.text(
                text.x / width,
                1 - (text.y + 0.35 * text.size) / height,
                self.literal(text.text),
                size=self._points(text.size),
                weight="bold" if text.bold else "normal",
                color=text.colour,
                ha=text.align,
                usetex=False,
            )
        if layout.legend:
            figure.legend(
                [keys[label] for label in layout.legend],
                [self.literal(text) for text in layout.legend.values()],
                loc="upper left",
                bbox_to_anchor=(MARGIN / width, 1 - layout.legend_top / height),
                ncols=layout.legend_columns,
                fontsize=self._points(SMALL),
                frameon=False,
                borderaxespad=0,
                columnspacing=1.6,
            )

    def _set_axis(self, axes: Axes, side: str, axis: Axis, most: int) -> None:
        own, set_scale = getattr(axes, f"{side}axis"), getattr(axes, f"set_{side}scale")
        getattr(axes, f"set_{side}lim")(axis.limits)
        if axis.scale == "symlog":
            set_scale("asinh", linear_width=axis.threshold)
        elif axis.scale == "log":
            set_scale("log")
        if axis.scale == "linear" and axis.names is None:
            own.set_major_locator(axis.locator(most))
            own.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
        else:
            values, labels = axis.ticks(most)
            own.set_ticks(values, [self.literal(label) for label in labels])
            own.set_minor_locator(NullLocator())
        own.set_tick_params(labelsize=self._points(SMALL), length=3 * (axis.names is None))
        own.set_label_text(self.literal(axis.label), size=self._points(NORMAL))
        if axis.names is not None:
            axes.spines["bottom" if side == "x" else "left"].set_visible(False)
