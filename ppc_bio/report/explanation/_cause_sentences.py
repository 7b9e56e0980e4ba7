"""The causes, their ranking and the rule, in words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from ..._messages import first_few
from ...explain import Subject
from ...explain._findings import FEWEST, Findings
from ...explain._ranking import Role, Suspect
from ...explain._rule import LEAST_SHARE, Rule
from ...explain._screening import Tail
from .._numbers import percent

MOST_NAMED = 4
# Parameters that predict less than this leave most of the outcome to something else.
MOSTLY = 0.3
WANTED_DRAWS = 60
# As the ranking's column `when` has them, and as a sentence does.
TAILS = {
    Tail.HIGH: ("high", "high"),
    Tail.LOW: ("low", "low"),
    Tail.EITHER: ("either extreme", "at either extreme"),
    Tail.MIDDLE: ("middle", "in the middle of its range"),
}
ROLES = {
    Role.CAUSE: "cause",
    Role.JOINT_CAUSE: "joint cause",
    Role.HYPERPARAMETER: "through {}",
    Role.WITHIN_INDIVIDUAL: "within a {}",
    Role.SUSPECT: "suspect",
    Role.BYSTANDER: "bystander",
    Role.TWIN: "same as {}",
    Role.DERIVED: "derived",
    Role.NO_EFFECT: "no effect found",
    Role.TOO_FEW_DRAWS: "too few draws",
    Role.NOT_COMPARED: "nothing to compare",
    Role.NOT_UPSTREAM: "not upstream",
}


class Words(NamedTuple):
    """What the draws in question are called, what they do, and what one does."""

    adjective: str
    verb: str
    singular: str


WORDS = {
    Subject.VIOLATING: Words("violating", "violate", "violates"),
    Subject.FAILED: Words("failed", "fail", "fails"),
    Subject.UNDECIDED: Words("undecided", "are left undecided", "is undecided"),
}


def listed(names: Iterable[str], most: int = MOST_NAMED) -> str:
    *others, last = names
    if len(others) > most:
        return first_few([*others, last], most)
    return f"{', '.join(others)} and {last}" if others else last


def ranking_table(suspects: Sequence[Suspect]) -> pd.DataFrame:
    def when(suspect: Suspect) -> str:
        if suspect.feature is None or suspect.tail is None:
            return ""
        name, tail = suspect.feature.name, TAILS[suspect.tail][0]
        return tail if name == suspect.name else f"{name} {tail}"

    return pd.DataFrame(
        [(s.importance, s.alone, _role(s), when(s)) for s in suspects],
        index=pd.Index([s.name for s in suspects], name="parameter", dtype=str),
        columns=["importance", "alone", "role", "when"],
    ).astype({"importance": float, "alone": float})


def _role(suspect: Suspect) -> str:
    return ROLES[suspect.role].format(", ".join(suspect.others))


def cause_sentences(
    findings: Findings, suspects: Sequence[Suspect], words: Words, chance: str
) -> Iterator[str]:
    """`chance` names what is left to blame where the parameters are not."""
    if findings.too_few:
        yield from _too_few(findings, suspects, words)
        return
    blamed = [suspect for suspect in suspects if suspect.importance > 0]
    if not blamed:
        rest = f"That leaves {chance}" if chance else "The cause may be spread over many of them"
        yield f"No parameter sets the {words.adjective} draws apart. {rest}."
    elif findings.explained < MOSTLY:
        rest = (
            f"The rest points to {chance}"
            if chance
            else "The rest has no pattern that these draws reveal"
        )
        yield (
            f"The parameters predict only {findings.explained:.0%} of which draws {words.verb}, "
            f"led by {blamed[0].name}. {rest}."
        )
    if how := _how(blamed)[:3]:
        yield f"Draws tend to {words.verb.replace('are', 'be')} when {listed(how)}."
    if joint := [suspect.name for suspect in blamed if suspect.role == Role.JOINT_CAUSE]:
        verb = "matters" if len(joint) == 1 else "matter"
        yield f"{listed(joint)} {verb} only jointly: one parameter at a time shows little."
    routes = dict.fromkeys(_role(s) for s in blamed if s.role == Role.HYPERPARAMETER)
    for route in list(routes)[:MOST_NAMED]:
        names = [suspect.name for suspect in blamed if _role(suspect) == route]
        are = "are hyperparameters, and act" if names[1:] else "is a hyperparameter, and acts"
        yield f"{listed(names)} {are} {route}."
    yield from _rule_sentences(findings, words)
    yield from _set_aside(findings, suspects)


def _how(suspects: Sequence[Suspect]) -> list[str]:
    return [
        f"{s.feature.name if s.feature else s.name} is {TAILS[s.tail][1]}"
        for s in suspects
        if s.tail is not None
    ]


def _too_few(findings: Findings, suspects: Sequence[Suspect], words: Words) -> Iterator[str]:
    outcomes = findings.outcomes
    rare_hits = len(outcomes.hits) <= len(outcomes.fine)
    kind, total = (
        (words.adjective, outcomes.count.hits) if rare_hits else ("fine", outcomes.total_fine)
    )
    needed = outcomes.count.draws * WANTED_DRAWS / total
    step = 10 ** math.floor(math.log10(needed))
    remedy = f"Try draws={math.ceil(needed / step) * step:_}"
    yield (
        f"There are too few {kind} draws to find a rule and measure it: {outcomes.rarest}, where "
        f"{FEWEST} is the least. {remedy if total < FEWEST else 'Raise memory= to keep more'}."
    )
    if how := _how(suspects):
        yield f"Even so, it is hardly chance that in the {words.adjective} draws {listed(how)}."


def _rule_sentences(findings: Findings, words: Words) -> Iterator[str]:
    if not findings.rules:
        best = findings.rejected
        tried = f" The best one tried had {_record(best)} on held-out draws." if best else ""
        yield f"No simple rule fits.{tried}"
        return
    rule, *others = findings.rules
    (least, most), meeting = rule.precision_interval, rule.caught + rule.false_alarms
    weighted = ", weighted back to the prior" * rule.weighted
    unknown = f", {rule.unknown:,} more unknown" if rule.unknown else ""
    yield (
        f"Rule: {rule}. In draws not used to find it, {percent(rule.precision)} of those that meet "
        f"it {words.verb} (precision: {rule.caught:,} of {meeting:,}{weighted}{unknown}; 95% "
        f"interval {percent(least)} to {percent(most)}), and it covers {percent(rule.coverage)} of "
        f"{words.adjective} draws ({rule.caught:,} of {rule.caught + rule.missed:,}; "
        f"{' to '.join(map(percent, rule.coverage_interval))})."
    )
    if rule.weighted and least < LEAST_SHARE:
        yield "Few fine draws were kept near the rule. Raise memory= to pin its precision down."
    if findings.plain:
        yield f"In plain thresholds: {findings.plain}, with {_record(findings.plain)}."
    for other in others:
        yield f"At another level of the model: {other}, with {_record(other)}."


def _record(rule: Rule) -> str:
    return f"precision {percent(rule.precision)} and coverage {percent(rule.coverage)}"


def _set_aside(findings: Findings, suspects: Sequence[Suspect]) -> Iterator[str]:
    if findings.blamed and (names := [s.name for s in suspects if s.role == Role.BYSTANDER]):
        yield f"Associated, but adding nothing once the causes are known: {listed(names)}."
    for twin in [s for s in suspects if s.role == Role.TWIN][:MOST_NAMED]:
        (first,) = twin.others
        yield f"{twin.name} moves in lockstep with {first}, so the draws cannot tell them apart."
    if findings.derived:
        yield f"Set aside as probably computed from other variables: {listed(findings.derived)}."
    if findings.scarce:
        yield (
            f"Only {len(findings.scarce[0].kept):,} draws were kept of "
            f"{listed(parameter.name for parameter in findings.scarce)}, and they show no effect. "
            "Raise memory= to look closer."
        )
