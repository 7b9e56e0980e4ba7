"""Gene sets, networks and cross-layer tables, and their readers. See docs/files.md."""

from ._cross_layer import CrossLayer
from ._gene_sets import GeneSets
from ._identifiers import as_identifiers, check_overlap
from ._network import Network
from ._read_gene_sets import read_gene_sets
from ._read_pairs import read_cross_layer, read_network
