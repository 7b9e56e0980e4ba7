"""PyMC blocks whose structure comes from gene sets, networks and cross-layer tables."""

from ._edges import Edges, Links
from ._link_effects import LinkEffects
from ._loadings import Loadings
from ._mrf import MRF
from ._network_effects import NetworkEffects
from ._pathway_effects import PathwayEffects
from ._precision import Precision
