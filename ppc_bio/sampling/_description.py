"""What a model says of its variables, with dimensions and groups as PyMC would give them."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from .._contract import VariableInfo, is_part
from ._formula import FormulaWriter
from ._model import FreeInputs
from ._potentials import Potentials
from ._program import NameVariable, Program
from ._sampler import BareSampler
from ._values import is_discrete


class Sampler(BareSampler):
    """Draws a model's prior in independent batches. It can be pickled, and shared by threads.

    Parameters
    ----------
    model : pymc.Model
        It is left unchanged. `pm.Data` is read now.
    var_names : iterable of str, optional
        The variables to return. By default, the random variables and Deterministics.
    potentials : {"prior", "ignore"} or list of str, optional
        Which Potentials belong to the prior. Required if the model has any.
    potential_bound : float
        The largest value that the sum of those Potentials can take.

    Attributes
    ----------
    variables : dict of VariableInfo
    coords : dict of ndarray
    constant_data, observed_data : xarray.Dataset
    batch_size : int
        A good number of draws for one batch. It depends on the model alone.
    potentials : dict
        "prior" or "ignore" for each Potential.
    potential_terms : dict of VariableInfo
        The formula of each.
    functions : list of FunctionSource
        The user's functions that the formulas name.
    rejects : bool
        Whether whole draws are proposed and rejected.

    Examples
    --------
    >>> import pymc as pm
    >>> from ppc_bio.sampling import Sampler
    >>> with pm.Model() as model:
    ...     x = pm.Normal("x", shape=3)
    >>> Sampler(model).draw(seed=1, index=0, size=5).values["x"].shape
    (5, 3)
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
        super().__init__(
            model, var_names, potentials=potentials, potential_bound=potential_bound, _free=_free
        )
        alike = _labelled_alike(model, self.shapes)
        tree = _labelled_groups(model, {name: self.shapes[name] for name in alike.values()})
        parents = _nearest_random_variables(self._whole, self._random)
        writer = FormulaWriter(model)
        self.variables, self.coords = _describe(model, self.shapes, parents, tree, alike, writer)
        self.potential_terms = {
            x.name: VariableInfo(
                (), (), False, "deterministic", (), writer.formula(x), writer.data(x)
            )
            for x in model.potentials
        }
        self.functions = list(writer.described.functions.values())
        self.constant_data = _group(tree, "constant_data")
        self.observed_data = _group(tree, "observed_data")


def _labelled_alike(model: pm.Model, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, str]:
    """For each variable, the first that PyMC labels in the same way."""
    observed, first, alike = set(model.observed_RVs), dict[Any, str](), {}
    for name, shape in shapes.items():
        dims = tuple(model.named_vars_to_dims.get(name, ()))
        named = len(dims) == len(shape) and None not in dims
        key = (dims, shape, model[name] in observed) if named else name
        alike[name] = first.setdefault(key, name)
    return alike


def _labelled_groups(model: pm.Model, shapes: Mapping[str, tuple[int, ...]]) -> xr.DataTree:
    """PyMC's own DataTree for one draw that takes no memory.

    It is most of the cost of building a sampler, so scalars, which have no labels, are left out.
    """
    empty = {name: np.broadcast_to(0.0, (1, *shape)) for name, shape in shapes.items() if shape}
    with warnings.catch_warnings():
        # ArviZ reserves "sample", the usual name in omics, but nothing here stacks the draws.
        warnings.filterwarnings("ignore", "Found dimension.*'sample'")
        return pm.to_inference_data(prior=empty, model=model)


def _group(tree: xr.DataTree, name: str) -> xr.Dataset:
    return tree[name].to_dataset() if name in tree.children else xr.Dataset()


def _nearest_random_variables(program: Program, random: set[str]) -> dict[str, tuple[str, ...]]:
    """For each named variable, the named random variables just upstream, in model order."""
    position = {
        step.op.name: i for i, step in enumerate(program.steps) if isinstance(step.op, NameVariable)
    }
    upstream: dict[int, frozenset[str]] = {}
    parents = {}
    for step in program.steps:
        found = frozenset().union(*(upstream.get(slot, ()) for slot in step.inputs))
        if isinstance(step.op, NameVariable):
            parents[step.op.name] = tuple(sorted(found, key=position.__getitem__))
            if step.op.name in random:
                found = frozenset([step.op.name])
        upstream |= dict.fromkeys(step.outputs, found)
    return parents


def _describe(
    model: pm.Model,
    shapes: Mapping[str, tuple[int, ...]],
    parents: Mapping[str, tuple[str, ...]],
    tree: xr.DataTree,
    alike: Mapping[str, str],
    writer: FormulaWriter,
) -> tuple[dict[str, VariableInfo], dict[str, np.ndarray]]:
    """The variables in `shapes`, and the labels of their dimensions."""
    groups = {"observed": _group(tree, "prior_predictive"), "free": _group(tree, "prior")}
    random, observed = set(model.basic_RVs), set(model.observed_RVs)
    variables: dict[str, VariableInfo] = {}
    coords: dict[str, np.ndarray] = {}
    for name, shape in shapes.items():
        variable = model[name]
        role: Any = "observed" if variable in observed else "free"
        dataset = groups[role]
        dims = tuple(map(str, dataset.variables[alike[name]].dims[2:])) if shape else ()
        coords |= {dim: dataset.variables[dim].values for dim in dims if dim not in coords}
        variables[name] = VariableInfo(
            dims,
            shape,
            is_discrete(variable.type.dtype),
            role if variable in random else "deterministic",
            parents.get(name, ()),
            "" if is_part(name) and variable not in random else writer.formula(variable),
            writer.data(variable),
        )
    return variables, coords
