"""How an estimate by splitting ended, and what speaks against it."""

from enum import StrEnum


class SplitStop(StrEnum):
    REACHED = "reached"
    FLOOR = "floor"
    PLATEAU = "plateau"
    INTERRUPTED = "interrupted"


class SplitWeakness(StrEnum):
    FEW_REPLICATES = "few replicates"
    REPLICATES_DISAGREE = "replicates disagree"
    CHAINS_STUCK = "chains stuck"
    REGION_MISSED = "region missed"
