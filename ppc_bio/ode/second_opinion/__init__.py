"""Second opinions on a solve: a tighter one, and one by SciPy that shares no code with ours."""

from ._op import independent, tighter

__all__ = ["independent", "tighter"]
