"""A small copy of a report: all of its counts, and enough draws for plots and explanations.

Every group still holds the run's first draws, or its first flagged ones, so all that reads them
works as it does where `memory=` was short.
"""

from bisect import bisect
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from .._arrays import first_marked
from .._contract import is_part, part_name
from ..explain._row_values import MARGINS, RowValues, margins_name
from ..run.record import DRAW_GROUPS, XOR, Results, ranks_name, with_extremes_packed
from ._compression import compressed
from ._text import implied_sentences
from ._wording import worst_first

# Compressed bytes for each group of draws.
WHOLE, FLAGGED, PLOTTED, EXTENDED = 1_000_000, 1_500_000, 1_700_000, 800_000
# An explanation fits and measures on no more than these.
MOST_DRAWS = 10_000
MOST_MARGINS = 30_000
MOST_FAILURE_BYTES = 300_000
_SAMPLE_BYTES = 4_000_000


def abridged(results: Results) -> Results:
    if results.run.implied is not None:
        return results
    costs = _bytes_per_draw(results)
    kept = {name: len(results.values(name)) for name in costs}
    needed = sum(costs[name] * kept[name] for name in costs) + results.group("failures").nbytes
    needed += sum(costs.values()) * results.whole_draws(flagged=True).size
    if needed <= WHOLE + FLAGGED + PLOTTED + EXTENDED:
        return results

    def fitting(names: Iterable[str], room: float) -> int:
        """How many draws of these fit, with equally many of each of a posterior's chains."""
        chains = results.run.chains if results.run.mixing else 1
        most = min([MOST_DRAWS, *(kept[name] for name in names)])
        return max(1, int(min(most, room / sum(costs[name] for name in names))) // chains) * chains

    whole = fitting(costs, WHOLE)
    scalars = [name for name in costs if results.values(name).ndim == 1]
    longest = fitting(scalars or [min(costs, key=costs.__getitem__)], EXTENDED)
    available = {name: costs[name] for name in costs if kept[name] >= longest}
    light = _light(results, available, EXTENDED / longest)
    plotted = [name for name in _plotted(results) if name in costs and name not in light]

    groups = {name: group for name, group in results.groups.items() if name != "extended"}
    groups |= {x: groups[x].isel(draw=slice(whole)) for x in DRAW_GROUPS if x in groups}
    for home, names, room in (("plotted", plotted, PLOTTED), ("extended", light, EXTENDED)):
        if names and (draws := longest if names is light else fitting(names, room)) > whole:
            groups[home] = xr.Dataset({x: results.stored(x)[:, :draws] for x in names})
    most = results.run.flagged
    if results.has_flagged:
        most, groups["flagged"] = _fewer_flagged(results, FLAGGED / sum(costs.values()))
    if "failures" in groups:
        groups["failures"] = _fewer_failures(groups["failures"], whole, most)
    run = replace(results.run, flagged=most, implied=implied_sentences(results))
    margins = _margins(results, Results(groups, run), max(whole, longest))
    return Results(groups | ({MARGINS: margins} if margins else {}), run)


def _bytes_per_draw(results: Results) -> Mapping[str, float]:
    """What each quantity takes in a file, from a trial on the first draws."""
    groups = {name: results.groups[name] for name in DRAW_GROUPS if name in results.groups}
    each = sum(group.nbytes / group.sizes["draw"] for group in groups.values())
    first = slice(max(1, int(_SAMPLE_BYTES / each)))
    sample = {name: group.isel(draw=first) for name, group in groups.items()}
    sizes = {
        str(name).removesuffix(XOR): len(compressed(array.data)) / array.shape[1]
        for group in with_extremes_packed(sample, results.schema).values()
        for name, array in group.variables.items()
        if name not in group.coords
    }
    return {str(name): sizes[str(name)] for group in groups.values() for name in group}


def _light(results: Results, costs: Mapping[str, float], room: float) -> list[str]:
    """The cheapest names that fit: outcomes, then the parameters that explain them, then others."""
    run, light = results.run, []
    parameters, ranks = set(run.parameters), set(map(ranks_name, range(len(run.checks))))
    for name in sorted(costs, key=lambda x: (x not in ranks, x not in parameters, costs[x])):
        # A block's record is read only in whole draws.
        is_record = is_part(name) and name in run.variables and name not in parameters
        if costs[name] <= room and not is_record:
            light.append(name)
            room -= costs[name]
    return light


def _plotted(results: Results) -> Iterable[str]:
    from .plots._choice import default_quantities

    run, checked = results.run, [check.name for check in results.checks]
    causes = [name for check in results.checks for name in check.parameters]
    return dict.fromkeys([*checked, *default_quantities(results, None), *run.noisy, *causes])


def _fewer_flagged(results: Results, room: float) -> tuple[int, xr.Dataset]:
    """As a run would have flagged them: a number for each check, and the draws."""
    flagged = results.group("flagged")
    marks = [
        results.get(ranks_name(index), flagged=True).values < max(1, len(check.times))
        for index, check in enumerate(results.checks)
    ]
    marks.append(np.isin(flagged["draw"], results.group("failures").get("draw", []))[:, None])

    def picks(most: int) -> np.ndarray:
        return np.unique(np.concatenate([first_marked(own, most) for own in marks]))

    most = max(1, bisect(range(1, results.run.flagged + 1), room, key=lambda n: len(picks(n))))
    return most, flagged.isel(draw=picks(most))


def _fewer_failures(failures: xr.Dataset, whole: int, flagged: int) -> xr.Dataset:
    """The first ones, among them all of the draws that are kept whole."""
    each = failures.nbytes / failures.sizes["failure"] + 100  # Its texts are stored apart.
    least = max(flagged, int((failures["draw"] < whole).sum()))
    return failures.isel(failure=slice(max(least, int(MOST_FAILURE_BYTES / each))))


def _margins(full: Results, small: Results, draws: int) -> xr.Dataset:
    """Of the worst rows, for draws that lose the values from which they follow."""
    stored, left = {}, MOST_MARGINS
    for row in worst_first([row for row in full.rows if row.count.hits]):
        values = RowValues(full, row)
        if (graded := min(values.graded, draws)) > RowValues(small, row).graded:
            name, apart = margins_name(row), small.group("flagged").get("draw", np.empty(0, int))
            numbers = np.concatenate([np.arange(graded), apart])
            dims = part_name(MARGINS, "side"), part_name(name, "draw")
            stored[name] = dims, np.array(values.margins(numbers))
        if (left := left - max(graded, 1000)) <= 0:
            break
    return xr.Dataset(stored)
