"""A report in words. The text form and the pages say the same things through these functions."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from .._arrays import thinned
from .._messages import first_few
from ..diagnostics.time import TimeLimitation
from ..run.record import Results, Row
from ._findings import described_quantities, findings
from ._notes import notes
from ._numbers import number, percent, share_text
from ._quantiles import quantile_sentences
from ._wording import beyond_text, doubt_sentence, doubt_title, level_text, worst_first

WIDTH = 100
INDENT = " " * 6
MOST_ROWS = 30
MOST_SENTENCES = 12
MOST_DESCRIBED = 12
# More values than this add nothing to a quantile that is printed to three figures.
DESCRIBED_VALUES = 10**6
WITHIN_SOLVER_ERROR = (
    "Some draws violate it by so little that the solver's error could be the cause, so they are "
    "unknown. Leave a margin in the bound or in the function's comparison, or lower rtol=."
)
UNSEEN_TIME = {
    TimeLimitation.UNRECORDED: (
        "The draws do not show what it did in all of the time checked, and more draws will not "
        "help. Check saved draws with model=. Where a Deterministic stays unknown even so, make it "
        "a named output of one ODE."
    ),
    TimeLimitation.GAPS: (
        "A draw that leaves the range only between two levels' outputs is unknown in both. Check "
        "each level with a slice of time in where=."
    ),
}


def headline(results: Results) -> str:
    verdicts = Counter(row.verdict for row in results.rows)
    counts = [f"{verdicts[v]:,} {v}" for v in ("fail", "undecided", "pass") if verdicts[v]]
    text = ", ".join(counts) or "no checks, so no verdict"
    return f"PARTIAL, {text}" if results.run.partial else text


def report_title(results: Results) -> str:
    run = results.run
    scenario = " of a new scenario" * bool(run.changed)
    return f"{run.group.capitalize()} predictive check{scenario}: {headline(results)}"


def run_line(results: Results) -> str:
    run, failed = results.run, results.run.failed_draws
    parts = [f"{run.draws:,} draws"]
    if results.run.partial:
        parts = [f"Interrupted after {run.draws:,} of {run.requested:,} draws"]
    if run.effective_draws is not None:
        parts[0] += f" from a subset of the prior (effective size {number(run.effective_draws)})"
    if run.mixing:
        parts[0] += f" of the posterior in {run.chains} chain{'s' * (run.chains > 1)}"
    if run.changed:
        redrawn = [name for name in run.changed if name in (run.drawn_anew or ())]
        parts += ["in a new scenario"] * (redrawn != run.changed)
        parts += [f"with {first_few(redrawn)} drawn anew"] * bool(redrawn)
    parts.append(f"{failed:,} failed" if failed else "none failed")
    parts += map(doubt_title, results.doubts)
    if run.seed is not None:
        parts.append(f"seed {run.seed}")
    return ", ".join(parts)


def row_kind(results: Results, row: Row) -> str:
    """What sets a row's quantity apart: its name, units and noise, and the time that it lacks."""
    noisy = set(row.check.reads) & set(results.run.noisy)
    sampled = "at output times only" * (row.check.limit == TimeLimitation.OUTPUTS)
    name = results.schema.display(row.check.name)
    kinds = [
        name * (name not in row.check.formula and name != row.check.name),
        results.catalogue.units(row.check.name),
        "with noise" * bool(noisy),
        sampled,
    ]
    return ", ".join(filter(None, kinds))


def row_remarks(results: Results, row: Row) -> Iterator[str]:
    """What would settle a row, on which side its violations lie, and when they begin."""
    count, tolerate = row.count, row.check.tolerate
    yield from quantile_sentences(results, row)
    if row.doubts:
        yield from (doubt_sentence(doubt, results.run) for doubt in row.doubts)
    elif row.verdict == "undecided":
        needed = count.draws_to_settle(tolerate)
        if needed is not None:
            yield f"About {needed:,} draws would probably settle it."
        elif row.position in row.check.solver_error_rows:
            yield WITHIN_SOLVER_ERROR
        elif count.unknown and row.check.limit in UNSEEN_TIME:
            yield UNSEEN_TIME[row.check.limit]
        elif count.unknown:
            yield "Failed draws leave it open, and more draws will not help: see report.failures."
        else:
            yield "The estimate equals the tolerance, so no number of draws is likely to settle it."
    yield from _side_sentences(row)
    onset = results.onset(row)
    if onset is not None and count.hits and onset[0] < onset[-1]:
        at = np.unique(np.searchsorted(onset.values, np.array([1e-15, 0.5, 1]) * onset.values[-1]))
        unit = f" {results.catalogue.units('time')}".rstrip()
        steps = (f"{percent(onset.values[i])} by t = {row.check.times[i]:.4g}{unit}" for i in at)
        yield f"Violated so far: {', '.join(steps)}."


def _side_sentences(row: Row) -> Iterator[str]:
    check, hits = row.check, row.count.hits
    if not hits or row.sides is None or check.lower is None or check.upper is None:
        return
    sides = zip(row.sides, (beyond_text(check, side) for side in ("below", "above")), strict=True)
    (below, under), (above, over) = sides
    if check.allow:
        yield f"Taking each bound alone, {below:,} violate {under} and {above:,} {over}."
    elif below and above:
        both = f" ({below + above - hits:,} do both)" * (below + above > hits)
        yield f"Of the violations, {below:,} go {under} and {above:,} {over}{both}."
    else:
        yield f"All of the violations go {under if below else over}."


