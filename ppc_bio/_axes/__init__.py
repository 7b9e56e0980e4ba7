"""The length and the labels of each axis of a tensor, for knowledge priors and ODEs alike."""

from ._axis import Axes, labels_of, shape_of
from ._propagation import axes_of
