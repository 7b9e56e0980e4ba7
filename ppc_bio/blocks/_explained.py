"""The share of a noisy variable's variance, within a draw, that its mean explains."""

import math
from functools import partial

import numpy as np

from .._contract import MEAN_PART, is_part, part_name
from ._quantity import Quantity, Summary
from ._schema import Draws, Schema

EXPLAINED = "variance_explained"


class UnrecordedMeanError(ValueError):
    """A run that has the model answers this by recording the mean of the `variable`."""

    def __init__(self, variable: str) -> None:
        super().__init__(variable)
        self.variable = variable

    def __str__(self) -> str:
        return (
            f"'{self.variable}.{EXPLAINED}' needs the mean that {self.variable!r} was drawn "
            "around, which is recorded only for a check that reads it. Add such a check, and run "
            "check() with the model."
        )


def explained_summary(schema: Schema, name: str) -> Summary | None:
    """For a random variable of several elements, whether or not the draws hold its mean."""
    variable = schema.variables.get(name)
    if variable is None or is_part(name) or variable.role == "deterministic":
        return None
    if (size := math.prod(variable.shape)) < 2:
        return None
    return Summary(
        f"{name}.{EXPLAINED}",
        name,
        f"the variance of its mean over its {size:,} elements ÷ that plus the variance of its "
        "residuals; 0 where the mean is constant",
        partial(_explained, name),
        automatic=False,
        costly=True,
        undefined="a value or its mean is not finite",
    )


@np.errstate(all="ignore")
def _explained(name: str, draws: Draws) -> Quantity:
    if (record := part_name(name, MEAN_PART)) not in draws.schema.variables:
        raise UnrecordedMeanError(name)
    values, means = (draws.dense(each).reshape(draws.size, -1) for each in (name, record))
    # Taking off the first element leaves a constant mean at exactly 0.
    signal, noise = (_spread(each) for each in (means - means[:, :1], values - means))
    share = np.where(signal == 0, 0 * noise, 1 / (1 + (noise / signal) ** 2))
    return Quantity(draws.schema.label(share))


def _spread(rows: np.ndarray) -> np.ndarray:
    """The sd of each row, even where its square would overflow or vanish."""
    largest = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    return largest * (rows / np.where(largest == 0, 1, largest)[:, None]).std(axis=1)
