"""A report's notes: how its draws were made, verified and kept."""

from collections import Counter
from collections.abc import Iterator

from .._messages import counted, first_few
from ..blocks import OdeBlock
from ..blocks.ode import solves_with_status
from ..diagnostics._mixing import Mixing
from ..run.record import Recheck, Results, RunRecord
from ._numbers import number
from ._wording import draws_text

UNAUDITED = (
    "These draws were made elsewhere, so the report could not audit how they were made. Stock PyMC "
    "ignores Potentials and ordering, and can pass invalid parameters off as numbers. The verdicts "
    "are on the draws as given. Give model= to audit them."
)
UNVOUCHED = (
    "The draws carry no solver status, so the report cannot vouch for any ODE solve behind them: "
    "pm.ode returns stale numbers when it fails. Give model= to repeat the solves."
)
AUDITED = (
    "These draws were made elsewhere. They were audited against the model: parameters validated, "
    "and everything that follows from the random variables computed again."
)
SUBSET = (
    "These draws are a restricted subset of the prior, not the prior: every share is of that "
    "subset. Intervals and Monte Carlo errors count them as {} independent draws."
)
HELD = "The draws kept their random variables, and all else was computed in the model given."
FITTED = "random variables have their fitted values, and the rest was computed in the model given."
NO_MODEL = (
    "The verdicts are on the draws as given, where a failed solve or count can pass for a number. "
    "Give model= to compute them again, between output times too, and to simulate observations."
)
SEQUENTIAL = (
    'The number of draws was chosen as the run went (draws="auto"). The intervals are widened, so '
    "that they hold wherever it stops."
)


def notes(results: Results) -> list[str]:
    saved = results.run.saved_text
    found = saved.notes if saved else list(_notes(results))
    return found if results.run.implied is None else [*found, _small_copy(results)]


def _small_copy(results: Results) -> str:
    run, held = results.run, [f"the first {counted(results.whole_draws().size, 'draw')} whole"]
    if plotted := results.group("plotted"):
        held.append(f"{plotted.sizes['draw']:,} of {first_few(map(str, plotted), 4)}")
    if extended := results.group("extended"):
        held.append(f"{extended.sizes['draw']:,} of the small quantities")
    if flagged := results.whole_draws(flagged=True).size:
        held.append(f"{flagged:,} chosen for violating or failing")
    if (listed := results.group("failures").sizes.get("failure", 0)) < run.failed_draws:
        held.append(f"a list of the first {listed:,} failures")
    return (
        f"This is a small copy. Its counts cover all {run.draws:,} draws, and the sentences above "
        f"are the full report's. For summaries, plots and explanations it holds {'; '.join(held)}."
    )


def _notes(results: Results) -> Iterator[str]:
    run, schema = results.run, results.schema
    if earlier := run.part_of:
        text = f"These are only {run.draws:,} of the {earlier.draws:,} draws of an earlier run."
        failing = (
            f" On all of those, these checks failed: {first_few(map(repr, earlier.failing), 6)}."
        )
        yield text + failing * bool(earlier.failing)
    if run.effective_draws is not None:
        yield SUBSET.format(number(run.effective_draws))
    yield from _posterior_notes(run, run.mixing) if run.mixing else _prior_notes(run)
    if not run.audited and not solves_with_status(schema) and not run.mixing:
        yield UNVOUCHED
    for choice, text in (("prior", "Taken as part of the prior"), ("ignore", "Left out")):
        if names := [name for name, own in run.potentials.items() if own == choice]:
            yield f"{text}: the Potential{'s' * (len(names) > 1)} {', '.join(names)}."
    if run.acceptance is not None:
        yield f"Rejection sampling accepted {100 * run.acceptance:.3g}% of proposals."
    yield from _verification_notes(run)
    for block in schema.blocks_of(OdeBlock):
        if block.part("high") not in schema.variables:
            remedy = "Give model=" if run.mixing else "Draw without var_names=, or give model="
            yield (
                f"The draws lack the record of {block.name}, so they show nothing between its "
                f"output times. {remedy}."
            )
    yield from dict.fromkeys(f"{b.name}: {note}" for b in schema.blocks for note in b.notes)
    if run.implied is None and run.draws > (whole := results.whole_draws().size):
        text = f"Counts cover all {run.draws:,} draws. To fit memory=, the report keeps the first "
        extended = results.group("extended").sizes.get("draw")
        small = f" and {extended:,} of the small quantities" if extended else ""
        yield f"{text}{whole:,} whole{small}."


