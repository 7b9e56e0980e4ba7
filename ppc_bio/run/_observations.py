"""What a model's graph says of its observations, as constants that a report keeps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph.basic import Variable
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.basic import LogNormalRV

from .._contract import IMPUTED_SUFFIX, ObservationPart, is_part
from .._internals import BaseModel
from ..blocks import OdeBlock, Schema
from ..blocks.ode import solves_with_status
from ..diagnostics._observed import observed_values
from ..diagnostics._roles import noisy_variables
from ..sampling._means import MEAN_AT
from ..sampling._running import value_of
from ._element_origins import Origins, OriginTracer, is_fixed, own_positions

# Stand-ins for a trajectory are so large that a guard, as in log(conc + 1e-6), does not show.
PROBE_RANGE, PROBE_RTOL = (1000, 2000), 1e-6

type Constants = Iterator[tuple[str, xr.Variable]]


def with_observations_described(schema: Schema, model: BaseModel, data: xr.Dataset) -> Schema:
    """`ObservationPart` lists the constants that it adds."""
    graph, constants = _ModelGraph(schema, model), dict[str, xr.Variable]()
    for name in noisy_variables(schema, checked=schema.variables):
        if schema.variables[name].shape and all(schema.variables[name].shape):
            constants |= dict(graph.describe(name))
    constants |= dict(_values_on_data(schema, model, observed_values(schema, data)))
    return replace(schema, constants=schema.constants.assign(constants)) if constants else schema


def _values_on_data(schema: Schema, model: BaseModel, data: dict[str, np.ndarray]) -> Constants:
    """Of each Deterministic that follows from observed variables alone."""
    for name, info in schema.variables.items():
        follows = info.role == "deterministic" and info.parents and data.keys() >= {*info.parents}
        if follows and not is_part(name):
            variable = _given(model[name], {model[p]: data[p] for p in info.parents})
            if is_fixed(variable) and (value := value_of(variable)).shape == info.shape:
                yield ObservationPart.VALUE.of(name), xr.Variable(info.dims, value)


def _given(variable: Variable, values: dict[Any, np.ndarray]) -> Variable:
    constants = {
        old: old.type.make_constant(np.asarray(value).astype(old.type.dtype))
        for old, value in values.items()
    }
    return clone_replace([variable], constants)[0]


class _ModelGraph:
    def __init__(self, schema: Schema, model: BaseModel) -> None:
        self._schema, self._model = schema, model

    @cached_property
    def _timed(self) -> dict[Variable, str]:
        """The Deterministics that have a time for each element, such as trajectories."""
        schema = self._schema
        dims = {block.time_dim for block in schema.blocks_of(OdeBlock)}
        dims |= {dim for dim, labels in schema.annotations.items() if "time" in labels}
        return {
            self._model[name]: name
            for name, info in schema.variables.items()
            if info.role == "deterministic" and not is_part(name) and not dims.isdisjoint(info.dims)
        }

    @cached_property
    def _timed_dims(self) -> set[str]:
        dims = {dim for name in self._timed.values() for dim in self._schema.variables[name].dims}
        return dims | {block.time_dim for block in self._schema.blocks_of(OdeBlock)}

    def _stock_solutions(self) -> Iterator[tuple[Variable, Origins]]:
        """A likelihood may read the states of a `pm.ode` solve, over time, without naming them."""
        for block in solves_with_status(self._schema):
            if block.views is not None:
                from ..ode.engine import Solution, Solve

                upstream = (x.owner for x in ancestors([self._model[block.part("status")]]))
                node = next(node for node in upstream if node and isinstance(node.op, Solve))
                yield (
                    Solution(*node.outputs).values,
                    {block.time_dim: np.arange(block.n_times)[None]},
                )

    @cached_property
    def _tracer(self) -> OriginTracer:
        schema, model = self._schema, self._model
        arrays: dict[Any, Any] = {**schema.constants.data_vars.variables, **schema.variables}
        named = {
            model[name]: own_positions(array.dims, array.shape)
            for name, array in arrays.items()
            if name in model.named_vars and model[name].type.ndim == len(array.shape) > 0
        }
        stock = dict(self._stock_solutions())
        ends = [*model.basic_RVs, *self._timed, *stock]
        return OriginTracer(named | stock, ends, self._timed_dims)

    def describe(self, name: str) -> Constants:
        info, variable = self._schema.variables[name], self._model[name]
        found = self._tracer.upstream_of(variable) | self._before_imputation(name)
        vectors = {dim: _along_one_axis(at, info.dims, info.shape) for dim, at in found.items()}
        origins = {dim: vector for dim, vector in vectors.items() if vector is not None}
        # Of labels with one name, such as `subject`, those of a trajectory win.
        labels = self._inherited(
            name, {d: at for d, at in origins.items() if d not in self._timed_dims}
        )
        labels |= self._inherited(
            name, {d: at for d, at in origins.items() if d in self._timed_dims}
        )
        yield from ((key, own) for key, own in labels.items() if own is not None)
        if isinstance(variable.owner.op, pm.Censored.rv_type):
            variable, lower, _ = variable.owner.inputs
            if is_fixed(lower) and np.isfinite(limit := value_of(lower)).any():
                limits = np.broadcast_to(limit, info.shape).astype(float)
                yield ObservationPart.LIMIT.of(name), xr.Variable(info.dims, limits)
        if info.role == "observed" and not self._timed_dims.isdisjoint(origins):
            for measured, mask in self._measured(variable, {dim: found[dim] for dim in origins}):
                mask = np.broadcast_to(mask, info.shape).astype(np.int8)
                yield ObservationPart.MEASURES.of(name, measured), xr.Variable(info.dims, mask)

    def _inherited(
        self, name: str, origins: dict[str, xr.Variable]
    ) -> dict[str, xr.Variable | None]:
        """None for a label on which two dimensions disagree."""
        found: dict[str, xr.Variable | None] = {}
        for dim, positions in origins.items():
            for label, values in self._labels(dim, self._schema.variables[name].dims).items():
                own = values[positions.values]
                vector = xr.Variable(
                    positions.dims, own.astype(str) if own.dtype == object else own
                )
                known = found.get(key := ObservationPart.LABEL.of(name, label), vector)
                found[key] = vector if known is not None and vector.equals(known) else None
        return found

    def _labels(self, dim: str, own_dims: tuple[str, ...]) -> dict[str, np.ndarray]:
        schema, labels = self._schema, {}
        if dim not in own_dims:
            labels = {k: x.values for k, x in schema.vectors(dim).items() if not is_part(k)}
            labels |= schema.annotations.get(dim, {})
        # PyMC's name for an unnamed axis says nothing.
        if dim in self._timed_dims or not (dim in own_dims or "_dim_" in dim):
            labels |= {dim: schema.coords[dim]} if dim in schema.coords else {}
        if any(dim == block.time_dim and not block.table for block in schema.blocks_of(OdeBlock)):
            labels.setdefault("time", schema.coords[dim])
        return labels

    def _before_imputation(self, name: str) -> Origins:
        """The places in `y` of the elements of `y_observed`."""
        variables, whole = self._schema.variables, name.removesuffix(IMPUTED_SUFFIX)
        if whole == name or whole not in variables or len(variables[name].dims) != 1:
            return {}
        places = self._tracer.upstream_of(self._model[whole]).get(variables[name].dims[0])
        if places is None or not np.array_equal(places[places >= 0], range(*variables[name].shape)):
            return {}
        return dict(zip(variables[whole].dims, np.nonzero(places >= 0), strict=False))

    def _measured(self, noisy: Variable, origins: Origins) -> Iterator[tuple[str, np.ndarray]]:
        """The elements whose noise is centred on a trajectory itself, and so on its scale."""
        op: Any = noisy.owner.op
        if type(op) not in (*MEAN_AT, LogNormalRV):
            return
        centre = op.dist_params(noisy.owner)[MEAN_AT.get(type(op), 0)]
        centre = pt.exp(centre) if isinstance(op, LogNormalRV) else centre
        variables, rng = self._schema.variables, np.random.default_rng(0)
        read = [x for x in ancestors([centre], blockers=self._timed) if x in self._timed]
        probes = {x: rng.uniform(*PROBE_RANGE, variables[self._timed[x]].shape) for x in read}
        if not is_fixed(centre := _given(centre, probes)):
            return
        with np.errstate(all="ignore"):
            centres = value_of(centre)
        for trajectory, probe in probes.items():
            dims = variables[name := self._timed[trajectory]].dims
            if origins.keys() >= set(dims):
                same = np.isclose(centres, probe[tuple(origins[dim] for dim in dims)], PROBE_RTOL)
                if same.any():
                    yield name, same


def _along_one_axis(
    positions: np.ndarray, dims: tuple[str, ...], shape: tuple[int, ...]
) -> xr.Variable | None:
    """As a vector, if every element has a position and those vary along one axis at most."""
    if positions.ndim != len(dims) or positions.min(initial=0) < 0:
        return None
    varying = [axis for axis in range(len(dims)) if np.diff(positions, axis=axis).any()]
    axis = varying[0] if varying else len(dims) - 1
    vector = np.moveaxis(positions, axis, -1)[(0,) * (len(dims) - 1)]
    if len(varying) > 1 or len(vector) not in (1, shape[axis]):
        return None
    return xr.Variable(dims[axis], np.broadcast_to(vector, shape[axis]))
