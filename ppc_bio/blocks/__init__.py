"""One frozen class for each kind of block: its record, summaries, failures and default plots.

Importing a class here registers its kind. docs/architecture.md has the steps to add one.
"""

from ._block import Block, BlockFailure, GeneBlock
from ._link_effects import LinkEffectsBlock
from ._loadings import LoadingsBlock
from ._membership import Membership
from ._names import NamesBlock
from ._pathways import PathwaysBlock
from ._plain import BambiBlock, NetworkEffectsBlock, PetabBlock, StockOdeBlock
from ._precision import PrecisionBlock
from ._quantity import Pair, Quantity, Summary
from ._record import BlockRecord
from ._schema import Draws, Schema
from ._selection import SelectionBlock
from .graph import EdgesBlock, GraphBlock, LinksBlock
from .ode import OdeBlock
