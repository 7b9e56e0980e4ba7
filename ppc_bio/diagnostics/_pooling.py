"""Pooling a draw's elements into rows, of which `allow=` excuses a share."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class OrderStatistic:
    """Takes, from each group of columns, the lowest value after those that are excused.

    Groups of one size are taken together: `alike` has their numbers, and their columns as rows.
    Columns that are `in_order` lie group by group already, and need no gathering.
    """

    count: int
    share: float
    alike: list[tuple[np.ndarray, np.ndarray]]
    in_order: bool

    @classmethod
    def over(cls, codes: np.ndarray, share: float) -> tuple["OrderStatistic", np.ndarray]:
        """Group the columns whose rows of `codes` are equal. Also returns each group's codes."""
        distinct, groups, sizes = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        order, starts = np.argsort(groups.ravel(), kind="stable"), np.cumsum(sizes) - sizes
        alike = []
        for size in np.unique(sizes):
            numbers = np.flatnonzero(sizes == size)
            alike.append((numbers, order[starts[numbers, None] + np.arange(size)]))
        in_order = len(alike) == 1 and bool((np.diff(order) == 1).all())
        return cls(len(sizes), share, alike, in_order), distinct

    def _excused(self, size: int) -> int:
        return int(self.share * size + 1e-9)

    def __call__(self, values: np.ndarray, all_excused: float) -> np.ndarray:
        if self.in_order and self.count == values.shape[1] and not self._excused(1):
            return values
        pooled = np.full((len(values), self.count), all_excused, values.dtype)
        for numbers, columns in self.alike:
            size = columns.shape[1]
            excused = self._excused(size)
            groups = (
                values.reshape(len(values), *columns.shape) if self.in_order else values[:, columns]
            )
            if not excused:
                pooled[:, numbers] = groups.min(axis=2)
            elif values.dtype == bool:
                pooled[:, numbers] = size - groups.sum(axis=2, dtype=np.int32) <= excused
            elif excused < size:
                # NumPy partitions with vector instructions only from 32 bits up.
                groups = groups.astype(np.promote_types(groups.dtype, np.int32), "C", copy=False)
                pooled[:, numbers] = np.partition(groups, excused, axis=2)[..., excused]
        return pooled
