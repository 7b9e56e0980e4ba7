"""Pooling a draw's elements into rows, of which `allow=` excuses a share."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class OrderStatistic:
    """Takes, from each group of columns, the lowest value after those that are excused.

    Groups of one size are taken together: `alike` has their numbers, and their columns as rows.
    """

    count: int
    share: float
    alike: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def over(cls, codes: np.ndarray, share: float) -> tuple["OrderStatistic", np.ndarray]:
        """Group the columns whose rows of `codes` are equal. Also returns each group's codes."""
        distinct, groups, sizes = np.unique(codes, axis=0, return_inverse=True, return_counts=True)
        order, starts = np.argsort(groups.ravel(), kind="stable"), np.cumsum(sizes) - sizes
        alike = []
        for size in np.unique(sizes):
            numbers = np.flatnonzero(sizes == size)
            alike.append((numbers, order[starts[numbers, None] + np.arange(size)]))
        return cls(len(sizes), share, alike), distinct

    def __call__(self, values: np.ndarray, all_excused: float) -> np.ndarray:
        pooled = np.full((len(values), self.count), all_excused, values.dtype)
        for numbers, columns in self.alike:
            size = columns.shape[1]
            excused, groups = int(self.share * size + 1e-9), values[:, columns]
            if not excused:
                pooled[:, numbers] = groups.min(axis=2)
            elif excused < size:
                # NumPy partitions with vector instructions only from 32 bits up.
                groups = groups.astype(np.promote_types(groups.dtype, np.int32), "C", copy=False)
                pooled[:, numbers] = np.partition(groups, excused, axis=2)[..., excused]
        return pooled
