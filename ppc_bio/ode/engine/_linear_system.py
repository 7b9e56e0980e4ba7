"""The tables by which the stepper multiplies a linear system's sparse matrices.

A constant term or an infusion is a *source*: one more state, which never changes and feeds its
target at rate 1. The entries of the system's matrix are its *links*. Those of its exponential are
the pairs of states that a path joins.
"""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from ._compiler._affine import feeding
from ._schedule import Action, Delivery, Schedule

# Tests turn this off, to try the general methods on equations with known solutions.
ENABLED = True
# Terms of the exponential's series, beyond the first that reaches the end of the longest path.
_FURTHER_TERMS = 9


def linear_settings(program: Mapping[str, Any], schedule: Schedule) -> dict[str, Any]:
    """The stepper's fields for solving exactly. There are none unless the system is linear."""
    if "links" not in program or not ENABLED:
        return {}
    states, copies = program["n_states"], program["copies"]
    fed = np.array(program["has_constant"])
    infusions = (schedule.action == Action.DOSE) & (schedule.delivery != Delivery.BOLUS)
    fed[schedule.target[infusions].astype(int)] = True
    n, targets = states * copies, np.flatnonzero(np.tile(fed, copies)).tolist()
    links = [*map(tuple, program["links"]), *((i, n + k) for k, i in enumerate(targets))]
    feeds = feeding(links, n + len(targets))
    paths = [(i, j) for i, j in np.argwhere(feeds).tolist()]
    place = {path: k for k, path in enumerate(paths)}

    # Each matrix times a vector, and then each times an exponential, as sums of pairs of factors.
    by_row = [
        [[(k, j) for k, (i, j) in enumerate(entries) if i == row] for row in range(len(feeds))]
        for entries in (links, paths)
    ]
    sums = [terms for rows in by_row for terms in rows[:n]]
    sums += [
        [(k, place[via, j]) for k, via in rows[i] if feeds[via, j]]
        for rows in by_row
        for i, j in paths
    ]
    return {
        "linear": True,
        "n_links": len(program["links"]),
        "n_sources": len(targets),
        "n_paths": len(paths),
        "series_terms": int(feeds.sum(axis=1).max()) - 1 + _FURTHER_TERMS,
        "source_target": targets,
        "is_transfer": [i != j and i < states for i, j in program["links"]],
        "is_unfed": [[j for _, j in terms] == [i] for i, terms in enumerate(sums[:n])],
        "path_ends": paths,
        "identity": [i == j for i, j in paths],
        "sum_start": list(accumulate(map(len, sums), initial=0)),
        "sum_factors": [factor for terms in sums for pair in terms for factor in pair],
    }
