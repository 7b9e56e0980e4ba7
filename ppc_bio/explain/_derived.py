"""Telling parameters from their consequences, in draws that came without a model.

Most priors are independent, so a variable that moves with two independent ones was probably
computed from them.
"""

from collections.abc import Sequence

import numpy as np

from ._parameters import ParameterDraws
from ._ranks import quantile_places, standardised

MOST_DRAWS, MOST_VARIABLES = 4000, 1000
DEPENDENT_Z = 5.0


def probably_derived(parameters: Sequence[ParameterDraws]) -> set[str]:
    if not 2 < len(parameters) <= MOST_VARIABLES:
        return set()
    draws = np.arange(min(MOST_DRAWS, *(len(parameter.kept) for parameter in parameters)))
    with np.errstate(all="ignore"):
        means = [
            np.concatenate([p.take(draws[chunk]).mean(axis=1) for chunk in p.chunks(len(draws))])
            for p in parameters
        ]
    places = quantile_places(np.nan_to_num(means))
    # A product of centred variables moves with their sizes and not with their signs.
    vectors = [standardised(places), standardised(np.abs(places - 0.5))]
    strength = np.max([np.abs(first @ second.T) for first in vectors for second in vectors], axis=0)
    dependent = strength > DEPENDENT_Z / np.sqrt(len(draws))
    roots: list[int] = []
    for at in np.argsort((strength * dependent).sum(axis=1).round(3), kind="stable"):
        if not dependent[at, roots].any():
            roots.append(int(at))
    several = dependent[:, roots].sum(axis=1) > 1
    return {parameter.name for parameter, own in zip(parameters, several, strict=True) if own}
