"""An event table that has been read and found valid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pymc as pm

from ..._tables import Table
from .._design import coordinate_order
from .._tracing import known_names

SUBJECT = "subject"
# The columns with a meaning of their own, in any letter case.
ITEMS = ("ID", "TIME", "EVID", "AMT", "CMT", "RATE", "ADDL", "II", "SS")
DOSE_CODES = (1, 4)
RESET_CODES = (3, 4)
MODELLED_RATE, MODELLED_DURATION = -1, -2


@dataclass(frozen=True, eq=False, repr=False)
class EventTable:
    """Doses, observations and covariates, a row each. `read_events` makes one.

    Attributes
    ----------
    subjects
        The IDs, in order of first appearance.
    items
        The columns ID, TIME, EVID, AMT, CMT, RATE, ADDL, II and SS, with defaults filled in. CMT
        is the name of a dose's compartment, or its number if no compartments were named.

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

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        doses = (self["EVID"] == np.array(DOSE_CODES)[:, None]).sum()
        return (
            f"<EventTable: {len(self):,} rows, {len(self.subjects):,} subjects, {doses:,} dose "
            f"rows; other columns: {', '.join(self.columns) or 'none'}>"
        )

    def __getitem__(self, column: str) -> np.ndarray:
        """A column, with NaN for an empty number."""
        if column.upper() in ITEMS:
            return self.items[column.upper()].to_numpy()
        column = self._known(column)
        numeric = self.source.is_numeric(column)
        return self.source.numbers(column) if numeric else self.source.text(column)

    @cached_property
    def columns(self) -> list[str]:
        """The other columns, which equations can read through `p`."""
        items = {self.source.find(item) for item in ITEMS}
        return [column for column in self.source.columns if column not in items]

    @property
    def observations(self) -> np.ndarray:
        """The positions of the rows with EVID 0, less those that MDV marks as missing."""
        observed = self["EVID"] == 0
        if (missing := self.source.find("MDV")) is not None:
            observed &= ~(self.source.numbers(missing) > 0)
        return np.flatnonzero(observed)

    def covariate(self, column: str) -> np.ndarray:
        """A numeric column, each gap filled with the subject's last value, or else their next."""
        by_subject = self.items["ID"]
        values = pd.Series(self.source.numbers(self._known(column)))
        filled = values.groupby(by_subject).ffill().groupby(by_subject).bfill().to_numpy()
        if not np.isfinite(filled).all():
            row = int(np.isfinite(filled).argmin())
            raise ValueError(
                f"Subject {by_subject[row]} has no finite value in column {column!r} "
                f"({self.source.where(row)}). Fill it in."
            )
        return filled

    def baseline(self, column: str) -> np.ndarray:
        """Each subject's first value of a numeric column, for the dimension "subject".

        The order is that of the open model's coordinate if it has one, and else of `subjects`.
        """
        firsts = self.covariate(column)[~self.items["ID"].duplicated().to_numpy()]
        model = pm.Model.get_context(error_if_none=False)
        if model is None or SUBJECT not in model.coords:
            return firsts
        return firsts[pd.Index(self.subjects).get_indexer(self.subjects_in_model_order())]

    def subjects_in_model_order(self) -> list:
        """The IDs as the open model's coordinate orders them. A model without one gains it."""
        return coordinate_order(SUBJECT, self.subjects, "`events.subjects`")

    def _known(self, column: str) -> str:
        found = column if column in self.source.columns else self.source.find(column)
        if found is None:
            raise KeyError(
                f"{self.source.name} has no column {column!r}. {known_names(column, self.columns)}"
            )
        return found
