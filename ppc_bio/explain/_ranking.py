"""Sharing the blame among parameters."""

from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import compress
from typing import NamedTuple

import numpy as np

from ._causes import LEAST_SHARE, Causes, explained_alone
from ._findings import MOST_UNEXPLAINED, Findings, blamed_children
from ._outcomes import FEWEST
from ._parameters import Feature, ParameterDraws
from ._screening import Tail

# A cause matters only jointly when it explains less than this share of its importance alone.
JOINT_SHARE, LEAST_JOINT = 0.1, 0.01
ASSOCIATED = 0.02
# An effect matters if it shifts a parameter by this many sds in the violating draws.
SHIFT_THAT_MATTERS = 0.5
# The z-score of being found four times in five.
POWER_Z = 0.84
# A vector only stands in for its hyperparameters if it adds under this part of what is unexplained.
STANDS_IN = 0.25
# Importances within this many standard errors of each other may swap with another seed.
TIED_Z = 3.0


class Role(Enum):
    CAUSE = auto()
    JOINT_CAUSE = auto()
    HYPERPARAMETER = auto()
    WITHIN_INDIVIDUAL = auto()
    SUSPECT = auto()
    BYSTANDER = auto()
    TWIN = auto()
    DERIVED = auto()
    FAR = auto()
    NO_EFFECT = auto()
    TOO_FEW_DRAWS = auto()
    NOT_COMPARED = auto()
    NOT_UPSTREAM = auto()


class SideEffect(NamedTuple):
    """What a parameter does to violations of one bound, through `feature`."""

    side: str
    importance: float
    feature: Feature
    tail: Tail | None


class Suspect(NamedTuple):
    """A row of the ranking. `feature` is the number through which it acts, or might.

    `others` completes the role: a hyperparameter's children, a twin's first, or a dimension.
    `error` is the standard error of `importance`, and `sides` are those that it acts on.
    """

    name: str
    importance: float = 0.0
    alone: float = np.nan
    role: Role = Role.NO_EFFECT
    tail: Tail | None = None
    feature: Feature | None = None
    others: tuple[str, ...] = ()
    error: float = 0.0
    sides: tuple[SideEffect, ...] = ()


def rank(findings: Findings, noisy: bool = False) -> list[Suspect]:
    """The blamed parameters and elements, then the other parameters, most suspect first.

    With `noisy`, something besides the parameters is random, and may be the cause.
    """
    suspects: dict[str, Suspect] = {}
    for suspect in sorted(_blamed(findings), key=lambda suspect: -suspect.importance):
        suspects.setdefault(suspect.name, suspect)
    seen = {feature.parameter for feature in findings.blamed}
    direct = findings.levels[0]
    screening = direct.screening
    for twin, first in screening.twins.items():
        if twin.parameter not in seen and first in findings.blamed:
            seen.add(twin.parameter)
            name = twin.parameter.name
            suspects[name] = Suspect(name, np.nan, role=Role.TWIN, others=(first.name,))
    for feature in screening.order:
        if feature.parameter not in seen:
            seen.add(feature.parameter)
            suspect = _unblamed(feature, findings, noisy)
            suspects[suspect.name] = suspect
    scarce = (Suspect(p.name, np.nan, role=Role.TOO_FEW_DRAWS) for p in findings.scarce)
    derived = (Suspect(name, role=Role.DERIVED) for name in findings.derived)
    return [*suspects.values(), *scarce, *derived]


def tied(suspects: Sequence[Suspect]) -> list[Suspect]:
    """The leading cause, and those that these draws cannot put behind it."""
    blamed = [suspect for suspect in suspects if suspect.importance > 0]
    return [
        own
        for own in blamed
        if blamed[0].importance - own.importance <= TIED_Z * np.hypot(blamed[0].error, own.error)
    ]


