"""A subset in words, as text and as the form that a notebook shows."""

import math
from collections.abc import Iterator, Sequence

from ..._messages import counted, first_few
from ...diagnostics import Count
from ...run.record import SplitStop, SplitWeakness
from .._numbers import number, percent
from .._text import failure_sentences, wrapped
from .._wording import doubt_sentence, doubt_title
from ._changes import ParameterChanges
from ._record import Method, SubsetResults

MOST_LISTED = 5
MOST_TARGETS = 12
# Below this, a percentage is mostly zeros.
SMALL = 1e-4

WEAKNESSES = {
    SplitWeakness.FEW_REPLICATES: "a few of its replicates carry nearly all of it",
    SplitWeakness.REPLICATES_DISAGREE: "its replicates disagree",
    SplitWeakness.CHAINS_STUCK: "its chains hardly moved",
    SplitWeakness.REGION_MISSED: "other draws found a region that its chains had missed",
}

type Sections = dict[str, list[str]]


def chance(probability: float) -> str:
    return f"{probability:.3g}" if 0 < probability < SMALL else percent(probability)


def headline(results: SubsetResults) -> str:
    record = results.record
    flags = ["PARTIAL"] * record.partial + [doubt_title(doubt) for doubt in results.doubts]
    flags += ["UNRELIABLE"] * bool(record.weaknesses or results.collapsed)
    flags += [f"{counted(len(results.missed), 'check')} NOT MET"] * bool(results.missed)
    if not record.violating:
        return "Restricted prior: " + ", ".join([*flags, counted(results.size, "draw")])
    found = chance(results.estimate.probability) if results.size else "no violation found"
    return "Tail probability: " + ", ".join([*flags, found])


def run_line(results: SubsetResults) -> str:
    record = results.record
    counting = "Counting" if record.violating else "Rejection"
    method = "Splitting" if record.method is Method.SPLITTING else counting
    method += " and reweighting" * bool(record.pool)
    return f"{method}, {record.evaluations:,} draws of the model, seed {results.prior.run.seed}"


def unmet_sentence(labels: Sequence[str]) -> str:
    """A search cannot prove that there is no way, so this says only that none was found."""
    named = first_few(labels, MOST_TARGETS, separator="; ")
    if len(labels) == 1:
        return f"No way was found for the model to reach this target, so it was left out: {named}."
    return f"No way was found to meet these targets together, so they were left out: {named}."


def _ungraded_sentence(labels: Sequence[str]) -> str:
    return (
        f"{first_few(labels, separator='; ')} has no gradation: like a boolean function, it does "
        "not say how near a draw is to meeting it. Check the continuous quantity or the count "
        "behind it instead."
    )


def conflict_message(
    labels: Sequence[str], ungraded: Sequence[str], counted: Count, failures: bool
) -> str:
    """Why there are no draws. With no `labels`, `failures` left none to judge."""
    named, seen = first_few(labels, MOST_TARGETS, separator="; "), counted.hits
    if not labels:
        return (
            "Every draw that might have met the checks failed or could not be judged. Run "
            "check() on the model to see why."
        )
    if ungraded or seen:
        why = _ungraded_sentence(ungraded) if ungraded else f"Splitting did not reach {named}."
        return (
            f"{why} Counting found {seen:,} of {counted.draws:,} draws that meet the hard checks, "
            f"and a larger proposals={' or a smaller draws=' * bool(seen)} lets it go on."
        )
    these = "this check" if len(labels) == 1 else "these checks together"
    failed = " Some draws failed, and those might have met them; check() shows why." * failures
    return (
        f"No draw was found that meets {these}: {named}. That is no proof that there is none: the "
        "search stops at a probability of 1e-12, or where it gets no nearer. Look at the units, "
        f"and widen a range or the prior.{failed}"
    )


