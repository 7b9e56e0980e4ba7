"""The causes and the rule, in words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._counting import percent
from ._findings import FEWEST, Findings
from ._ranking import Suspect
from ._rule import LEAST_SHARE, Rule

MOST_NAMED = 4
# Parameters that predict less than this leave most of the outcome to something else.
MOSTLY = 0.3
WANTED_DRAWS = 60
TAIL_WORDS = {
    "high": "high",
    "low": "low",
    "either extreme": "at either extreme",
    "middle": "in the middle of its range",
}


class Words(NamedTuple):
    """What the draws in question are called, and what they do."""

    adjective: str
    verb: str


VIOLATING, FAILED = Words("violating", "violate"), Words("failed", "fail")
UNDECIDED = Words("undecided", "are left undecided")


def listed(names: Iterable[str], most: int = MOST_NAMED) -> str:
    names = list(names)
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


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
    if how := [_how(suspect) for suspect in blamed if suspect.violates_when][:3]:
        yield f"Draws tend to {words.verb.replace('are', 'be')} when {listed(how)}."
    if joint := [suspect.name for suspect in blamed if suspect.role == "joint cause"]:
        verb = "matters" if len(joint) == 1 else "matter"
        yield f"{listed(joint)} {verb} only jointly: one parameter at a time shows little."
    routes = dict.fromkeys(s.role for s in blamed if s.role.startswith("through "))
    for route in list(routes)[:MOST_NAMED]:
        names = [suspect.name for suspect in blamed if suspect.role == route]
        are = "are hyperparameters, and act" if names[1:] else "is a hyperparameter, and acts"
        yield f"{listed(names)} {are} {route}."
    yield from _rule_sentences(findings, words)
    yield from _set_aside(findings, suspects)


def _how(suspect: Suspect) -> str:
    name = suspect.feature.name if suspect.feature else suspect.name
    return f"{name} is {TAIL_WORDS[suspect.violates_when]}"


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
    if how := [_how(suspect) for suspect in suspects if suspect.violates_when]:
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
    if findings.blamed and (names := [s.name for s in suspects if s.role == "bystander"]):
        yield f"Associated, but adding nothing once the causes are known: {listed(names)}."
    for twin in [s for s in suspects if s.role.startswith("same as ")][:MOST_NAMED]:
        first = twin.role.removeprefix("same as ")
        yield f"{twin.name} moves in lockstep with {first}, so the draws cannot tell them apart."
    if findings.derived:
        yield f"Set aside as probably computed from other variables: {listed(findings.derived)}."
    if findings.scarce:
        yield (
            f"Only {len(findings.scarce[0].kept):,} draws were kept of "
            f"{listed(parameter.name for parameter in findings.scarce)}, and they show no effect. "
            "Raise memory= to look closer."
        )
