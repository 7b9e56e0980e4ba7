"""What each batch of a run can do without, and where it can be made."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from ._prepared import PreparedChecks
from ._tally import Tally


class BatchOptions:
    """Keywords for the source's batches, under the tally's present plan.

    Kept records and counts are made `in_place` where the workers share the tally's memory.
    """

    def __init__(self, prepared: PreparedChecks, tally: Tally, in_place: bool) -> None:
        self._prepared, self._tally, self._in_place = prepared, tally, in_place

    @cached_property
    def _unread(self) -> list[frozenset[str]]:
        """Where the small quantities are still kept, and beyond."""
        prepared, tally = self._prepared, self._tally
        unread, reads = prepared.unread(), partial(tally.reducer.reads, prepared.sample)
        # Extremes that are kept have all their rows, since the rates are smaller and so kept too.
        return [unread - reads(tally.plan.light), unread - reads(())]

    def __call__(self, start: int, size: int) -> dict[str, Any]:
        optional, plan = self._prepared.source.optional, self._tally.plan
        if optional and start >= plan.whole:
            return {"without": self._unread[start >= plan.extended]}
        if self._in_place and self._prepared.source.sampler:
            sample = self._prepared.sample.batch.values
            like = {
                name: values
                for name, values in sample.items()
                if name in optional or (isinstance(values, np.ndarray) and values.dtype == "int64")
            }
            return {"into": self._tally.room(like, start, size)}
        return {}
