"""Which plots of a matrix of samples and genes go with a name."""

from collections.abc import Iterator
from dataclasses import replace

from ...blocks._count_matrices import BETWEEN, SLOPE, WITHIN, gene_matrices, matrix_needs
from ...run.record import Results
from ._mean_variance import mean_variance
from ._options import Options
from ._scene import Section
from ._shown import ShownDraws
from ._within_between import within_between

# Each kind, with the ending of the summaries that it shows.
MATRIX_KINDS = {"mean_variance": SLOPE, "within_between": WITHIN}


def _summaries(results: Results, kind: str) -> list[str]:
    return [name for name in results.catalogue.summaries if name.endswith(MATRIX_KINDS[kind])]


def suited_matrices(results: Results, kind: str) -> list[str]:
    """The simulated data, if any of them suit the kind, and else all that do."""
    names = dict.fromkeys(map(results.catalogue.variable_behind, _summaries(results, kind)))
    return [name for name in names if name in results.run.noisy] or list(names)


def matrix_sections(results: Results, name: str, kind: str, options: Options) -> Iterator[Section]:
    """For a matrix, or one of its summaries."""
    behind, suited = results.catalogue.variable_behind, _summaries(results, kind)
    matrix = behind(name)
    own = [each for each in suited if behind(each) == matrix]
    own = [each for each in (_within(name), f"{matrix}.{WITHIN}") if each in own][:1] or own
    if not own:
        needs = matrix_needs(MATRIX_KINDS[kind])
        raise ValueError(f"kind={kind!r} needs {needs}. {name!r} is none.")
    for each in own:
        if kind == "mean_variance":
            shown = replace(ShownDraws.of(results, matrix, options), rows=[])
            yield mean_variance(shown, gene_matrices(results.schema)[matrix])
        else:
            both = each, each.removesuffix(WITHIN) + BETWEEN
            yield within_between(*(ShownDraws.of(results, one, options) for one in both))


def companion_sections(results: Results, name: str, options: Options) -> Iterator[Section]:
    """The plot that shows what lies behind a checked summary, once for both correlations."""
    checked = {check.name for check in results.checks}
    if name in checked and (name == _within(name) or _within(name) not in checked):
        for kind in MATRIX_KINDS:
            if _within(name) in _summaries(results, kind):
                yield from matrix_sections(results, name, kind, options)


def _within(name: str) -> str:
    return name.removesuffix(BETWEEN) + WITHIN if name.endswith(BETWEEN) else name
