"""Colours for superpixel classes, and the pictures that the dock draws."""

from colorsys import hsv_to_rgb
from importlib import import_module

import numpy as np
from napari import layers
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from ...image import Array
from .._results import label_colours
from .._subject import Subject

_COUNT = "number of classes"
_GOLDEN_TURN = 0.618034
FOR = "#ffe600"
AGAINST = "#00c8d8"
"""Yellow and cyan stand out from grey and from the pink and purple of H&E, and differ for colour-blind eyes too."""
HEAT_COLOURS = {
    "name": "yellow for, cyan against",
    "colors": [AGAINST, f"{AGAINST}b0", f"{AGAINST}00", f"{FOR}00", f"{FOR}b0", FOR],
    "controls": [0, 0.42, 0.497, 0.503, 0.58, 1],  # steep near 0, since evidence for a class is often the weaker
}


def class_colour(index: int) -> str:
    """Neighbouring numbers get distant hues."""
    rgb = hsv_to_rgb(index * _GOLDEN_TURN % 1, (0.85, 0.55)[index % 2], (0.95, 0.8, 0.65)[index % 3])
    return "#" + bytes(round(255 * value) for value in rgb).hex()


def class_colours(count: int) -> list[str]:
    """For a layer whose labels count the classes from 1."""
    return label_colours({index + 1: class_colour(index) for index in range(count)})


def show_classes(subject: Subject, role: str, labels: Array, count: int, opacity: float) -> layers.Layer:
    """A layer is made with its colours, and given others only when they change: napari draws it anew for each."""
    colours = class_colours(count)
    layer = subject.show(role, labels, opacity=opacity, colormap=colours)
    if layer.metadata.setdefault(_COUNT, count) != count:
        layer.colormap = colours
        layer.metadata[_COUNT] = count
    return layer


def narrowed(labels: Array) -> Array:
    """For a worker to call. On the window's thread, napari would import pandas, and compile code for wide labels."""
    import_module("pandas")
    return labels.astype(np.min_scalar_type(labels.max()))


def heat_reach(evidence: Array) -> float:
    """The evidence that gets full colour. Scaled by its few strongest superpixels, the rest of a map would be faint."""
    strengths = np.abs(evidence[evidence != 0])
    return float(np.quantile(strengths, 0.8)) if strengths.size else 1.0


def sample_picture(crop: Array) -> Array:
    """RGBA bytes of a grey crop from 0 to 1, clear where it is NaN."""
    grey = np.nan_to_num(crop).clip(0, 1)
    return np.rint(255 * np.dstack([grey, grey, grey, ~np.isnan(crop)])).astype(np.uint8)


def matrix_picture(matrix: Array) -> Array:
    """RGBA bytes. The square root keeps rare pairs visible beside the diagonal."""
    level = np.sqrt(matrix / (matrix.max() or 1))
    return np.rint(255 * AVAILABLE_COLORMAPS["viridis"].map(level.ravel())).astype(np.uint8).reshape(*matrix.shape, 4)
