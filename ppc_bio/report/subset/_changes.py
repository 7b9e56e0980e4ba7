"""How the parameters of a subset's draws differ from those of the prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import kolmogi, ndtri

from ...run.record import Results
from .._frames import STATISTICS, _statistics, element_names

DESCRIBED = ["mean", "sd", "5%", "50%", "95%"]
# The chance that noise alone gets any parameter, or any pair, called clear.
FALSE_ALARM = 0.01
MOST_CORRELATED, MOST_PAIRS = 500, 1000
ELEMENTS_AT_ONCE = 256


@dataclass(frozen=True)
class ParameterChanges:
    """Draws over (draw, element), with the `names` of the elements and the `variables` they are of.

    Some of those are `discrete`. The `members` are worth `effective_draws` independent ones.
    """

    names: list[str]
    variables: list[str]
    discrete: set[str]
    prior: np.ndarray
    members: np.ndarray
    effective_draws: float

    @classmethod
    def of(cls, prior: Results, members: Results, effective_draws: float) -> "ParameterChanges":
        parameters = members.run.parameters
        names = {name: element_names(name, members.get(name)) for name in parameters}

        def matrix(results: Results) -> np.ndarray:
            draws = results.whole_draws()
            columns = [draws.dense(name).reshape(draws.size, -1) for name in parameters]
            return np.hstack([np.empty((draws.size, 0)), *columns])

        return cls(
            [element for own in names.values() for element in own],
            [name for name, own in names.items() for _ in own],
            {name for name in parameters if prior.schema.variables[name].discrete},
            matrix(prior),
            matrix(members),
            effective_draws,
        )

    @property
    def _noise(self) -> float:
        """The scale of a chance difference between the two samples."""
        return np.sqrt(1 / len(self.prior) + 1 / self.effective_draws)

    @cached_property
    def distances(self) -> np.ndarray:
        """Kolmogorov's distance, which holds for heavy tails and for whole numbers alike."""
        return np.array(list(map(_distance, self.prior.T, self.members.T)))

    @cached_property
    def order(self) -> np.ndarray:
        """The elements, the most changed first."""
        return np.argsort(-self.distances, kind="stable")

    @cached_property
    def table(self) -> pd.DataFrame:
        before, after = (
            pd.DataFrame(_described(values), self.names, STATISTICS)[DESCRIBED]
            for values in (self.prior, self.members)
        )
        least = self._noise * kolmogi(FALSE_ALARM / max(1, len(self.names)))
        table = pd.concat([before.add_prefix("prior "), after], axis=1)
        table = table.assign(distance=self.distances, clear=self.distances > least)
        return table.iloc[self.order].rename_axis("parameter")

    @cached_property
    def correlations(self) -> pd.DataFrame:
        among = np.sort(self.order[:MOST_CORRELATED])
        first, second = np.triu_indices(len(among), 1)
        before, after = (
            _rank_correlations(values[:, among])[first, second]
            for values in (self.prior, self.members)
        )
        change, names = after - before, np.array(self.names, object)[among]
        least = self._noise * -ndtri(FALSE_ALARM / 2 / max(1, len(change)))
        table = pd.DataFrame(
            {"prior": before, "subset": after, "change": change, "clear": np.abs(change) > least},
            pd.MultiIndex.from_arrays([names[first], names[second]], names=["first", "second"]),
        )
        return table.iloc[np.argsort(-np.abs(change), kind="stable")[:MOST_PAIRS]]


def _described(values: np.ndarray) -> np.ndarray:
    starts = range(0, values.shape[1], ELEMENTS_AT_ONCE)
    parts = [_statistics(values[:, start : start + ELEMENTS_AT_ONCE]) for start in starts]
    return np.vstack([np.empty((0, len(STATISTICS))), *parts])


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    samples = [np.sort(values[~np.isnan(values)]) for values in (first, second)]
    if not all(map(len, samples)):
        return np.nan
    points = np.concatenate(samples)
    below = [np.searchsorted(sample, points, "right") / len(sample) for sample in samples]
    return np.abs(below[0] - below[1]).max()


def _rank_correlations(values: np.ndarray) -> np.ndarray:
    """Over the draws in which none failed. NaN for an element that does not vary."""
    ranks = pd.DataFrame(values).dropna().rank().to_numpy(copy=True)
    ranks -= (len(ranks) + 1) / 2
    with np.errstate(invalid="ignore"):
        ranks /= np.linalg.norm(ranks, axis=0)
    return ranks.T @ ranks
