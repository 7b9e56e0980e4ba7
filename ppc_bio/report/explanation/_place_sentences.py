"""Where and when the violations are, and how much is noise, in words."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ...explain._members import IndividualEffect
from ...explain._outcomes import FEWEST
from ...explain._places import Places
from ...explain._screening import Tail
from ...run.record import Results, Row
from .._numbers import percent
from ._cause_sentences import SIDES, listed

MOST_LABELS = 3
# Violations gather at a label that has this many times the average share of the others.
GATHERED = 1.5
# Below this share of the variance, noise is not the only suspect when no parameter is found.
MUCH_NOISE = 0.05


def noisy_inputs(results: Results, row: Row) -> list[str]:
    behind = map(results.catalogue.variable_behind, row.check.reads)
    return [name for name in dict.fromkeys(behind) if name in results.run.noisy]


def noise_to_blame(results: Results, noisy: list[str]) -> str:
    """What to point to when the parameters do not explain a noisy quantity's violations."""
    splits = [results.run.variance.get(name) for name in noisy]
    slight = all(s and s.steady and s.noise < MUCH_NOISE * (s.prior + s.noise) for s in splits)
    return "many small effects together, or " * slight + f"the observation noise in {listed(noisy)}"


def noise_sentences(results: Results, row: Row) -> Iterator[str]:
    for name in noisy_inputs(results, row):
        split = results.run.variance.get(name)
        if split and split.steady and (total := split.prior + split.noise) > 0:
            yield (
                f"The variance of {name} is {split.prior:.3g} from the {results.run.group} and "
                f"{split.noise:.3g} from observation noise, which is "
                f"{percent(split.noise / total)} of it."
            )


def extent_sentences(results: Results, row: Row, places: Places) -> Iterator[str]:
    """How far out the draws go on each side. A draw can be on both, and with allow= on neither."""
    unit = f" {results.catalogue.units(row.check.name)}".rstrip()
    shares = [len(own) / len(places.draws) for own in places.reached]
    if row.sides:
        shares = [draws / row.count.hits for draws in row.sides]
    sides = zip(SIDES.values(), row.check.limits, shares, places.reached, strict=True)
    for side, bound, share, own in sides:
        if np.isfinite(own).any():
            which = "The" if share == 1 else f"{percent(share)} of the"
            how = " more often than allowed" * bool(row.check.allow)
            typical = np.nanquantile(own, 0.5, method="nearest")
            yield (
                f"{which} violating draws go {side} {bound:g}{unit}{how}, "
                f"typically to {typical:.3g}."
            )
    if places.cut_short:
        yield (
            f"{percent(places.cut_short)} of the violating draws also failed, so their values are "
            "only those reached before that."
        )


def time_sentences(results: Results, row: Row) -> Iterator[str]:
    onset = results.onset(row)
    if onset is None or onset.size < 2:
        return
    at = np.searchsorted(onset.values, np.array([1e-15, 0.5, 0.9]) * onset.values[-1])
    first, half, most = (_time(results, row.check.times[i]) for i in at)
    if at[0] == at[2]:
        start = ", the first time checked" if at[0] == 0 else ""
        share = onset.values[at[0]] / onset.values[-1]
        how_many = "All" if share == 1 else percent(share)
        yield f"{how_many} of the violations begin by time {first}{start}."
    else:
        yield f"The first violations begin by time {first}, half by {half}, and 90% by {most}."


def failure_sentences(results: Results, places: Places) -> Iterator[str]:
    table = places.draws
    causes = table.value_counts(["variable", "reason"], normalize=True)
    if len(causes):
        texts = (f"{why} in {name} ({percent(share)})" for (name, why), share in causes.items())
        yield f"What went wrong: {listed(texts)}."
    if "time" in table:
        first, half, last = (_time(results, t) for t in table["time"].quantile([0, 0.5, 1]))
        span = (
            f"at time {first}" if first == last else f"from time {first} to {last}, half by {half}"
        )
        yield f"The solves stop {span}."


def _time(results: Results, time: float) -> str:
    return f"{time:.4g} {results.catalogue.units('time')}".rstrip()


def gathering_sentences(places: Places, adjective: str) -> Iterator[str]:
    size, widest = len(places.draws), places.shares["dimension"].mode().tolist()[:1]
    for dimension, table in places.shares.groupby("dimension", sort=False):
        prefix = "" if dimension == "within" else f"{dimension}="
        if len(table) < 2 and prefix:
            continue
        share = table["share"].to_numpy()
        rest = (share.sum() - share) / max(1, len(share) - 1)
        # The largest of many shares is well above their mean by chance alone.
        margin = np.sqrt(2 * np.log(100 * len(share)) * share / size)
        leading = table[((share > GATHERED * rest) & (share - rest > margin)) | (len(table) == 1)]
        if len(leading):
            texts = (f"{prefix}{p.label} ({percent(p.share)})" for p in leading.itertuples())
            yield f"By share of {adjective} draws, they gather in {listed(texts, MOST_LABELS)}."
        elif prefix and dimension in widest and size >= FEWEST:
            # Chance moves both the largest share and the smallest.
            chance = (margin * np.sqrt(1 - share))[[0, -1]].sum()
            yield _spread_sentence(str(dimension), table, adjective, chance)


def _spread_sentence(dimension: str, table: pd.DataFrame, adjective: str, margin: float) -> str:
    """For shares of which none leads. A whole group, such as the treated samples, still may."""
    noun = "element" if re.search(r"_dim_\d+$", dimension) else dimension
    share, most, least = table["share"], table.iloc[0], table.iloc[-1]
    mean = float(f"{share.sum():.3g}")
    breadth = f"a {adjective} draw is out of range in {mean:,.10g} of the {len(share):,}"
    if most["share"] - least["share"] <= margin:
        return f"No {noun} stands out: on average {breadth}."
    return (
        f"By share of {adjective} draws, they range from {noun}={most['label']} "
        f"({percent(most['share'])}) down to {noun}={least['label']} ({percent(least['share'])}). "
        f"On average {breadth}."
    )


def effect_sentences(effects: Sequence[IndividualEffect]) -> Iterator[str]:
    ends = {Tail.HIGH: "top", Tail.LOW: "bottom", Tail.EITHER: "most extreme"}
    for dim in dict.fromkeys(effect.dim for effect in effects):
        texts = [
            f"{each.parameter} is in the {ends[each.tail]} {percent(float(f'{each.share:.1g}'))}"
            for each in effects
            if each.dim == dim
        ]
        yield f"In a draw's worst {dim}, typically {listed(texts)}."


def sibling_sentences(results: Results, row: Row) -> Iterator[str]:
    """How the row compares with the other levels of its check's `by`."""
    others = [other for other in results.rows if other.index == row.index and other is not row]
    if not others:
        return
    worst = max(others, key=lambda other: other.count.hits)
    here, there = (", ".join(f"{k}={v}" for k, v in own.level.items()) for own in (row, worst))
    rest = f"the most is {percent(worst.count.probability)}, in {there}"
    rest = rest if worst.count.hits else "no draw violates"
    yield f"This row is {here}. In the check's other rows {rest}."
