"""The whole search, on arrays: causes, the hyperparameters behind them, and a rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sklearn

from ._causes import Causes, find_causes
from ._derived import probably_derived
from ._outcomes import FEWEST, Outcomes
from ._parameters import Feature, ParameterDraws
from ._rule import LEAST_SHARE, Rule, quality
from ._rule_search import find_rule
from ._screening import screen
from ._severity import Severity

# Variables that look derived are set aside while the rest explain this share of what all do.
ROOTS_SUFFICE = 0.75
# A rule in hyperparameters is the one that a scientist can act on, if it fits this well.
GOOD_RULE = 0.8
MOST_LEVELS = 4
# With more than this share unexplained, there may be causes that did not show.
MOST_UNEXPLAINED = 0.15


@dataclass(frozen=True)
class Findings:
    """`levels` has the direct causes, then what remains with those replaced by their parents.

    `rules` are those that fit, the preferred one first, and `rejected` is the direct causes' rule
    where none does. `derived` and `scarce` name parameters that were set aside: as consequences
    of others, and as having shown no effect in the few draws kept of them. `plain` is a
    rougher rule without arithmetic, where the preferred one has fitted weights. Where too
    few draws differ, nothing is `fitted`, and parameters are only screened.
    """

    outcomes: Outcomes
    levels: Sequence[Causes]
    rules: Sequence[Rule] = ()
    rejected: Rule | None = None
    derived: Sequence[str] = ()
    scarce: Sequence[ParameterDraws] = ()
    plain: Rule | None = None
    fitted: bool = True

    @property
    def too_few(self) -> bool:
        """For a rule. Margins may still show the causes."""
        return self.outcomes.rarest < FEWEST

    @property
    def explained(self) -> float:
        return max(level.explained for level in self.levels)

    @property
    def blamed(self) -> list[Feature]:
        return list(dict.fromkeys(f for level in self.levels for f in level.columns))


def investigate(
    parameters: Sequence[ParameterDraws], outcomes: Outcomes, with_model: bool = True
) -> Findings | None:
    """None where the kept draws are all alike, so that there is nothing to compare."""
    most = max(len(parameter.kept) for parameter in parameters)
    large = [parameter for parameter in parameters if len(parameter.kept) < most]
    fewest = min(len(parameter.kept) for parameter in parameters)
    found = _investigate(parameters, outcomes.within(fewest), with_model)
    if not large or (found and any(feature.parameter in large for feature in found.blamed)):
        return found
    small = [parameter for parameter in parameters if parameter not in large]
    found = _investigate(small, outcomes.within(most), with_model)
    return found and replace(found, scarce=large)


@sklearn.config_context(skip_parameter_validation=True)
def _investigate(
    parameters: Sequence[ParameterDraws], outcomes: Outcomes, with_model: bool
) -> Findings | None:
    if not len(outcomes.hits):
        return None
    search, held_out = outcomes.split() if outcomes.rarest >= FEWEST else (outcomes, None)
    severity = Severity.of(search, for_rule=held_out is not None)
    if not severity.varying.any():
        return None
    if held_out is None and severity.varying.max() < FEWEST:
        screened = Causes(parameters, severity, screen(parameters, severity))
        return Findings(outcomes, [screened], fitted=False)
    levels, derived = [find_causes(parameters, severity)], []
    if not with_model and levels[0].columns:
        suspects = probably_derived(parameters)
        associated = [*levels[0].columns, *levels[0].screening.tails]
        if any(feature.parameter.name in suspects for feature in associated):
            roots = find_causes([p for p in parameters if p.name not in suspects], severity)
            if roots.explained >= ROOTS_SUFFICE * levels[0].explained:
                levels, derived = [roots], [p.name for p in parameters if p.name in suspects]
    while len(levels) < MOST_LEVELS and (children := blamed_children(levels[-1])):
        levels.append(find_causes(_replaced(levels[-1], children), severity))
    if held_out is None:
        return Findings(outcomes, levels, derived=derived)
    rules = [find_rule(level, search, held_out) for level in levels if level.columns]
    fitting = sorted(
        {str(rule): rule for rule in reversed(rules) if quality(rule, outcomes)}.values(),
        key=lambda rule: -min(GOOD_RULE, quality(rule, outcomes)),
    )
    rejected = rules[0] if rules and not fitting else None
    plain = _plain_rule(levels, fitting, search, held_out)
    return Findings(outcomes, levels, fitting, rejected, derived, plain=plain)


def _plain_rule(
    levels: Sequence[Causes], rules: Sequence[Rule], search: Outcomes, held_out: Outcomes
) -> Rule | None:
    """Fitted weights draw a sharp boundary, but thresholds say which prior to change, and where."""
    weighted = {str(term) for level in levels for term in level.terms if term.weighted}
    if not rules or any(weighted.isdisjoint(c.term for c in rule.conditions) for rule in rules):
        return None
    top = next(level for level in reversed(levels) if level.columns)
    rule = find_rule(replace(top, terms=()), search, held_out)
    return rule if min(rule.precision, rule.coverage) >= LEAST_SHARE else None


def _replaced(level: Causes, children: set[ParameterDraws]) -> list[ParameterDraws]:
    """Once the causes explain nearly all, only luck could add any but their hyperparameters."""
    acting = {feature.parameter for feature in (*level.columns, *level.far)}
    upstream = {name for parameter in acting for name in parameter.ancestors}
    rest = [p for p in level.parameters if p not in children]
    if 1 - level.explained > MOST_UNEXPLAINED:
        return rest
    return [p for p in rest if p in acting or p.name in upstream]


def blamed_children(level: Causes) -> set[ParameterDraws]:
    """The lowest of the blamed parameters whose priors depend on other parameters."""
    names = {parameter.name for parameter in level.parameters}
    children = {f.parameter for f in level.columns if f.parameter.ancestors & names}
    return {c for c in children if not any(c.name in other.ancestors for other in children)}
