"""From the normals of a subset's draws to the verified result."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._contract import Batch
from ..report.subset import Subset, SubsetRecord, SubsetResults
from ..run._check import run
from ..run._memory import DEFAULT_MEMORY, parse_memory
from ..run._reducer import Reducer
from ..run.record import Results
from ..sampling import PreparedPrior
from ._margin_map import MarginMap

PRIOR_DRAWS, PRIOR_MEMORY_SHARE = 4000, 0.25


def repeats(normals: np.ndarray) -> np.ndarray:
    """How often each distinct row occurs."""
    return np.array(list(Counter(hash(row.tobytes()) for row in normals).values()))


def room_for(margin_map: MarginMap, draws: int, memory: int | str = DEFAULT_MEMORY) -> int:
    """How many of the draws fit whole in the memory."""
    prepared = margin_map.prepared
    return Reducer(prepared.check_set, prepared.sample, draws, parse_memory(memory)).plan.whole


def subset_of(
    margin_map: MarginMap,
    normals: np.ndarray,
    record: SubsetRecord,
    memory: int | str = DEFAULT_MEMORY,
    **running: Any,
) -> Subset:
    """Check the draws that the normals give, and draws of the prior to compare them with.

    `running` is as for `map_batches`. There must be `room_for` the draws.
    """
    prepared, prior = margin_map.prepared, margin_map.prior

    def checked(**changes: Any) -> Results:
        source = replace(prepared.source, **changes)
        results = run(replace(prepared, source=source), parse_memory(memory), **running)
        if results.run.partial:
            raise KeyboardInterrupt
        return results

    variables = prior.variables
    origin = replace(
        prepared.source.origin,
        discrete={name: prior.dtypes[name] for name in variables if variables[name].discrete},
        random=[name for name in variables if variables[name].role != "deterministic"],
        effective_draws=record.effective_draws,
        subset_size=len(normals),
        definitions=margin_map.definitions,
    )
    room = math.ceil(PRIOR_MEMORY_SHARE * parse_memory(memory))
    reference, members = checked(size=room_for(margin_map, PRIOR_DRAWS, room)), None
    if len(normals):
        members = checked(
            size=len(normals),
            batch_size=prior.map_batch_size,
            batch=partial(_batch, prior, normals),
            origin=origin,
            doubts=[*record.doubts, *reference.doubts],
        )
    return Subset(SubsetResults(record, members, reference, len(repeats(normals))))


def _batch(prior: PreparedPrior, normals: np.ndarray, index: int, size: int, **_: Any) -> Batch:
    """Members are all kept whole, and are not made in place."""
    start = index * prior.map_batch_size
    return prior.weighted_from_normals(normals[start : start + size])[0]
