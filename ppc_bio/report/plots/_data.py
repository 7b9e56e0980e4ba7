"""The data on a plot of draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._numbers import percent
from ._axis import number
from ._scene import Panel
from ._shown import ShownDraws


def add_data_points(panel: Panel, x: ArrayLike, y: ArrayLike, faint: bool = False) -> None:
    style: dict[str, Any] = {"alpha": 0.3, "size": 7} if faint else {}
    panel.add("observed_points", x, y, label="data", **style)


def data_range(values: np.ndarray | None) -> list[float]:
    """What an axis must reach to show them all."""
    finite = np.empty(0) if values is None else values[np.isfinite(values)]
    return [finite.min(), finite.max()] if finite.size else []


def tail_text(shown: ShownDraws) -> str:
    """For one element: its observed value and the shares of draws on each side, if it has one."""
    if shown.observed is None or shown.size > 1:
        return ""
    flat = (
        np.ravel_multi_index([shown.positions(dim)[0] for dim in shown.dims], shown.array.shape[1:])
        if shown.dims
        else 0
    )
    line = shown.observed.frame.iloc[int(flat)]
    if np.isnan(line["value"]):
        return "Data: no value"
    below, above = (
        "≥" * bool(line["unknown"]) + percent(line[side]) for side in ("below", "above")
    )
    text = (
        f"Data: {number(line['value'], 4)}, with {below} of draws at or below, {above} at or above"
    )
    return text + " (in doubt)" * bool(line["in_doubt"])
