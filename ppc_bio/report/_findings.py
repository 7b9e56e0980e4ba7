"""What every report says, unasked, of networks, pathways, counts and trajectories."""

from collections.abc import Iterator
from decimal import Decimal
from functools import singledispatch

import numpy as np

from .._arrays import draws_with_nan, thinned
from .._messages import first_few
from ..blocks import (
    Block,
    GraphBlock,
    LinkEffectsBlock,
    LoadingsBlock,
    PathwaysBlock,
    PrecisionBlock,
    SelectionBlock,
)
from ..blocks._link_effects import PAIRS, unmatched_data
from ..blocks.graph._counts import CandidateGraph
from ..run.record import Results
from ._numbers import number, percent, share_text

# Nearly empty and nearly complete lie this share of the way from that end to the mean.
NEARLY = 0.1
_MOST_GROUPS_PRINTED = 12
_MOST_FIELDS = 4
_MOST_NEGATIVES = 10
_VALUES_FOR_TAILS = 200_000


def findings(results: Results) -> list[str]:
    if results.run.saved_text:
        return results.run.saved_text.findings
    lines = [line for b in results.schema.drawn_blocks for line in _of_block(b, results)]
    get, negatives = results.get, {}
    for name in results.catalogue.automatic:
        of = results.catalogue.variable_behind(name)
        if _is_link_correlation(results, name):
            means = get(name)
            block_name = str(means.dims[-1]).removesuffix(PAIRS)
            lines += _correlation(results, of, means.values, get(f"{block_name}.pair_count").values)
        elif name == f"{of}.zero_fraction":
            lines += _counts(of, get(name).values, get(f"{of}.library_size").values)
        elif name == f"{of}.first_negative":
            # States of a pm.ode solve that no Deterministic names are pm_ode@y0 and so on.
            negatives[results.schema.display(of).replace("@y", " state ")] = results.values(name)
    return lines + _negatives(results, negatives)


def described_quantities(results: Results) -> set[str]:
    """Those that the findings cover, so that they need no sentence on their range."""
    catalogue, silent = results.catalogue, _of_block.dispatch(Block)
    blocks = {b.name for b in results.schema.blocks if _of_block.dispatch(type(b)) is not silent}
    summaries = {name for name in catalogue.automatic if catalogue.variable_behind(name) in blocks}
    linked = {name for name in results.run.summaries if _is_link_correlation(results, name)}
    return blocks | summaries | linked


def _is_link_correlation(results: Results, name: str) -> bool:
    return name.endswith("_correlation") and str(results.get(name).dims[-1]).endswith(PAIRS)


@singledispatch
def _of_block(block: Block, results: Results) -> Iterator[str]:
    yield from ()


@_of_block.register
def _link_effects(block: LinkEffectsBlock, results: Results) -> Iterator[str]:
    if f"{block.name}.pair_count" in results.catalogue:
        dims = results.schema.variables[block.name].dims
        for name in unmatched_data(results.schema, block.name):
            yield f"{name}: for its correlation with the sources, give it the dims {dims}."


@_of_block.register
def _graph(block: GraphBlock, results: Results) -> Iterator[str]:
    name, edge, get = block.name, block.noun, results.get
    if f"{name}.density" not in results.catalogue.summaries:
        return
    graph, count = CandidateGraph(results.schema, block), get(f"{name}.count").values
    yield from _sizes(
        results, name, count, count, graph.candidates, graph.denominator, edge, "density"
    )
    inclusion = get(f"{name}.inclusion")
    shares = _known(inclusion.values)
    if len(shares) and len(graph.group_sizes) > 1:
        groups = zip(inclusion[inclusion.dims[1]].values, shares.T, graph.group_sizes, strict=True)
        parts = [
            f"{label}: {_mean(results, 100 * share, '%')} of {size:,.0f}"
            for label, share, size in groups
        ]
        rest = f" in {name}.inclusion" * (len(parts) > _MOST_GROUPS_PRINTED)
        listed = first_few(parts, _MOST_GROUPS_PRINTED, separator="; ")
        yield f"{name}: candidates included, by group: {listed}{rest}."
    busiest, isolated = (_known(get(f"{name}.{s}").values) for s in ("max_degree", "isolated"))
    if len(busiest):
        yield (
            f"{name}: on average the busiest node has {number(busiest.mean())} {edge}s "
            f"({_tails(busiest)}), and {percent(isolated.mean())} of the {graph.nodes:,} nodes "
            "have none."
        )


