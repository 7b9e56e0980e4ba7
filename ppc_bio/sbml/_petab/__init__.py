"""PEtab problems, versions 1 and 2, as PyMC models."""
