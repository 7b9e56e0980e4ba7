"""Batches of prior draws from any PyMC model."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from scipy import sparse

from .._batch_op import is_batch_op, records_of
from .._contract import Batch, Values
from .._messages import first_few
from ._batch_size import batch_size, bytes_per_draw
from ._means import mean_slot
from ._model import FreeInputs, lower_model, refuse_improper
from ._potentials import Potentials, choose_potentials
from ._probe import Probe, probe
from ._program import NameVariable, Program, ProgramStep, written
from ._rejection import Rejection
from ._running import BatchRun
from ._threads import one_blas_thread
from ._values import Ragged, Value, blank, conform, dense, leading, pad_after_draws, spread, stack

_VARYING_SHAPE = "has a shape that differs between draws, so its draws do not form one array"

type _Shorter = tuple[list[str], Program, frozenset[ProgramStep]]


class BareSampler:
    """All of `Sampler` but the labels, which drawing does not need and workers need not get.

    `shapes` and `dtypes` give the form of one draw of each variable returned, and
    `bytes_per_draw` all that is written to make one. A batch can do `without` any of the
    `optional` variables, which changes no other value and no failure. Those that stay may then
    lack last rows, as `KeepsRecords` says.

    Examples
    --------
    >>> import pymc as pm
    >>> from ppc_bio.sampling import BareSampler
    >>> with pm.Model() as model:
    ...     x = pm.Normal("x", shape=3)
    >>> BareSampler(model).shapes
    {'x': (3,)}
    """

    def __init__(
        self,
        model: pm.Model,
        var_names: Iterable[str] | None = None,
        *,
        potentials: Potentials = None,
        potential_bound: float = 0.0,
        _free: FreeInputs | None = None,
    ) -> None:
        names = _requested(model, var_names)
        self.potentials = choose_potentials([each.name for each in model.potentials], potentials)
        if not math.isfinite(potential_bound):
            raise ValueError(f"potential_bound must be a finite number, got {potential_bound}.")
        free = _free or FreeInputs()
        lowered = lower_model(model, free)
        self._slots = lowered.slots
        priors = [name for name, choice in self.potentials.items() if choice == "prior"]
        terms = {f"the Potential {name!r}": self._slots[name] for name in priors}
        terms |= {f"the transform of {x!r}": self._slots[w] for x, w in lowered.weights.items()}
        self.rejects = bool(terms)

        needed = [*terms.values(), *(self._slots[name] for name in names)]
        refuse_improper(lowered.program.computing(needed))
        with one_blas_thread():
            found = probe(lowered.program, [self._slots[x.name] for x in free.shared])
        for slot in needed:
            if slot in found.errors:
                raise found.errors[slot]
        folded = replace(lowered.program, constants=lowered.program.constants | found.constants)
        whole = folded.computing(folded.outputs)
        self.batch_size = batch_size(whole, found, self.rejects)
        self.late_batch_size = batch_size(whole, found, self.rejects, late=True)
        self.bytes_per_draw = bytes_per_draw(whole, found)
        self._looped = bool(found.looped)
        self._costs = Probe(bytes_per_draw=found.bytes_per_draw, looped=found.looped)
        # Which limits a step can magnify depends on the signs of constants before folding.
        self._unfolded = lowered.program.computing(needed) if free.shared else None
        self._random = {each.name for each in model.basic_RVs}
        self._stock_problems = lowered.stock_problems

        shapes = {name: found.shapes[self._slots[name]] for name in names}
        self.shapes = _with_one_shape(shapes, required=var_names is not None)
        self.dtypes = {name: model[name].type.dtype for name in self.shapes}

        outputs = [self._slots[name] for name in self.shapes]
        self._whole = whole.computing([*terms.values(), *outputs])
        self._origins = {name: self._whole.origin(self._slots[name]) for name in self.shapes}
        proposal = self._whole.computing(terms.values())
        self._program = self._whole.computing(outputs, known=written(proposal.steps))
        self._proposal = self._whole.computing([*terms.values(), *self._program.inputs])
        self._rejection = Rejection(
            terms,
            float(potential_bound) if priors else 0.0,
            bytes_per_draw(proposal, found),
            slow=not found.looped.isdisjoint(proposal.steps),
        )
        records = () if self.rejects else self._whole.records
        self.optional = frozenset(name for name in self.shapes if self._slots[name] in records)
        self._shorter: dict[frozenset[str], _Shorter] = {}

    def draw(
        self,
        seed: int,
        index: int,
        size: int,
        into: Mapping[str, np.ndarray] | None = None,
        without: frozenset[str] = frozenset(),
    ) -> Batch:
        """Batch number `index` of the run with this seed.

        `into` offers contiguous memory for variables, and those that can be are made there.
        """
        names, program, brief = self._without(without)
        run = BatchRun(
            self._whole, size, seed, (index,), brief=brief, earlier=index * self.batch_size
        )
        with one_blas_thread():
            if not self.rejects:
                run.into = self._room(into)
                return self._batch(run, names, run.outputs(program, {}), size)
            accepted = self._rejection.accept(self._proposal, run)
            run.log = accepted.log
            outputs = run.outputs(program, accepted.slots)
        batch = self._batch(run, names, outputs, accepted.proposals)
        return self._failed_where(accepted.undecided, batch, run)

    def _room(self, into: Mapping[str, np.ndarray] | None) -> dict[int, np.ndarray]:
        return {self._origins[name]: array for name, array in (into or {}).items()}

    def _without(self, left_out: frozenset[str]) -> _Shorter:
        """The other names, their program after any rejection, and the steps that can be brief."""
        if left_out not in self._shorter:
            assert left_out <= self.optional
            names = [name for name in self.shapes if name not in left_out]
            program = self._program.computing([self._slots[x] for x in names], self._program.inputs)
            brief = frozenset(
                step
                for step in program.steps
                if left_out
                and (records := records_of(step.op))
                and all(step.outputs[position] in self._whole.records for position in records)
            )
            self._shorter[left_out] = names, program, brief
        return self._shorter[left_out]

    def _failed_where(self, undecided: np.ndarray, batch: Batch, run: BatchRun) -> Batch:
        """A draw with an undefined weight may not belong to the prior, so all of it fails."""
        if not undecided.any():
            return batch
        unexplained = undecided.copy()
        for mask in run.log.failures.values():
            unexplained &= ~mask
        owner = self._whole.writers[next(iter(self._rejection.terms.values()))].owner
        run.log.fail(owner, "the weight of the draw is undefined", unexplained)
        values = {name: _blanked(x, undecided) for name, x in batch.values.items()}
        return replace(batch, values=values, failures=run.log.as_failures())

    def replay(
        self,
        given: Mapping[str, Values],
        size: int,
        seed: int,
        index: int,
        *,
        swap: Callable[[Any], Any] | None = None,
        names: Iterable[str] | None = None,
        reuse: bool = False,
        into: Mapping[str, np.ndarray] | None = None,
        without: frozenset[str] = frozenset(),
    ) -> Batch:
        """Recompute draws from the values of their random variables, checking them as `draw` does.

        Random variables that are not given are drawn given their parents. Nothing is rejected. A
        Deterministic with randomness of its own keeps its given value. `swap` replaces Ops that
        have `perform_batch`, and `names` limits what is computed. An element given as NaN stays
        failed, unless it follows from a replaced Op, which may now succeed. With `reuse`, given
        Deterministics that follow from nothing drawn anew are not computed again.
        """
        wanted, _, brief = self._without(without)
        names = list(wanted if names is None else names)
        program = self._whole.computing(self._slots[name] for name in names)
        held = _own_randomness(program) | self._random
        kept = {name: values for name, values in given.items() if name in held}
        known = {}
        if reuse:
            anew = held - kept.keys()
            stale = _downstream(
                program, lambda op: isinstance(op, NameVariable) and op.name in anew
            )
            known = {self._slots[name]: given[name] for name in given.keys() - held - stale}
            program = program.computing(program.outputs, known)
        swapped = (
            _downstream(program, lambda op: is_batch_op(op) and swap(op) is not op)
            if swap
            else frozenset()
        )
        run = BatchRun(self._whole, size, seed, (index,), kept, swap, swapped)
        run.into, run.brief = self._room(into), brief
        with one_blas_thread():
            return self._batch(run, names, run.outputs(program, known), size)

    def mean_given(self, name: str, given: Mapping[str, Values], size: int) -> np.ndarray | None:
        """A random variable's mean in each draw, if a parameter that follows from `given` is it."""
        if (slot := mean_slot(self._whole, self._slots[name])) is None:
            return None
        known = {self._slots[other]: values for other, values in given.items()}
        program = self._whole.computing([slot], known)
        if any(step.stream is not None for step in program.steps):
            return None
        with one_blas_thread():
            (mean,) = BatchRun(self._whole, size, seed=0, key=()).outputs(program, known)
        if isinstance(mean, Ragged):
            return None
        shape = (size, *self.shapes[name])
        return np.broadcast_to(pad_after_draws(leading(dense(mean)), len(shape)), shape)

    def stock_problems(self) -> dict[str, str]:
        """The variables that `pm.sample_prior_predictive` draws wrongly, and why."""
        priors = [name for name, choice in self.potentials.items() if choice == "prior"]
        ignored = "stock PyMC ignores this Potential, which is part of the prior"
        return self._stock_problems.confirmed() | dict.fromkeys(priors, ignored)

    def _batch(
        self, run: BatchRun, names: Iterable[str], outputs: list[Value], proposals: int
    ) -> Batch:
        values = {
            name: self._as_array(name, value, run.size)
            for name, value in zip(names, outputs, strict=True)
        }
        return Batch(run.size, values, run.log.as_failures(), proposals)

    def _as_array(self, name: str, value: Value, size: int) -> Values:
        shape = self.shapes[name]
        if name in self.optional and isinstance(value, np.ndarray) and shape:
            shape = (value.shape[1], *shape[1:])
        if isinstance(value, Ragged):
            value = stack([None if x is None else dense(x) for x in value.draws], shape)
        if not (isinstance(value, Ragged) or sparse.issparse(value)):
            value = conform(spread(leading(value), size), self.dtypes[name])
        if isinstance(value, Ragged) or value.shape[1:] != shape:
            raise ValueError(f"{name!r} {_VARYING_SHAPE}. Leave it out of var_names.")
        return value


