"""What a run found, as typed data, and the draws that it kept. Nothing here needs PyMC."""

from ._chains import TURN
from ._extremes import XOR, groups_of, with_extremes_packed
from ._migration import FORMAT_VERSION
from ._results import (
    DRAW_GROUPS,
    LONGER_GROUPS,
    RUN_ATTRIBUTE,
    SUBSET_ATTRIBUTE,
    Results,
    Row,
    described_group,
    efficiency_name,
    index_labels,
    ranks_name,
    row_dim,
    sides_name,
)
from ._run import CheckRecord, EarlierRun, FailureCount, QuantileRange, RunRecord
from ._splitting import SplitStop, SplitWeakness
from ._verification import Doubt, DoubtCause, Recheck, Verification

__all__ = [
    "DRAW_GROUPS",
    "FORMAT_VERSION",
    "LONGER_GROUPS",
    "RUN_ATTRIBUTE",
    "SUBSET_ATTRIBUTE",
    "TURN",
    "XOR",
    "CheckRecord",
    "Doubt",
    "DoubtCause",
    "EarlierRun",
    "FailureCount",
    "QuantileRange",
    "Recheck",
    "Results",
    "Row",
    "RunRecord",
    "SplitStop",
    "SplitWeakness",
    "Verification",
    "described_group",
    "efficiency_name",
    "groups_of",
    "index_labels",
    "ranks_name",
    "row_dim",
    "sides_name",
    "with_extremes_packed",
]
