"""Short forms of a row's result, shared by plots, pages and comparisons."""

import re
from collections.abc import Iterable

from .._messages import first_few, label_text
from ..diagnostics import Count
from ..diagnostics._mixing import FEWEST_EFFECTIVE
from ..run.record import CheckRecord, Doubt, DoubtCause, Row, RunRecord
from ._numbers import percent

SEVERITY = {"fail": 0, "undecided": 1, "pass": 2}
DOUBTS = {
    DoubtCause.SOLVERS_DISAGREE: (
        "SOLVERS DISAGREE on {block}",
        "An independent solver gives other results for {block} in {draws}, so these counts may be "
        "wrong. Lower rtol= and atol= until the two agree, or move a threshold that is tied.",
    ),
    DoubtCause.TOLERANCE_TOO_LOOSE: (
        "TOLERANCE TOO LOOSE for {block}",
        "A tighter solve gives other results for {block} in {draws}, so these counts may be wrong. "
        "Lower rtol= and atol=.",
    ),
    DoubtCause.UNCONFIRMED: (
        "NO SOLVER CONFIRMS {block}",
        "Neither an independent solver nor a tighter solve got through {block} in {draws}, so "
        "nothing confirms these counts. Raise max_steps=.",
    ),
    DoubtCause.UNMIXED: (
        "CHAINS HAVE NOT MIXED",
        "The chains disagree about {block}, so these counts may be wrong. Tune and sample for "
        "longer, or reparametrise the model.",
    ),
    DoubtCause.SHORT_CHAINS: (
        "CHAINS TOO SHORT",
        f"For {{block}} the chains are worth fewer than {FEWEST_EFFECTIVE} independent draws, too "
        "few to trust an interval. Sample for longer.",
    ),
    DoubtCause.DIVERGENCES: (
        "THE SAMPLER DIVERGED",
        "The sampler diverged, so it may have missed part of the posterior and these counts may be "
        "wrong. Raise target_accept=, or reparametrise the model.",
    ),
    DoubtCause.APPROXIMATION: (
        "ONLY AN APPROXIMATION",
        "These counts are those of a variational approximation, whose tails can be far from the "
        "posterior's. For a verdict, fit with pm.sample().",
    ),
}


def worst_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (SEVERITY[row.verdict], -row.count.hits))


def draws_text(draws: list[int], count: int, run: RunRecord) -> str:
    """The first of `count` draws by number, or those of a posterior by chain and number."""
    if not run.mixing:
        return f"draw{'s' * (count > 1)} {first_few(draws, 8, count)}"
    places = [f"({draw % run.chains}, {draw // run.chains})" for draw in draws]
    return f"(chain, draw) {first_few(places, 8, count)}"


def doubt_title(doubt: Doubt) -> str:
    return DOUBTS[doubt.cause][0].format(block=doubt.block)


def doubt_sentence(doubt: Doubt, run: RunRecord) -> str:
    """Why a row is undecided, and the remedy."""
    draws = draws_text(doubt.draws, len(doubt.draws), run)
    return DOUBTS[doubt.cause][1].format(block=doubt.block, draws=draws)


def check_name(check: CheckRecord) -> str:
    """A formula as a paper prints it. A label that the user wrote stays as it is."""
    if check.label != check.formula:
        return check.label
    signed = re.sub(r"(^|= )-(?=\d)", r"\1−", check.formula)
    return signed.replace(" <= ", " ≤ ").replace(" >= ", " ≥ ")


def row_name(row: Row) -> str:
    if row.level:
        return f"{check_name(row.check)} [{level_text(row)}]"
    return check_name(row.check) + row.label.removeprefix(row.check.label)


def tolerance_text(check: CheckRecord) -> str:
    return f"; {percent(check.tolerate)} tolerated" if check.tolerate else ""


def beyond_text(check: CheckRecord, side: str = "") -> str:
    """Where the draws lie that violate on one side; by default, on a one-sided check's."""
    side = side or ("below" if check.upper is None else "above")
    return f"{side} {check.lower if side == 'below' else check.upper:,.10g}"


def interval_text(count: Count) -> str:
    low, high = count.interval
    return f"{percent(low)} to {percent(high)}"


def count_text(count: Count) -> str:
    """A probability with its interval, and the draws that it could not judge."""
    unknown = f", {count.unknown:,} unknown" if count.unknown else ""
    return f"{percent(count.probability)} ({interval_text(count)}){unknown}"


def level_text(row: Row) -> str:
    """A level that is only a number says what it counts."""
    return ", ".join(
        value if isinstance(value, str) else f"{key} {label_text(value)}"
        for key, value in row.level.items()
    )