@_of_block.register
def _selection(block: SelectionBlock, results: Results) -> Iterator[str]:
    ends = ("lower_count", "upper_count") if block.has_chains(results.schema) else ("count",) * 2
    lower, upper = (results.get(f"{block.name}.{end}") for end in ends)
    fields = list(np.ndindex(lower.shape[1:]))
    for at in fields[:_MOST_FIELDS]:
        least, most = lower[:, *at], upper[:, *at]
        labels = ", ".join(str(least[dim].item()) for dim in lower.dims[1:])
        name = f"{block.name}[{labels}]" if at else block.name
        yield from _field(block, results, name, least.values, most.values)
    if (more := len(fields) - _MOST_FIELDS) > 0:
        yield f"{block.name}: for the other {more:,} of its fields, see {block.name}.count."


def _field(
    block: SelectionBlock, results: Results, name: str, lower: np.ndarray, upper: np.ndarray
) -> Iterator[str]:
    nodes = results.schema.variables[block.name].shape[-1]
    if unmet := int((lower < upper).sum()):
        share = share_text(results.count(unmet, 0, len(lower)))
        yield (
            f"{name}: the chains did not meet in {share}, as happens "
            "near a tipping point. The figures below are bounds over all draws; raising "
            f"max_sweeps from {block.max_sweeps:,} may narrow them."
        )
    yield from _sizes(
        results, name, lower, upper, nodes, f"{nodes:,} nodes", "selected node", "fraction"
    )


def _sizes(
    results: Results,
    name: str,
    lower: np.ndarray,
    upper: np.ndarray,
    total: int,
    among: str,
    thing: str,
    ratio: str,
) -> Iterator[str]:
    """A count that lies between `lower` and `upper` in each draw, out of `total`."""
    least, most = _known(lower), _known(upper)
    if not len(least):
        yield f"{name}: all {len(lower):,} draws failed, so its count of {among} is unknown."
        return
    exact = np.array_equal(least, most)
    if exact:
        yield (
            f"{name}: expected count {_described(results, least)} of {among}; {ratio} "
            f"{_described(results, least / total)}{_failed(lower)}."
        )
    else:
        yield (
            f"{name}: expected count between {_mean(results, least)} and {_mean(results, most)} "
            f"of {among} (1% of draws may be as low as {number(_quantile(least, 0.01))}, and 1% as "
            f"high as {number(_quantile(most, 0.99))}); {ratio} between "
            f"{number(least.mean() / total)} and {number(most.mean() / total)}{_failed(lower)}."
        )

    def chance(low: float, high: float) -> str:
        hits = int(((lower >= low) & (upper <= high)).sum())
        misses = int(((upper < low) | (lower > high)).sum())
        return share_text(results.count(hits, len(lower) - hits - misses, len(lower)))

    # Events that happened equally often share a sentence.
    events: dict[str, list[str]] = {}
    for event, low, high in (
        (f"no {thing}", 0, 0),
        *_extremes(results, least.mean(), most.mean(), int(total), ratio),
    ):
        events.setdefault(chance(low, high), []).append(event)
    for share, alike in events.items():
        yield f"{name}: {', '.join(alike)}{': each' * (len(alike) > 1)} in {share}."
    if exact and (modes := two_modes(least)):
        *peaks, first, last = modes
        yield (
            f"{name}: the mean count of {number(least.mean())} hides two modes, near "
            f"{' and '.join(map(number, peaks))}. The count is from {first:,} to {last:,} in "
            f"only {chance(first, last)}."
        )


def _extremes(
    results: Results, least: float, most: float, total: int, ratio: str
) -> Iterator[tuple[str, int, int]]:
    """Nearly empty and nearly complete, with their counts, for a mean from `least` to `most`."""
    # The limits are rounded before they are used, so that the words say what was counted.
    empty, lacking = (Decimal(f"{NEARLY * own / total:.2g}") for own in (least, total - most))
    mean = f"the {results.run.distribution}'s mean"
    yield f"nearly empty ({ratio} ≤ {empty:f}, {NEARLY:.0%} of {mean})", 0, int(empty * total)
    way = f"{1 - NEARLY:.0%} of the way from {mean} to 1"
    yield f"nearly complete ({ratio} ≥ {1 - lacking:f}, {way})", total - int(lacking * total), total


