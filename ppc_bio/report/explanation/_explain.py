"""Choosing what to explain, and putting its diagnosis into sentences."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ...diagnostics import Plausible
from ...explain import Diagnosis, Subject, diagnose
from ...explain._places import no_shares
from ...run.record import Results, Row
from .._frames import by_chain
from .._numbers import share_text
from .._wording import doubt_sentence
from . import _place_sentences as say
from ._cause_sentences import (
    KEEP_MORE,
    SAMPLE_MORE,
    WORDS,
    cause_sentences,
    listed,
    ranking_table,
    sides_table,
)
from ._explanation import Explanation

FAILURES = "failures"
NEARLY_ALL = 0.99
SUSPECTS = "the units, the inputs (doses, initial values, times) or the model's structure"
# No draw is near a bound that the mildest misses by this share of the typical miss, or this factor.
REMOTE_SHARE, REMOTE_FACTOR = 0.5, 10
NO_MARGIN = (
    "A failure does not say by how much it missed. To rank the causes, check the number behind "
    "it, such as a matrix's least eigenvalue or the argument of a logarithm."
)
SMALL_COPY = (
    "This is a small copy of the report, which has fewer draws to go on. The full report may name "
    "other causes and worse draws, and advice to raise memory= applies only if it gives that too."
)
TIED = "A fit ties parameters together, so one that is named here may stand for another."
NO_MODEL = (
    "These draws came without their model, so a Deterministic can pass for a parameter. "
    "Give check() model= to settle that."
)


def explain(results: Results, row: int | str | Plausible | None = None) -> Explanation:
    """Trace a row's violations, or the failed draws, to parameters. See `Report.explain`."""
    if isinstance(row, Plausible):
        row = row.label or row.formula
    if row is None:
        chosen = _default_row(results)
        if chosen is None and not results.run.failures:
            why = "No draw violates a check" if results.rows else "There are no checks"
            why = "Every check passes" if any(own.count.hits for own in results.rows) else why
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
    if chosen is None or chosen.count.hits or chosen.count.unknown:
        return _in_words(results, chosen, diagnose(results, chosen))
    sentence = f"None of the {chosen.count.draws:,} draws violates {chosen.label}."
    return Explanation("Nothing to explain", (sentence, *_doubted(results, chosen)))


def _doubted(results: Results, row: Row) -> list[str]:
    return [doubt_sentence(doubt, results.run) for doubt in row.doubts]


def _default_row(results: Results) -> Row | None:
    failing = [row for row in results.rows if row.verdict == "fail"]
    # A quantile's row expects a share of the draws beyond its bound.
    violated = [row for row in results.rows if row.count.hits and not row.check.quantile]
    undecided = [row for row in results.rows if row.count.unknown]
    open_rows = [row for row in results.rows if row.verdict == "undecided"]
    open_rows = [row for row in open_rows if row.count.hits or row.count.unknown]
    return next(iter([*failing, *open_rows, *violated, *undecided]), None)


def _in_words(results: Results, row: Row | None, diagnosis: Diagnosis) -> Explanation:
    count, places, findings = diagnosis.outcomes.count, diagnosis.places, diagnosis.findings
    share, chance = share_text(count), ""
    if row is not None and diagnosis.subject is Subject.VIOLATING:
        title, chance = f"Why draws violate {row.label}", _chance(results, row, diagnosis)
        opening = [f"Violated in {share}.", *_doubted(results, row)]
        if count.unknown:
            opening.append(
                "The unknown draws count as neither violating nor fine here; "
                f"explain({FAILURES!r}) traces them."
            )
        closing = [*say.sibling_sentences(results, row), *say.time_sentences(results, row)]
        if places is not None:
            closing += say.gathering_sentences(places, "violating")
            closing += say.effect_sentences(diagnosis.effects)
            closing += say.extent_sentences(results, row, places)
        closing += say.noise_sentences(results, row)
    else:
        title, opening = "Why draws fail", [f"Failed in {share}."]
        if row is not None:
            title = f"Why draws leave {row.label} undecided"
            opening = [f"No draw is known to violate it, but failures leave {share} undecided."]
        assert places is not None
        closing = [
            *say.failure_sentences(results, places),
            *say.gathering_sentences(places, "failed"),
        ]
    if places is not None and 0 < len(places.draws) < count.hits:
        closing.append(
            f"Where they go, how far, and which are the worst is known from only "
            f"{len(places.draws):,} of the {count.hits:,}."
        )
    closing += [SMALL_COPY] if results.run.implied is not None else []
    closing += [TIED] if findings and results.run.mixing else []
    closing += [NO_MODEL] if findings and not results.schema.has_model else []
    explanation = Explanation(
        title,
        (*opening, *_causes(diagnosis, row, chance, results.run.group), *closing),
        _ranking=ranking_table(diagnosis.suspects),
        _sides=sides_table(diagnosis.suspects),
        _worst=_worst_draws(results, diagnosis.worst),
        _places=places.shares if places else no_shares(),
        _plane=diagnosis.plane,
    )
    if findings is None or not findings.fitted:
        return explanation
    return replace(explanation, rule=next(iter(findings.rules), None), explained=findings.explained)


