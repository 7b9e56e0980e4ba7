"""Normal noise, which is most of the work in most models."""

import numpy as np


def normal(
    rng: np.random.Generator, shape: tuple[int, ...], mu: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    draws = rng.standard_normal(shape)
    if sigma.size != 1 or sigma.item() != 1:
        draws *= sigma
    if mu.size != 1 or mu.item() != 0:
        draws += mu
    return draws