def failure_sentences(results: Results) -> list[str]:
    return [
        f"{each.variable}: {each.reason}, in {share_text(results.count(each.draws))}."
        for each in results.run.failures
    ]


def implied_title(results: Results) -> str:
    return f"What the {results.run.distribution} implies"


def implied_sentences(results: Results) -> list[str]:
    if results.run.implied is not None:
        return results.run.implied
    return [*findings(results), *range_sentences(results), *variance_sentences(results)]


def variance_sentences(results: Results) -> list[str]:
    sentences, source = [], results.run.group
    for name, split in results.run.variance.items():
        covered = f"{split.draws:,} draws" + " that did not fail" * bool(results.run.failed_draws)
        sentences.append(
            f"The variance of {name} is {number(split.prior)} from the {source} and "
            f"{number(split.noise)} from observation noise ({covered})."
            if split.steady
            else f"The variance of {name} has no reliable split into {source} and noise: a few "
            f"extreme values, or the noise itself, leave it uncertain in {covered}."
        )
    return sentences


def range_sentences(results: Results) -> list[str]:
    """Where the checked and observed quantities lie; without any, the model's variables."""
    catalogue, described = results.catalogue, described_quantities(results)
    names = [*(check.name for check in results.checks), *results.run.noisy]
    if not results.checks:
        names += reversed(catalogue.variables)
    sentences = []
    for name in [name for name in dict.fromkeys(names) if name not in described][:MOST_DESCRIBED]:
        array = results.get(name)
        first = array.values[: max(4000, DESCRIBED_VALUES // max(1, array[0].size))]
        values = thinned(first, max(1, DESCRIBED_VALUES // len(first)))
        finite = values[~np.isnan(values)]
        if not finite.size or (name in results.run.summaries and finite.size < values.size):
            continue
        low, median, high = np.quantile(finite.astype(float), [0.01, 0.5, 0.99], method="nearest")
        over = f" ({array[0].size:,} values a draw)" if array.ndim > 1 else ""
        failed = 1 - finite.size / values.size
        left_out = f", leaving out {percent(failed)} of values that failed" if failed else ""
        unit = f" {results.catalogue.units(name)}".rstrip()
        sentences.append(
            f"{results.schema.display(name)}{over}: median {number(median)}{unit}, 1% to 99% range "
            f"{number(low)} to {number(high)}{left_out}."
        )
    return sentences


def shown_rows(results: Results, most: int = MOST_ROWS) -> list[Row]:
    """All rows in order or, where there are too many, the worst."""
    if len(results.rows) <= most:
        return results.rows
    return worst_first(results.rows)[:most]


def wrapped(sentences: Iterable[str], first: str, later: str) -> Iterator[str]:
    for sentence in sentences:
        yield textwrap.fill(
            sentence, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )


def _check_lines(results: Results, rows: list[Row]) -> Iterator[str]:
    """One check: its worst verdict and its range, then the evidence of each of its rows."""
    worst, check = worst_first(rows)[0], rows[0].check
    kind = row_kind(results, worst)
    heading = (check.label if worst.level else worst.label) + (f" ({kind})" if kind else "")
    heading += f": {check.rationale}" if check.rationale else ""
    yield from wrapped([heading], f"{worst.verdict.upper()}  ", INDENT)
    if description := results.run.summaries.get(check.name):
        name = results.schema.display(check.name)
        yield from wrapped([f"{name} is {description.rstrip('.')}."], INDENT, INDENT)
    if check.label != check.formula:
        yield from wrapped([f"Plausible: {check.formula}."], INDENT, INDENT)
    allowed = f"up to {percent(check.tolerate)} tolerated" if check.tolerate else "none tolerated"
    beyond = beyond_text(check) if check.quantile else ""
    if worst.level:
        yield f"{INDENT}Draws {beyond or 'that violate'}, with {allowed}:"
    for row in rows:
        share = share_text(row.count)
        line = f"{beyond.capitalize() or 'Violated'} in {share}; {allowed}."
        if row.level:
            line = f"{row.verdict.upper()}  {level_text(row)}: {share}"
        later = INDENT * 2 if row.level else INDENT
        yield from wrapped([line], INDENT, later)
        if row.verdict != "pass":
            yield from wrapped(row_remarks(results, row), later, later)


def report_text(results: Results) -> str:
    lines = [report_title(results), run_line(results)]
    rows = shown_rows(results)
    for index in dict.fromkeys(row.index for row in rows):
        lines += ["", *_check_lines(results, [row for row in rows if row.index == index])]
    if hidden := len(results.rows) - len(rows):
        lines += ["", f"These are the worst rows; report.table has the other {hidden:,}."]
    failures = failure_sentences(results)
    if len(failures) > MOST_SENTENCES:
        failures[MOST_SENTENCES:] = ["Rarer causes are in report.failures."]
    sections = {
        "Failed draws (counted, and listed in report.failures)": failures,
        implied_title(results): implied_sentences(results),
        "Notes": notes(results),
    }
    for heading, sentences in sections.items():
        if sentences:
            lines += ["", heading, *wrapped(sentences, "- ", "  ")]
    return "\n".join(lines)
