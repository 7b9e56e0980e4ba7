"""Identifiers, which are always strings, and whether two collections of them match."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from .._messages import counted
from ._notes import examples, note

_MONTH = "jan|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez"
# Two digits must follow a month, because Oct-4 and the worm's sep-1 are real names.
_SPREADSHEET_DAMAGE = re.compile(
    rf"\d\d?(-|/|\. ?| )({_MONTH})\.?([-/ ]\d\d(\d\d)?)?|({_MONTH})[- ]\d\d"
    r"|(\d{4}-\d\d-\d\d|\d{4}/\d\d?/\d\d?|\d\d?/\d\d?/\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4})"
    r"([ T]\d\d?:\d\d(:\d\d)?)?|\d[.,]\d+E\+\d\d|#N/A|#[A-Z/0]+[!?]",
    re.IGNORECASE,
)


def identifier(value: Any) -> str:
    """A value as an identifier, or "" if it is missing.

    One missing value turns a pandas column of Entrez ids into floats, and it is saved that way.
    """
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, str):
        name = unicodedata.normalize("NFC", str(value).strip().replace("\xa0", " "))
        return name[:-2] if name.endswith(".0") and name[:-2].isdigit() else name
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def as_identifiers(values: Any, argument: str) -> list[str]:
    """The names given as `argument`, as distinct strings in their order.

    Examples
    --------
    >>> as_identifiers([7157, "NA"], "genes")
    ['7157', 'NA']
    """
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"{argument} must be a list of names, not {values!r}.")
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        if values.ndim != 1:
            raise ValueError(f"{argument} must be a list of names, but has shape {values.shape}.")
    names = [identifier(value) for value in values]
    if "" in names:
        raise ValueError(
            f"{argument} has no name at position {names.index('')}. If pandas read a name such "
            "as 'NA' as missing, read the file with keep_default_na=False."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"{argument} repeats {counted(len(repeated), 'name')} ({examples(repeated)}). "
            "Give each name once."
        )
    # The order of a set changes between runs, and seeded draws would change with it.
    return sorted(names) if isinstance(values, set | frozenset) else names


def encode(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """The position of each value among the distinct identifiers, -1 if missing, and those."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, distinct = values.cat.codes.to_numpy(), values.cat.categories
    else:
        codes, distinct = pd.factorize(values)
    cleaned = np.array([identifier(value) or None for value in distinct.tolist()], object)
    recoded, names = pd.factorize(cleaned)
    return np.append(recoded, -1).astype(np.int32)[codes], names.tolist()


def positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """The position of each name, or -1 if it is absent."""
    return pd.Index(among, dtype=object).get_indexer(names).astype(np.int32)


def is_spreadsheet_damage(name: str) -> bool:
    """Whether a spreadsheet has replaced an identifier with a date, a number or an error."""
    return _SPREADSHEET_DAMAGE.fullmatch(name) is not None


def case_variants(names: Sequence[str]) -> list[str]:
    """The distinct names that differ only in letter case, in pairs."""
    first: dict[str, str] = {}
    earlier = (first.setdefault(name.casefold(), name) for name in names)
    return [f"{a} and {b}" for a, b in zip(earlier, names, strict=True) if a != b]


def check_overlap(
    ids: Sequence[str], reference: Sequence[str], ids_label: str, reference_label: str
) -> None:
    """Refuse two collections of identifiers that are not written in the same way.

    They are refused when they share nothing, or when letter case alone keeps most of the
    matches apart, as between human and mouse symbols.

    Examples
    --------
    >>> check_overlap(["ACTB", "TP53"], ["TP53", "MYC"], "the gene sets", "the data")
    """
    ids, reference = [str(name) for name in ids], [str(name) for name in reference]
    known = set(reference)
    shared = sum(name in known for name in ids)
    by_case = _case_matches(ids, known)
    if not ids or shared >= max(1, len(by_case)):
        return
    hint = "Use one kind of identifier, from one organism and in one letter case, on both sides."
    if by_case:
        hint = (
            f"Another {len(by_case):,} would match but for letter case ({examples(by_case)}). "
            "Human symbols are upper case and mouse symbols capitalised: use knowledge for the "
            "same organism, or convert the names on one side."
        )
    raise ValueError(
        f"Too little overlap: {shared:,} of the {counted(len(ids), 'identifier')} in {ids_label} "
        f"({examples(ids)}) are among the {len(reference):,} in {reference_label} "
        f"({examples(reference)}). {hint}"
    )


def match(
    ids: Sequence[str], chosen: Sequence[str], noun: str, ids_label: str, argument: str
) -> tuple[np.ndarray, list[str]]:
    """The position of each of `ids` among those chosen, or -1, and notes on the absent ones."""
    check_overlap(ids, chosen, ids_label, argument)
    found = positions(ids, chosen)
    absent = [name for name, position in zip(ids, found, strict=True) if position < 0]
    by_case = _case_matches(absent, set(chosen).difference(ids))
    return found, [
        *note(f"Dropped {{}} of {len(ids):,}, absent from {argument}", len(absent), noun, absent),
        *note("Letter case alone kept {} from matching", len(by_case), noun, by_case),
    ]


def _case_matches(ids: Sequence[str], reference: Set[str]) -> list[str]:
    folded = {name.casefold(): name for name in sorted(reference)}
    unmatched = (name for name in ids if name not in reference)
    return [f"{n} and {folded[n.casefold()]}" for n in unmatched if n.casefold() in folded]
