"""From a run's results to all that is known of the cause of one outcome."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..blocks import OdeBlock
from ..run.record import Results, Row
from ._findings import Findings, investigate
from ._members import IndividualEffect, individual_effects
from ._outcomes import FEWEST, Outcomes, failure_outcomes, row_outcomes
from ._parameters import Feature, ParameterDraws, read_parameters
from ._places import Places, failure_places, violation_places
from ._ranking import Role, Suspect, rank
from ._row_values import RowValues

WORST_DRAWS, WORST_PARAMETERS = 20, 5
PLANE_DRAWS = 3000
MARGIN = "margin (negative where violated)"


class Subject(Enum):
    """The draws that are to be explained."""

    VIOLATING = auto()
    FAILED = auto()
    UNDECIDED = auto()


class Plane(NamedTuple):
    """Draws in the plane of the two leading parameters, for a plot.

    `values` has a column for each. Where hardly any draw is fine, the second is the margin.
    `outcome` says of each draw whether it is "violating" (or "failed"), "fine" or "unknown". Rare
    outcomes are over-represented: `totals` has the run's.
    """

    values: pd.DataFrame
    outcome: pd.Series
    totals: dict[str, int]


@dataclass(frozen=True)
class Diagnosis:
    """`findings` is None where there was nothing to compare, or no random parameter upstream.

    `noise` names what is read and has randomness of its own, besides that of the parameters.
    """

    subject: Subject
    parameters: list[ParameterDraws]
    noise: list[str]
    outcomes: Outcomes
    places: Places | None
    effects: Sequence[IndividualEffect]
    findings: Findings | None
    suspects: list[Suspect]
    worst: pd.DataFrame
    plane: Plane | None


def diagnose(results: Results, row: Row | None) -> Diagnosis:
    """Of a row's violations, or without any of its unknown draws. No row means the failed draws."""
    effects: list[IndividualEffect] = []
    checked: list[str] = []
    noise: list[str] = []
    places: Places | None
    if row is None:
        subject, parameters = Subject.FAILED, read_parameters(results, _behind_failures(results))
        outcomes = failure_outcomes(results, max((len(p.kept) for p in parameters), default=0))
        places = failure_places(results)
    elif row.count.hits:
        subject, check, outcomes = Subject.VIOLATING, row.check, row_outcomes(results, row)
        checked = list(dict.fromkeys(map(results.catalogue.variable_behind, check.reads)))
        own_cause = not check.parameters and check.name in results.run.parameters
        names = [check.name] if own_cause else check.parameters + _encoded(results, row, checked)
        parameters, values = read_parameters(results, names), RowValues(results, row)
        noise = [name for name in checked if name not in names and _is_random(results, name)]
        outcomes = replace(outcomes, margins=values.margins, graded=values.graded)
        places = violation_places(row, values, outcomes)
        # A function may return part of a dimension, whose positions then mean something else.
        if places is not None and check.reads == [check.name] != names:
            effects = list(individual_effects(results, places, parameters))
    else:
        subject, parameters = Subject.UNDECIDED, read_parameters(results, row.check.parameters)
        kept, nobody = row_outcomes(results, row), np.empty(0, int)
        count = results.count(row.count.unknown)
        outcomes = Outcomes(kept.unknown, kept.fine, nobody, count, nobody)
        places = failure_places(results, kept.unknown)

    # Neighbours in a chain would pass for evidence, and put the blame on innocent parameters.
    searched = outcomes.thinned(results.run.chains) if results.run.mixing else outcomes
    # The fits are small, so threads only wait for each other, and make the last digits vary.
    with threadpool_limits(1):
        findings = (
            investigate(parameters, searched, results.schema.has_model) if parameters else None
        )
    suspects = _with_effects(rank(findings, bool(noise)), effects) if findings else []
    features = [
        s.feature for s in suspects if s.feature and (s.importance > 0 or s.tail is not None)
    ]
    scalars = [p.element(0) for p in parameters if p.size == 1]
    features = list(dict.fromkeys(features or scalars))
    axes = [*features, *scalars, *(findings.levels[0].screening.order[:2] if findings else ())]
    fitted = findings is not None and findings.fitted
    suspects += _unranked(results, parameters, checked, suspects, fitted)
    worst = _worst(places, features[:WORST_PARAMETERS])
    plane = _plane(findings, axes, subject) if findings and axes else None
    return Diagnosis(
        subject, parameters, noise, outcomes, places, effects, findings, suspects, worst, plane
    )


