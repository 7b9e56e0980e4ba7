"""The mean of a random variable given its parents: as a parameter, or as a graph."""

import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.exceptions import UndefinedMomentException
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.compile.ops import TypeCastingOp
from pytensor.graph.basic import Variable
from pytensor.graph.replace import graph_replace
from pytensor.tensor.random import basic

from ._program import Program
from ._rewriting import lowering_of_dims
from ._rules.exact_parameters import FactorNormal, PrecisionNormal
from ._transforms import as_tensor

# The position of the mean among the parameters.
MEAN_AT = {
    basic.NormalRV: 0,
    basic.MvNormalRV: 0,
    FactorNormal: 0,
    PrecisionNormal: 0,
    basic.LaplaceRV: 0,
    basic.LogisticRV: 0,
    basic.PoissonRV: 0,
    basic.StudentTRV: 1,
}


def mean_slot(program: Program, named_slot: int) -> int | None:
    """The slot of a named variable's mean, if it is drawn directly from one of these families."""
    drawing = program.writers.get(program.writers[named_slot].inputs[0])
    if drawing is None or type(drawing.op) not in MEAN_AT:
        return None
    _generator, _size, *parameters = drawing.inputs
    return parameters[MEAN_AT[type(drawing.op)]]


def mean_graph(variable: Variable) -> Variable | None:
    """In the variable's own shape, for every family whose mean PyMC knows."""
    drawn, originals = variable, {}
    if rewrite := lowering_of_dims(variable.owner):
        graph = rewrite.graph()
        drawn = graph.outputs[variable.index]
        originals = dict(zip(graph.inputs, rewrite.inputs, strict=True))
    while isinstance(drawn.owner.op, TypeCastingOp | MinibatchRandomVariable):
        drawn = drawn.owner.inputs[0]
    try:
        found = mean(drawn)
    except (NotImplementedError, UndefinedMomentException):
        return None
    found = graph_replace(found, originals, strict=False) if originals else found
    return pt.broadcast_to(found.astype("float64"), as_tensor(variable).shape)
