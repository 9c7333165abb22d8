"""Compiling ahead of the first strokes after an install, in other processes."""

import numpy as np
from napari import layers

from .._compiling import helpers


def compile_ahead() -> None:
    helpers.start_instead(_make_layers)


def _make_layers() -> None:
    """napari compiles for seconds, on the window's thread, for its first Shapes layer and its first wide labels."""
    layers.Labels(np.zeros((2, 2), np.int32))
    layers.Shapes(ndim=2)
