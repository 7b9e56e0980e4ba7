"""What draws imply for networks, links, selected genes, pathways and simulated omics data."""

from ._declare import declare
from ._failures import failures
from ._findings import findings
from ._selection import quantity_bounds
from ._summaries import summaries

__all__ = ["declare", "failures", "findings", "quantity_bounds", "summaries"]
