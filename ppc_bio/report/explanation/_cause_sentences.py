"""The causes, their ranking and the rule, in words."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from ..._messages import first_few
from ...explain import Subject
from ...explain._findings import Findings
from ...explain._outcomes import FEWEST
from ...explain._ranking import Role, SideEffect, Suspect, tied
from ...explain._rule import LEAST_SHARE, Rule
from ...explain._screening import Tail
from .._numbers import percent

MOST_NAMED = 4
# Parameters that predict less than this leave most of the outcome to something else.
MOSTLY = 0.3
KEEP_MORE, SAMPLE_MORE = "Raise memory= to keep more", "Sample for longer"
WANTED_DRAWS = 60
# As the ranking's column `when` has them, and as a sentence does.
TAILS = {
    Tail.HIGH: ("high", "high"),
    Tail.LOW: ("low", "low"),
    Tail.EITHER: ("either extreme", "at either extreme"),
    Tail.MIDDLE: ("middle", "in the middle of its range"),
}
SIDES = {"lower": "below", "upper": "above"}
ROLES = {
    Role.CAUSE: "cause",
    Role.JOINT_CAUSE: "joint cause",
    Role.HYPERPARAMETER: "through {}",
    Role.WITHIN_INDIVIDUAL: "within a {}",
    Role.SUSPECT: "suspect",
    Role.BYSTANDER: "bystander",
    Role.TWIN: "same as {}",
    Role.DERIVED: "derived",
    Role.FAR: "far from the bound",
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


def _when(name: str, effect: Suspect | SideEffect) -> str:
    if effect.feature is None or effect.tail is None:
        return ""
    feature, tail = effect.feature.name, TAILS[effect.tail][0]
    return tail if feature == name else f"{feature} {tail}"


def _on_side(suspects: Sequence[Suspect], side: str) -> list[tuple[str, SideEffect]]:
    effects = [(s.name, effect) for s in suspects for effect in s.sides if effect.side == side]
    return sorted(effects, key=lambda pair: -pair[1].importance)


def sides_table(suspects: Sequence[Suspect]) -> pd.DataFrame:
    rows = [
        (word, name, effect.importance, _when(name, effect))
        for side, word in SIDES.items()
        for name, effect in _on_side(suspects, side)
    ]
    table = pd.DataFrame(rows, columns=["side", "parameter", "importance", "when"])
    return table.set_index(["side", "parameter"]).astype({"importance": float})


def ranking_table(suspects: Sequence[Suspect]) -> pd.DataFrame:
    return pd.DataFrame(
        [(s.importance, s.alone, _role(s), _when(s.name, s)) for s in suspects],
        index=pd.Index([s.name for s in suspects], name="parameter", dtype=str),
        columns=["importance", "alone", "role", "when"],
    ).astype({"importance": float, "alone": float})


def _role(suspect: Suspect) -> str:
    return ROLES[suspect.role].format(", ".join(suspect.others))


def cause_sentences(
    findings: Findings, suspects: Sequence[Suspect], words: Words, chance: str
) -> Iterator[str]:
    """`chance` names what is left to blame where the parameters are not."""
    if not findings.fitted:
        yield from _too_few(findings, words)
        if how := _how(suspects):
            yield f"Even so, it is hardly chance that in the {words.adjective} draws {listed(how)}."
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
            f"The parameters predict only {findings.explained:.0%} of how the draws differ, "
            f"led by {blamed[0].name}. {rest}."
        )
    yield from _directions(findings, blamed, words)
    if len(leaders := tied(blamed)) > 1:
        names = [suspect.name for suspect in leaders]
        yield f"These draws cannot tell which of {listed(names)} matters most."
    if joint := [suspect.name for suspect in blamed if suspect.role == Role.JOINT_CAUSE]:
        verb = "matters" if len(joint) == 1 else "matter"
        yield f"{listed(joint)} {verb} only jointly: one parameter at a time shows little."
    routes = dict.fromkeys(_role(s) for s in blamed if s.role == Role.HYPERPARAMETER)
    for route in list(routes)[:MOST_NAMED]:
        names = [suspect.name for suspect in blamed if _role(suspect) == route]
        are = "are hyperparameters, and act" if names[1:] else "is a hyperparameter, and acts"
        yield f"{listed(names)} {are} {route}."
    yield from (_too_few if findings.too_few else _rule_sentences)(findings, words)
    yield from _set_aside(findings, suspects)


def _directions(findings: Findings, blamed: Sequence[Suspect], words: Words) -> Iterator[str]:
    """Where the leading causes lie: for each bound, if draws violate both."""
    if len(findings.levels[0].severity.sides) > 1:
        for side, word in SIDES.items():
            if how := _how([effect for _, effect in _on_side(blamed, side)])[:3]:
                yield f"Draws tend to go {word} the range when {listed(how)}."
    elif how := _how(blamed)[:3]:
        tend = "miss by more" if not findings.outcomes.total_fine else f"tend to {words.verb}"
        yield f"Draws {tend.replace('are', 'be')} when {listed(how)}."


def _how(effects: Sequence[Suspect | SideEffect]) -> list[str]:
    return [
        f"{own.feature.name} is {TAILS[own.tail][1]}"
        for own in effects
        if own.feature is not None and own.tail is not None
    ]


def _too_few(findings: Findings, words: Words) -> Iterator[str]:
    outcomes = findings.outcomes
    rare_hits = len(outcomes.hits) <= len(outcomes.fine)
    kind, total = (
        (words.adjective, outcomes.count.hits) if rare_hits else ("fine", outcomes.total_fine)
    )
    if not total:
        return
    needed = outcomes.count.draws * WANTED_DRAWS / total
    step = 10 ** math.floor(math.log10(needed))
    remedy = f"Try draws={math.ceil(needed / step) * step:_}" if total < FEWEST else KEEP_MORE
    if outcomes.from_chains:
        kind, remedy = f"independent {kind}", SAMPLE_MORE
    yield (
        f"There are too few {kind} draws to find a rule and measure it: {outcomes.rarest}, where "
        f"{FEWEST} is the least. {remedy}."
    )


def _rule_sentences(findings: Findings, words: Words) -> Iterator[str]:
    if not findings.rules:
        best = findings.rejected
        tried = f" The best one tried had {_record(best)} on held-out draws." if best else ""
        yield f"No simple rule fits.{tried}"
        return
    rule, *others = findings.rules
    (least, most), meeting = rule.precision_interval, rule.caught + rule.false_alarms
    weighted = ", weighted back to all draws" * rule.weighted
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
    if names := [s.name for s in suspects if s.role == Role.FAR]:
        yield f"Moving draws, but not across the bound: {listed(names)}."
    if names := [s.name for s in suspects if s.role == Role.SUSPECT]:
        yield f"Moving draws near the bound, with too few across it to confirm: {listed(names)}."
    if names := [s.name for s in suspects if s.role == Role.TOO_FEW_DRAWS and s.feature]:
        yield f"There are too few draws to show or to rule out an effect of {listed(names)}."
    for twin in [s for s in suspects if s.role == Role.TWIN][:MOST_NAMED]:
        (first,) = twin.others
        yield f"{twin.name} moves in lockstep with {first}, so the draws cannot tell them apart."
    if findings.derived:
        yield f"Set aside as probably computed from other variables: {listed(findings.derived)}."
    if findings.scarce:
        yield (
            f"Only {len(findings.scarce[0].kept):,} draws were kept of "
            f"{listed(parameter.name for parameter in findings.scarce)}, too few to rule out "
            "an effect. Raise memory= to look closer."
        )
