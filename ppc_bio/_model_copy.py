"""A copy of a PyMC model with its graph edited."""

from collections.abc import Callable, Mapping

import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.replace import graph_replace

from ._internals import fgraph_from_model, model_from_fgraph


def edited_copy(
    model: pm.Model, edit: Callable[[FunctionGraph, Mapping[Variable, Variable]], None]
) -> pm.Model:
    """`edit` changes the copy's graph in place. It also gets the copy of each variable."""
    # PyMC will not copy a model that has initial values.
    stand_in = object.__new__(type(model))
    vars(stand_in).update(vars(model), rvs_to_initial_values={})
    graph, copies = fgraph_from_model(stand_in)
    edit(graph, copies)
    copy = model_from_fgraph(graph, mutate_fgraph=True)
    twins = {variable: copy[name] for name, variable in model.named_vars.items()}
    for rv, value in model.rvs_to_initial_values.items():
        is_graph = isinstance(value, Variable)
        copy.rvs_to_initial_values[twins[rv]] = (
            graph_replace(value, twins, strict=False) if is_graph else value
        )
    return copy
