"""How much of a solve's time a checked quantity shows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ..._contract import Dependence, VariableInfo, is_part
from ...blocks import Draws, OdeBlock, Pair, Quantity, Schema
from .._catalogue import Catalogue
from ._coverage import TimeCoverage

EXTREMES = ("min", "max")


class TimeLimitation(StrEnum):
    """What keeps a row from seeing all of its time. Saved reports hold these values."""

    NONE = ""
    OUTPUTS = "output times"  # It exists only there, or is counted only there.
    UNRECORDED = "unrecorded"  # The draws do not say all that it did between them.
    GAPS = "gaps"  # Some time lies between its levels.


@dataclass(frozen=True)
class TimeResolution:
    """The quantity `variable`, or its summary `suffix`.

    It is `solved` if it depends on a solve, `continuous` if it may have values between the output
    times, and `recorded` if the draws hold their extremes. It is `unanswered` if it takes a further
    solve, which the draws lack.
    """

    variable: str
    suffix: str = ""
    solved: bool = False
    continuous: bool = False
    recorded: bool = False
    channels: np.ndarray | None = None
    unanswered: bool = False

    @classmethod
    def of(cls, name: str, catalogue: Catalogue) -> "TimeResolution":
        variable = catalogue.variable_behind(name)
        if exposure := catalogue.exposures.find(name):
            return cls(variable, solved=exposure.at_outputs, unanswered=exposure.unanswered)
        suffix = name.removeprefix(variable).lstrip(".")
        path = catalogue.trajectories.get(variable)
        if suffix and (path is None or suffix not in (*EXTREMES, "rate")):
            return cls(variable, suffix)
        if path is not None and path.block is not None:
            channels = path.channels(rate=suffix == "rate")
            return cls(variable, suffix, True, True, path.has_extremes, channels)
        found = (catalogue.schema.dependence or {}).get(variable)
        return cls(variable, suffix, found is not None, found is not None and found.continuous)

    @classmethod
    def of_function(cls, name: str, reads: Sequence["TimeResolution"]) -> "TimeResolution":
        solved = any(s.solved and not (s.extreme and s.recorded) for s in reads)
        return cls(name, solved=solved, unanswered=any(each.unanswered for each in reads))

    @property
    def extreme(self) -> bool:
        return self.suffix in EXTREMES

    @property
    def over_time(self) -> bool:
        return self.continuous and not self.extreme

    def seen(self, whole: Quantity, draws: Draws, coverage: TimeCoverage, limits: Pair) -> Quantity:
        """The quantity over the time covered, without a value where the draws cannot tell."""
        if not self.continuous:
            return whole
        if self.extreme:
            return whole if self.recorded else self._one_sided(whole)
        quantity = coverage.narrowed(whole, draws)
        if not self.recorded:
            quantity = coverage.unrecorded(quantity)
        return coverage.with_gaps_unknown(quantity, whole, limits)

    def _one_sided(self, extreme: Quantity) -> Quantity:
        """An extreme over the outputs only bounds the true one."""
        values = extreme.values.values.astype(float)
        floor, ceiling = extreme.bounds or (values, values)
        endless = np.full(values.shape, np.inf)
        bounds = (floor, endless) if self.suffix == "max" else (-endless, ceiling)
        return replace(extreme, values=extreme.values.copy(data=endless * np.nan), bounds=bounds)


def with_dependence(schema: Schema, random: Collection[str]) -> Schema:
    """Without the model, whatever has the time axis of a solve may follow from it.

    Of those, only observed and `random` variables are sure to have no values between outputs.
    """
    if schema.dependence is not None:
        return schema
    solves = schema.blocks_of(OdeBlock)
    dependence = {
        name: Dependence(info.role in ("deterministic", "unknown") and name not in random)
        for name, info in schema.variables.items()
        if not is_part(name) and any(_has_time(name, info, solve) for solve in solves)
    }
    return replace(schema, dependence=dependence)


def _has_time(name: str, info: VariableInfo, solve: OdeBlock) -> bool:
    """An axis of the right length counts if nobody named it, or if `pm.ode` named none."""
    return solve.time_dim in info.dims or any(
        length == solve.n_times and (dim.startswith(f"{name}_dim_") or solve.views is not None)
        for dim, length in zip(info.dims, info.shape, strict=True)
    )
