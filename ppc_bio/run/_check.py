"""`check`: from a model or its draws, through every batch, to a report."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import count
from numbers import Real
from typing import Any, Literal

import xarray as xr

from .._bambi import BambiModel, as_pymc, in_pymc_terms, is_bambi, random_names, refuse_inner_model
from .._contract import SAMPLE_DIMS
from .._internals import BaseModel
from ..diagnostics import Plausible
from ..report import Report
from ..report._files import open_tree
from ..report.subset import Subset
from ..sampling import ProgressBar, Sampler, Workers, resolve_seed
from ..sampling._workers import positive_integer
from . import _sources
from ._assembly import assemble
from ._batch_options import BatchOptions
from ._chains import with_mixing
from ._holding import holding
from ._memory import DEFAULT_MEMORY, parse_memory
from ._posterior import posterior_in
from ._prepared import MOST_VALUES_AT_ONCE, PreparedChecks, values_in_draw
from ._reducer import Reduced, Reducer, Wants
from ._sequential import DEFAULT_DRAWS, needs_more_draws, sources_by_look
from ._solves import accelerated
from ._stored import StoredDraws, chosen_group
from ._tally import Sums, Tally
from .record import Results

# The variance split draws the noise twice, so only the first batches or draws take part.
SPLIT_BATCHES, SPLIT_DRAWS = 4, 200


def check(
    source: BaseModel | BambiModel | xr.DataTree | Report | Subset | str | os.PathLike[str],
    checks: Plausible | Iterable[Plausible] = (),
    *,
    draws: int | Literal["auto"] = 4000,
    max_draws: int = 10**6,
    random_seed: Any = None,
    model: BaseModel | BambiModel | None = None,
    group: Literal["prior", "posterior"] | None = None,
    redraw: str | Sequence[str] = (),
    structure: Mapping[str, Any] | None = None,
    potentials: str | Sequence[str] | None = None,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    potential_bound: float = 0.0,
    memory: int | str = DEFAULT_MEMORY,
) -> Report:
    """Find out whether a prior, or a fit, implies believable values, and how sure that answer is.

    Ctrl-C returns a report on the draws finished so far, marked as partial.

    Parameters
    ----------
    source
        A PyMC or Bambi model, a DataTree of prior or posterior draws, or the path of one. A report
        stands for the draws that it kept whole, and the result of `restrict` for its draws.
    checks
        The plausible ranges. With none, the report describes the draws and gives no verdict.
    draws
        How many draws to make from a model. Existing draws are all used. "auto" doubles them from
        4,000 until every row is decided, and widens the intervals to allow for it.
    max_draws
        Where "auto" stops at the latest. It is at least 4,000.
    random_seed
        Gives the same report whatever the `cores` or the `executor`.
    model
        The model behind existing draws, so that they can be audited and re-solved. For a posterior,
        and for the draws of `restrict` or `tail_probability`, it may differ in its doses, times,
        Data and Deterministics.
    group
        Which draws of a DataTree to check: by default its prior, or else its posterior.
    redraw
        Free variables of `model` to draw anew given the rest of a posterior, as for new subjects.
    structure
        Gene sets, networks or cross-layer tables by the name of one of your own variables, which
        then gets the structural summaries.
    potentials
        "prior" to honour Potentials by rejection, "ignore" to leave them out, or the names of
        those that belong to the prior.
    cores
        Threads to use. By default, all cores.
    executor
        Any `concurrent.futures.Executor` to run on instead.
    progressbar
        Whether long runs show their progress.
    potential_bound
        An upper bound on the summed log weight of the honoured Potentials.
    memory
        The most that the kept draws may take, in bytes or as text. Counts cover every draw.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     emax = pm.Uniform("emax", 0, 2.4)
    ...     production = pm.Deterministic("production", 12 * (1 - emax / 2))
    >>> report = ppc.check(model, [ppc.Plausible("production", lower=0)], random_seed=1)
    >>> report.table.verdict.tolist()
    ['fail']
    """
    checks, memory, seed = as_checks(checks), parse_memory(memory), resolve_seed(random_seed)
    sampler_for = partial(Sampler, potentials=potentials, potential_bound=potential_bound)
    given, model = model, as_pymc(model, checks)
    source = model if source is given else as_pymc(source, checks)
    most, stored, redraw = None, None, [redraw] if isinstance(redraw, str) else list(redraw)
    source_of: Callable[[BaseModel], _sources.DrawSource]
    with ExitStack() as opened:
        if isinstance(source, str | os.PathLike):
            source = opened.enter_context(open_tree(source))
        if isinstance(source, xr.DataTree | Report | Subset):
            tree = source if isinstance(source, xr.DataTree) else source.idata
            tree, chosen = chosen_group(tree, group)
            changed: list[str] = []
            if is_bambi(given):
                tree, changed = in_pymc_terms(tree, chosen, given, model)
                redraw = random_names(redraw, model)
            else:
                refuse_inner_model(tree, chosen, model)
            # With the model, a posterior's observed variables are simulated and not read.
            stored = StoredDraws(tree, chosen, predictive=chosen == "prior" or model is None)
            stored.changed = [*stored.changed, *changed]
        else:
            model, size = _as_model(source, model, group), _as_count(draws)
            most = _ceiling(max_draws, checks) if draws == "auto" else None
        if redraw and not (stored and stored.group == "posterior" and model is not None):
            raise ValueError(
                "redraw= needs a posterior and model=. Give both, and for a DataTree that also has "
                'a prior, group="posterior".'
            )
        if model is None:
            assert stored is not None
            drawn = _sources.from_stored(stored)
            drawn = with_mixing(drawn, stored) if stored.group == "posterior" else drawn
            prepared = PreparedChecks.of_source(drawn, checks, structure, seed)
        else:
            require_free_names(model)
            model = accelerated(model)
            if stored is None:
                source_of = partial(
                    _sources.from_model, sampler_for=sampler_for, draws=size, seed=seed
                )
            elif stored.group == "posterior":
                source_of = posterior_in(model, stored, redraw, potentials, seed)
            elif stored.origin and (defined := stored.origin.definitions):
                source_of = holding(stored, defined, model, sampler_for, potentials, seed)
            else:
                source_of = partial(_sources.audited, stored, sampler_for=sampler_for, seed=seed)
            replayed = stored is not None
            prepared = PreparedChecks.of_model(model, source_of, checks, structure, seed, replayed)
        results = run(
            prepared,
            memory,
            max_draws=most,
            cores=cores,
            executor=executor,
            progressbar=progressbar,
        )
    if stored and stored.part_of:
        results = Results(results.groups, replace(results.run, part_of=stored.part_of))
    return Report(results)


def run(
    prepared: PreparedChecks,
    memory: int,
    *,
    max_draws: int | None = None,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
) -> Results:
    """Count over all of the source's draws, or those finished before Ctrl-C.

    With `max_draws` it takes further draws, look by look, while they may decide a row.
    """
    sources = list(sources_by_look(prepared.source, max_draws)) if max_draws else [prepared.source]
    source, sequential = sources[0], bool(max_draws)
    data, chains = source.observed_data, source.chains if source.mixing else 0
    tally = Tally(Reducer(prepared.check_set, prepared.sample, source.size, memory, data, chains))
    workers = Workers(partial(_reduce_batch, prepared, tally.reducer), cores, executor)
    if cores is None and executor is None:
        room = MOST_VALUES_AT_ONCE // max(1, values_in_draw(source.schema))
        workers.count = min(workers.count, max(1, room))
    bar, indices = ProgressBar(sources[-1].size, progressbar), count()

    def caption() -> str:
        return f"{tally.sums.draws:,} draws, next look at {source.size:,}" * sequential

    def show() -> None:
        bar.show(tally.sums.draws, caption())

    try:
        for source in sources:
            tally.plan_for(source.size)
            spans = list(source.spans(tally.sums.draws))
            options = BatchOptions(prepared, tally, workers.share_memory)
            calls = (
                (next(indices), start, size, tally.wants, options(start, size))
                for start, size in spans
            )
            with closing(workers.map(calls, len(spans), waiting=show)) as batches:
                for pieces, extra in batches:
                    tally.add(pieces, extra)
                    del pieces  # or its draws would stay while the next are made
                    show()
            if source is not sources[-1] and not needs_more_draws(
                (found := assemble(tally, source)).rows
            ):
                return found
    except KeyboardInterrupt:
        if not tally.sums.draws:
            raise
    finally:
        bar.close(tally.sums.draws, f"{tally.sums.draws:,} draws" * sequential)
    return assemble(tally, source)


def _reduce_batch(
    prepared: PreparedChecks,
    reducer: Reducer,
    index: int,
    first: int,
    size: int,
    wants: Wants,
    options: Mapping[str, Any],
) -> tuple[list[Reduced], Sums]:
    """Draw one batch, from draw number `first` on, and reduce it, wherever this runs."""
    source = prepared.source
    batch = source.batch(index, size, **options)
    pieces, extra = [], Sums(proposals=batch.proposals)
    # The split assumes that the noise is free, but a subset may have been chosen by it, and what a
    # posterior holds was fitted.
    noisy = reducer.noisy if source.origin.effective_draws is None else []
    noisy = [name for name in noisy if not source.mixing or name in (source.drawn_anew or ())]
    for draws, start in reducer.pieces(batch, first):
        draws, verification, tightened = prepared.verified(draws, start)
        splits = index < SPLIT_BATCHES or start < min(SPLIT_DRAWS, source.size // 10)
        variances = prepared.variances(draws, start, noisy) if splits else {}
        extra += Sums(verification=verification, variances=variances)
        whole = partial(prepared.whole, draws, tightened=tightened)
        pieces.append(reducer.reduce(draws, start, wants, whole))
    return pieces, extra


def _as_model(source: Any, model: BaseModel | None, group: str | None) -> BaseModel:
    if not isinstance(source, BaseModel):
        raise TypeError(
            f"check() got a {type(source).__name__}. Give a PyMC model, a Bambi model, a DataTree "
            "of prior or posterior draws, or the path of one."
        )
    if group not in (None, "prior"):
        raise ValueError(
            f"group={group!r} chooses among the draws of a DataTree, but check() got a model. For "
            "a fit, call check(idata, checks, model=model)."
        )
    if model is not None and model is not source:
        raise ValueError("model= is for auditing existing draws. Leave it out with a model.")
    return source


def require_free_names(model: BaseModel) -> None:
    used = {*model.named_vars, *(dim for dims in model.named_vars_to_dims.values() for dim in dims)}
    for name in used.intersection(SAMPLE_DIMS):
        raise ValueError(
            f"The model has a variable or dimension named {name!r}, but draws lie along "
            f"{' and '.join(map(repr, SAMPLE_DIMS))}. Rename it."
        )


def as_checks(checks: Plausible | Iterable[Plausible]) -> list[Plausible]:
    listed = (
        list(checks) if isinstance(checks, Iterable) and not isinstance(checks, str) else [checks]
    )
    for item in listed:
        if not isinstance(item, Plausible):
            raise TypeError(
                f"checks holds {item!r}, which is not a Plausible. Write each like "
                'ppc.Plausible("C", lower=0), and give the number of draws as draws=.'
            )
    return listed


def _ceiling(max_draws: Any, checks: Sequence[Plausible]) -> int | None:
    """None for a run that must end at its first look, whose intervals need no widening."""
    if (most := positive_integer("max_draws", max_draws)) < DEFAULT_DRAWS:
        raise ValueError(
            f'max_draws={max_draws} is below the {DEFAULT_DRAWS:,} draws that "auto" starts with. '
            f"Raise it, or give draws={max_draws}."
        )
    soft = any(check.tolerate or check.quantile for check in checks)
    return most if soft and most > DEFAULT_DRAWS else None


def _as_count(draws: Any) -> int:
    if isinstance(draws, str) and draws == "auto":
        return DEFAULT_DRAWS
    if not isinstance(draws, Real) or not float(draws).is_integer() or float(draws) < 1:
        raise ValueError(
            f'draws={draws!r} is not a whole number of at least 1. Try draws=4000, or "auto".'
        )
    return int(float(draws))
