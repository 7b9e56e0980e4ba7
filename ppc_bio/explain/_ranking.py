"""Sharing the blame among parameters."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ._causes import LEAST_SHARE, explained_alone
from ._findings import Findings, blamed_children
from ._parameters import Feature

# A cause matters only jointly when it explains less than this share of its importance alone.
JOINT_SHARE, LEAST_JOINT = 0.1, 0.01
ASSOCIATED = 0.02
NO_EFFECT = "no effect found"


class Suspect(NamedTuple):
    """A row of the ranking. `feature` is the number through which it acts, or might."""

    name: str
    importance: float = 0.0
    alone: float = np.nan
    role: str = NO_EFFECT
    violates_when: str = ""
    feature: Feature | None = None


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
            suspects[name] = Suspect(name, np.nan, role=f"same as {first.name}")
    for feature in screening.order:
        if feature.parameter in seen:
            continue
        seen.add(feature.parameter)
        suspect = Suspect(feature.parameter.name, feature=feature)
        if findings.too_few:
            suspect = suspect._replace(importance=np.nan, role="too few draws")
            if tail := screening.tails.get(feature):
                suspect = suspect._replace(name=feature.suspect, role="suspect", violates_when=tail)
        elif feature in screening.tails and feature in screening.columns:
            alone = explained_alone(screening.columns[feature], findings.sample.hit)
            suspect = suspect._replace(
                alone=alone, role="bystander" if alone > ASSOCIATED else suspect.role
            )
        suspects[suspect.name] = suspect

    return [*suspects.values(), *(Suspect(name, role="derived") for name in findings.derived)]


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
            tail = level.screening.tails.get(feature, "")
            hidden = max(alone, LEAST_JOINT) < JOINT_SHARE * importance and tail not in (
                "high",
                "low",
            )
            role = "joint cause" if hidden and len(level.importance) > 1 else "cause"
            if depth and name not in levels[0].importance:
                through = [
                    f.parameter.name
                    for f in findings.blamed
                    if feature.parameter.name in f.parameter.ancestors
                ]
                role = f"through {', '.join(dict.fromkeys(through))}" if through else role
            importance = max(LEAST_SHARE, importance * scale) if name in own else importance
            yield Suspect(name, importance, alone, role, tail, feature)


def _rows(features: Sequence[Feature]) -> dict[str, Feature]:
    """The leading feature of each row of the ranking."""
    rows: dict[str, Feature] = {}
    for feature in features:
        rows.setdefault(feature.suspect, feature)
    return rows


def ranking_table(suspects: Sequence[Suspect]) -> pd.DataFrame:
    def when(suspect: Suspect) -> str:
        if suspect.feature is None or not suspect.violates_when:
            return ""
        whole = suspect.feature.name == suspect.name
        return suspect.violates_when if whole else f"{suspect.feature.name} {suspect.violates_when}"

    return pd.DataFrame(
        [(s.importance, s.alone, s.role, when(s)) for s in suspects],
        index=pd.Index([s.name for s in suspects], name="parameter", dtype=str),
        columns=["importance", "alone", "role", "when"],
    ).astype({"importance": float, "alone": float})