def _encoded(results: Results, row: Row, checked: Sequence[str]) -> list[str]:
    """The blocks upstream whose random variables are internal, so that their own stands in."""
    upstream = {*results.catalogue.upstream(row.check.reads)}
    blocks = [b for b in results.schema.drawn_blocks if upstream.intersection(b.internal_variables)]
    return [block.name for block in blocks if block.name not in checked]


def _is_random(results: Results, name: str) -> bool:
    info = results.schema.variables.get(name)
    encoded = any(
        block.name == name and block.internal_variables for block in results.schema.blocks
    )
    return encoded or (info is not None and info.role in ("free", "observed"))


def _behind_failures(results: Results) -> list[str]:
    names = results.run.parameters
    if not results.schema.has_model:
        return names
    sources = {failure.variable for failure in results.run.failures}
    reads = [name for check in results.checks if check.name in sources for name in check.reads]
    for block in results.schema.blocks_of(OdeBlock):
        if block.name in sources:
            reads += [block.part("status"), *block.states]
    upstream = {*results.catalogue.upstream([*sources, *reads])}
    return [name for name in names if name in upstream] or [n for n in names if n in sources]


def _with_effects(suspects: list[Suspect], effects: Sequence[IndividualEffect]) -> list[Suspect]:
    """A vector that acts within single subjects is not cleared, though its share is unknown."""
    dims = {effect.parameter: effect.dim for effect in effects}
    suspects = [
        s._replace(importance=np.nan, role=Role.WITHIN_INDIVIDUAL, others=(dims[s.name],))
        if s.role in (Role.NO_EFFECT, Role.TOO_FEW_DRAWS, Role.BYSTANDER) and s.name in dims
        else s
        for s in suspects
    ]
    return sorted(suspects, key=lambda suspect: suspect.importance == 0)


def _unranked(
    results: Results,
    parameters: Sequence[ParameterDraws],
    checked: Sequence[str],
    suspects: Sequence[Suspect],
    fitted: bool,
) -> Iterable[Suspect]:
    """Rows for the parameters that have none yet."""
    ranked = {s.feature.parameter.name if s.feature else s.name for s in suspects}
    upstream = [parameter.name for parameter in parameters]
    for name in upstream:
        if name not in ranked:
            yield Suspect(name) if fitted else Suspect(name, np.nan, role=Role.NOT_COMPARED)
    if upstream:
        ranked.update(upstream, checked, (parameter.variable for parameter in parameters))
        rest = [name for name in results.run.parameters if name not in ranked]
        yield from (Suspect(name, 0 if fitted else np.nan, role=Role.NOT_UPSTREAM) for name in rest)


def _values(features: Sequence[Feature], draws: np.ndarray) -> pd.DataFrame:
    columns = {feature.name: feature.values(draws) for feature in features}
    return pd.DataFrame(columns, index=pd.Index(draws, name="draw"))


def _worst(places: Places | None, features: Sequence[Feature]) -> pd.DataFrame:
    """The worst of the draws whose parameters were kept."""
    if places is None:
        return pd.DataFrame()
    table = places.draws
    for parameter in {feature.parameter for feature in features}:
        table = table[(table.index < len(parameter.kept)) | table.index.isin(parameter.apart_draws)]
    table = table.head(WORST_DRAWS)
    values = _values(features, table.index.to_numpy())
    return table.join(values.rename(columns={name: f"{name} (parameter)" for name in table}))


def _plane(findings: Findings, axes: Sequence[Feature], subject: Subject) -> Plane:
    outcomes, features = findings.outcomes, list(dict.fromkeys(axes))[:2]
    kinds = ["unknown" if subject is Subject.UNDECIDED else subject.name.lower(), "fine", "unknown"]
    margins = outcomes.margins if findings.fitted and len(outcomes.fine) < FEWEST else None
    if margins:
        outcomes, features = outcomes.within(outcomes.graded), features[:1]
    groups = [draws[:PLANE_DRAWS] for draws in (outcomes.hits, outcomes.fine, outcomes.unknown)]
    values = _values(features, np.concatenate(groups))
    if margins:
        values[MARGIN] = margins(values.index.to_numpy()).overall
    outcome = pd.Series(np.repeat(kinds, list(map(len, groups))), values.index, name="outcome")
    totals = (outcomes.count.hits, outcomes.total_fine, outcomes.count.unknown)
    return Plane(values, outcome, {k: n for k, n in zip(kinds, totals, strict=True) if n})