def two_modes(counts: np.ndarray) -> tuple[float, float, int, int] | None:
    """The peaks on either side of a mean that lies in a trough, and the window about that mean."""
    values, weights = np.unique(counts, return_counts=True)
    width = max(1, int(_quantile(counts, 0.99) - _quantile(counts, 0.01)) // 10)
    below = np.concatenate([[0], np.cumsum(weights)])

    def within(first: np.ndarray | int) -> np.ndarray:
        return below[np.searchsorted(values, first + width)] - below[np.searchsorted(values, first)]

    first = round(counts.mean() - (width - 1) / 2)
    trough, peaks = within(first), []
    for starts in (values[values < first], values[values >= first + width]):
        heights = within(starts)
        peak = heights.max(initial=0)
        # Twice as high, by more than counting noise.
        if peak < max(2 * trough + 3 * np.sqrt(peak + 4 * trough), 0.02 * len(counts)):
            return None
        start = starts[heights.argmax()]
        peaks.append(float(np.median(counts[(counts >= start) & (counts < start + width)])))
    return peaks[0], peaks[1], first, first + width - 1


@_of_block.register
def _pathways(block: PathwaysBlock, results: Results) -> Iterator[str]:
    name, means = block.name, results.get(f"{block.name}.pathway_mean")
    sets, values = means[means.dims[-1]].values, _known(means.values)
    if not len(values):
        yield f"{name}: all {len(means):,} draws failed, so its pathway means are unknown."
        return
    pooled = values.ravel()
    if pooled.size > _VALUES_FOR_TAILS:
        # From all draws, since the values of one draw share its hyperparameters.
        pooled = np.random.default_rng(0).choice(pooled, _VALUES_FOR_TAILS)
    line = f"{name}: over {len(sets):,} set{'s' * (len(sets) > 1)}, pathway means have "
    rows = values.reshape(-1, len(sets))
    spread = np.sqrt(
        np.maximum(np.einsum("ij,ij->j", rows, rows) / len(rows) - rows.mean(0) ** 2, 0)
    )
    low, high = spread.argmin(), spread.argmax()
    if len(sets) == 1:
        line += f"sd {number(spread[0])}"
    else:
        line += "sd from " + " to ".join(f"{number(spread[at])} ({sets[at]})" for at in (low, high))
    yield f"{line}; {_tails(pooled)}{_failed(means.values)}."
    if len(sets) > 1:
        by_draw = values.reshape(len(values), -1)
        largest = np.maximum(by_draw.max(axis=1), -by_draw.min(axis=1))
        yield f"{name}: a draw's largest |pathway mean| averages {_described(results, largest)}."


@_of_block.register
def _loadings(block: LoadingsBlock, results: Results) -> Iterator[str]:
    name = block.name
    shares, active, outside = (
        results.get(f"{name}.{summary}").values
        for summary in ("inside_share", "active_genes", "active_outside")
    )
    if not len(_known(shares)):
        yield f"{name}: all {len(shares):,} draws failed, so its loadings are unknown."
        return
    sets = results.schema.constants[block.part("free")].values == 0
    labels = results.schema.coords[block.factor_dim][sets]
    inside = _known(shares)[..., sets].reshape(-1, len(labels))
    medians = np.median(inside, axis=0)
    line = f"{name}: the share of a factor's weight that lies inside its set has "
    line += f"median {number(np.median(inside))} ({_tails(inside)})"
    if len(labels) > 1:
        line += f", and is least for {labels[medians.argmin()]} (median {number(medians.min())})"
    yield f"{line}{_failed(shares)}."
    active, outside = _known(active), _known(outside)
    line = (
        f"{name}: on average a set's factor has {number(active[..., sets].mean())} genes with "
        f"|loading| > {block.threshold:g} ({_tails(active[..., sets])}), "
        f"{number(outside[..., sets].mean())} of them outside the set"
    )
    if not sets.all():
        line += f"; a free factor has {number(active[..., ~sets].mean())}"
    yield f"{line}."
    variances = results.get(f"{name}.gene_variance").values
    if len(known := thinned(_known(variances), max(1, _VALUES_FOR_TAILS // len(variances)))):
        yield (
            f"{name}: with scores of variance 1, the factors give a gene a variance of "
            f"{number(known.mean())} on average ({_tails(known)})."
        )


@_of_block.register
def _precision(block: PrecisionBlock, results: Results) -> Iterator[str]:
    name = block.name
    summaries = ("edge_partial", "edge_marginal", "unlinked_marginal", "max_marginal")
    drawn = [results.get(f"{name}.{summary}").values for summary in summaries]
    if not len(_known(drawn[0])):
        yield f"{name}: all {len(drawn[0]):,} draws failed, so its correlations are unknown."
        return
    partial, marginal, unlinked, largest = map(_known, drawn)
    if (linked := partial > 0).any():
        yield (
            f"{name}: an edge has on average a |partial correlation| of "
            f"{number(partial[linked].mean())} and a |marginal correlation| of "
            f"{number(marginal[linked].mean())}, and a pair with no edge "
            f"{number(unlinked[linked].mean())}"
            + ", in the draws that have an edge" * (not linked.all())
            + "."
        )
    yield (
        f"{name}: a draw's largest |marginal correlation| averages {number(largest.mean())} "
        f"({_tails(largest)}){_failed(drawn[0])}."
    )


def _correlation(
    results: Results, name: str, means: np.ndarray, pairs: np.ndarray
) -> Iterator[str]:
    means = means[: len(pairs)]
    linked = _known(means[(pairs[: len(means)] > 0).all(axis=1)])
    if len(linked):
        yield (
            f"{name}: mean |correlation| with a source is {_mean(results, linked[:, 0])} for "
            f"linked pairs and {_mean(results, linked[:, 1])} for unlinked ones, over the "
            f"{len(linked):,} of {len(means):,} draws that have both{_failed(means)}."
        )


def _counts(name: str, zeros: np.ndarray, sizes: np.ndarray) -> Iterator[str]:
    if len(known := _known(zeros)):
        totals = _known(sizes)
        yield (
            f"{name}: a sample's zero fraction has median {number(np.median(known))} "
            f"({_tails(known)}), and its library size {number(np.median(totals))} "
            f"({_tails(totals)}){_failed(zeros)}."
        )


def _negatives(results: Results, first_negatives: dict[str, np.ndarray]) -> list[str]:
    """How often each trajectory goes below zero, from its `first_negative` draws."""
    sentences, never = [], []
    for name, times in first_negatives.items():
        times = times.reshape(len(times), -1)
        first = np.fmin.reduce(times, axis=1)
        negative = np.isfinite(first)
        unknown = np.isnan(times).any(axis=1) & ~negative
        if not negative.any():
            never.append((name, int(unknown.sum()), len(times)))
            continue
        early, median, late = np.quantile(first[negative], [0.05, 0.5, 0.95])
        when = f"{median:.3g}" + (
            f" (5% to 95%: {early:.3g} to {late:.3g})" if early < late else ""
        )
        share = share_text(results.count(negative.sum(), unknown.sum(), len(times)))
        sentences.append(f"{name} goes below zero in {share}, first at time {when}.")
    if len(sentences) > _MOST_NEGATIVES:
        more = len(sentences) - _MOST_NEGATIVES
        sentences[_MOST_NEGATIVES:] = [f"{more} more go below zero: see X.first_negative."]
    if never:
        names, unknowns, covered = zip(*never, strict=True)
        share = share_text(results.count(0, max(unknowns), min(covered)))
        sentences.append(f"Below zero in {share}: {first_few(names)}.")
    return sentences


def _known(values: np.ndarray) -> np.ndarray:
    failed = draws_with_nan(values)
    return values[~failed] if failed.any() else values


def _failed(values: np.ndarray) -> str:
    failed = int(draws_with_nan(values).sum())
    return f"; {failed:,} of {len(values):,} draws failed and have no value" if failed else ""


def _quantile(values: np.ndarray, level: float) -> float:
    return float(np.quantile(values, level, method="inverted_cdf"))


def _tails(values: np.ndarray) -> str:
    low, high = (number(_quantile(values, level)) for level in (0.01, 0.99))
    return f"1% to 99%: {low} to {high}"


def _described(results: Results, values: np.ndarray) -> str:
    """A mean, with the draws' own spread and tails."""
    sd = values.std() if np.ptp(values) else 0
    return f"{number(values.mean())} (sd {number(sd)}; {_tails(values)}; {_error(results, values)})"


def _mean(results: Results, values: np.ndarray, unit: str = "") -> str:
    return f"{number(values.mean())}{unit} ({_error(results, values)}{unit})"


def _error(results: Results, values: np.ndarray) -> str:
    """The Monte Carlo standard error of the mean of one value from each draw."""
    (draws,) = values.shape
    error = values.std() / np.sqrt(draws * results.run.efficiency) if np.ptp(values) else 0
    return f"mcse {number(float(f'{error:.2g}'))}"
