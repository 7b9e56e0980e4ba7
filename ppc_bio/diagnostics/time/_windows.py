"""What a check's `where`, `by` and `allow` mean along the time axis of a trajectory."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...blocks.ode import TimeSpan
from .._plausible import Plausible
from .._selection import LABEL_RTOL, Labels
from ._coverage import TimeCoverage
from ._timeline import Timeline


def cover(
    check: Plausible, line: Timeline, labels: Labels, axis: int, channels: np.ndarray | None
) -> tuple[np.ndarray, TimeCoverage]:
    """The elements along time that a check chooses, and its coverage of them.

    The quantity has values at all times, and holds these `channels` of its solve.
    """
    asked = _TimeSelection.of(check, line, labels)
    (opens, closes), times = asked.window, line.times
    inside = asked.labelled & (opens <= times) & (times <= closes)
    spanned = inside & asked.linked & (opens <= line.since)
    whole, gaps = spanned & asked.one_level, spanned & ~asked.one_level & (line.since < times)

    begins = np.maximum(opens, np.where(asked.linked & ~gaps, line.since, times))
    ends = np.minimum(closes, line.until if np.isfinite(closes) else times)
    moment = (opens == closes) & (begins == ends) & ~inside & ((line.since < opens) | line.first)
    cut = asked.labelled & ((begins < ends) | moment) & ~(whole & (ends == times))
    if not (inside | cut).any():
        raise labels.nothing(line.key, (check.where or {}).get(line.key))

    # An output that neither ends nor begins an interval of the check is an instant.
    instants = inside & ~whole & ~cut & (asked.piecemeal or opens == closes)
    instants[line.previous[(whole | cut) & (begins < times) & ~line.first]] = False
    instants &= line.two_sided(channels)
    begins, ends = np.where(instants, times, begins), np.where(instants, times, ends)
    enclosed = (ends <= times) & ~line.resets

    def pairs(mask: np.ndarray) -> list[tuple[int, int]]:
        return [*zip(np.flatnonzero(mask).tolist(), line.previous[mask].tolist(), strict=True)]

    return inside | cut, TimeCoverage(
        axis,
        points=np.flatnonzero((inside | cut) & ~whole).tolist(),
        missed=np.flatnonzero(cut & ~inside).tolist(),
        spans=[
            TimeSpan(at, float(begins[at]), float(ends[at]), bool(enclosed[at]))
            for at in np.flatnonzero(cut | instants).tolist()
        ],
        gaps=pairs(gaps),
        cut_short=pairs(cut & (ends < times)),
    )


@dataclass(frozen=True)
class _TimeSelection:
    """What `where`, `by` and `allow` say along time, as masks of its elements and a `window`.

    `labelled` outputs meet `where`, but for the window. A `linked` interval runs between two of
    those, and may lie in `one_level`. `piecemeal` says that labels split an individual's time.
    """

    window: tuple[float, float]
    labelled: np.ndarray
    linked: np.ndarray
    one_level: np.ndarray
    piecemeal: bool

    @classmethod
    def of(cls, check: Plausible, line: Timeline, labels: Labels) -> "_TimeSelection":
        where = dict(check.where or {})
        where = {key: where[key] for key in where if labels.find(key, "where")[0] == line.dim}
        grouping = [key for key in (*check.by_keys, *(check.allow or ())) if key in labels.by_key]
        singly = any(
            key in grouping or not isinstance(where.get(key, slice(None)), slice)
            for key in (line.key, line.dim)
        )
        window = None if singly else _window(where.get(line.key), line)
        if window is not None:
            del where[line.key]
        labelled, one_level = np.ones((2, len(line.times)), bool)
        for key, selector in where.items():
            labelled &= labels.select(key, selector)
        splitting = {key for key in [*where, *grouping] if line.splits_time(key, labels)}
        for key in splitting.intersection(grouping):
            codes = pd.factorize(labels.by_key[key][1], use_na_sentinel=False)[0]
            one_level &= codes == codes[line.previous]
        linked = labelled & labelled[line.previous] & (not singly)
        if window or splitting:
            linked &= ~line.resets  # Such an interval also holds the end of the last occasion.
        piecemeal = singly or bool(splitting)
        return cls(window or (-np.inf, np.inf), labelled, linked, one_level, piecemeal)


def _window(selector: Any, line: Timeline) -> tuple[float, float] | None:
    """The ends of a slice of time, each moved onto an output that it misses only by round-off."""
    if not isinstance(selector, slice) or selector.step is not None:
        return None
    ends = [-np.inf if selector.start is None else selector.start]
    ends.append(np.inf if selector.stop is None else selector.stop)
    if not all(isinstance(end, Real) for end in ends):
        return None
    near = [line.times[np.isclose(line.times, end, LABEL_RTOL, 0)] for end in ends]
    opens = near[0].min() if len(near[0]) else ends[0]
    return float(opens), float(near[1].max() if len(near[1]) else ends[1])
