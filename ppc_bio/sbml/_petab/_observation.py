"""From solved states to each measurement row's noise-free value and its noise."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ..._recording import record_annotation
from .._dynamics import Dynamics
from .._symbols import TIME, Node, symbols
from .._tensors import to_array, to_tensors
from ._measurements import Measurement, Observable
from ._solve import CONDITION_DIM, TIME_DIM, JointSolve

ROW_DIM, SIMULATION, OBSERVATION = "measurement", "simulation", "observation"


def resolve_observables(
    observables: Mapping[str, Observable], dynamics: Dynamics, parameters: Mapping[str, Any]
) -> dict[str, Observable]:
    """Observables over states and parameters, with the noise on the scale of natural logs."""
    others = {
        name: observable.formula
        for name, observable in observables.items()
        if name not in dynamics.description and name not in parameters
    }
    resolved = {}
    for name, observable in observables.items():
        pair = dynamics.graph.expand([observable.formula, observable.noise], others)
        formula, noise = dynamics.resolve(pair)
        noise *= math.log(10) if observable.scale == "log10" else 1
        resolved[name] = observable._replace(formula=formula, noise=noise)
    return resolved


class Observer:
    """Evaluates observables at measurement rows, each observable once for all its rows.

    `solved` holds the `quantities` by slot, and `indices` gives each row's experiment.
    """

    def __init__(
        self,
        joint: JointSolve,
        solved: TensorVariable,
        quantities: Sequence[str],
        value_of: Callable[[str], Any],
        rows: Sequence[Measurement],
        indices: Sequence[int],
    ) -> None:
        self._joint, self._solved, self._value_of = joint, solved, value_of
        self._quantities = {name: place for place, name in enumerate(quantities)}
        self._rows, self._indices = rows, indices

    def register(self, observables: Mapping[str, Observable]) -> None:
        """Add `simulation`, and the noise model of the rows."""
        rows = self._rows
        groups: defaultdict[str, list[int]] = defaultdict(list)
        for position, row in enumerate(rows):
            groups[row.observable].append(position)
        constants = self._constants(observables)
        pairs = [self._evaluate(observables[k], group, constants) for k, group in groups.items()]
        order = np.argsort(np.concatenate(list(groups.values())))
        simulation, sigma = (pt.concatenate(part)[order] for part in zip(*pairs, strict=True))
        self._add_dim(ROW_DIM, list(range(len(rows))))
        simulation = pm.Deterministic(SIMULATION, simulation, dims=ROW_DIM)

        families: defaultdict[tuple[bool, str], list[int]] = defaultdict(list)
        for position, row in enumerate(rows):
            observable = observables[row.observable]
            if not math.isnan(row.value):
                families[observable.scale != "lin", observable.distribution].append(position)
        for (is_log, distribution), group in families.items():
            name, dim, centre, scale = OBSERVATION, ROW_DIM, simulation, sigma
            if len(families) > 1:
                name = f"{OBSERVATION}_{'log_' * is_log}{distribution}"
            if len(group) < len(rows):
                dim, centre, scale = f"{name}_{ROW_DIM}", simulation[group], sigma[group]
                self._add_dim(dim, group)
            observed = np.array([rows[position].value for position in group])
            _NOISE[is_log, distribution](
                name, pt.log(centre) if is_log else centre, scale, observed=observed, dims=dim
            )

    def _add_dim(self, dim: str, positions: list[int]) -> None:
        pm.modelcontext(None).add_coord(dim, positions)
        rows = [self._rows[position] for position in positions]
        labels = [self._joint.experiments[self._indices[p]].label for p in positions]
        record_annotation(dim, "observable", np.array([r.observable for r in rows], dtype=object))
        record_annotation(dim, CONDITION_DIM, np.array(labels, dtype=object))
        record_annotation(dim, TIME_DIM, np.array([row.time for row in rows]))

    def _constants(self, observables: Mapping[str, Observable]) -> list[dict[str, Node]]:
        """For each row, the symbols of its formulas that keep one value, in estimated terms."""
        used = {
            name: [
                s for s in symbols([o.formula, o.noise]) if s != TIME and s not in self._quantities
            ]
            for name, o in observables.items()
        }
        joint, symbol = self._joint, self._joint.dynamics.graph.symbol
        by_row = [
            {s: row.placeholders.get(s) or symbol(s) for s in used[row.observable]}
            for row in self._rows
        ]
        entries: list[dict[Node, None]] = [{} for _ in joint.experiments]
        for index, row, own in zip(self._indices, self._rows, by_row, strict=True):
            new = [entry for entry in own.values() if entry not in entries[index]]
            if new and not {TIME, *joint.changing}.isdisjoint(symbols(joint.dynamics.resolve(new))):
                raise ValueError(
                    f"A placeholder on {row.place} is given something that changes in time. "
                    "Expected a number or a parameter."
                )
            entries[index] |= dict.fromkeys(new)
        values = [
            dict(zip(own, joint.start_values(experiment, own), strict=True))
            for experiment, own in zip(joint.experiments, entries, strict=True)
        ]
        return [
            {name: values[index][entry] for name, entry in own.items()}
            for index, own in zip(self._indices, by_row, strict=True)
        ]

    def _evaluate(
        self, observable: Observable, group: list[int], constants: list[dict[str, Node]]
    ) -> list[TensorVariable]:
        times = [self._rows[position].time for position in group]
        slots = [self._joint.slot(self._indices[p], t) for p, t in zip(group, times, strict=True)]

        def value_of(symbol: str) -> Any:
            if symbol == TIME:
                return np.array(times)
            if symbol in self._quantities:
                return self._solved[self._quantities[symbol]][np.array(slots)]
            column = [constants[position][symbol] for position in group]
            if len(set(column)) == 1:
                return to_tensors(column[:1], self._value_of)[0]
            return to_array(column, self._value_of)

        tensors = to_tensors([observable.formula, observable.noise], value_of)
        return [tensor if tensor.ndim else pt.full((len(group),), tensor) for tensor in tensors]


def _log_laplace(name: str, centre: Any, scale: Any, **options: Any) -> TensorVariable:
    def draw(centre: Any, scale: Any, size: Any) -> TensorVariable:
        return pt.exp(pm.Laplace.dist(centre, scale, size=size))

    return pm.CustomDist(name, centre, scale, dist=draw, class_name="LogLaplace", **options)


_NOISE: dict[tuple[bool, str], Callable[..., TensorVariable]] = {
    (False, "normal"): pm.Normal,
    (False, "laplace"): pm.Laplace,
    (True, "normal"): pm.LogNormal,
    (True, "laplace"): _log_laplace,
}
