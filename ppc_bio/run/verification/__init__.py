"""Biology or numerics? Solving suspect draws again, and a sample with another solver."""

from ._agreement import Dependents
from ._verifier import Verifier

__all__ = ["Dependents", "Verifier"]
