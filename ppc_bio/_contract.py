"""The names and batches of draws that all layers share. See docs/architecture.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

if TYPE_CHECKING:  # `import ppc_bio` loads this file
    import xarray as xr
    from scipy import sparse

PART_SEPARATOR = "@"
SPEC_PART = "block"
# The record of the variance of a random variable's mean, and of its noise, over its elements.
VARIANCES_PART = "variances"
ANNOTATION_PREFIX = "annotation" + PART_SEPARATOR
# PyMC gathers what is not missing of an imputed variable under its name with this ending.
IMPUTED_SUFFIX = "_observed"
# Every group of draws has these dimensions.
SAMPLE_DIMS = ("chain", "draw")

# One variable over a run of draws, draws first. A vector of mostly zeros may be sparse.
type Values = np.ndarray | sparse.csr_array


def part_name(block: str, part: str) -> str:
    """The name under which a block records one of its parts."""
    return f"{block}{PART_SEPARATOR}{part}"


def is_part(name: str) -> bool:
    """Whether a variable is a block's record and not one of the user's own."""
    return PART_SEPARATOR in name


def split_summary(name: str) -> tuple[str, str, str]:
    """The variable, the summary and the window in a name such as "conc.auc[0:24]"."""
    stem = name.rpartition("[")[0] if name.endswith("]") else name
    variable, _, summary = stem.rpartition(".")
    return variable, summary, name.removeprefix(stem)


def annotation_name(dim: str, label: str) -> str:
    """The name of the constant that holds annotation `label` along `dim`."""
    return ANNOTATION_PREFIX + part_name(dim, label)


class ObservationPart(StrEnum):
    """The constants that say what a model's graph shows of a noisy variable.

    A LABEL is one of the record, time or group that each element is computed from. MEASURES marks
    the elements whose noise is centred on a trajectory, and LIMIT is where they are censored from
    below. VALUE is what the data give a Deterministic of observed variables.
    """

    LABEL = "label "
    MEASURES = "measures "
    LIMIT = "lower limit"
    VALUE = "observed"

    def of(self, variable: str, which: str = "") -> str:
        return part_name(variable, self + which)


def allowed_difference(rtol: float) -> float:
    """The share by which two solves may differ and still agree."""
    return max(1e-3, 100 * rtol)


class SolveStatus(IntEnum):
    """How one ODE solve ended. The numbers are stored in saved draws, so they never change."""

    OK = 0
    BLOW_UP = 1
    UNDEFINED_EQUATIONS = 2
    INVALID_INPUT = 3
    STEP_LIMIT = 4
    NO_STEADY_STATE = 5
    ENDLESS_SWITCHING = 6
    UNDERFLOW = 7
    ENDLESS_EVENTS = 8

    @property
    def reason(self) -> str:
        return "blow-up" if self is self.BLOW_UP else self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class VariableInfo:
    """One named variable of a model. `dims` and `shape` are those of a single draw.

    `role` is "unknown" for draws that came without their model. `parents` are the nearest
    random variables upstream, `formula` is its distribution or expression, which reads the
    `data`, and `discrete` stays true
    when failed draws turn the values into floats.
    """

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    discrete: bool
    role: Literal["free", "observed", "deterministic", "unknown"]
    parents: tuple[str, ...] = ()
    formula: str = ""
    data: tuple[str, ...] = ()


class Dependence(NamedTuple):
    """How a variable follows from a solve.

    A `continuous` one may have values between the output times. Where it is known to be an
    elementwise function of trajectories, `block` names their solve. `reads` are the states and
    outputs that it is computed from, where those are known.
    """

    continuous: bool
    block: str | None = None
    time_axis: int = 0
    reads: tuple[str, ...] | None = None


class Failure(NamedTuple):
    """The draws of a batch, by position, that failed at one variable for one reason."""

    positions: np.ndarray
    variable: str
    reason: str


@dataclass(frozen=True)
class Batch:
    """Consecutive draws of a model. `proposals` counts those that rejection turned down too."""

    size: int
    values: Mapping[str, Values]
    failures: tuple[Failure, ...] = ()
    proposals: int = 0


def read_annotations(constants: "xr.Dataset") -> dict[str, dict[str, np.ndarray]]:
    """The annotations in a `constant_data` group, by dimension and then by label."""
    annotations: dict[str, dict[str, np.ndarray]] = {}
    for name, array in constants.items():
        _, marked, rest = str(name).partition(ANNOTATION_PREFIX)
        if not marked or rest.endswith(PART_SEPARATOR + "levels"):
            continue
        dim = str(array.dims[0])
        levels = constants.get(part_name(str(name), "levels"))
        values = array.values if levels is None else levels[levels.dims[0]].values[array.values]
        annotations.setdefault(dim, {})[rest.removeprefix(dim + PART_SEPARATOR)] = values
    return annotations


def annotate[T: (xr.DataArray, xr.Dataset)](
    draws: T, annotations: Mapping[str, Mapping[str, np.ndarray]]
) -> T:
    """Attach annotations as coordinates, as `<dim>_<label>` where the label is taken."""
    taken = {*SAMPLE_DIMS, *draws.dims, *getattr(draws, "data_vars", ())}
    coords = {}
    for dim in draws.dims:
        for label, values in annotations.get(str(dim), {}).items():
            name = f"{dim}_{label}" if label in taken else label
            taken.add(name)
            coords[name] = (dim, values)
    return draws.assign_coords(coords) if coords else draws
