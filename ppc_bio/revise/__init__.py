"""Revising a prior: `calibrate`, `restrict` and `tail_probability`, all on the checks' margins."""
