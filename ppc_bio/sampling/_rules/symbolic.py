"""Distributions that PyMC builds from others."""
