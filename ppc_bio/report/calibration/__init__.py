"""What `calibrate` returns, with its text, notebook form and plot."""

from ._calibration import Calibration
from ._record import CalibrationRecord, Change, Obstacle, ObstacleKind, Statement

__all__ = ["Calibration", "CalibrationRecord", "Change", "Obstacle", "ObstacleKind", "Statement"]
