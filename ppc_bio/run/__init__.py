"""Running checks: sources of draws, verification, tallies, and the typed record of a run.

This file imports nothing, so that a report can read `record` without PyMC.
"""
