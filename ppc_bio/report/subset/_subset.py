"""What `restrict` and `tail_probability` return."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ..._disk import PathLike
from .._notes import notes
from .._report import Report
from . import _text
from ._changes import ParameterChanges
from ._record import SubsetResults

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

    from ..explanation import Explanation


class Subset:
    """A part of the prior: how probable it is, and equally weighted draws from it.

    Print it, or leave it last in a notebook cell. ``subset["x"]`` gives the draws of any variable
    or summary, over chain and draw.
    """

    def __init__(self, results: SubsetResults) -> None:
        self._results = results

    @property
    def probability(self) -> float:
        """Under the prior: of meeting the hard checks, or for a tail of violating."""
        return self._results.estimate.probability

    @property
    def ci_low(self) -> float:
        """The lower end of the 95% interval. It is 0 where a solve is in doubt."""
        return self._results.estimate.low

    @property
    def ci_high(self) -> float:
        """The upper end, which allows for the `unknown`. It is 1 where a solve is in doubt."""
        return self._results.estimate.high

    @property
    def unknown(self) -> float:
        """The share of the prior that may belong, but failed or could not be judged."""
        return self._results.estimate.unknown

    @property
    def exact(self) -> bool:
        """Whether the draws are independent, and follow the subset's distribution exactly."""
        return self._results.record.exact and not self._results.doubts

    @property
    def reliable(self) -> bool:
        """False if a solve is in doubt, or the replicates of splitting do not support it."""
        return self._results.reliable

    @property
    def effective_draws(self) -> float:
        """How many independent draws these are worth."""
        return self._results.record.effective_draws

    @property
    def ok(self) -> bool:
        """Whether a restriction finished, and met every check beyond doubt. False for a tail."""
        return self._results.ok

    @cached_property
    def report(self) -> Report:
        """An ordinary check of the draws, for its summaries, plots and files."""
        if self._results.members is None:
            raise ValueError("No such draw was found, so there are none to show.")
        return Report(self._results.members)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws, in the group `prior`. `check` takes them, and allows for `effective_draws`."""
        if self._results.members is None:
            none = self._results.prior.group("prior").isel(draw=slice(0), missing_dims="ignore")
            return xr.DataTree.from_dict({"prior": none})
        # The flagged draws are copies of some of the others.
        return self.report.idata.drop_nodes("flagged", errors="ignore")

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each row of the checks, the share that violates: tolerated, prior, and here."""
        rows = self._results.prior.rows
        columns = {
            "tolerate": [row.check.tolerate for row in rows],
            "prior": [row.count.probability for row in rows],
            "subset": self.report.table["probability"].to_numpy(),
        }
        return pd.DataFrame(columns, self.report.table.index)

    @cached_property
    def _changes(self) -> ParameterChanges:
        return ParameterChanges.of(self._results.prior, self.report._results, self.effective_draws)

    @property
    def changes(self) -> pd.DataFrame:
        """Each parameter in the prior and here, the most changed first.

        `distance` is the largest change in the share of draws below any value, and `clear` says
        whether it is more than chance would give.
        """
        return self._changes.table.copy()

    @property
    def correlations(self) -> pd.DataFrame:
        """Rank correlations between parameters in the prior and here, the most changed first."""
        return self._changes.correlations.copy()

    def __getitem__(self, name: str) -> xr.DataArray:
        return self.report[name]

    def __bool__(self) -> bool:
        return self.ok

    def explain(self) -> "Explanation":
        """Find the parameters, and a rule, that tell these draws from the rest of the prior."""
        from ._contrast import explain_subset

        return explain_subset(self._results)

    def plot(self, quantity: str | None = None, **options: Any) -> "PlotCollection":
        """Draw the parameters and pairs that changed most, or one quantity as a report does."""
        from ..plots._options import Options
        from ._plots import plot_changes

        if self._results.members is None:
            return Report(self._results.prior).plot(quantity, **options)
        if quantity or {"kind", "row", "var_names"} & options.keys() or not self._changes.names:
            return self.report.plot(quantity, **options)
        return plot_changes(self._results, self._changes, Options.of(options))

    def to_html(self, path: PathLike) -> None:
        """Write one self-contained page: the probability, what changed, and what was assumed."""
        from .._pages import stated_checks, write_page
        from ..plots import _gallery
        from ._plots import changes_picture

        results, members = self._results, self._results.members
        is_restriction = not results.record.violating
        has_changes = bool(members and self._changes.names)
        write_page(
            path,
            "subset_page.html",
            {"": results.prior},
            draws=f"{results.record.evaluations:,} of the model, to find {results.size:,}. The "
            f"tables and plots show the whole prior by {results.prior.run.draws:,} draws.",
            **self._content(),
            checks=stated_checks([results.prior]),
            # Beside a rare tail, a plain count of the prior would read as a probability of 0.
            shares=self.table.map(_text.chance) if members and is_restriction else None,
            picture=changes_picture(results, self._changes) if has_changes else None,
            pictures=_gallery.quantity_pictures(members)[0] if members else [],
            notes=notes(results.prior),
        )

    def __repr__(self) -> str:
        return _text.subset_text(self._results, self._changes if self._results.size else None)

    def _repr_html_(self) -> str:
        from .._pages import render

        return render("subset.html", **self._content())

    def _content(self) -> dict[str, Any]:
        results = self._results
        changes = self._changes if results.size else None
        return {
            "title": _text.headline(results),
            "run_line": _text.run_line(results),
            "sections": _text.sections(results, changes),
            "changes": changes and changes.table.drop(columns=["prior sd", "sd"]),
        }
