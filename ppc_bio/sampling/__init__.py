"""Batched, bounded-memory forward draws of any PyMC model. See docs/sampling.md."""

from ._batches import map_batches
from ._collection import collect
from ._description import Sampler
from ._potentials import Potentials
from ._sampler import BareSampler
from ._seeds import resolve_seed

__all__ = ["BareSampler", "Potentials", "Sampler", "collect", "map_batches", "resolve_seed"]