def _probability_sentences(results: SubsetResults) -> Iterator[str]:
    record, (probability, low, high, unknown) = results.record, results.estimate
    stated = f"{chance(probability)} (95% interval {chance(low)} to {chance(high)})"
    if not record.violating:
        if unknown or any(not check.tolerate for check in results.prior.checks):
            yield f"The prior meets the hard checks with probability {stated}."
    elif results.size:
        named = first_few((check.label for check in results.prior.checks), separator="; ")
        yield f"The prior violates {named} with probability {stated}."
    else:
        yield (
            "No violating draw was found, which does not show that there is none. Counting puts "
            f"the probability below {chance(high)}."
        )
    if record.weaknesses:
        reasons = ", and ".join(WEAKNESSES[each] for each in record.weaknesses)
        yield (
            f"The estimate is unreliable: {reasons}. So the interval is only what counting "
            "guarantees, and the draws may not be typical."
        )
    if (closest := record.closest) and math.isfinite(closest.margin):
        if closest.probability < 1:
            yield (
                f"The search came within {number(closest.margin)} of violating {closest.label}. "
                f"The prior comes that close with probability about {chance(closest.probability)}."
            )
        if record.stop is SplitStop.PLATEAU:
            yield (
                f"The search stalled where {closest.label} has no gradation to follow, so only "
                "counting bounds what lies beyond. For a boolean function, check the continuous "
                "quantity behind it. Leave out a bound that cannot be crossed, or count further "
                "with a larger max_evaluations=."
            )
    if unknown:
        rough = ", and perhaps more," * (record.method is Method.SPLITTING)
        yield (
            f"Another {chance(unknown)} of the prior's draws{rough} failed or could not be judged. "
            "They are not among the draws, and the upper end of the interval allows for them."
        )
    if record.violating and record.method is Method.SPLITTING:
        yield (
            "Splitting gives an estimate, not a bound, so it never turns a verdict into a pass. It "
            "can miss a separate region to which the margin does not lead. Counting, which cannot, "
            f"puts the probability below {chance(max(record.counted_high, high))}."
        )
    yield from (doubt_sentence(doubt, results.prior.run) for doubt in results.doubts)


def _draw_sentences(results: SubsetResults) -> Iterator[str]:
    record = results.record
    if not results.size:
        return
    if record.exact and not results.doubts:
        yield f"The {results.size:,} draws are exact and independent."
    else:
        yield (
            f"The {results.size:,} draws are not exact. {results.distinct:,} are distinct, and "
            f"together they are worth about {record.effective_draws:,.0f} independent ones."
        )
    if results.collapsed:
        yield "That is too few for them to be typical. Widen the narrowest ranges, or raise draws=."
    if record.pool:
        yield f"They were picked by weight from a pool of {record.pool:,}."


def _target_sentences(results: SubsetResults) -> Iterator[str]:
    if results.record.violating or results.members is None:
        return
    for labels in results.record.unmet:
        yield unmet_sentence(labels)
        if ungraded := [label for label in labels if label in results.record.ungraded]:
            yield _ungraded_sentence(ungraded)
    missed = {row.label for row in results.missed}
    if missed.difference(*results.record.unmet):
        yield "Some targets leave no room to round to whole draws. Widen them, or change draws=."
    pairs = zip(results.members.rows, results.prior.rows, strict=True)
    shown = [(row, old) for row, old in pairs if row.check.tolerate or row.label in missed]
    for row, old in sorted(shown, key=lambda pair: pair[0].label not in missed)[:MOST_TARGETS]:
        yield (
            f"{'NOT MET: ' * (row.label in missed)}{row.label}: violated by "
            f"{percent(row.count.probability)} (prior {percent(old.count.probability)}; "
            f"{percent(row.check.tolerate)} tolerated)."
        )
    if len(shown) > MOST_TARGETS:
        yield f"The other {len(shown) - MOST_TARGETS:,} are in .table."


def _change_sentences(changes: ParameterChanges) -> Iterator[str]:
    def spread(median: float, low: float, high: float) -> str:
        return f"{number(median)} ({number(low)} to {number(high)})"

    moved = changes.table[changes.table["clear"]]
    for name, line in moved.head(MOST_LISTED).iterrows():
        # The quantiles of an indicator or a small count hide most changes.
        if changes.variables[changes.names.index(str(name))] in changes.discrete:
            yield f"{name}: mean {number(line['mean'])}, from {number(line['prior mean'])}."
            continue
        old, new = (spread(*line[[f"{of}50%", f"{of}5%", f"{of}95%"]]) for of in ("prior ", ""))
        yield f"{name}: median and central 90% {new}, from {old}."
    yield f"{len(moved):,} of {len(changes.table):,} clearly changed; see .changes."
    pairs = changes.correlations[changes.correlations["clear"]].head(MOST_LISTED)
    if len(pairs):
        listed = (
            f"{first} and {second} {new:+.2f} (prior {round(old, 2) + 0:+.2f})"
            for (first, second), old, new, *_ in pairs.itertuples()
        )
        yield f"The rank correlations that changed most: {', '.join(listed)}; see .correlations."


def sections(results: SubsetResults, changes: ParameterChanges | None) -> Sections:
    """Sentences under their headings. The first have none."""
    found = {
        "": [*_probability_sentences(results), *_draw_sentences(results)],
        "Soft checks and quantiles": list(_target_sentences(results)),
        "Parameters": list(_change_sentences(changes)) if changes and changes.names else [],
        "Failed draws of the prior": failure_sentences(results.prior)[:MOST_LISTED],
    }
    return {title: sentences for title, sentences in found.items() if sentences}


def subset_text(results: SubsetResults, changes: ParameterChanges | None) -> str:
    lines = [headline(results), run_line(results)]
    for title, sentences in sections(results, changes).items():
        lines += ["", *[title] * bool(title), *wrapped(sentences, "- ", "  ")]
    return "\n".join(lines)
