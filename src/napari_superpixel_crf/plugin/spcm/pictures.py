"""Colours for superpixel classes, and the pictures that the dock draws."""

from colorsys import hsv_to_rgb

import numpy as np
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from ...image import Array
from ..palette import label_colours

_GOLDEN_TURN = 0.618034


def class_colour(index: int) -> str:
    """Neighbouring numbers get distant hues."""
    rgb = hsv_to_rgb(index * _GOLDEN_TURN % 1, (0.85, 0.55)[index % 2], (0.95, 0.8, 0.65)[index % 3])
    return "#" + bytes(round(255 * value) for value in rgb).hex()


def class_colours(count: int) -> list[str]:
    """For a layer whose labels count the classes from 1."""
    return label_colours({index + 1: class_colour(index) for index in range(count)})


def sample_picture(crop: Array) -> Array:
    """RGBA bytes of a grey crop from 0 to 1, clear where it is NaN."""
    grey = np.nan_to_num(crop).clip(0, 1)
    return np.rint(255 * np.dstack([grey, grey, grey, ~np.isnan(crop)])).astype(np.uint8)


def matrix_picture(matrix: Array) -> Array:
    """RGBA bytes. The square root keeps rare pairs visible beside the diagonal."""
    level = np.sqrt(matrix / (matrix.max() or 1))
    return np.rint(255 * AVAILABLE_COLORMAPS["viridis"].map(level.ravel())).astype(np.uint8).reshape(*matrix.shape, 4)
