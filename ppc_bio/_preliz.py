"""PreliZ distributions where a prior is expected. PreliZ itself is never imported."""

from typing import Any

import numpy as np
import pymc as pm


def is_preliz(value: object) -> bool:
    return any(kind.__module__.startswith("preliz.distributions") for kind in type(value).__mro__)


def refuse_preliz(value: object, what: str) -> None:
    """A block cannot tell whether one value is meant, or one for each subject or gene."""
    if is_preliz(value):
        raise TypeError(
            f"{what} is a PreliZ distribution, but must be a number or a model variable. Make it "
            'one with .to_pymc("name"), and add dims= for a value per subject, gene or set.'
        )


def scalar_variable(distribution: Any, name: str, what: str) -> Any:
    """Add it to the current model."""
    if not distribution.is_frozen:
        raise ValueError(f"{what} has no parameters. Give them, or find them with pz.maxent.")
    try:
        variable = distribution.to_pymc(name)
    except AttributeError as error:
        raise ValueError(
            f"{what} is a {type(distribution).__name__}, which PreliZ cannot turn into a PyMC "
            "variable. Choose a family that both have; pz.match_moments finds the nearest."
        ) from error
    if variable.ndim:
        raise ValueError(
            f"{what} must be the distribution of one number, but has vector parameters."
        )
    # PreliZ passes its parameters on by name, and a name may mean something else to PyMC.
    points = distribution.ppf(np.array([0.1, 0.3, 0.5, 0.7, 0.9]))
    density = pm.logp(variable, points).eval(mode="FAST_COMPILE")
    if not np.allclose(density, distribution.logpdf(points), rtol=1e-4, atol=1e-4):
        raise ValueError(
            f"{what} is a {type(distribution).__name__}, which PreliZ turns into a PyMC variable "
            "with another density. Write it in PyMC, as in pm.LogNormal.dist(0, 1)."
        )
    return variable
