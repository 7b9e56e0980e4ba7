"""What `check` returns."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from .._disk import PathLike
from ..diagnostics import Plausible
from ..run.record import Results
from . import _frames
from ._files import load_results, save_results
from ._observed import observed_table
from ._text import report_text

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

    from .explanation import Explanation


class Report:
    """The verdicts of a prior or posterior predictive check, and the draws behind them.

    Print it, or leave it last in a notebook cell. ``report["edges.density"]`` gives the kept
    draws of any variable or summary, over chain and draw.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     share = pm.Uniform("share", 0, 1)
    >>> report = ppc.check(model, [ppc.Plausible("share", 0, 1)], random_seed=1)
    >>> report.ok
    True
    >>> report["share"].shape
    (1, 4000)
    """

    def __init__(self, results: Results) -> None:
        self._results = results

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each check, or for each level of its `by`: counts, interval and verdict."""
        return _frames.check_table(self._results)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Mean, sd and quantiles of the parameters and of each checked or summarised quantity.

        Each row covers `draws` of the kept draws; the `failed` others have no value.
        """
        return _frames.summary_table(self._results)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each of the first 100,000 failed draws, with its reason and parameters."""
        return _frames.failure_table(self._results)

    @cached_property
    def variance(self) -> pd.DataFrame:
        """For each noisy variable, the variance from the parameters and that from the noise."""
        return _frames.variance_table(self._results)

    @cached_property
    def observed(self) -> pd.DataFrame:
        """The data's `value` of each quantity that follows from observed variables alone.

        `below` and `above` are the shares of `draws` at or below it, and at or above it. The
        `unknown` draws failed, and could add to either.

        Examples
        --------
        >>> import pymc as pm, ppc_bio as ppc
        >>> with pm.Model() as model:
        ...     heads = pm.Binomial("heads", n=2, p=0.5, observed=0)
        >>> ppc.check(model, random_seed=1).observed[["value", "below", "above"]].round(1).values
        array([[0. , 0.2, 1. ]])
        """
        return observed_table(self._results)

    @cached_property
    def over_time(self) -> pd.DataFrame:
        """The share of all draws that have violated by each time, a column for each row."""
        onsets = [self._results.onset(row) for row in self._results.rows]
        columns = {onset.name: onset.to_series() for onset in onsets if onset is not None}
        return pd.DataFrame(columns).sort_index().ffill()

    @property
    def partial(self) -> bool:
        """Whether the run was interrupted before it made all its draws."""
        return self._results.run.partial

    @property
    def ok(self) -> bool:
        """Whether there are checks, the run finished, and every verdict is "pass"."""
        rows = self._results.rows
        return bool(rows) and not self.partial and all(row.verdict == "pass" for row in rows)

    @cached_property
    def idata(self) -> xr.DataTree:
        """The kept draws with their summaries, for ArviZ.

        Likelihoods written without data appear in `prior_predictive` as well as in `prior`. A
        posterior's groups are `posterior` and `posterior_predictive`, with its chains.
        """
        results = self._results
        prior, observed = results.group("prior"), results.group("prior_predictive")
        predicted = results.run.noisy or [check.name for check in results.checks]
        moved = [name for name in dict.fromkeys(predicted) if name in prior]
        # One scalar among vectors would stop ArviZ's plot_ppc_dist.
        if any(array.ndim > 2 for array in [*observed.values(), *(prior[name] for name in moved)]):
            moved = [name for name in moved if prior[name].ndim > 2]
        if not moved:
            return results.to_idata()
        merged = observed.merge(prior[moved], compat="override", join="exact")
        return results.to_idata(prior_predictive=merged)

    def __getitem__(self, name: str) -> xr.DataArray:
        return self._results.by_chain(name).copy()

    def __iter__(self) -> Iterator[str]:
        """The names that can be looked up."""
        catalogue = self._results.catalogue
        checked = (check.name for check in self._results.checks)
        return iter(dict.fromkeys([*catalogue.variables, *catalogue.summaries, *checked]))

    def __bool__(self) -> bool:
        # Otherwise `assert report` would pass on a failing report.
        return self.ok

    def explain(self, row: int | str | Plausible | None = None) -> "Explanation":
        """Trace a row's violations, or the failed draws, to the parameters behind them.

        Parameters
        ----------
        row
            A position in `table`, a label, a quantity's name, the check itself, or ``"failures"``.
            By default the first failing row.
        """
        from .explanation import explain

        return explain(self._results, row)

    def plot(self, quantity: str | None = None, **options: Any) -> "PlotCollection":
        """Draw what suits the model, or one quantity. docs/reports.md lists the options."""
        from .plots import plot_report

        return plot_report(self._results, quantity, **options)

    def vpc(
        self,
        quantity: str | None = None,
        *,
        observed: bool | None = None,
        x: str | None = None,
        by: str | Sequence[str] | None = None,
        bins: int | Sequence[float] | None = None,
        lloq: float | str | None = None,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        ci_prob: float = 0.9,
        coords: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """The numbers of a visual predictive check: a row for each stratum, bin and statistic.

        `low`, `median` and `high` describe the statistic across draws. `plot` takes the same
        options, and docs/observed.md describes them.

        Examples
        --------
        >>> import numpy as np, pymc as pm, ppc_bio as ppc
        >>> with pm.Model(coords={"subject": range(3), "time": [1, 2]}) as model:
        ...     y = pm.Normal("y", observed=np.arange(6).reshape(3, 2), dims=("subject", "time"))
        >>> ppc.check(model).vpc(observed=True).xs("50%", level="statistic")["value"].tolist()
        [2.0, 3.0]
        """
        from .plots import vpc_table

        if not 0 < ci_prob <= 1:
            raise ValueError(f"ci_prob={ci_prob!r} is not a probability above 0. Try 0.9.")
        shape = {"x": x, "by": by, "bins": bins, "lloq": lloq, "quantiles": quantiles}
        probs = (ci_prob / 2, ci_prob)
        return vpc_table(
            self._results, quantity, observed=observed, ci_probs=probs, coords=coords, **shape
        )

    def to_html(self, path: PathLike, *, observed: bool | None = None) -> None:
        """Write one self-contained page: verdicts, plots, failures, and all that was assumed.

        It shows the data if `observed`, which by default it does only for a posterior.
        """
        from ._pages import write_report

        write_report(path, self._results, observed)

    def save(self, path: PathLike, *, small: bool = False) -> None:
        """Write one netCDF file that `load` restores. An earlier file is replaced only whole.

        A `small` file, of a few megabytes, has every count and verdict, but only as many draws as
        plots and explanations need.
        """
        results = self._results
        if small:
            from ._abridging import abridged

            results = abridged(results)
        save_results(results, path)

    @cached_property
    def _text(self) -> str:
        return report_text(self._results)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        from ._pages import notebook_form

        return notebook_form(self._results)


def load(path: PathLike) -> Report:
    """Open a report that `Report.save` wrote. It needs neither the model nor pickle.

    A file that was damaged or changed since is refused with a ValueError.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     rate = pm.Exponential("rate", 1)
    >>> ppc.check(model, [ppc.Plausible("rate", lower=0)]).save("report.nc")
    >>> ppc.load("report.nc").ok
    True
    """
    return Report(load_results(path))
