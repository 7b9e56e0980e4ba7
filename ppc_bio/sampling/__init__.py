"""Batched, bounded-memory forward draws of any PyMC model. See docs/sampling.md."""

from ._batches import map_batches
from ._collection import collect
from ._potentials import Potentials
from ._sampler import Sampler, resolve_seed

__all__ = ["Potentials", "Sampler", "collect", "map_batches", "resolve_seed"]
