"""Compiling ahead of the first strokes after an install, in other processes."""

import numpy as np
from napari import layers

from .._compiling import helpers
from ..objects._outlines import _follow_borders, trace_outlines


def compile_ahead() -> None:
    helpers.start_instead(_show_objects, _follow_borders)


def _show_objects() -> None:
    """napari compiles for seconds, on the window's thread, for its first Shapes layer and its first wide labels."""
    layers.Labels(objects := np.ones((2, 2), np.int32))
    layers.Shapes(ndim=2)
    trace_outlines(objects)
