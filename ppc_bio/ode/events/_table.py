"""An event table that has been read and found valid."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
import pymc as pm

from ..._messages import first_few
from ..._provenance import Provenance, array_text, records_change
from ..._tables import Table
from .._design import coordinate_order
from .._dose import check_range
from .._tracing import known_names
from ._after_dose import times_after_dose
from ._cells import is_set, refuse, rename_hint
from ._covariates import filled

SUBJECT = "subject"
# The columns with a meaning of their own, in any letter case.
ITEMS = ("ID", "TIME", "EVID", "AMT", "CMT", "RATE", "ADDL", "II", "SS")
DURATION_NAMES = ("TINF", "DUR", "DURATION")
OBSERVATION, OTHER = 0, 2
DOSE_CODES = (1, 4)
RESET_CODES = (3, 4)
MODELLED_RATE, MODELLED_DURATION = -1, -2
OFF, ON = -1, 1


@dataclass(frozen=True, eq=False, repr=False)
class EventTable:
    """Doses, observations and covariates, a row each. `read_events` makes one.

    Attributes
    ----------
    subjects
        The IDs, in order of first appearance.
    items
        The columns ID, TIME, EVID, AMT, CMT, RATE, ADDL, II and SS, with defaults filled in. CMT
        is the name of the row's compartment, or its number if it has no name. With dates or clock
        times, TIME is in hours from the subject's first row.
    durations
        The duration of each dose that DUR or TINF makes an infusion, and otherwise 0.
    switches
        -1 where a row switches its compartment off, 1 where EVID 2 switches it on, and else 0.
    empty
        What an empty cell means, for the columns where that was stated.
    factors
        What `scaled` has multiplied other columns by.

    Examples
    --------
    >>> import pandas as pd, ppc_bio as ppc
    >>> rows = {"ID": [7, 7], "TIME": [0, 2], "AMT": [100, 0], "WT": [70, None]}
    >>> events = ppc.read_events(pd.DataFrame(rows), compartments=["central"])
    >>> events.subjects, len(events)
    ([7], 2)
    >>> events["EVID"], events.observations, events.baseline("WT")
    (array([1, 0]), array([1]), array([70.]))
    """

    subjects: list
    items: pd.DataFrame
    source: Table
    durations: np.ndarray
    switches: np.ndarray
    empty: dict[str, str]
    factors: dict[str, float] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        doses = (self["EVID"] == np.array(DOSE_CODES)[:, None]).sum()
        return (
            f"<EventTable: {len(self):,} rows, {len(self.subjects):,} subjects, {doses:,} dose "
            f"rows; other columns: {first_few(self.columns, 30) or 'none'}>"
        )

    @property
    def details(self) -> list[str]:
        """Its doses by compartment, for a report's page."""
        lines = []
        for into, own in self.items[self.items["EVID"].isin(DOSE_CODES)].groupby("CMT", sort=False):
            used = [item for item in ("AMT", "TIME", "RATE", "ADDL", "II", "SS") if own[item].any()]
            values = (f"{item} {array_text(np.unique(own[item]))}" for item in used)
            lines.append(
                f"Doses into {into}, by their distinct values: {', '.join(values) or 'all 0'}."
            )
        return lines

    def __getitem__(self, column: str) -> np.ndarray:
        """A column, with NaN for an empty number."""
        if column.upper() in ITEMS:
            return self.items[column.upper()].to_numpy()
        column = self._known(column)
        if column.upper() == "DV" and (censored := self.source.find("CENS")):
            expectation = (
                "There DV is a limit and not a measurement. Model those rows with pm.Censored, and "
                f"to read DV pass {rename_hint(censored, 'BLQ')} to read_events"
            )
            refuse(self.source, is_set(self.source, censored), censored, expectation)
        if not self.source.is_numeric(column):
            return self.source.text(column)
        return self.source.numbers(column) * self.factors.get(column, 1)

    @records_change
    def scaled(
        self, factor: float, *, into: str | int | None = None, columns: str | Sequence[str] = ()
    ) -> "EventTable":
        """The same study with its doses multiplied, for another scenario.

        A RATE is multiplied too, so that its infusion takes as long as before.

        Parameters
        ----------
        factor
            Zero for a placebo, or more.
        into
            Only the doses into this compartment, as the column CMT of `items` has it.
        columns
            Other columns to multiply in every row, such as a DOSE that the equations read.

        Examples
        --------
        >>> import pandas as pd, ppc_bio as ppc
        >>> rows = {"ID": 1, "TIME": [0, 4], "AMT": [100, 0], "RATE": [50, 0]}
        >>> doubled = ppc.read_events(pd.DataFrame(rows)).scaled(2)
        >>> doubled["AMT"], doubled["RATE"]
        (array([200.,   0.]), array([100.,   0.]))
        """
        if not isinstance(factor, Real):
            raise TypeError(
                f"The factor is a {type(factor).__name__}, and must be a number. For a random one, "
                "give the ODE a bioavailability."
            )
        check_range(factor, "The factor", "zero or more")
        items = self.items.copy()
        doses = items["EVID"].isin(DOSE_CODES)
        if into is not None and not (items["CMT"][doses] == into).any():
            dosed = first_few(map(repr, items["CMT"][doses].unique().tolist())) or "none"
            raise ValueError(f"No dose goes into {into!r}. The table's go into: {dosed}.")
        doses &= into is None or items["CMT"] == into
        items.loc[doses, "AMT"] *= factor
        items.loc[doses & (items["RATE"] > 0), "RATE"] *= factor
        if not factor:
            # An endless infusion of nothing is the steady state of empty doses at any interval.
            endless = doses & (items["SS"] > 0) & (items["II"] == 0)
            items.loc[endless, ["RATE", "II"]] = 0.0, 1.0
        names = map(self._known, [columns] if isinstance(columns, str) else columns)
        factors = {name: self.factors.get(name, 1) * factor for name in names}
        for name in factors:
            if name not in self.columns or not self.source.is_numeric(name):
                raise ValueError(
                    f"`columns` names {name!r}, which is no numeric covariate. Leave it out."
                )
        return replace(self, items=items, factors=self.factors | factors)

    @cached_property
    def columns(self) -> list[str]:
        """The other columns, which equations can read through `p`."""
        items = {self.source.find(item) for item in ITEMS}
        return [column for column in self.source.columns if column not in items]

    @property
    def observations(self) -> np.ndarray:
        """The positions of the rows with EVID 0, less those that MDV marks as missing."""
        source = self.source
        missing = source.find("MDV")
        present = ~is_set(source, missing) if missing else np.ones(len(self), bool)
        if source.find("EVID") is None and (measured := source.find("DV")):
            expectation = (
                "The row is a dose, so NONMEM ignores DV and Monolix observes it. Give the "
                "observation its own row, or clear DV"
            )
            both = present & (self["EVID"] != OBSERVATION) & is_set(source, measured)
            refuse(source, both, measured, expectation)
        return np.flatnonzero(present & (self["EVID"] == OBSERVATION))

    @cached_property
    def time_after_dose(self) -> np.ndarray:
        """For each row, the time since its subject's latest dose, those of ADDL included.

        It is negative before the first dose that follows the start or a reset, and without any
        dose it counts from there.

        Examples
        --------
        >>> import pandas as pd, ppc_bio as ppc
        >>> rows = {"ID": 1, "TIME": [0, 1, 4, 30], "AMT": [0, 5, 0, 0], "ADDL": [0, 2, 0, 0]}
        >>> ppc.read_events(pd.DataFrame(rows).assign(II=[0, 12, 0, 0])).time_after_dose
        array([-1.,  0.,  3.,  5.])
        """
        return times_after_dose(
            self.items, *(self.items["EVID"].isin(c) for c in (DOSE_CODES, RESET_CODES))
        )

    def covariate(self, column: str) -> np.ndarray:
        """A numeric column, with its empty cells filled as `empty` of `read_events` says."""
        return self._filled(column, np.ones(len(self), bool))

    def baseline(self, column: str) -> np.ndarray:
        """A numeric column at each subject's first row, for the dimension "subject".

        The order is that of the open model's coordinate if it has one, and else of `subjects`.
        """
        is_first = ~self.items["ID"].duplicated().to_numpy()
        firsts = self._filled(column, is_first)[is_first]
        model = pm.Model.get_context(error_if_none=False)
        if model is None or SUBJECT not in model.coords:
            return firsts
        return firsts[pd.Index(self.subjects).get_indexer(self.subjects_in_model_order())]

    def subjects_in_model_order(self) -> list:
        """The IDs as the open model's coordinate orders them. A model without one gains it."""
        return coordinate_order(SUBJECT, self.subjects, "`events.subjects`")

    def _filled(self, column: str, needed: np.ndarray) -> np.ndarray:
        column = self._known(column)
        values = filled(self.source, column, self.items["ID"], needed, self.empty.get(column))
        return values * self.factors.get(column, 1)

    def _known(self, column: str) -> str:
        found = column if column in self.source.columns else self.source.find(column)
        if found is None:
            raise KeyError(
                f"{self.source.name} has no column {column!r}. {known_names(column, self.columns)}"
            )
        return found
