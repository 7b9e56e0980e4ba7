"""The least change to a prior under which its checks pass. See docs/calibrate.md."""

from ._calibrate import calibrate

__all__ = ["calibrate"]
