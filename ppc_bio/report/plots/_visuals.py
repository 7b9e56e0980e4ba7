"""Every visual by name, from the back to the front, with its default look.

Colours such as "C0" and markers such as "C2" are ArviZ's aliases, so they follow its styles.
Verdicts keep their colours in every style, and differ in shape too.
"""

from typing import Any, Literal

type Primitive = Literal["fill", "line", "points"]

GREY = "#7a7a7a"
VERDICT_COLOURS = {"fail": "#d1342b", "undecided": "#c77c02", "pass": "#15866b"}
RED, AMBER, GREEN = VERDICT_COLOURS.values()

VISUALS: dict[str, tuple[Primitive, dict[str, Any]]] = {
    "implausible": ("fill", {"color": RED, "alpha": 0.07}),
    "guide": ("line", {"color": GREY, "alpha": 0.2, "width": 0.6}),
    "band": ("fill", {"color": "C0", "alpha": 0.18}),
    "outer_band": ("fill", {"color": "C4", "alpha": 0.22}),
    "inner_band": ("fill", {"color": "C0", "alpha": 0.36}),
    "dist": ("fill", {"color": "C0", "alpha": 0.7}),
    "violating_dist": ("fill", {"color": RED, "alpha": 0.8}),
    "outline": ("line", {"color": "C0", "width": 1.4}),
    "paths": ("line", {"color": "C0", "alpha": 0.4, "width": 0.5}),
    "failed_paths": ("line", {"color": AMBER, "alpha": 0.7, "width": 0.7}),
    "excursion": ("line", {"color": RED, "alpha": 0.65, "width": 0.7, "linestyle": "C2"}),
    "points": ("points", {"color": "C0", "alpha": 0.35, "size": 7, "width": 0}),
    "unknown_points": ("points", {"color": AMBER, "alpha": 0.6, "size": 9, "width": 0}),
    "violating_points": ("points", {"color": RED, "alpha": 0.6, "size": 9, "width": 0}),
    "range": ("line", {"color": "C0", "alpha": 0.55, "width": 0.7}),
    "twig": ("line", {"color": "C0", "width": 1.6}),
    "trunk": ("line", {"color": "C0", "width": 4}),
    "interval": ("line", {"color": GREY, "width": 1.8}),
    "curve": ("line", {"color": "C0", "width": 1.8}),
    "outer_quantiles": ("line", {"color": "C4", "width": 1.4}),
    "unrecorded_jump": ("line", {"color": "C0", "width": 1.4, "linestyle": "C2"}),
    "median": ("line", {"color": "C0", "width": 2.2}),
    "bound": ("line", {"color": "B1", "width": 1.1, "linestyle": "C1"}),
    "violating_paths": ("line", {"color": RED, "alpha": 0.65, "width": 0.7}),
    "limit": ("line", {"color": "B1", "width": 1.6}),
    "quantification": ("line", {"color": GREY, "width": 1.1, "linestyle": "C2"}),
    "observed_quantiles": ("line", {"color": "B1", "width": 1.2, "linestyle": "C3"}),
    "observed": ("line", {"color": "B1", "width": 1.8}),
    "point_estimate": ("points", {"facecolor": "B0", "edgecolor": "C0", "size": 22, "width": 1.2}),
    "observed_points": ("points", {"color": "B1", "size": 16, "width": 0}),
    "rug": ("points", {"color": RED, "marker": "|", "size": 70, "width": 1}),
    "dose": ("points", {"color": "B2", "marker": "C2", "size": 30, "width": 0}),
    "event": ("points", {"color": "B2", "marker": "C5", "size": 26, "width": 0}),
    "path_event": ("points", {"color": "B1", "marker": "C0", "size": 8, "alpha": 0.7, "width": 0}),
    "extreme": ("points", {"color": RED, "marker": "C4", "size": 20, "width": 0}),
    "failure": ("points", {"color": AMBER, "marker": "C3", "size": 26}),
    "pass": ("points", {"color": GREEN, "marker": "C0", "size": 42, "width": 0}),
    "undecided": ("points", {"color": AMBER, "marker": "C4", "size": 48, "width": 0}),
    "fail": ("points", {"color": RED, "marker": "C5", "size": 38, "width": 0}),
}
# These can only be turned off.
TEXT_VISUALS = ("title", "verdicts", "legend", "caption")
