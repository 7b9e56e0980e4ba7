"""What `Report.explain` returns, and its text and notebook forms."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from ...explain import Plane, Rule
from ...explain._places import no_shares
from ._cause_sentences import ranking_table, sides_table

WIDTH = 100
SHOWN_PARAMETERS, SHOWN_DRAWS = 8, 5


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What lies behind a row's violations, or behind the failed draws.

    Print it, or leave it last in a notebook cell. Its tables are handed out as copies.

    Attributes
    ----------
    title, sentences
        The findings in words.
    rule
        A short description of the violating draws. None where no simple rule fits.
    explained
        The share of the variation in the margin near the bound that the parameters predict. NaN
        where nothing could be fitted.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     kin, kout = pm.LogNormal("kin", 0, 1), pm.LogNormal("kout", 0, 0.5)
    ...     baseline = pm.Deterministic("baseline", kin / kout)
    >>> report = ppc.check(model, [ppc.Plausible("baseline", upper=5)], random_seed=1)
    >>> why = report.explain()
    >>> why.ranking.index.tolist(), str(why.rule)
    (['kin', 'kout'], 'kin / kout > 5.0')
    """

    title: str
    sentences: tuple[str, ...]
    rule: Rule | None = None
    explained: float = float("nan")
    _ranking: pd.DataFrame = field(default_factory=lambda: ranking_table([]))
    _sides: pd.DataFrame = field(default_factory=lambda: sides_table([]))
    _worst: pd.DataFrame = field(default_factory=pd.DataFrame)
    _places: pd.DataFrame = field(default_factory=no_shares)
    _plane: Plane | None = None

    @property
    def ranking(self) -> pd.DataFrame:
        """The parameters, strongest first: `importance`, `alone`, `role` and `when`.

        An element that matters by itself has a row, such as ``beta[TP53]``. A vector that matters
        as a whole, or not at all, has one under its plain name.
        """
        return self._ranking.copy()

    @property
    def sides(self) -> pd.DataFrame:
        """The causes of going `below` the range, and `above` it: `importance` and `when`."""
        return self._sides.copy()

    @property
    def worst(self) -> pd.DataFrame:
        """The draws furthest out of range, or earliest to fail, with their leading parameters."""
        return self._worst.copy()

    @property
    def places(self) -> pd.DataFrame:
        """The share of violating draws that are out of range in each scenario or element."""
        return self._places.copy()

    @property
    def plane(self) -> Plane | None:
        """What a plot of the two leading parameters needs. None where there is nothing to show."""
        if self._plane is None:
            return None
        values, outcome, totals = self._plane
        return Plane(values.copy(), outcome.copy(), dict(totals))

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        if self._ranking["importance"].notna().any():
            hidden = len(self._ranking) - SHOWN_PARAMETERS
            more = f" ({hidden:,} more in .ranking)" if hidden > 0 else ""
            shares = self._ranking.head(SHOWN_PARAMETERS).round(3)
            yield f"Parameters, strongest first{more}", shares.rename_axis(index=None)
        if len(self._worst):
            yield "Worst draws", self._worst.head(SHOWN_DRAWS).reset_index(allow_duplicates=True)

    def __repr__(self) -> str:
        wrapper = textwrap.TextWrapper(WIDTH, "- ", "  ", break_on_hyphens=False)
        lines = [self.title, *map(wrapper.fill, self.sentences)]
        for caption, table in self._tables():
            lines += ["", caption, *map(str.rstrip, table.to_string(**_style(table)).splitlines())]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(sentence)}</li>" for sentence in self.sentences)
        tables = "".join(
            f"<p><b>{escape(caption)}</b></p>{table.to_html(border=0, **_style(table))}"
            for caption, table in self._tables()
        )
        # The class keeps a notebook from typesetting a name with dollar signs as mathematics.
        return (
            '<div class="ppc-explanation tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self.title)}</b></p><ul>{items}</ul>{tables}</div>"
        )


def _style(table: pd.DataFrame) -> dict:
    labelled = not isinstance(table.index, pd.RangeIndex)
    return {"index": labelled, "na_rep": "", "float_format": "{:.4g}".format}
