"""How each kind of Op treats a batch. Importing a module registers its rules."""

from . import control, elementwise, indexing, linalg, random, reductions, shapes, symbolic

__all__ = [
    "control",
    "elementwise",
    "indexing",
    "linalg",
    "random",
    "reductions",
    "shapes",
    "symbolic",
]
