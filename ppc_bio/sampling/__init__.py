"""Batched, bounded-memory forward draws of any PyMC model. See docs/sampling.md."""

from ._batches import map_batches
from ._collection import collect
from ._description import Sampler
from ._hyperparameters import Hyperparameter, with_hyperparameters
from ._potentials import Potentials
from ._prepared import PreparedPrior
from ._progress import ProgressBar
from ._sampler import BareSampler
from ._seeds import resolve_seed
from ._workers import Workers

__all__ = [
    "BareSampler",
    "Hyperparameter",
    "Potentials",
    "PreparedPrior",
    "ProgressBar",
    "Sampler",
    "Workers",
    "collect",
    "map_batches",
    "resolve_seed",
    "with_hyperparameters",
]
