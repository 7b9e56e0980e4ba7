"""Sharing the blame among parameters."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from ._causes import LEAST_SHARE, explained_alone
from ._findings import Findings, blamed_children
from ._parameters import Feature
from ._screening import Tail

# A cause matters only jointly when it explains less than this share of its importance alone.
JOINT_SHARE, LEAST_JOINT = 0.1, 0.01
ASSOCIATED = 0.02


class Role(Enum):
    CAUSE = auto()
    JOINT_CAUSE = auto()
    HYPERPARAMETER = auto()
    WITHIN_INDIVIDUAL = auto()
    SUSPECT = auto()
    BYSTANDER = auto()
    TWIN = auto()
    DERIVED = auto()
    NO_EFFECT = auto()
    TOO_FEW_DRAWS = auto()
    NOT_COMPARED = auto()
    NOT_UPSTREAM = auto()


class Suspect(NamedTuple):
    """A row of the ranking. `feature` is the number through which it acts, or might.

    `others` completes the role: a hyperparameter's children, a twin's first, or a dimension.
    """

    name: str
    importance: float = 0.0
    alone: float = np.nan
    role: Role = Role.NO_EFFECT
    tail: Tail | None = None
    feature: Feature | None = None
    others: tuple[str, ...] = ()


def rank(findings: Findings) -> list[Suspect]:
    """The blamed parameters and elements, then the other parameters, most suspect first."""
    suspects: dict[str, Suspect] = {}
    for suspect in sorted(_blamed(findings), key=lambda suspect: -suspect.importance):
        suspects.setdefault(suspect.name, suspect)
    seen = {feature.parameter for feature in findings.blamed}
    screening = findings.levels[0].screening
    for twin, first in screening.twins.items():
        if twin.parameter not in seen and first in findings.blamed:
            seen.add(twin.parameter)
            name = twin.parameter.name
            suspects[name] = Suspect(name, np.nan, role=Role.TWIN, others=(first.name,))
    for feature in screening.order:
        if feature.parameter in seen:
            continue
        seen.add(feature.parameter)
        suspect = Suspect(feature.parameter.name, feature=feature)
        if findings.too_few:
            suspect = suspect._replace(importance=np.nan, role=Role.TOO_FEW_DRAWS)
            if (tail := screening.tails.get(feature)) is not None:
                suspect = suspect._replace(name=feature.suspect, role=Role.SUSPECT, tail=tail)
        elif feature in screening.tails and feature in screening.columns:
            alone = explained_alone(screening.columns[feature], findings.sample.hit)
            suspect = suspect._replace(
                alone=alone, role=Role.BYSTANDER if alone > ASSOCIATED else suspect.role
            )
        suspects[suspect.name] = suspect

    return [*suspects.values(), *(Suspect(name, role=Role.DERIVED) for name in findings.derived)]


def _blamed(findings: Findings) -> Iterator[Suspect]:
    levels = findings.levels
    for depth, level in enumerate(levels):
        children = blamed_children(level) if level is not levels[-1] else set()
        # A hyperparameter takes the blame for what it explains, and its children for the rest.
        own = _rows([f for f in level.columns if f.parameter in children])
        rest = level.explained - levels[depth + 1].explained if children else 0
        scale = (
            float(np.clip(rest / sum(level.importance[name] for name in own), 0, 1)) if own else 1
        )
        for name, feature in _rows(list(level.columns)).items():
            importance = level.importance[name]
            alone = explained_alone(level.columns[feature], findings.sample.hit)
            tail = level.screening.tails.get(feature)
            one_sided = tail in (Tail.HIGH, Tail.LOW)
            hidden = max(alone, LEAST_JOINT) < JOINT_SHARE * importance and not one_sided
            role = Role.JOINT_CAUSE if hidden and len(level.importance) > 1 else Role.CAUSE
            through: tuple[str, ...] = ()
            if depth and name not in levels[0].importance:
                blamed = dict.fromkeys(f.parameter for f in findings.blamed)
                through = tuple(p.name for p in blamed if feature.parameter.name in p.ancestors)
                role = Role.HYPERPARAMETER if through else role
            importance = max(LEAST_SHARE, importance * scale) if name in own else importance
            yield Suspect(name, importance, alone, role, tail, feature, through)


def _rows(features: Sequence[Feature]) -> dict[str, Feature]:
    """The leading feature of each row of the ranking."""
    rows: dict[str, Feature] = {}
    for feature in features:
        rows.setdefault(feature.suspect, feature)
    return rows
