"""What `restrict` and `tail_probability` return: a part of the prior, and its probability."""

from ._record import Closest, Estimate, Method, SubsetRecord, SubsetResults
from ._subset import Subset

__all__ = ["Closest", "Estimate", "Method", "Subset", "SubsetRecord", "SubsetResults"]
