"""GMT files, with a row for each gene set, and GMX files, with a column for each."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from .._tables import RaggedTable, TextRow, name_key
from ._columns import SET_ENDS
from ._identifiers import identifier
from ._listing import Listing
from ._notes import examples, note, titles_note

_WEIGHTED = re.compile(r"(.+),\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")
_DESCRIPTION = re.compile(r"(?i)$|na$|https?:|R-[A-Z]{3}-\d|GO:\d|\S+ \S")
# An odd description may match a gene by chance, but not this share of them.
_SHARE_OF_GENES = 0.2
# A way of writing is usual for genes if this share of the members has it.
_SHARE_OF_MEMBERS = 0.1


def recognise_format(ragged: RaggedTable) -> str:
    """The format of a file whose name does not give it, from its first rows."""
    top = ragged.top_rows(100)
    rows = [row.cells for row in top if len(row.cells) > 2]
    widths = [len(cells) for cells in rows]
    ends = [set(map(name_key, names)) for names in SET_ENDS]
    # This comes first because a set's members may be called TF or SET, like columns.
    described = rows and all(_describes(*cells[:2]) for cells in rows)
    if described and name_key(rows[0][1]) not in set().union(*ends):
        return "gmt"
    for row in top:
        keys = set(map(name_key, row.cells[:100]))
        if len(row.cells) >= max(widths, default=0) - 1 and any(keys >= names for names in ends):
            return "long"
    header = [row.cells for row in top if len(row.cells) > 1][:2]
    if len(header) == 2 and all(map(_describes, *header)):
        return "gmx"
    # The rows of a GMX file never grow, and those of a long table vary little.
    if len(set(widths)) > 2 and widths != sorted(widths, reverse=True):
        return "gmt"
    raise ValueError(
        f"Cannot tell the format of {ragged.name}, which starts with "
        f"{examples(top[0].cells, 6) if top else 'empty cells'}. For a row per set (name, "
        "description, genes) pass format='gmt'; for a column per set, format='gmx'; for a row per "
        "member, name the columns with source= and target=."
    )


def _describes(name: str, text: str) -> bool:
    return text == name or _DESCRIPTION.match(text) is not None


def gmt_listing(ragged: RaggedTable, descriptions: bool | None, genes: Collection[str]) -> Listing:
    """The members of a GMT file. A line that starts with "#" is a comment unless it has genes."""
    ends, first = ragged.row_ends(), 1 if descriptions is False else 2
    if not (ends.column >= first).any():
        raise ValueError(
            f"No line of {ragged.name} holds a name, a description and genes separated by tabs, "
            "as the lines of a GMT file do."
        )
    ragged = ragged.without_lines(
        np.intersect1d(ragged.comment_lines(), ends.line[ends.column < 2])
    )
    names, members = ragged.take(ragged.column == 0), ragged.take(ragged.column >= first)
    listing = _listing(names, names.line, members, members.line, "line")
    if descriptions is None:
        _check_descriptions(ragged.take(ragged.column == 1), names, members, genes)
    return listing


def gmx_listing(ragged: RaggedTable, descriptions: bool | None, genes: Collection[str]) -> Listing:
    """The members of a GMX file."""
    top = ragged.without_lines(ragged.comment_lines()).top_rows(100)
    width = max((len(row.cells) for row in top), default=0)
    start = next((at for at, row in enumerate(top) if len(row.cells) >= min(width, 3)), 0)
    if len(top) < start + 2:
        raise ValueError(
            f"{ragged.name} is not a GMX file, which has a row that names the sets, a row of "
            "descriptions, and then the genes of each set in its column."
        )
    names = ragged.take(ragged.line == top[start].line)
    line = top[start].line if descriptions is False else _description_line(*top[start : start + 2])
    members = ragged.take(ragged.line > line)
    listing = _listing(names, names.column + 1, members, members.column + 1, "column")
    listing.notes += titles_note([row.cells[0] for row in top[:start]])
    if descriptions is None:
        _check_descriptions(ragged.take(ragged.line == line), names, members, genes)
    return listing


def _check_descriptions(
    cells: RaggedTable, names: RaggedTable, members: RaggedTable, genes: Collection[str]
) -> None:
    """Ask where the descriptions may be genes. Among `genes`, any other would be dropped anyway."""
    others = np.setdiff1d(cells.code, names.code).tolist()
    single = [code for code in others if not _DESCRIPTION.match(cells.words[code])]
    bare = cells.code[np.isin(cells.code, single)].tolist()
    if not bare or not len(members):
        return
    is_member = np.bincount(members.code, minlength=len(cells.words)) > 0
    words = [cells.words[code] for code in bare]
    known = [
        word
        for code, word in zip(bare, words, strict=True)
        if is_member[code] or word in genes or _WEIGHTED.fullmatch(word)
    ]
    if len(known) >= _SHARE_OF_GENES * len(names):
        problem = f"holds genes ({examples(known)})"
    elif len(set(bare)) <= len(names) / 2:
        return
    elif not genes and _resemble(words, [cells.words[code] for code in np.flatnonzero(is_member)]):
        problem = f"holds words that look like its genes ({examples(words)})"
    else:
        return
    raise ValueError(
        f"In {cells.name} the place of a set's description {problem}. Pass descriptions=False to "
        "read them as members, or descriptions=True to skip them."
    )


def _resemble(words: list[str], members: list[str]) -> bool:
    """Whether words are written like the members, and are no series of ids such as WP1, WP254."""
    stems = {re.sub(r"\d+", "0", word) for word in words}
    if len(stems) == 1 < len(words):
        return any(re.sub(r"\d+", "0", member) in stems for member in members)
    kinds = Counter(map(_characters, members))
    alike = [kinds[_characters(word)] >= _SHARE_OF_MEMBERS * len(members) for word in words]
    return 2 * sum(alike) >= len(words)


def _characters(word: str) -> tuple[bool, ...]:
    """Whether a word has capitals, small letters and digits."""
    return tuple(any(map(kind, word)) for kind in (str.isupper, str.islower, str.isdigit))


def _description_line(header: TextRow, following: TextRow) -> int:
    """An empty line after a GMX header is either its descriptions or a gap before them."""
    return (
        following.line if all(map(_describes, header.cells, following.cells)) else header.line + 1
    )


def _listing(
    names: RaggedTable,
    places: np.ndarray,
    members: RaggedTable,
    member_places: np.ndarray,
    numbered_by: str,
) -> Listing:
    """The members, each in the set whose name is at the same place: a line or a column."""
    owner = pd.Index(places).get_indexer(member_places)
    for place in member_places[owner < 0][:1]:
        raise ValueError(
            f"The set on {numbered_by} {place} of {names.name} has no name. Give it one."
        )
    titles = pd.Series(map(identifier, names.text()), dtype=object)
    set_codes, distinct = pd.factorize(titles)
    again = titles.duplicated().to_numpy()
    if again.any():
        _check_repeats_agree(
            titles, members.code, owner, [f"{numbered_by} {p}" for p in places], names.name
        )
        members, owner = members.take(~again[owner]), owner[~again[owner]]
    rows = _with_weights(members.text())
    rows["source"] = pd.Categorical.from_codes(set_codes[owner], distinct)
    notes = note("Merged {} listed twice", again.sum(), "set", titles[again])
    return Listing(rows, sources=list(distinct), notes=notes)


def _check_repeats_agree(
    titles: pd.Series, codes: np.ndarray, owner: np.ndarray, places: list[str], name: str
) -> None:
    order = np.argsort(owner, kind="stable")
    members = np.split(codes[order], np.searchsorted(owner[order], np.arange(1, len(titles))))
    first: dict[str, int] = {}
    for at, title in enumerate(titles):
        earlier = first.setdefault(title, at)
        if earlier != at and set(members[earlier]) != set(members[at]):
            raise ValueError(
                f"{name} defines the set {title!r} twice with different genes, on "
                f"{places[earlier]} and {places[at]}. Rename or remove one."
            )


def _with_weights(members: pd.Categorical) -> pd.DataFrame:
    """The members, with their weights apart if every one ends in a comma and a number."""
    used = np.bincount(members.codes, minlength=len(members.categories)) > 0
    words, codes = members.categories[used], (np.cumsum(used) - 1)[members.codes]
    if not len(words) or not all(map(_WEIGHTED.fullmatch, words)):
        return pd.DataFrame({"target": pd.Categorical.from_codes(codes, words)})
    genes, _, weights = zip(*(word.rpartition(",") for word in words), strict=True)
    target = pd.Categorical(genes)[codes]
    return pd.DataFrame({"target": target, "weight": np.array(weights, float)[codes]})
