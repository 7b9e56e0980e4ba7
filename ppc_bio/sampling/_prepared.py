"""A prior prepared once, to be run with many hyperparameters and from given normals."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from .._contract import Batch, part_name
from .._messages import first_few
from ._batch_size import batch_size, map_batch_size
from ._description import Sampler
from ._formula import FormulaWriter
from ._hyperparameters import Free, Key, checked_values, find_hyperparameters, free_inputs
from ._limits import constant_kind, magnified_limits
from ._normals import Normals
from ._potentials import Potentials
from ._probe import normals_taken
from ._program import written
from ._running import BatchRun
from ._threads import one_blas_thread
from ._values import Fixed

# Beyond this, the probability of a normal's tail underflows.
LARGEST_NORMAL = 37


class PreparedPrior(Sampler):
    """A `Sampler` whose hyperparameters can change, and which also maps standard normals to draws.

    Parameters
    ----------
    model, var_names, potentials, potential_bound
        As for `Sampler`.
    free : list of str, or dict
        Variables whose constant parameters may all move, or `pm.Data`. `{"kin": ["sigma"]}`
        frees only some.
    most_normals : int, optional
        A variable that would take more normals takes none. It is drawn the ordinary way, which
        can be far quicker, from the `seed` given with the normals.

    Attributes
    ----------
    hyperparameters : dict of Hyperparameter
        By (variable, parameter), with their present values.
    dimension : int
        The number of normals that one draw takes.
    columns : dict of slice
        Which of them belong to each variable. Variables come in the order of their names.
    is_seed : ndarray of bool
        The columns that seed a generator. Any change to one may redraw its variable.
    map_batch_size : int
        A good number of rows of normals for one call.

    Examples
    --------
    >>> import pymc as pm
    >>> from ppc_bio.sampling import PreparedPrior
    >>> with pm.Model() as model:
    ...     x = pm.Normal("x", 0, 2)
    >>> prior = PreparedPrior(model, free=["x"])
    >>> prior.with_values({("x", "mu"): 10}).from_normals([[-1], [3]]).values["x"]
    array([ 8., 16.])
    """

    def __init__(
        self,
        model: pm.Model,
        var_names: Iterable[str] | None = None,
        *,
        free: Free = (),
        most_normals: float = np.inf,
        potentials: Potentials = None,
        potential_bound: float = 0.0,
    ) -> None:
        self.hyperparameters = find_hyperparameters(model, free)
        inputs = free_inputs(model, self.hyperparameters)
        super().__init__(
            model, var_names, potentials=potentials, potential_bound=potential_bound, _free=inputs
        )
        slots = (self._slots[each.name] for each in inputs.shared)
        self._free_slots = dict(zip(self.hyperparameters, slots, strict=True))
        # A formula shows a free parameter by its name, so that it holds for any value.
        writer = FormulaWriter(model)
        for name in inputs.remade.keys() & self.variables.keys():
            freed = {own: part_name(name, own) for of, own in self.hyperparameters if of == name}
            text = writer.formula(model[name], freed)
            self.variables[name] = replace(self.variables[name], formula=text)

        with one_blas_thread():
            taken = normals_taken(self._whole, self._looped)
        self._blocks: dict[tuple[int, ...], tuple[slice, bool]] = {}
        self.columns: dict[str, slice] = {}
        self.dimension, seeds = 0, [np.zeros(0, bool)]
        # By name, so that the same normals give the same draw however a model is ordered.
        for step in sorted(self._whole.steps, key=lambda step: step.owner):
            if step.stream and ((own := taken[step.stream]) is None or len(own) <= most_normals):
                # A block may record a number as the seed of what its summaries draw later.
                recorded_seed = step.owner.endswith(part_name("", "seed"))
                seeds.append(np.ones(1, bool) if own is None or recorded_seed else own)
                block = slice(self.dimension, self.dimension + len(seeds[-1]))
                self._blocks[step.stream], self.dimension = (block, own is None), block.stop
                self.columns[step.owner] = slice(
                    self.columns.get(step.owner, block).start, block.stop
                )
        self.is_seed = np.concatenate(seeds)
        self.map_batch_size = map_batch_size(self.batch_size, self.dimension)

    def with_values(self, values: Mapping[Key, ArrayLike]) -> Self:
        """This prior with other values for some free hyperparameters. Nothing is rebuilt.

        A value outside its domain fails the draws, as it would in a model written with it.
        """
        checked = checked_values(self.hyperparameters, values)
        changed = copy(self)
        changed.hyperparameters = self.hyperparameters | {
            key: replace(self.hyperparameters[key], value=value) for key, value in checked.items()
        }
        constants = {
            self._free_slots[key]: Fixed(each.value)
            for key, each in changed.hyperparameters.items()
        }
        limits = self._whole.limits
        if self._unfolded and any(
            constant_kind(value) != constant_kind(self.hyperparameters[key].value)
            for key, value in checked.items()
        ):
            unfolded = self._unfolded
            limits = magnified_limits(replace(unfolded, constants=unfolded.constants | constants))
        changed._whole = replace(
            self._whole, constants=self._whole.constants | constants, limits=limits
        )
        if data := [name for name, parameter in checked if parameter == "value"]:
            changed.constant_data = self.constant_data.assign(
                {x: self.constant_data.variables[x].copy(data=checked[x, "value"]) for x in data}
            )
        return changed

    def _only(self, names: Iterable[str]) -> tuple[Self, np.ndarray]:
        """The map to these variables and those upstream, and which of the columns it takes."""
        part, kept = copy(self), set(names)
        terms = list(self._rejection.terms.values())
        needed = written(self._whole.computing([*terms, *(self._slots[x] for x in kept)]).steps)
        part.shapes = {
            x: shape for x, shape in self.shapes.items() if x in kept or self._slots[x] in needed
        }
        slots = [self._slots[name] for name in part.shapes]
        part._whole = self._whole.computing([*terms, *slots])
        part._program, part._shorter = self._program.computing(slots, self._program.inputs), {}
        taken, streams = np.zeros(self.dimension, bool), {x.stream for x in part._whole.steps}
        part._blocks, part.dimension = {}, 0
        for stream, (block, only_seed) in self._blocks.items():
            if stream in streams:
                own = slice(part.dimension, part.dimension + block.stop - block.start)
                part._blocks[stream], part.dimension = (own, only_seed), own.stop
                taken[block] = True
        part.columns, part.is_seed = {}, self.is_seed[taken]
        part.batch_size = batch_size(part._whole, self._costs, self.rejects)
        part.map_batch_size = map_batch_size(part.batch_size, part.dimension)
        return part, taken

    def from_normals(self, normals: ArrayLike) -> Batch:
        """A draw for each row of `dimension` numbers. Standard normals give the prior.

        A prior that `rejects` is no such map: use `weighted_from_normals`.
        """
        if self.rejects:
            raise ValueError(
                f"This prior is weighted by {first_few(self._rejection.terms)}, so draws from "
                "normals alone would not follow it. Use weighted_from_normals, and honour the "
                "weights."
            )
        return self.weighted_from_normals(normals)[0]

    def weighted_from_normals(
        self, normals: ArrayLike, seed: int = 0, without: frozenset[str] = frozenset()
    ) -> tuple[Batch, np.ndarray]:
        """Proposals, and the log of the chance that rejection would keep each.

        Where that is NaN the whole draw has failed. It is 0 unless the prior `rejects`.
        """
        z = np.asarray(normals, dtype=float)
        if z.ndim != 2 or z.shape[1] != self.dimension or not len(z):
            raise ValueError(f"normals must have shape (draws, {self.dimension}), got {z.shape}.")
        if not -LARGEST_NORMAL <= z.min(initial=0) <= z.max(initial=0) <= LARGEST_NORMAL:
            raise ValueError(f"normals must lie between -{LARGEST_NORMAL} and {LARGEST_NORMAL}.")
        sources = {key: Normals(z[:, at], only) for key, (at, only) in self._blocks.items()}
        names, program, brief = self._without(without)
        run = BatchRun(self._whole, len(z), seed, key=(), normals=sources, brief=brief)
        with one_blas_thread():
            outputs = run.outputs(self._whole if self.rejects else program, {})
        terms = len(self._rejection.terms)
        batch = self._batch(run, names, outputs[terms:], len(z))
        if not terms:
            return batch, np.zeros(len(z))
        log_weight = self._rejection.log_weight(outputs[:terms], len(z)) - self._rejection.bound
        return self._failed_where(np.isnan(log_weight), batch, run), np.minimum(log_weight, 0)
