"""SBML and PEtab, translated onto the ODE layer. See docs/sbml.md."""

from ._readers import read_petab, read_sbml

__all__ = ["read_petab", "read_sbml"]
