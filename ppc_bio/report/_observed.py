"""Each quantity's observed value, and the share of draws on either side of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._arrays import draws_with_nan, nan_where
from .._contract import IMPUTED_SUFFIX, ObservationPart
from ..diagnostics._observed import (
    is_drawn_directly,
    side_counts,
    stored_names,
    value_on_data,
)
from ..run.record import Results
from ._frames import element_names

COLUMNS = ["value", "below", "above", "unknown", "draws", "in_doubt"]
NO_DATA = (
    "This report has no data to show: it needs draws of an observed variable, and their "
    "observed_data. Give the likelihood observed=, and for existing draws give check() model=."
)
NO_SCENARIO_DATA = (
    "This report is of a new scenario, which has no data of its own, and those of the fit do not "
    "belong beside it. Leave out observed=True, or check the model that was fitted."
)


def wants_data(results: Results, observed: bool | None) -> bool:
    """A prior is judged by knowledge, so only a posterior is shown beside the data unasked."""
    if not isinstance(observed, bool | np.bool_ | None):
        raise TypeError(
            f"observed= is a {type(observed).__name__}, and must be True or False. The data are "
            "those that the model's likelihood observes."
        )
    if not (observed or (observed is None and results.run.group == "posterior")):
        return False
    if not (found := bool(results.data.batch.values)) and observed:
        raise ValueError(NO_SCENARIO_DATA if results.run.changed else NO_DATA)
    return found


def observed_part(results: Results, name: str) -> str:
    """What stands for a variable whose missing values PyMC imputes; any other name as it is."""
    return (
        own
        if is_drawn_directly(results.schema, own := name + IMPUTED_SUFFIX)
        and name not in results.run.noisy
        else name
    )


def _variables_behind(results: Results, name: str) -> list[str]:
    reads = next((check.reads for check in results.checks if check.name == name), [name])
    return list(map(results.catalogue.variable_behind, reads))


def in_doubt(results: Results, name: str) -> bool:
    return any(doubt.reaches(_variables_behind(results, name)) for doubt in results.doubts)


def trusted_draws(results: Results, name: str) -> np.ndarray:
    """A variable's or summary's kept draws, NaN where a failure may be passing for a number."""
    values, failures = results.get(name).values, results.group("failures")
    if results.run.audited or "draw" not in failures:
        return values
    listed, numbers = failures["draw"].values, np.arange(len(values))
    failed = np.isin(numbers, listed)
    # The list of failed draws has a limit, past which any draw may be one.
    failed |= (numbers > listed.max()) & (len(listed) < results.run.failed_draws)
    return nan_where(failed & ~draws_with_nan(values), values)


@dataclass(frozen=True)
class Observed:
    """The `value` that the data give the quantity `name`, laid out as one of its draws."""

    results: Results
    name: str
    value: np.ndarray

    @classmethod
    def of(cls, results: Results, name: str) -> "Observed | None":
        """None for a quantity that does not follow from observed variables alone."""
        if (stored := results.group("counts").get(stored_names(name)[0])) is not None:
            return cls(results, name, stored.values.reshape(results.get(name).shape[1:]))
        value = value_on_data(results.catalogue, results.data, name)
        return None if value is None else cls(results, name, value.values[0])

    @cached_property
    def _counts(self) -> tuple[np.ndarray, int]:
        """Among all draws if the run counted them, and else among those kept."""
        results, name = self.results, self.name
        if (stored := results.group("counts").get(stored_names(name)[1])) is not None:
            return stored.values, results.run.draws
        draws = trusted_draws(results, name)
        counts = side_counts(draws, self.value, is_drawn_directly(results.schema, name))
        return counts.reshape(-1, 3), len(draws)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """COLUMNS, with a row for each element."""
        (counts, draws), value = self._counts, self.value.ravel().astype(float)
        below, above = np.where(np.isnan(value), np.nan, counts[:, :2].T / draws)
        columns = value, below, above, counts[:, 2], draws, in_doubt(self.results, self.name)
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def measured_trajectories(results: Results, name: str) -> dict[str, np.ndarray]:
    """For an observed variable, the elements whose noise is centred on each trajectory."""
    constants, prefix = results.schema.constants, ObservationPart.MEASURES.of(name)
    keys = (key for key in map(str, constants) if key.startswith(prefix))
    return {key.removeprefix(prefix): constants[key].values > 0 for key in keys}


class Measurements(NamedTuple):
    """Observed `values` of a trajectory, with their `positions` along each of its dimensions."""

    values: np.ndarray
    positions: dict[str, np.ndarray]


def measurements(results: Results, trajectory: str) -> list[Measurements]:
    """From each observed variable that is the trajectory with noise."""
    schema, found = results.schema, []
    for name, values in results.data.batch.values.items():
        if (mask := measured_trajectories(results, name).get(trajectory)) is None:
            continue
        sizes = dict(zip(schema.variables[name].dims, mask.shape, strict=True))
        positions = {}
        for dim in (dims := schema.variables[trajectory].dims):
            labels = schema.constants.variables.get(ObservationPart.LABEL.of(name, dim))
            if labels is not None and (known := pd.Index(schema.coords[dim])).is_unique:
                own = labels.set_dims(sizes).values[mask]
                known = known.astype(str) if own.dtype.kind in "OU" else known
                positions[dim] = known.get_indexer(pd.Index(own))
        if len(positions) == len(dims):
            found.append(Measurements(np.asarray(values)[0][mask], positions))
    return found


def observed_table(results: Results) -> pd.DataFrame:
    checked = (check.name for check in results.checks)
    names = dict.fromkeys([*checked, *results.run.summaries, *results.data.batch.values])
    found = filter(None, (Observed.of(results, name) for name in names))
    # Single numbers come first, so that long vectors do not hide them.
    frames = [
        own.frame.set_axis(element_names(own.name, results.get(own.name)))
        for own in sorted(found, key=lambda own: own.value.ndim > 0)
    ]
    return (pd.concat(frames) if frames else pd.DataFrame(columns=COLUMNS)).rename_axis("quantity")
