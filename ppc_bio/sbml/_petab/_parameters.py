"""The parameter table: which parameters are fixed, and the priors of the others."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable

from ..._preliz import is_preliz, scalar_variable
from .._symbols import Node, is_number, name_of
from ._files import ProblemFiles
from ._priors import DISTRIBUTIONS, TruncatedPrior
from ._table import PetabTable

_LOG_OF_BASE = {"log": 1.0, "log10": math.log(10)}
_ON_SCALE = "parameterScale"
_VERSION_1_PRIORS = {
    "uniform": "uniform",
    "normal": "normal",
    "laplace": "laplace",
    "logNormal": "log-normal",
    "logLaplace": "log-laplace",
    "parameterScaleUniform": "uniform",
    "parameterScaleNormal": "normal",
    "parameterScaleLaplace": "laplace",
}


class PetabParameter(NamedTuple):
    """A row of the table. `prior` is None if it is fixed, and `assumed` if the file gave none."""

    name: str
    place: str
    nominal: float
    prior: TruncatedPrior | None
    assumed: bool


def read_parameters(files: ProblemFiles) -> dict[str, PetabParameter]:
    parameters: dict[str, PetabParameter] = {}
    for table in files.tables["parameter"]:
        for parameter in _read_table(table, files.version):
            name, place = parameter.name, parameter.place
            if name in parameters:
                raise ValueError(
                    f"{name!r} is on {parameters[name].place} and on {place}. Keep one."
                )
            target, model = files.aliases.get(name, name), files.model
            if target in model.rules or target in model.rate_rules or target in model.species:
                raise ValueError(
                    f"{name!r} on {place} is a species or follows a rule, so it cannot be in the "
                    "parameter table. Set its initial value from a parameter in a condition."
                )
            parameters[name] = parameter
    return parameters


def nominal_value(parameter: PetabParameter) -> float:
    if math.isnan(parameter.nominal):
        raise ValueError(f"{parameter.name!r} on {parameter.place} needs a nominalValue.")
    return parameter.nominal


def register(parameter: PetabParameter, replacement: Any) -> TensorVariable:
    """Add a parameter to the current model, with its own prior unless `replacement` is given."""
    name, prior = parameter.name, parameter.prior
    if isinstance(replacement, int | float | np.number):
        return pm.Data(name, np.float64(replacement))
    if prior is not None and replacement is None:
        try:
            return prior.register(name)
        except ValueError as error:
            raise ValueError(
                f"The {'assumed ' * parameter.assumed}{prior.distribution} prior of {name!r} on "
                f"{parameter.place} is impossible: {error}. Correct its bounds or its prior."
            ) from None
    if is_preliz(replacement):
        return scalar_variable(replacement, name, f"priors[{name!r}]")
    is_dist = isinstance(replacement, TensorVariable) and replacement.owner and not replacement.name
    if not is_dist or replacement.ndim:
        raise ValueError(
            f"priors[{name!r}] must be a number or a scalar distribution without a name, such as "
            "pm.LogNormal.dist(0, 1) or PreliZ's LogNormal(0, 1)."
        )
    # A copy has its own random stream, so one distribution can serve several parameters.
    return pm.modelcontext(None).register_rv(change_dist_size(replacement, ()), name)


def assumed_prior_notes(parameters: Mapping[str, PetabParameter]) -> list[str]:
    """A sentence that names every assumed prior with its range."""
    groups: dict[str, list[str]] = {}
    for name, (_, _, _, prior, assumed) in parameters.items():
        if prior is not None and assumed:
            label = f"{prior.distribution} from {prior.lower:g} to {prior.upper:g}"
            groups.setdefault(label, []).append(name)
    if not groups:
        return []
    count = sum(map(len, groups.values()))
    listing = "; ".join(f"{label} for {', '.join(names)}" for label, names in groups.items())
    return [
        f"The PEtab problem gives no prior for {count} parameter{'s' * (count > 1)}, so the "
        f"format's default was assumed: {listing}."
    ]


def _read_table(table: PetabTable, version: int) -> Iterator[PetabParameter]:
    if version == 1:
        kinds = table.choices("objectivePriorType", _VERSION_1_PRIORS)
        settings = table.lists("objectivePriorParameters")
    else:
        kinds = table.choices("priorDistribution", DISTRIBUTIONS)
        settings = table.lists("priorParameters")
    scales = table.choices("parameterScale", ("lin", *_LOG_OF_BASE))
    estimates = table.formulas("estimate")
    lower, upper, nominal = map(table.numbers, ("lowerBound", "upperBound", "nominalValue"))
    for row, name in enumerate(table.identifiers("parameterId")):
        place, prior = table.where(row), None
        numbers = tuple(entry.value for entry in settings[row] if is_number(entry))
        if _is_estimated(estimates[row], place):
            if len(numbers) < len(settings[row]):
                raise ValueError(f"The prior's parameters on {place} must be numbers, as in 0;1.")
            if not lower[row] < upper[row]:
                raise ValueError(
                    f"{name!r} on {place} is estimated, so it needs a lowerBound below its "
                    f"upperBound, but has {lower[row]:g} and {upper[row]:g}."
                )
            if version == 1 and not scales[row]:
                raise ValueError(f"{name!r} on {place} needs a parameterScale: lin, log or log10.")
            kind = kinds[row] or "uniform"
            if version == 1:
                kind, numbers = _as_version_2(kinds[row], numbers, scales[row])
            bounds = (lower[row], upper[row])
            prior = TruncatedPrior(kind, numbers or (bounds if "uniform" in kind else ()), *bounds)
        yield PetabParameter(name, place, nominal[row], prior, not kinds[row] and not numbers)


def _is_estimated(cell: Node, place: str) -> bool:
    word = name_of(cell).lower() or str(cell.value)
    if word not in ("1.0", "true", "0.0", "false"):
        raise ValueError(f"estimate on {place} must be 1 or true, or else 0 or false.")
    return word in ("1.0", "true")


def _as_version_2(
    kind: str, numbers: tuple[float, ...], scale: str
) -> tuple[str, tuple[float, ...]]:
    """The same distribution of the linear value, in the words of version 2."""
    kind = kind or "parameterScaleUniform"
    if not kind.startswith(_ON_SCALE) or scale == "lin":
        return _VERSION_1_PRIORS[kind], numbers
    natural = np.multiply(numbers, _LOG_OF_BASE[scale])
    converted = np.exp(natural) if _VERSION_1_PRIORS[kind] == "uniform" else natural
    return "log-" + _VERSION_1_PRIORS[kind], tuple(converted.tolist())
