"""Seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def resolve_seed(random_seed: Any) -> int:
    """One integer seed from anything that PyMC takes. A generator is advanced.

    Examples
    --------
    >>> from ppc_bio.sampling import resolve_seed
    >>> resolve_seed(7)
    7
    """
    if isinstance(random_seed, Sequence | np.ndarray) and np.size(random_seed) == 1:
        random_seed = np.asarray(random_seed).item()
    if isinstance(random_seed, int | np.integer) and random_seed >= 0:
        return int(random_seed)
    if isinstance(random_seed, np.random.RandomState):
        return int(random_seed.randint(2**63, dtype=np.int64))
    try:
        return int(np.random.default_rng(random_seed).integers(2**63))
    except (TypeError, ValueError):
        raise ValueError(
            "random_seed must be an integer of at least 0, a Generator, a RandomState or None, "
            f"got {random_seed!r}."
        ) from None
