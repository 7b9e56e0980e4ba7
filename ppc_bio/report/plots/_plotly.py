"""Finishing a figure on Plotly."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.io as pio
from arviz_plots import PlotCollection

from ._axis import Axis
from ._canvas import Canvas
from ._layout import LEGEND_KEY, MARGIN, FigureLayout, Text
from ._lettering import NORMAL, SMALL
from ._visuals import Primitive

PIXELS_PER_POINT = 1.3


class PlotlyCanvas(Canvas):
    def literal(self, text: str) -> str:
        # MathJax, which notebooks load, would typeset whatever lies between two dollar signs.
        return html.escape(text, quote=False).replace("$", "&#36;")

    def position(self, axis: Axis, values: np.ndarray) -> np.ndarray:
        # Plotly has no symmetric log scale.
        return axis.forward(values) if axis.scale == "symlog" else values

    def style(self, primitive: Primitive, style: dict[str, Any], label: str) -> dict[str, Any]:
        sized = {
            key: style[key] * PIXELS_PER_POINT**power
            for key, power in (("width", 1), ("size", 2))
            if key in style
        }
        return {"name": self.literal(label), "legendgroup": self.literal(label)} | style | sized

    def finish(self, plots: PlotCollection, layout: FigureLayout, keys: Mapping[str, Any]) -> None:
        figure, width, height = plots.get_viz("figure"), layout.width, layout.height
        axes, warped = {}, set()
        for target, frame in self.targets(plots, layout):
            subplot = figure.get_subplot(target.row, target.col)
            domains = (
                np.array([frame.left, frame.left + frame.width]) / width,
                1 - np.array([frame.top + frame.height, frame.top]) / height,
            )
            for side, own, domain, most in zip(
                "xy", subplot, domains, frame.tick_counts, strict=True
            ):
                axis = getattr(frame.panel, side)
                axes[own.plotly_name] = self._axis(axis, most) | {"domain": domain.clip(0, 1)}
                if axis.scale == "symlog":
                    warped.add(subplot.xaxis.anchor)
        unlisted = {self.literal(label): text for label, text in layout.legend.items()}
        for trace in figure.data:
            if trace.yaxis in warped or trace.name is None:
                trace.update(hoverinfo="skip", hovertemplate="")
            if trace.name in unlisted:
                trace.update(showlegend=True, name=self.literal(unlisted.pop(trace.name)))
        figure.layout.annotations = [self._annotation(text, layout) for text in layout.texts]
        figure.update_layout(
            axes,
            margin={"l": 0, "r": 0, "t": 0, "b": 0, "autoexpand": False},
            showlegend=bool(layout.legend),
            legend={
                "orientation": "h",
                "traceorder": "normal",
                "x": MARGIN / width,
                "y": 1 - layout.legend_top / height,
                "yanchor": "top",
                "font_size": SMALL,
                "entrywidth": max(1, layout.room / layout.legend_columns - LEGEND_KEY),
                "bgcolor": "rgba(0,0,0,0)",
            },
            title={"y": 1 - MARGIN / height, "yanchor": "top"},
        )
        if pio.templates.default == "plotly":
            figure.update_layout(template="simple_white")

    def _axis(self, axis: Axis, most: int) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "type": "log" if axis.scale == "log" else "linear",
            "range": axis.forward(axis.limits),
            "title": {"text": self.literal(axis.label), "font_size": NORMAL, "standoff": 6},
            "tickfont_size": SMALL,
            "tickangle": 0,
            "automargin": False,
            "zeroline": False,
            "exponentformat": "power",
            "nticks": most + 1,
        }
        if axis.scale != "linear" or axis.integer or axis.names is not None:
            values, labels = axis.ticks(most)
            settings["tickvals"] = self.position(axis, np.array(values))
            settings["ticktext"] = [self.literal(label) for label in labels]
        if axis.names is not None:
            settings |= {"showline": False, "ticks": "", "fixedrange": True}
        return settings

    def _annotation(self, text: Text, layout: FigureLayout) -> dict[str, Any]:
        literal = self.literal(text.text)
        return {
            "text": f"<b>{literal}</b>" if text.bold else literal,
            "x": text.x / layout.width,
            "y": 1 - text.y / layout.height,
            "xref": "paper",
            "yref": "paper",
            "xanchor": text.align,
            "yanchor": "middle",
            "showarrow": False,
            "borderpad": 0,
            "font": {"size": text.size, "color": text.colour},
        }
