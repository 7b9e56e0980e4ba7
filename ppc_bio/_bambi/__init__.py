"""Bambi models in place of PyMC models. Bambi is used only once the user has imported it."""

from ._draws import in_pymc_terms, random_names, refuse_inner_model
from ._model import as_pymc
from ._specification import BambiModel, is_bambi

__all__ = [
    "BambiModel",
    "as_pymc",
    "in_pymc_terms",
    "is_bambi",
    "random_names",
    "refuse_inner_model",
]