def _prior_notes(run: RunRecord) -> Iterator[str]:
    if run.drawn_anew is not None:
        anew = f" Drawn anew in each: {first_few(run.drawn_anew, 12)}." * bool(run.drawn_anew)
        yield HELD + anew
    if run.sequential_tail is not None:
        yield SEQUENTIAL
    if run.foreign:
        yield AUDITED if run.audited else UNAUDITED


def _posterior_notes(run: RunRecord, mixing: Mixing) -> Iterator[str]:
    if run.changed:
        yield f"The scenario differs from the fit in {first_few(run.changed, 12)}."
    if run.drawn_anew is not None:
        anew = f"Simulated in each draw: {first_few(run.drawn_anew, 12)}. The other"
        yield f"{anew if run.drawn_anew else 'The'} {FITTED}"
    elif not run.audited:
        yield NO_MODEL
    alone = " One chain cannot show a mode that it missed." * (run.chains == 1)
    diverged = f" {mixing.divergences:,} of the transitions diverged." * bool(mixing.divergences)
    if mixing.distinct < 0.95:
        yield f"Some draws are copies of others, so each counts as {mixing.distinct:.2g} of one."
    yield (
        f"R-hat reaches {mixing.rhat:.2f} ({mixing.rhat_of}), and the effective size falls to "
        f"{mixing.effective_draws:,.0f} ({mixing.slowest}).{diverged} Intervals allow for "
        f"autocorrelation.{alone}"
    )


def _were(count: int, noun: str, where: str = "") -> str:
    return f"{counted(count, noun)}{where} {'was' if count == 1 else 'were'}"


def _verification_notes(run: RunRecord) -> Iterator[str]:
    verification = run.verification
    count = Counter(verification.counts)

    def if_any(outcome: Recheck, text: str) -> str:
        if not count[outcome]:
            return ""
        return text.format(draws_text(verification.draws[outcome], count[outcome], run))

    confirmed, changed = count[Recheck.FAILURE_CONFIRMED], count[Recheck.FAILURE_COMPLETED]
    if tried := confirmed + changed:
        which = if_any(Recheck.FAILURE_COMPLETED, " and count as completed ({})")
        yield (
            f"{_were(tried, 'failed draw')} re-solved at tighter tolerance: {confirmed:,} "
            f"confirmed, {changed:,} changed{which}."
        )
    if held_back := count[Recheck.FAILURE_NOT_REPEATED]:
        draws = _were(held_back, "draw", " at the step limit")
        yield f"{draws} not re-solved; max_steps= allows more."
    confirmed, changed = count[Recheck.BORDERLINE_CONFIRMED], count[Recheck.BORDERLINE_CHANGED]
    if tried := confirmed + changed + count[Recheck.BORDERLINE_UNSOLVED]:
        yield (
            f"{_were(tried, 'borderline draw')} re-solved at tighter tolerance: {confirmed:,} "
            f"confirmed, {changed:,} changed"
            + if_any(Recheck.BORDERLINE_CHANGED, " and count with the tighter result ({})")
            + if_any(Recheck.BORDERLINE_UNSOLVED, "; it did not complete for {}, counted as failed")
            + "."
        )
    agreed, left = count[Recheck.INDEPENDENT_AGREED], count[Recheck.INDEPENDENT_GAVE_UP]
    if tried := agreed + left + count[Recheck.INDEPENDENT_DIFFERED]:
        yield (
            f"An independent SciPy solver confirmed {agreed} of {tried} sampled draws"
            + f" and left {left} to a tighter solve of our own" * bool(left)
            + f"{if_any(Recheck.INDEPENDENT_DIFFERED, '. It DISAGREES on {}')}."
        )
