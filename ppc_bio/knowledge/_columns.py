"""The names that databases and people give to the two ends of a pair."""

from collections.abc import Sequence

from .._messages import first_few
from .._tables import find_column

type Column = str | int | None
type EndNames = Sequence[tuple[str, str]]

_STEMS = ("protein", "node", "gene", "symbol", "interactor", "item id", "entity", "participant")

# In order of preference.
PAIR_ENDS: EndNames = (
    ("Official Symbol Interactor A", "Official Symbol Interactor B"),
    ("Official Symbol A", "Official Symbol B"),
    ("source", "target"),
    ("source_genesymbol", "target_genesymbol"),
    ("preferredName_A", "preferredName_B"),
    *((f"{stem} 1", f"{stem} 2") for stem in _STEMS),
    *((f"{stem} A", f"{stem} B") for stem in _STEMS),
    ("from", "to"),
    *(
        (regulator, target)
        for regulator in ("miRNA", "TF", "regulator", "source")
        for target in ("Target Gene", "target", "gene")
    ),
)

SET_ENDS: EndNames = (
    ("source", "target"),
    ("GO ID", "Gene ID"),
    ("GO term", "symbol"),
    *(
        (name, gene)
        for name in ("gs_name", "gene set", "set", "pathway", "term", "TF")
        for gene in ("gene_symbol", "gene", "symbol", "target")
    ),
)


def header_names(ends: EndNames, source: Column, target: Column) -> set[str]:
    """The names by which a header is recognised."""
    given = {name for name in (source, target) if isinstance(name, str)}
    return given if len(given) == 2 else given.union(*ends)


def find_ends(
    columns: Sequence[str], ends: EndNames, source: Column, target: Column, owner: str
) -> tuple[str, str] | None:
    """The source and target columns: those asked for, or else the first recognised."""
    asked = _asked(columns, source, "source", owner), _asked(columns, target, "target", owner)
    if asked[0] is not None and asked[0] == asked[1]:
        raise ValueError(f"source and target are both column {asked[0]!r}. Name two columns.")
    for usual_source, usual_target in ends:
        first = asked[0] or find_column(columns, usual_source, owner=owner)
        second = asked[1] or find_column(columns, usual_target, owner=owner)
        if first and second and first != second:
            return first, second
    return None


def _asked(columns: Sequence[str], column: Column, argument: str, owner: str) -> str | None:
    if column is None:
        return None
    if isinstance(column, str):
        found = find_column(columns, column, owner=owner)
    else:
        found = columns[column] if 0 <= column < len(columns) else None
    if found is None:
        raise ValueError(
            f"{argument}={column!r} is not a column of {owner}, which has "
            f"{first_few(columns, 40)}. Give a column's name, or its position from 0."
        )
    return found


def annotation_names(columns: Sequence[str], ends: tuple[str, str]) -> dict[str, str]:
    """What each other column is called as an annotation, which frees `source` and `target`."""
    others = (column for column in columns if column not in ends)
    return {c: f"{c}_original" if c in ("source", "target") else c for c in others}
