"""Ranks and correlations of rows of draws."""

import numpy as np


def quantile_places(values: np.ndarray) -> np.ndarray:
    """Each value's place within its row, between 0 and 1. Ties share one."""
    order = np.argsort(values, axis=-1)
    places = np.empty(values.shape, np.float32)
    size = values.shape[-1]
    untied = ((np.arange(size) + 0.5) / size).astype(np.float32)
    for row, at, own in zip(values, order, places, strict=True):
        ascending = row.take(at)
        if (steps := ascending[1:] != ascending[:-1]).all():
            own[at] = untied
        else:
            edges = np.flatnonzero(np.r_[True, steps, True])
            own[at] = np.repeat((edges[:-1] + edges[1:]) / (2 * size), np.diff(edges))
    return places


def centre(values: np.ndarray) -> float:
    """A median that has values on both sides, even for a switch."""
    return float(np.median(np.unique(values)))


def standardised(rows: np.ndarray) -> np.ndarray:
    """Rows whose dot products are correlations. A constant row becomes zeros."""
    centred = rows - rows.mean(axis=-1, keepdims=True)
    length = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.where(length > 1e-4, length, np.inf)
