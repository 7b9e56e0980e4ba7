"""Indicators over the candidate edges of a network, or the candidate links between two layers."""

from ._block import EdgesBlock, GraphBlock, LinksBlock
