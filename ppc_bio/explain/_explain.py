"""From a report's results to an explanation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from .._counting import Count, share_text
from .._plausible import Plausible
from .._results import Results, Row
from . import _place_sentences as say
from ._cause_sentences import FAILED, UNDECIDED, VIOLATING, Words, cause_sentences, listed
from ._explanation import Explanation, Plane
from ._findings import Findings, investigate
from ._members import Member, unusual_members
from ._outcomes import Outcomes, failure_outcomes, row_outcomes
from ._parameters import Feature, Parameter, has_model, read_parameters
from ._places import Places, failure_places, no_shares, violation_places
from ._ranking import NO_EFFECT, Suspect, rank, ranking_table

FAILURES = "failures"
WORST_DRAWS, WORST_PARAMETERS = 20, 5
PLANE_DRAWS = 3000
NEARLY_ALL = 0.99
SUSPECTS = "Suspect the units, the inputs (doses, initial values, times) or the model's structure"
NO_MODEL = (
    "These draws came without their model, so a Deterministic can pass for a parameter. "
    "Give check() model= to settle that."
)


@dataclass(frozen=True)
class _Case:
    """What is to be explained. `chance` names any randomness besides the parameters'."""

    title: str
    words: Words
    parameters: list[Parameter]
    outcomes: Outcomes
    places: Places | None
    opening: list[str]
    closing: list[str]
    chance: str = ""
    members: Sequence[Member] = ()
    checked: Sequence[str] = ()


def explain(results: Results, row: int | str | Plausible | None = None) -> Explanation:
    """Trace a row's violations, or the failed draws, to parameters. See `Report.explain`."""
    if isinstance(row, Plausible):
        row = row.label or row.formula
    if row is None:
        chosen = _default_row(results)
        if chosen is None and not results.run.failures:
            why = "No draw violates a check" if results.rows else "There are no checks"
            return Explanation("Nothing to explain", (f"{why}, and no draw failed.",))
    elif isinstance(row, bool) or not isinstance(row, str | int | np.integer):
        raise TypeError(
            f"explain() got row={row!r}. Give a position in report.table, a label, a quantity's "
            f"name, or {FAILURES!r}."
        )
    elif row == FAILURES and all(own.label != FAILURES for own in results.rows):
        if not results.run.failures:
            return Explanation("Nothing to explain", ("No draw failed.",))
        chosen = None
    else:
        chosen = results.find_row(row)
    if chosen is None:
        return _explained(results, _failures(results))
    if chosen.count.hits:
        return _explained(results, _violations(results, chosen))
    if chosen.count.unknown:
        return _explained(results, _undecided(results, chosen))
    sentence = f"None of the {chosen.count.draws:,} draws violates {chosen.label}."
    return Explanation("Nothing to explain", (sentence, *_doubted(chosen)))


def _doubted(row: Row) -> list[str]:
    return [f"The solve of {doubt.block} is in doubt: {doubt.cause}." for doubt in row.doubts]


def _default_row(results: Results) -> Row | None:
    failing = [row for row in results.rows if row.verdict == "fail"]
    violated = [row for row in results.rows if row.count.hits]
    undecided = [row for row in results.rows if row.count.unknown]
    open_rows = [row for row in results.rows if row.verdict == "undecided"]
    open_rows = [row for row in open_rows if row.count.hits or row.count.unknown]
    return next(iter([*failing, *open_rows, *violated, *undecided]), None)


def _violations(results: Results, row: Row) -> _Case:
    count, check, outcomes = row.count, row.check, row_outcomes(results, row)
    opening = [f"Violated in {share_text(count.hits, count.unknown, count.draws)}."]
    opening += _doubted(row)
    if count.unknown:
        opening.append(
            "The unknown draws count as neither violating nor fine here; "
            f"explain({FAILURES!r}) traces them."
        )
    names, chance, members = check.parameters, "", []
    if noisy := say.noisy_inputs(results, row):
        chance = say.noise_to_blame(results, noisy)
    elif not names and check.name in results.run.parameters:
        names = [check.name]
    elif own := _random_reads(results, row):
        chance = f"the randomness of {listed(own)} itself"
    parameters, places = read_parameters(results, names), violation_places(results, row, outcomes)
    closing = [*say.sibling_sentences(results, row), *say.time_sentences(results, row)]
    if places is not None:
        closing += say.gathering_sentences(places, VIOLATING.adjective)
        # A function may return part of a dimension, whose positions then mean something else.
        if check.reads == [check.name] != names:
            members = list(unusual_members(results, places, parameters))
        closing += say.member_sentences(members)
        closing += say.extent_sentences(results, row, places)

    closing += say.noise_sentences(results, row)
    title = f"Why draws violate {row.label}"
    checked = [results.catalogue.variable_behind(name) for name in check.reads]
    return _Case(
        title, VIOLATING, parameters, outcomes, places, opening, closing, chance, members, checked
    )


def _random_reads(results: Results, row: Row) -> list[str]:
    """The checked variables that are random themselves and not among their own causes."""
    behind = dict.fromkeys(map(results.catalogue.variable_behind, row.check.reads))
    free = {name for name, info in results.schema.variables.items() if info.role == "free"}
    return [name for name in behind if name in free and name not in row.check.parameters]


def _undecided(results: Results, row: Row) -> _Case:
    count, kept = row.count, row_outcomes(results, row)
    nobody = np.empty(0, int)
    outcomes = Outcomes(
        kept.unknown, kept.fine, nobody, Count(count.unknown, 0, count.draws), nobody
    )
    opening = [
        f"No draw is known to violate it, but failures leave "
        f"{share_text(count.unknown, 0, count.draws)} undecided."
    ]
    places = failure_places(results, kept.unknown)
    closing = [*say.failure_sentences(results, places), *say.gathering_sentences(places, "failed")]
    parameters = read_parameters(results, row.check.parameters)
    title = f"Why draws leave {row.label} undecided"
    return _Case(title, UNDECIDED, parameters, outcomes, places, opening, closing)


