"""What `calibrate` returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..._disk import PathLike
from .._compare import entry_lines
from .._report import Report
from .._text import wrapped
from ._record import CalibrationRecord
from ._sentences import content

if TYPE_CHECKING:
    from arviz_plots import PlotCollection


class Calibration:
    """A revised prior, and the check of it on fresh draws. Print it for the lines to paste.

    Attributes
    ----------
    model : pymc.Model or bambi.Model
        A new model with the new values, of the kind that was given.
    report, before : Report
        Ordinary checks of the new model and of the old one.
    distance : float
        How far the prior moved: its KL divergence from the old one, wherever that applies.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     emax = pm.Uniform("emax", 0, 2.4)
    >>> fit = ppc.calibrate(model, [ppc.Plausible("emax", upper=2)], ["emax"], random_seed=1)
    >>> fit.before.ok, fit.report.ok, fit.changes.new.round(1).tolist()
    (False, True, [0.0, 2.0])
    """

    def __init__(
        self, record: CalibrationRecord, model: Any, before: Report, report: Report
    ) -> None:
        self._record, self.model, self.before, self.report = record, model, before, report
        self.distance = record.distance

    @property
    def ok(self) -> bool:
        """The verdict of `report`."""
        return self.report.ok

    def __bool__(self) -> bool:
        return self.ok

    @property
    def partial(self) -> bool:
        """Whether Ctrl-C ended the search or a check."""
        return self._record.interrupted or self.report.partial

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The `old` and `new` value of all that was freed, and the rows it was `forced_by`."""
        changes, rows = self._record.changes, self.report._results.rows
        return pd.DataFrame(
            {
                "old": [change.old[()] for change in changes],
                "new": [change.new[()] for change in changes],
                "forced_by": [[rows[at].label for at in change.forced_by] for change in changes],
            },
            pd.MultiIndex.from_tuples([c[:2] for c in changes], names=["variable", "parameter"]),
        )

    def plot(self, quantity: str | list[str] | None = None, **options: Any) -> "PlotCollection":
        """Old against new, for the changed priors and the checked quantities, or those named."""
        from ..plots import plot_calibration

        results = self.before._results, self.report._results
        return plot_calibration(*results, self._moved, quantity, **options)

    def to_html(self, path: PathLike) -> None:
        """Write one self-contained page: the changes, both checks, and all that was assumed."""
        from .._pages import write_comparison
        from ..plots import _gallery

        old, new = self.before._results, self.report._results
        write_comparison(
            path,
            {"old": old, "new": new} if self._moved else {"unchanged": new},
            **self._content,
            heading="Verdicts on the prior",
            freed=self._freed,
            pictures=_gallery.calibration_pictures(old, new, self._moved),
        )

    @property
    def _moved(self) -> list[str]:
        return list(dict.fromkeys(each.variable for each in self._record.changes if each.moved))

    @property
    def _freed(self) -> list[str]:
        return [f"{change.parameter} of {change.variable}" for change in self._record.changes]

    @cached_property
    def _content(self) -> dict[str, Any]:
        return content(self._record, self.before._results, self.report._results, self.ok)

    def __repr__(self) -> str:
        own = self._content
        parts = [
            list(wrapped([own["title"], own["run_line"]], "", "")),
            own["code"],
            [line for title, lines in own["entries"] for line in entry_lines(title, lines)],
            list(wrapped(own["notes"], "- ", "  ")),
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _repr_html_(self) -> str:
        from .._pages import render

        return render("comparison.html", **self._content)
