"""Explaining a subset: which parameters tell its draws from the other draws of the prior."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from ...diagnostics import Count
from ...explain._findings import investigate
from ...explain._outcomes import FEWEST, Outcomes
from ...explain._parameters import read_parameters
from ...explain._ranking import rank
from ..explanation import Explanation
from ..explanation._cause_sentences import Words, cause_sentences, ranking_table
from ._record import SubsetResults

VIOLATING = Words("violating", "violate", "violates")
KEPT = Words("kept", "are kept", "is kept")


def explain_subset(results: SubsetResults) -> Explanation:
    record, members, prior = results.record, results.members, results.prior
    if members is None:
        return Explanation("Nothing to explain", ("No such draw was found.",))
    words = VIOLATING if record.violating else KEPT
    title = f"What sets the {words.adjective} draws apart"
    upstream = {name for check in prior.checks for name in check.parameters or [check.name]}
    names = [name for name in prior.run.parameters if name in upstream]
    if not names:
        return Explanation(title, ("No random parameter lies upstream of the checks.",))
    others, size = _others(results), members.whole_draws().size
    if min(size, len(others)) < FEWEST:
        needs = f"{FEWEST} {words.adjective} draws and as many others"
        has = f"{size:,} and {len(others):,}"
        return Explanation(title, (f"A comparison needs {needs}, and there are {has}.",))

    parameters = [
        replace(own, kept=np.vstack([own.kept[:size], other.kept[others]]), apart_draws=others[:0])
        for own, other in zip(*(read_parameters(r, names) for r in (members, prior)), strict=True)
    ]
    numbers, nobody = np.arange(size + len(others)), others[:0]
    outcomes = Outcomes(
        numbers[:size], numbers[size:], nobody, Count(size, 0, len(numbers)), nobody
    )
    with threadpool_limits(1):
        findings = investigate(parameters, outcomes)
    assert findings is not None
    suspects = rank(findings, noisy=bool(record.pool))
    mixture = (
        f"{size:,} {words.adjective} draws are set beside {len(others):,} other draws of the "
        "prior. Every share below is of that mixture, and is no probability under the prior."
    )
    chance = "the reweighting, which only makes some draws likelier" * bool(record.pool)
    return Explanation(
        title,
        (mixture, *cause_sentences(findings, suspects, words, chance)),
        rule=next(iter(findings.rules), None),
        explained=findings.explained,
        _ranking=ranking_table(suspects),
    )


def _others(results: SubsetResults) -> np.ndarray:
    """The prior's draws outside the subset. Reweighting has no outside, so there it takes all."""
    prior, size = results.prior, results.prior.whole_draws().size
    violated, unknown = np.zeros((2, size), bool)
    for row in prior.rows:
        if results.record.violating or not row.check.tolerate:
            outcomes = prior.outcomes(row)
            violated |= outcomes["violated"].values[:size]
            unknown |= outcomes["unknown"].values[:size]
    if results.record.violating:
        return np.flatnonzero(~violated & ~unknown)
    return np.flatnonzero(violated | ~unknown if results.record.pool else violated)
