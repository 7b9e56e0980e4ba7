"""The fast, strict drop-in for `pm.sample_prior_predictive`."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from arviz_base import rcParams
from pymc.model.core import BaseModel
from pytensor.graph.traversal import ancestors, toposort

from .._arrays import per_draw_any
from .._bambi import BambiModel, as_pymc, is_bambi
from .._batch_op import is_batch_op
from .._contract import Failure, SolveStatus, part_name
from ..sampling import BareSampler, Potentials, collect, resolve_seed
from ..sampling._values import is_discrete
from ._origin import ORIGIN_ATTRIBUTE, Origin
from ._solves import accelerated


def sample_prior_predictive(
    draws: int = 500,
    model: pm.Model | BambiModel | None = None,
    var_names: Iterable[str] | None = None,
    random_seed: Any = None,
    return_inferencedata: bool = True,
    idata_kwargs: dict[str, Any] | None = None,
    backend: str | None = None,
    compile_kwargs: dict[str, Any] | None = None,
    *,
    cores: int | None = None,
    executor: Executor | None = None,
    potentials: Potentials = None,
    potential_bound: float = 0.0,
    progressbar: bool = True,
) -> xr.DataTree | dict[str, np.ndarray]:
    """Draw from the prior and prior predictive of any PyMC model.

    It takes the arguments of `pm.sample_prior_predictive` and gives the same groups. Transforms
    that constrain are honoured. A draw with an invalid parameter or an overflowed count is NaN
    from that variable on, and is listed in the group `failures`.

    Parameters
    ----------
    draws : int
    model : pymc.Model or bambi.Model, optional
        By default, the model of the enclosing `with` block.
    var_names : iterable of str, optional
        By default, every random variable and Deterministic.
    random_seed : int, Generator or RandomState, optional
        A seed gives the same draws whatever `var_names`, `cores` and `executor` are.
    return_inferencedata : bool
        False gives a dictionary of arrays, draws first.
    idata_kwargs : dict, optional
        For `pm.to_inference_data`.
    backend, compile_kwargs : optional
        Accepted so that calls to PyMC's function carry over. The model is not compiled.
    cores : int, optional
        The number of threads. By default, one for each core.
    executor : concurrent.futures.Executor, optional
        Draw there instead, such as on a process pool or a Dask cluster.
    potentials : {"prior", "ignore"} or list of str, optional
        Which Potentials belong to the prior. Required if the model has any.
    potential_bound : float
        The largest value that the sum of those Potentials can take.
    progressbar : bool
        Show a bar once the run has lasted a second.

    Returns
    -------
    xarray.DataTree or dict

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model():
    ...     rate = pm.LogNormal("rate")
    ...     counts = pm.Poisson("counts", rate, observed=[3, 1, 4])
    ...     prior = ppc.sample_prior_predictive(1000, random_seed=1)
    >>> prior.prior_predictive["counts"].shape
    (1, 1000, 3)
    """
    if isinstance(draws, BaseModel) or is_bambi(draws):
        raise TypeError(
            "The first argument is the number of draws, as in PyMC. Write "
            "sample_prior_predictive(model=model)."
        )
    if graph_changes := {"givens", "updates"} & set(compile_kwargs or ()):
        raise ValueError(
            f"compile_kwargs has {sorted(graph_changes)}, but the model is not compiled. "
            "Change the model itself, with pm.do or pm.set_data."
        )
    model = accelerated(pm.modelcontext(as_pymc(model)))
    unasked = []
    if var_names is not None:
        var_names = [var_names] if isinstance(var_names, str) else list(var_names)
        unasked = _statuses_behind(var_names, model)
        var_names = [*var_names, *unasked]
    sampler = BareSampler(model, var_names, potentials=potentials, potential_bound=potential_bound)
    seed = resolve_seed(random_seed)
    run = collect(sampler, draws, seed, cores=cores, executor=executor, progressbar=progressbar)
    if failures := [*run.failures, *_solve_failures(run.values)]:
        warnings.warn(_failure_message(failures, run.size), stacklevel=2)
    values = {name: x for name, x in run.values.items() if name not in unasked}
    if not return_inferencedata:
        return values

    options = {"model": model} | (idata_kwargs or {"coords": {"draw": _draw_labels(run.size)}})
    tree = pm.to_inference_data(prior=values, **options)
    if failures:
        tree["failures"] = _failure_table(failures)
    origin = Origin(
        seed,
        sampler.potentials,
        run.size / run.proposals if run.proposals > run.size else None,
        run.proposals,
        {name: sampler.dtypes[name] for name in values if is_discrete(sampler.dtypes[name])},
        [variable.name for variable in model.basic_RVs],
    )
    tree.attrs[ORIGIN_ATTRIBUTE] = json.dumps(vars(origin))
    return tree


def _draw_labels(draws: int) -> pd.RangeIndex:
    """ArviZ's own labels as a range, since it would copy an array for each variable."""
    first = rcParams["data.index_origin"]
    return pd.RangeIndex(first, first + draws)


def _statuses_behind(names: list[str], model: pm.Model) -> list[str]:
    """The status records, not among `names`, of the solves that those variables need."""
    asked = [model[name] for name in names if name in model]
    needed = set(toposort(asked))
    statuses = []
    for record in model.deterministics:
        if record.name.endswith(part_name("", "status")) and record not in asked:
            nodes = [each.owner for each in ancestors([record]) if each.owner]
            solves = [node for node in nodes if is_batch_op(node.op)]
            if needed.issuperset(solves):
                statuses.append(record.name)
    return statuses


def _solve_failures(values: Mapping[str, np.ndarray]) -> Iterator[Failure]:
    for name, status in values.items():
        block = name.removesuffix(part_name("", "status"))
        if block != name and status.any():
            for code in list(SolveStatus)[1:]:
                if len(failed := np.flatnonzero(per_draw_any(status == code))):
                    yield Failure(failed, block, code.reason)


def _failure_message(failures: Sequence[Failure], draws: int) -> str:
    failed = len(np.unique(np.concatenate([each.positions for each in failures])))
    commonest = max(failures, key=lambda each: len(each.positions))
    return (
        f"{failed:,} of {draws:,} draws failed and hold NaN, most often at "
        f"{commonest.variable!r} ({commonest.reason})."
    )


def _failure_table(failures: Sequence[Failure]) -> xr.Dataset:
    positions, variables, reasons = zip(*failures, strict=True)
    counts = [len(each) for each in positions]
    draw = np.concatenate(positions)
    order = np.argsort(draw, kind="stable")
    # Objects share one string, where fixed-width text would copy it for every failure.
    columns = {
        "draw": draw,
        "variable": np.array(variables, dtype=object).repeat(counts),
        "reason": np.array(reasons, dtype=object).repeat(counts),
    }
    return xr.Dataset({name: ("failure", values[order]) for name, values in columns.items()})
