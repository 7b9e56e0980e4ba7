"""The sign of a pair, from whichever way its table writes it."""

import re

import numpy as np
import pandas as pd

from .._tables import find_column, name_key
from ._notes import examples, note

# Words that mean a sign in a column of any name.
_EFFECTS = {
    1: "activation activates activate activator activating stimulation stimulates",
    -1: "repression represses repress repressor repressing inhibition inhibits inhibit inhibitor "
    "inhibiting",
}
_EFFECT_WORDS = set(" ".join(_EFFECTS.values()).split())
_WORDS = {
    1: f"{_EFFECTS[1]} 1 +1 1.0 + -> --> positive up increase increases induces induction",
    -1: f"{_EFFECTS[-1]} -1 −1 -1.0 - -| --| negative down decrease decreases suppresses "
    "suppression",
    0: "0 0.0 ? +- +/- unknown unclear dual both na nan none n/a",
}
SIGN_WORDS = {"": 0} | {word: sign for sign, words in _WORDS.items() for word in words.split()}
# SIGNOR goes on to say what is regulated, as in "up-regulates quantity by expression".
_REGULATES = re.compile(r"(up|down)[-_ ]?regulat(es|ion)\b")
# Kinds of link that have no sign: Cytoscape's, STRING's, SIGNOR's and Pathway Commons'.
_UNSIGNED = re.compile(
    "pp|pd|pr|rc|cr|gl|pm|mp|interacts( with)?|binds|binding|catalysis|expression|ptmod|reaction"
    "|form complex|catalysis-precedes|chemical-affects|consumption-controlled-by|used-to-produce"
    "|(controls-.*|neighbor)-of|controls-transport-of-chemical|(in-complex|interacts|reacts)-with"
)
_EFFECT_COLUMNS = {"mode", "action", "effect", "regulation", "modeofregulation"}
_WORD_COLUMNS = {*_EFFECT_COLUMNS, "interaction", "interactiontype", "type", "direction"}
SIGNED_COLUMNS = {"sign", "mor", "weight", *_WORD_COLUMNS}


def sign_of(word: str) -> float:
    """The sign that a kind of link has: 1, -1, 0 for none, or NaN if the word is not known."""
    word = word.strip().casefold()
    if regulates := _REGULATES.match(word):
        return SIGN_WORDS[regulates[1]]
    return SIGN_WORDS.get(word, 0 if _UNSIGNED.fullmatch(word) else np.nan)


def matches(column: pd.Series, pattern: str) -> np.ndarray:
    """Which cells match a pattern whole, in any letter case."""
    codes, words = pd.factorize(column)
    found = [re.fullmatch(pattern, str(word).strip(), re.IGNORECASE) for word in words]
    return np.array([*map(bool, found), False])[codes]


def flags(column: pd.Series) -> np.ndarray:
    """A column of true and false, however it writes them. An empty cell is false."""
    true = matches(column, r"1(\.0)?|t(rue)?|y(es)?")
    false = matches(column, r"0(\.0)?|f(alse)?|no?|na|-|") | column.isna().to_numpy()
    if len(other := column[~true & ~false].unique()):
        raise ValueError(
            f"Column {column.name!r} holds {examples([*map(repr, other)])}. Write true or false."
        )
    return true


def add_signs(annotations: pd.DataFrame, always: bool) -> tuple[pd.DataFrame, list[str]]:
    """The annotations with `sign` as 1, -1 or 0, if they give signs or `always`, and notes."""
    signs, notes = _find_signs(annotations, always)
    if signs is None and not always:
        return annotations, notes
    signs = np.zeros(len(annotations)) if signs is None else np.sign(np.nan_to_num(signs))
    return annotations.assign(sign=signs.astype(int)), notes


def _find_signs(annotations: pd.DataFrame, always: bool) -> tuple[np.ndarray | None, list[str]]:
    def column(*names: str) -> pd.Series | None:
        found = find_column(annotations, *names)
        return None if found is None else annotations[found]

    if (stated := column("sign", "mor")) is not None:
        return _stated_signs(stated), []
    up, down = column("is_stimulation"), column("is_inhibition")
    if up is not None or down is not None:
        return _agreed([sign * flags(c) for sign, c in ((1, up), (-1, down)) if c is not None])
    signs, notes = _word_signs(annotations, always)
    if signs is None:
        signs, weight_notes = _weight_signs(column("weight"), always)
        notes += weight_notes
    return signs, notes


def _agreed(opinions: list[np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """The sign that several columns give, or 0 where they give opposite ones."""
    up, down = (np.array(opinions) > 0).any(axis=0), (np.array(opinions) < 0).any(axis=0)
    both = note("Set the sign to unknown for {} marked both ways", (up & down).sum(), "row")
    return up.astype(int) - down, both


def _word_signs(annotations: pd.DataFrame, always: bool) -> tuple[np.ndarray | None, list[str]]:
    """The signs in columns such as `mode`, and a note on each word there that is not known."""
    in_words, in_numbers, notes = list[np.ndarray](), list[np.ndarray](), []
    for name, column in annotations.items():
        numeric, key = column.dtype.kind in "biuf", name_key(name)
        if key not in _WORD_COLUMNS and (numeric or not _lists_effects(column)):
            continue
        signs = _from_words(column)
        if numeric and key == "direction" and not (signs < 0).any():
            continue  # Its 1 may only say that the link has a direction.
        unknown = np.isnan(signs)
        # A column of other numbers, such as effect sizes, is not made of signs by a stray 1.
        if signed := np.nan_to_num(signs).any() and not (numeric and unknown.any()):
            (in_numbers if numeric else in_words).append(signs)
        if signed or always or (key in _EFFECT_COLUMNS and not numeric):
            words = [*map(repr, column[unknown].drop_duplicates().tolist())]
            template = f"Took no sign from {name!r} in {{}} where it is not a known word"
            notes += note(template, unknown.sum(), "row", words)
    if not (opinions := in_words or in_numbers[:1]):
        return None, notes
    signs, both = _agreed(opinions)
    return signs, notes + both


def _lists_effects(column: pd.Series) -> bool:
    """Whether most of a column's first cells are words such as activation and inhibition."""
    words = [str(word).strip().casefold() for word in column.array[:100].tolist()]
    if not any(word in _EFFECT_WORDS or _REGULATES.match(word) for word in set(words)):
        return False
    return bool(np.isnan([sign_of(word) for word in words]).mean() < 0.5)


def _weight_signs(weight: pd.Series | None, always: bool) -> tuple[np.ndarray | None, list[str]]:
    if weight is None or weight.dtype.kind not in "iuf":
        return None, []
    values = weight.to_numpy(float, na_value=np.nan)
    if (values < 0).any():
        return values, []
    if not always:
        return None, []
    doubtful = (np.nan_to_num(values, nan=1) != 1).any()
    return values, ["No weight is negative, so no link is taken to repress."] * int(doubtful)


def _stated_signs(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    signs = _from_words(column)
    if len(others := column[np.isnan(signs)].unique()):
        raise ValueError(
            f"Column {column.name!r} holds {examples([*map(repr, others)])}. "
            "Write signs as 1, -1 and 0, or as activation, repression and unknown."
        )
    return signs


def _from_words(column: pd.Series) -> np.ndarray:
    """Signs, with NaN for a word that is not one."""
    codes, words = pd.factorize(column.astype(str).where(column.notna()))
    signs = [sign_of(word) for word in words]
    return np.array([*signs, 0], float)[codes]