def _requested(model: pm.Model, var_names: Iterable[str] | None) -> list[str]:
    """The names to return, in model order."""
    if var_names is None:
        wanted = {each.name for each in model.basic_RVs + model.deterministics}
    else:
        listed = [var_names] if isinstance(var_names, str) else var_names
        wanted = {
            model.name_for(x) if x not in model.named_vars and x in model else x for x in listed
        }
    if unknown := wanted - model.named_vars.keys():
        raise ValueError(
            f"Unrecognized var_names: {sorted(unknown)}. "
            f"The model has {first_few(map(repr, model.named_vars), most=20)}."
        )
    return [name for name in model.named_vars if name in wanted]


def _with_one_shape(shapes: Mapping[str, Any], required: bool) -> dict[str, tuple[int, ...]]:
    for name, shape in shapes.items():
        if shape is None and required:
            raise ValueError(f"{name!r} {_VARYING_SHAPE}. Leave it out of var_names.")
        if shape is None:
            warnings.warn(f"{name!r} {_VARYING_SHAPE}. It is drawn but not returned.", stacklevel=4)
    return {name: shape for name, shape in shapes.items() if shape is not None}


def _own_randomness(program: Program) -> set[str]:
    """The named variables that are random even when all named variables upstream are known."""
    named = (step for step in program.steps if isinstance(step.op, NameVariable))
    return {step.op.name for step in named if step.inputs[0] in program.unnamed_random}


def _downstream(program: Program, is_source: Callable[[Any], bool]) -> frozenset[str]:
    """The named variables that follow from some Ops."""
    changed: set[int] = set()
    names = set()
    for step in program.steps:
        if is_source(step.op) or not changed.isdisjoint(step.inputs):
            changed.update(step.outputs)
            if isinstance(step.op, NameVariable):
                names.add(step.op.name)
    return frozenset(names)


def _blanked(values: Values, draws: np.ndarray) -> Values:
    if not sparse.issparse(values):
        return blank(values, draws)
    rows = np.flatnonzero(draws)
    marks = (np.full(len(rows), np.nan), (rows, np.zeros_like(rows)))
    return values + sparse.csr_array(marks, shape=values.shape)
