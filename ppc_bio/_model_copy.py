"""Copying a PyMC model by way of its graph, which can be edited in between."""

import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import graph_replace

from ._internals import fgraph_from_model, model_from_fgraph


def sharing_variables(model: pm.Model) -> pm.Model:
    """A model with the very same variables, to which more can be added."""
    twin = pm.Model(model=None, check_bounds=model.check_bounds)
    for name, container in vars(twin).items():
        if isinstance(container, dict | list):
            add = container.update if isinstance(container, dict) else container.extend
            add(getattr(model, name))
    return twin


def copied_graph(model: pm.Model) -> tuple[FunctionGraph, dict[Variable, Variable]]:
    """The model as a graph of its own, and the copy of each variable."""
    # PyMC will not copy a model that has initial values.
    stand_in = object.__new__(type(model))
    vars(stand_in).update(vars(model), rvs_to_initial_values={})
    return fgraph_from_model(stand_in)


def model_of_graph(graph: FunctionGraph, original: pm.Model) -> pm.Model:
    """The model of a `copied_graph`, with the order and the initial values of the original."""
    copy = model_from_fgraph(graph, mutate_fgraph=True)
    copies = {variable: copy[name] for name, variable in original.named_vars.items()}
    # PyMC lists the variables in the order in which it met them in the graph.
    place = {name: at for at, name in enumerate(original.named_vars)}
    for kind in ("free_RVs", "observed_RVs", "deterministics", "potentials", "data_vars"):
        getattr(copy, kind).sort(key=lambda variable: place[variable.name])
    for name in place:
        copy.named_vars[name] = copy.named_vars.pop(name)
    for rv, value in original.rvs_to_initial_values.items():
        if isinstance(value, Variable):
            value = graph_replace(value, copies, strict=False)
        copy.rvs_to_initial_values[copies[rv]] = value
    return copy