def _failures(results: Results) -> _Case:
    names = results.run.parameters
    if has_model(results):
        sources = {failure.variable for failure in results.run.failures}
        reads = [name for check in results.checks if check.name in sources for name in check.reads]
        for block in results.schema.blocks:
            if block.name in sources and block.kind == "ode":
                reads += [block.part("status"), *block.states]
        upstream = {*results.catalogue.upstream([*sources, *reads])}
        names = [name for name in names if name in upstream] or [n for n in names if n in sources]
    parameters = read_parameters(results, names)
    outcomes = failure_outcomes(results, max((len(p.kept) for p in parameters), default=0))
    places = failure_places(results)
    opening = [f"Failed in {share_text(outcomes.count.hits, 0, outcomes.count.draws)}."]
    closing = [*say.failure_sentences(results, places), *say.gathering_sentences(places, "failed")]
    return _Case("Why draws fail", FAILED, parameters, outcomes, places, opening, closing)


def _explained(results: Results, case: _Case) -> Explanation:
    outcomes, words, with_model = case.outcomes, case.words, has_model(results)
    # The fits are small, so threads only wait for each other, and make the last digits vary.
    with threadpool_limits(1):
        findings = investigate(case.parameters, outcomes, with_model) if case.parameters else None
    suspects = _with_members(rank(findings), case.members) if findings else []
    sentences = list(case.opening)
    if outcomes.total_fine < (1 - NEARLY_ALL) * (outcomes.count.hits + outcomes.total_fine):
        sentences.append(_everywhere(case))
    if findings:
        sentences += cause_sentences(findings, suspects, words, case.chance)
    elif outcomes.total_fine and case.parameters:
        sentences.append("Too few draws were kept to compare. Raise memory= to keep more.")
    elif outcomes.total_fine:
        rest = f", which leaves {case.chance}" if case.chance else ""
        sentences.append(f"No random parameter lies upstream{rest}.")
    sentences += [*case.closing, *([NO_MODEL] if findings and not with_model else [])]
    features = [s.feature for s in suspects if s.feature and (s.importance > 0 or s.violates_when)]
    scalars = [p.element(0) for p in case.parameters if p.size == 1]
    features = list(dict.fromkeys(features or scalars))
    axes = [*features, *scalars, *(findings.levels[0].screening.order[:2] if findings else ())]
    fitted = findings is not None and not findings.too_few
    suspects += _others(results, case, suspects, fitted)
    explanation = Explanation(
        case.title,
        tuple(sentences),
        _ranking=ranking_table(suspects),
        _worst=_worst(case.places, features[:WORST_PARAMETERS]),
        _places=case.places.shares if case.places else no_shares(),
        _plane=_plane(findings, axes, words) if findings and axes else None,
    )
    if findings is None or not fitted:
        return explanation
    return replace(explanation, rule=next(iter(findings.rules), None), explained=findings.explained)


def _with_members(suspects: list[Suspect], members: Sequence[Member]) -> list[Suspect]:
    """A vector that acts within single subjects is not cleared, though its share is unknown."""
    within = {member.parameter: f"within a {member.dim}" for member in members}
    suspects = [
        s._replace(importance=np.nan, role=within[s.name])
        if s.role == NO_EFFECT and s.name in within
        else s
        for s in suspects
    ]
    return sorted(suspects, key=lambda suspect: suspect.importance == 0)


def _everywhere(case: _Case) -> str:
    outcomes = case.outcomes
    which = "Nearly every draw" if outcomes.total_fine else "Every draw"
    which += " that could be judged" * bool(outcomes.count.unknown)
    does = {VIOLATING: "violates", FAILED: "fails", UNDECIDED: "is undecided"}[case.words]
    rest = f", or {case.chance}" if case.chance else ""
    return f"{which} {does}, so the trouble is not in one corner of the prior. {SUSPECTS}{rest}."


def _others(
    results: Results, case: _Case, suspects: Sequence[Suspect], fitted: bool
) -> Iterable[Suspect]:
    """Rows for the parameters that have none yet."""
    ranked = {s.feature.parameter.name if s.feature else s.name for s in suspects}
    upstream = [parameter.name for parameter in case.parameters]
    for name in upstream:
        if name not in ranked:
            yield Suspect(name) if fitted else Suspect(name, np.nan, role="nothing to compare")
    if upstream:
        ranked.update(upstream, case.checked)
        rest = [name for name in results.run.parameters if name not in ranked]
        yield from (Suspect(name, 0 if fitted else np.nan, role="not upstream") for name in rest)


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


def _plane(findings: Findings, axes: Sequence[Feature], words: Words) -> Plane:
    outcomes, features = findings.outcomes, list(dict.fromkeys(axes))[:2]
    kinds = [words.adjective if words is not UNDECIDED else "unknown", "fine", "unknown"]
    groups = [draws[:PLANE_DRAWS] for draws in (outcomes.hits, outcomes.fine, outcomes.unknown)]
    values = _values(features, np.concatenate(groups))
    outcome = pd.Series(np.repeat(kinds, list(map(len, groups))), values.index, name="outcome")
    totals = (outcomes.count.hits, outcomes.total_fine, outcomes.count.unknown)
    return Plane(values, outcome, {k: n for k, n in zip(kinds, totals, strict=True) if n})
