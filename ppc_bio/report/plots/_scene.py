"""What a plot holds, before any back end draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._axis import Axis


class Phrase(NamedTuple):
    """Plain text, after a coloured verdict if it has one."""

    text: str
    verdict: str = ""


@dataclass(frozen=True)
class Mark:
    """One use of a visual. A fill runs from `y` to `top`; `label` is for the legend."""

    visual: str
    x: np.ndarray
    y: np.ndarray
    top: np.ndarray | None
    label: str
    style: Mapping[str, Any]


@dataclass
class Panel:
    """One pair of axes. `beside` has a phrase for each name on the y axis.

    `corners` are written over its top left and right, and `message` in the middle.
    """

    x: Axis
    y: Axis
    title: str = ""
    phrases: Sequence[Phrase] = ()
    beside: Sequence[Phrase] = ()
    corners: tuple[str, str] = ("", "")
    message: str = ""
    marks: list[Mark] = field(default_factory=list)

    def add(
        self,
        visual: str,
        x: ArrayLike,
        y: ArrayLike,
        top: ArrayLike | None = None,
        *,
        label: str = "",
        **style: Any,
    ) -> None:
        """Add a mark. Each row of two-dimensional coordinates is a line of its own."""
        given = [np.asarray(values, float) for values in (x, y, top) if values is not None]
        arrays = [_joined(values) for values in np.broadcast_arrays(*given)]
        if np.any(~np.isnan(arrays[0]) & ~np.isnan(arrays[1])):
            upper = None if top is None else arrays[2]
            self.marks.append(Mark(visual, arrays[0], arrays[1], upper, label, style))


def _joined(lines: np.ndarray) -> np.ndarray:
    if lines.ndim < 2:
        return np.atleast_1d(lines)
    return np.column_stack([lines, np.full(len(lines), np.nan)]).ravel()


@dataclass
class Section:
    """Panels under one heading. `notes` say what they leave out, and go in the caption."""

    title: str
    panels: list[Panel]
    phrases: Sequence[Phrase] = ()
    notes: Sequence[str] = ()
    short_title: str = ""

    @property
    def is_listing(self) -> bool:
        return any(panel.y.names for panel in self.panels)

    @property
    def is_wide(self) -> bool:
        """Whether it needs rows of the figure to itself."""
        return len(self.panels) > 1 or self.is_listing


def blank(message: str, label: str = "") -> Panel:
    """A panel that says why there is nothing to draw."""
    return Panel(Axis(label, names=[]), Axis(names=[]), message=message)
