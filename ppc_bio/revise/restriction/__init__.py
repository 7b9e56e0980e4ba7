"""The prior without its implausible part. See docs/restrict.md."""

from ._restrict import restrict

__all__ = ["restrict"]
