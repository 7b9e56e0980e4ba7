"""Drawing sections on a PlotCollection."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib import style as matplotlib_style
from matplotlib.figure import Figure

from ._axis import Axis
from ._canvas import DOTS_PER_INCH, Canvas
from ._layout import FigureLayout, lay_out
from ._matplotlib import MatplotlibCanvas
from ._options import Options
from ._scene import Mark, Panel, Section
from ._visuals import VISUALS

# Renderers overflow on coordinates that lie too many axis lengths outside.
OVERSHOOT = {"linear": 50, "log": 3, "symlog": 1.5}
PICTURE_DPI = 160


def draw(sections: Sequence[Section], lead: str, options: Options) -> PlotCollection:
    """One figure. Its caption is `lead` and then the sections' notes."""
    canvas = _canvas(options.backend)
    given = dict(options.figure_kwargs)
    size, units = given.pop("figsize", None), given.pop("figsize_units", canvas.figure_units)
    if size is not None:
        dots = (DOTS_PER_INCH if units == "inches" else 1) / canvas.zoom
        size = (size[0] * dots, size[1] * dots)
    layout = lay_out(sections, _labels(sections, options), caption(sections, lead), options, size)
    plots = PlotCollection.wrap(
        _panel_numbers(layout),
        cols=["panel"],
        col_wrap=math.ceil(math.sqrt(len(layout.frames))),
        backend=options.backend,
        figure_kwargs=canvas.figure_kwargs(layout) | given,
    )
    _paint(plots, canvas, layout)
    plots.viz.attrs["caption"] = caption(sections, lead)
    return plots


def picture(sections: Sequence[Section]) -> tuple[bytes, float, float]:
    """A PNG without its caption, with its size in pixels, on a figure that pyplot never sees."""
    options = Options(backend="matplotlib", visuals={"caption": False})
    layout = lay_out(sections, _labels(sections, options), "", options, None)
    with matplotlib_style.context("default"):
        canvas, file = MatplotlibCanvas(), io.BytesIO()
        figure = Figure(**canvas.figure_kwargs(layout))
        axes = figure.subplots(1, len(layout.frames), squeeze=False)[0]
        data = _panel_numbers(layout)
        viz = xr.Dataset({"figure": np.array(figure, object), "plot": ("panel", axes)}, data.coords)
        _paint(PlotCollection(data, xr.DataTree(viz), backend="matplotlib"), canvas, layout)
        figure.savefig(file, format="png", dpi=PICTURE_DPI, metadata={"Software": None})
    return file.getvalue(), layout.width, layout.height


def caption(sections: Sequence[Section], lead: str) -> str:
    """A note that holds for only some of the sections names them."""
    titles: dict[str, dict[str, None]] = {}
    for section in sections:
        for note in section.notes:
            titles.setdefault(note, {})[section.short_title or section.title] = None
    everyone = {section.short_title or section.title for section in sections}
    groups = {"": [f"{lead}."]}
    for note, own in titles.items():
        groups.setdefault("" if own.keys() == everyone else f"{', '.join(own)}: ", []).append(note)
    return "\n".join(named + " ".join(notes) for named, notes in groups.items())


def _canvas(backend: str) -> Canvas:
    if backend != "plotly":
        return MatplotlibCanvas() if backend == "matplotlib" else Canvas()
    try:
        import_module("arviz_plots.backend.plotly")
    except ImportError as error:
        raise ImportError(
            'backend="plotly" needs Plotly: pip install "ppc_bio[plotly]".'
        ) from error
    from ._plotly import PlotlyCanvas

    return PlotlyCanvas()


def _labels(sections: Sequence[Section], options: Options) -> list[str]:
    marks = [mark for section in sections for panel in section.panels for mark in panel.marks]
    return list(dict.fromkeys(m.label for m in marks if m.label and options.shows(m.visual)))


def _panel_numbers(layout: FigureLayout) -> xr.Dataset:
    numbers = np.arange(len(layout.frames))
    return xr.Dataset({"artist": ("panel", numbers)}, coords={"panel": numbers})


def _paint(plots: PlotCollection, canvas: Canvas, layout: FigureLayout) -> None:
    options, keys = layout.options, dict[str, Any]()
    backend = import_module(f"arviz_plots.backend.{plots.backend}")

    def paint_visual(number: xr.DataArray, target: Any, visual: str) -> np.ndarray:
        panel, stored = layout.frames[number.item()].panel, np.empty((), object)
        for mark in panel.marks:
            if mark.visual == visual:
                chosen = options.visuals.get(visual)
                styled = (
                    replace(mark, style={**mark.style, **chosen})
                    if isinstance(chosen, Mapping)
                    else mark
                )
                stored[()] = _paint_mark(backend, canvas, target, panel, styled)
                keys.setdefault(mark.label, stored.item())
        return stored

    used = {mark.visual for frame in layout.frames for mark in frame.panel.marks}
    for visual in VISUALS:
        if visual in used and options.shows(visual):
            plots.map(paint_visual, visual, visual=visual)
    if options.title:
        plots.add_title(canvas.literal(options.title))
    canvas.finish(plots, layout, keys)


def _paint_mark(backend: Any, canvas: Canvas, target: Any, panel: Panel, mark: Mark) -> Any:
    def placed(axis: Axis, values: np.ndarray) -> np.ndarray:
        if axis.scale == "log":
            values = np.where(values <= 0, axis.limits[0], values)
        reach = axis.at([-OVERSHOOT[axis.scale], 1 + OVERSHOOT[axis.scale]])
        return canvas.position(axis, values.clip(*np.sort(reach)))

    primitive, defaults = VISUALS[mark.visual]
    style = canvas.style(primitive, defaults | dict(mark.style), mark.label)
    x, y = placed(panel.x, mark.x), placed(panel.y, mark.y)
    if mark.top is not None:
        known = ~np.isnan(y) & ~np.isnan(mark.top)
        top = placed(panel.y, mark.top)
        return backend.fill_between_y(x[known], y[known], top[known], target, **style)
    return (backend.line if primitive == "line" else backend.scatter)(x, y, target, **style)
