"""How indicators, whose type has no NaN, say that they could not be drawn."""

import numpy as np

INVALID = -1
UNDECIDED = -2

INVALID_PROBABILITY = "probability outside [0, 1]"
INVALID_FIELD = "negative or undefined coupling, or undefined logit_p"
UNMET_CHAINS = "MRF chains did not meet within max_sweeps"


def require_binary(name: str, values: np.ndarray) -> None:
    other = values[(values != 0) & (values != 1) & (values == values)]
    if len(other):
        raise ValueError(
            f"{name!r} must hold only 0 and 1 to be summarised as indicators, but holds "
            f"{other[0]:g}. Name the indicators themselves, or a Deterministic that thresholds it."
        )
