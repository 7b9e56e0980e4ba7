"""Biology or numerics? Solving suspect draws again, and a sample with another solver."""

from ._agreement import Dependents
from ._second_opinion import SecondOpinion
from ._verifier import Verified, Verifier

__all__ = ["Dependents", "SecondOpinion", "Verified", "Verifier"]
