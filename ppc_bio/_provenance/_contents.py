"""Noticing that an object was changed in a way that left no record."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from isal.isal_zlib import crc32
from scipy import sparse

from ._records import Provenance

UNRECORDED = "a change that was not recorded"


def provenance_of(holder: Any) -> Provenance:
    known: Provenance = holder.provenance
    if known.digest is None or known.digest == digest(holder):
        return known
    return replace(known, changes=(*known.changes, UNRECORDED), digest=None)


def digest(holder: Any) -> int:
    """Of the public numbers, tables and lists of names that an object holds."""
    total = 0
    for name, value in sorted(vars(holder).items()):
        # A name that the class has too is a cached property.
        if not (name.startswith("_") or hasattr(type(holder), name)):
            for part in _parts(value):
                total = crc32(part, total)
    return total


def _parts(value: Any) -> list[Any]:
    if isinstance(value, pd.DataFrame):
        return [part for _, column in value.items() for part in _parts(column)]
    if isinstance(value, pd.Series) and isinstance(value.dtype, pd.StringDtype):
        texts = pa.chunked_array(pa.array(value, pa.large_string()))
        return [_characters(chunk) for chunk in texts.chunks if len(chunk)]
    if isinstance(value, pd.Series):
        return _parts(value.to_numpy()) if value.dtype.kind in "biuf" else []
    if isinstance(value, sparse.csr_array):
        return [part for each in (value.indptr, value.indices, value.data) for part in _parts(each)]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return [np.ascontiguousarray(value).ravel().view(np.uint8)]
    return [ascii(value).encode()] if isinstance(value, list) else []


def _characters(texts: pa.Array) -> np.ndarray:
    _, offsets, data = texts.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return np.frombuffer(data or b"", np.uint8)[start:end]
