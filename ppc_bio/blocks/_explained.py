"""The share of a noisy variable's variance, within a draw, that its mean explains."""

import math
from functools import partial

import numpy as np

from .._arrays import draws_with_nan, nan_where
from .._contract import VARIANCES_PART, is_part, part_name
from ._quantity import Quantity, Summary
from ._schema import Draws, Schema

EXPLAINED = "variance_explained"
EXPLAINED_NEEDS = (
    "a random variable of several elements, and no Deterministic. Where PyMC imputes missing "
    "values of y, that is y_observed"
)


class UnrecordedVariancesError(ValueError):
    """A run that has the model answers this by recording them for the `variable`."""

    def __init__(self, variable: str) -> None:
        super().__init__(variable)
        self.variable = variable

    def __str__(self) -> str:
        return (
            f"'{self.variable}.{EXPLAINED}' needs the mean and variance of {self.variable!r}, "
            "which are recorded only for a check that reads it. Add such a check, and run check() "
            "with the model."
        )


def explained_summary(schema: Schema, name: str) -> Summary | None:
    """For a random variable of several elements, whether or not the draws hold its record."""
    variable = schema.variables.get(name)
    if variable is None or is_part(name) or variable.role == "deterministic":
        return None
    if (size := math.prod(variable.shape)) < 2:
        return None
    return Summary(
        f"{name}.{EXPLAINED}",
        name,
        f"the variance of its mean over its {size:,} elements ÷ that plus the mean variance of "
        "its noise; 0 where the mean is constant",
        partial(_explained, name),
        automatic=False,
        costly=True,
        undefined="its mean or variance is not finite, or is past the precision of floats",
    )


@np.errstate(all="ignore")
def _explained(name: str, draws: Draws) -> Quantity:
    if (record := part_name(name, VARIANCES_PART)) not in draws.schema.variables:
        raise UnrecordedVariancesError(name)
    signal, noise = draws.dense(record).T
    share = np.where((signal == 0) & (noise >= 0), 0.0, signal / (signal + noise))
    # The record is computed from the parameters, whether or not they are valid.
    return Quantity(draws.schema.label(nan_where(draws_with_nan(draws.raw(name)), share)))