def _unblamed(feature: Feature, findings: Findings, noisy: bool) -> Suspect:
    direct, name = findings.levels[0], feature.parameter.name
    tail = _joined(direct.screening.tails.get(feature, ()))
    far = any(own.parameter is feature.parameter for level in findings.levels for own in level.far)
    excused = _accounted_for(feature.parameter, findings, noisy)
    if far and excused:
        return Suspect(name, role=Role.FAR, feature=feature)
    if tail is not None and not findings.fitted:
        return Suspect(feature.suspect, np.nan, role=Role.SUSPECT, tail=tail, feature=feature)
    alone = np.nan
    if tail is not None and feature in direct.screening.columns:
        alone = explained_alone(direct.screening.columns[feature], direct.severity)
    if alone > ASSOCIATED and findings.blamed:
        return Suspect(name, alone=alone, role=Role.BYSTANDER, feature=feature)
    if excused and _enough_draws(findings):
        return Suspect(name, alone=alone, feature=feature)
    return Suspect(name, np.nan, alone, Role.TOO_FEW_DRAWS, feature=feature)


def _accounted_for(parameter: ParameterDraws, findings: Findings, noisy: bool) -> bool:
    """Whether the violations have an explanation without it."""
    # A vector may act in ways that no aggregate shows.
    hidden = parameter.size > 1 and 1 - findings.explained > MOST_UNEXPLAINED
    return (noisy or bool(findings.blamed)) and not hidden


def _enough_draws(findings: Findings) -> bool:
    """Whether an effect that matters would have shown."""
    direct, unexplained = findings.levels[0], 1 - findings.explained
    evidence = direct.severity.evidence.sum() * findings.outcomes.count.efficiency
    # What the causes explain hides no other effect, so it counts as further draws.
    needed = ((direct.screening.least_z + POWER_Z) / SHIFT_THAT_MATTERS) ** 2 * unexplained
    return findings.fitted and evidence >= max(needed, FEWEST)


def _blamed(findings: Findings) -> Iterator[Suspect]:
    levels = findings.levels
    for depth, level in enumerate(levels):
        children = blamed_children(level) if level is not levels[-1] else set()
        weights = level.severity.weights
        # A hyperparameter takes the blame for what it explains, and its children for the rest.
        own = {f.suspect: None for f in level.columns if f.parameter in children}
        rest = level.explained - levels[depth + 1].explained if children else 0
        theirs = sum(level.importance[name].share @ weights for name in own)
        for name, (shares, errors) in level.importance.items():
            scale = float(np.clip(rest / theirs, 0, 1)) if name in own else 1
            sides = tuple(_side_effects(level, name, scale))
            if name in own and rest < STANDS_IN * (1 - level.explained):
                # Any aggregate of a vector follows its sd, and luck decides which does so best.
                sides = tuple(s._replace(tail=None) if s.feature.aggregate else s for s in sides)
            feature = sides[np.argmax((shares * weights)[shares > 0])].feature
            importance = float(shares @ weights)
            alone = explained_alone(level.columns[feature], level.severity)
            one_sided = any(side.tail in (Tail.HIGH, Tail.LOW) for side in sides)
            hidden = max(alone, LEAST_JOINT) < JOINT_SHARE * importance and not one_sided
            role = Role.JOINT_CAUSE if hidden and len(level.importance) > 1 else Role.CAUSE
            if all(side.feature in level.unconfirmed for side in sides):
                role = Role.SUSPECT
            through: tuple[str, ...] = ()
            if depth and name not in levels[0].importance:
                blamed = dict.fromkeys(f.parameter for f in findings.blamed)
                through = tuple(p.name for p in blamed if feature.parameter.name in p.ancestors)
                role = Role.HYPERPARAMETER if through else role
            tail = _joined(compress(level.tails[feature], shares))
            tail = tail if any(side.tail is not None for side in sides) else None
            importance = max(LEAST_SHARE, scale * importance)
            error = scale * errors @ weights / findings.outcomes.count.efficiency**0.5
            yield Suspect(name, importance, alone, role, tail, feature, through, error, sides)


def _side_effects(level: Causes, name: str, scale: float) -> Iterator[SideEffect]:
    features = [feature for feature in level.columns if feature.suspect == name]
    for at, side in enumerate(level.severity.sides):
        if share := level.importance[name].share[at]:
            feature = features[np.argmax([level.shares[own][at] for own in features])]
            tail = level.tails[feature][at]
            yield SideEffect(side, max(LEAST_SHARE, scale * share), feature, tail)


def _joined(tails: Iterable[Tail | None]) -> Tail | None:
    """High for one bound and low for the other is either extreme."""
    distinct = {tail for tail in tails if tail is not None}
    return Tail.EITHER if len(distinct) > 1 else next(iter(distinct), None)
