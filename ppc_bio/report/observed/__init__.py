"""The draws beside the data, as numbers. See docs/observed.md."""

from ._values import Observed, observed_table, wants_data

__all__ = ["Observed", "observed_table", "wants_data"]
