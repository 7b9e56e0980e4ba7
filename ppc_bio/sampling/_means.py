"""The mean of a random variable given its parents, where it is one of the parameters."""

from pytensor.tensor.random import basic

from ._program import Program
from ._rules.exact_parameters import FactorNormal, PrecisionNormal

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