def _worst_draws(results: Results, worst: pd.DataFrame) -> pd.DataFrame:
    if not results.run.mixing or worst.empty:
        return worst
    return worst.set_axis(pd.MultiIndex.from_frame(by_chain(results, worst.index.to_frame())))


def _chance(results: Results, row: Row, diagnosis: Diagnosis) -> str:
    """Any randomness in what a row checks, besides that of its parameters."""
    if noisy := say.noisy_inputs(results, row):
        return say.noise_to_blame(results, noisy)
    return f"the randomness of {listed(diagnosis.noise)} itself" if diagnosis.noise else ""


def _nearly_all(diagnosis: Diagnosis, row: Row | None, chance: str, group: str) -> str:
    """The units are suspect only where no cause is found, or where no draw comes near the range."""
    outcomes, findings, places = diagnosis.outcomes, diagnosis.findings, diagnosis.places
    which = "Nearly every draw" if outcomes.total_fine else "Every draw"
    which += " that could be judged" * bool(outcomes.count.unknown)
    said = f"{which} {WORDS[diagnosis.subject].singular}"
    if not (findings and findings.blamed):
        names = [parameter.name for parameter in diagnosis.parameters]
        priors = f"the prior{'s' * (len(names) > 1)} of {listed(names)}, and then " if names else ""
        rest = f", or {chance}" if chance else ""
        return (
            f"{said}, so the trouble is not in one corner of the {group}. "
            f"Suspect {priors}{SUSPECTS}{rest}."
        )
    if not (row and places) or np.isnan(places.misses).all():
        return f"{said}."
    if outcomes.total_fine:
        return f"{said}, so draws are compared by how far they miss the range."
    least, typical = np.nanquantile(places.misses, [0, 0.5], method="nearest")
    said += f": the mildest misses the range by {least:.3g}, and a typical one by {typical:.3g}."
    scale = max(abs(bound) for bound in row.check.limits if np.isfinite(bound)) or np.inf
    if least < min(REMOTE_SHARE * typical, REMOTE_FACTOR * scale):
        return said
    leader = diagnosis.suspects[0].name
    step = "move the whole prior of" if group == "prior" else "ask what the data say of"
    return f"{said} None comes near, so {step} {leader}, or suspect {SUSPECTS}."


def _causes(diagnosis: Diagnosis, row: Row | None, chance: str, group: str) -> Iterator[str]:
    outcomes, words = diagnosis.outcomes, WORDS[diagnosis.subject]
    if outcomes.total_fine < (1 - NEARLY_ALL) * (outcomes.count.hits + outcomes.total_fine):
        yield _nearly_all(diagnosis, row, chance, group)
        if outcomes.margins is None and not (diagnosis.findings and diagnosis.findings.blamed):
            yield NO_MARGIN
    if diagnosis.findings:
        yield from cause_sentences(diagnosis.findings, diagnosis.suspects, words, chance)
    elif outcomes.total_fine and diagnosis.parameters:
        remedy = KEEP_MORE if group == "prior" else SAMPLE_MORE
        yield f"Too few draws were kept to compare. {remedy}."
    elif outcomes.total_fine:
        yield f"No random parameter lies upstream{f', which leaves {chance}' if chance else ''}."
