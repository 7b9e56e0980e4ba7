"""The sign of a pair, from whichever way its table writes it."""

import numpy as np
import pandas as pd

from .._tables import find_column, name_key
from ._notes import examples, note

_WORDS = {
    1: "1 +1 1.0 + -> --> activation activates activate activator activating stimulation "
    "stimulates positive up upregulation upregulates up-regulates",
    -1: "-1 −1 -1.0 - -| --| repression represses repress repressor repressing inhibition "
    "inhibits inhibit inhibitor negative down downregulation downregulates down-regulates",
    0: "0 0.0 ? +- +/- unknown unclear dual both na nan none n/a",
}
SIGN_WORDS = {"": 0} | {word: sign for sign, words in _WORDS.items() for word in words.split()}
_WORD_COLUMNS = ("mode", "interaction", "effect", "regulation", "mode of regulation", "type")
SIGNED_COLUMNS = {"sign", "mor", "weight", *map(name_key, _WORD_COLUMNS)}


def add_signs(annotations: pd.DataFrame, always: bool) -> tuple[pd.DataFrame, list[str]]:
    """The annotations with `sign` as 1, -1 or 0, if they give signs or `always`, and notes."""
    signs, notes = _find_signs(annotations, always)
    if signs is None and not always:
        return annotations, notes
    signs = np.zeros(len(annotations)) if signs is None else np.sign(np.nan_to_num(signs))
    return annotations.assign(sign=signs.astype(int)), notes


def _find_signs(annotations: pd.DataFrame, always: bool) -> tuple[np.ndarray | None, list[str]]:
    def column(*names: str) -> pd.Series | None:
        found = find_column(list(annotations), names, "The table")
        return None if found is None else annotations[found]

    if (stated := column("sign", "mor")) is not None:
        return _stated_signs(stated), []
    up, down = column("is_stimulation"), column("is_inhibition")
    if up is not None and down is not None:
        up, down = _flags(up), _flags(down)
        both = note("Set the sign to unknown for {} marked both ways", (up & down).sum(), "row")
        return up.astype(int) - down, both
    for name in annotations:
        if name_key(name) in map(name_key, _WORD_COLUMNS):
            signs = _from_words(annotations[name])
            # A column of other numbers, such as effect sizes, is not made of signs by a stray 1.
            fits = annotations[name].dtype.kind not in "biuf" or not np.isnan(signs).any()
            if fits and np.nan_to_num(signs).any():
                return signs, []
    return _weight_signs(column("weight"), always)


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
    if np.isnan(signs).any():
        raise ValueError(
            f"Column {column.name!r} holds {examples(map(repr, set(column[np.isnan(signs)])))}. "
            "Write signs as 1, -1 and 0, or as activation, repression and unknown."
        )
    return signs


def _from_words(column: pd.Series) -> np.ndarray:
    """Signs, with NaN for a word that is not one."""
    codes, words = pd.factorize(column.astype(str).where(column.notna()))
    signs = [SIGN_WORDS.get(word.strip().casefold(), np.nan) for word in words]
    return np.array([*signs, 0], float)[codes]


def _flags(column: pd.Series) -> np.ndarray:
    return column.astype(str).str.casefold().isin(["1", "1.0", "true"]).to_numpy()
