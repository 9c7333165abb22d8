"""Colours for superpixel classes, and the pictures that the dock draws."""

from colorsys import hsv_to_rgb
from importlib import import_module

import numpy as np
from napari import layers
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from ...image import Array, Image
from ...regions._window import robust_range
from .._results import label_colours
from .._subject import Subject

_COLOURS = "class colours"
_GOLDEN_TURN = 0.618034
FOR = "#ffe600"
AGAINST = "#00c8d8"
"""Yellow and cyan stand out from grey and from the pink and purple of H&E, and differ for colour-blind eyes too."""
HEAT_COLOURS = {
    "name": "yellow for, cyan against",
    "colors": [AGAINST, f"{AGAINST}b0", f"{AGAINST}00", f"{FOR}00", f"{FOR}b0", FOR],
    "controls": [0, 0.42, 0.497, 0.503, 0.58, 1],  # steep near 0, since evidence for a class is often the weaker
}
OUTLINE = "#00e040"
SIMILARITY_COLOURS = {"name": "clear to yellow", "colors": [f"{FOR}00", f"{FOR}50", FOR], "controls": [0, 0.5, 1]}


def class_colour(index: int) -> str:
    """Neighbouring numbers get distant hues."""
    rgb = hsv_to_rgb(index * _GOLDEN_TURN % 1, (0.85, 0.55)[index % 2], (0.95, 0.8, 0.65)[index % 3])
    return "#" + bytes(round(255 * value) for value in rgb).hex()


def show_classes(subject: Subject, role: str, labels: Array, colours: dict[int, str], opacity: float) -> layers.Layer:
    """A layer is made with its colours, and given others only when they change: napari draws it anew for each."""
    layer = subject.show(role, labels, opacity=opacity, colormap=label_colours(colours))
    if layer.metadata.setdefault(_COLOURS, colours) != colours:
        layer.colormap = label_colours(colours)
        layer.metadata[_COLOURS] = colours
    return layer


def narrowed(labels: Array) -> Array:
    """For a worker to call. On the window's thread, napari would import pandas, and compile code for wide labels."""
    import_module("pandas")
    return labels.astype(np.min_scalar_type(labels.max()))


def heat_reach(evidence: Array) -> float:
    """The evidence that gets full colour. Scaled by its few strongest superpixels, the rest of a map would be faint."""
    strengths = np.abs(evidence[evidence != 0])
    return float(np.quantile(strengths, 0.8)) if strengths.size else 1.0


def similarity_limits(similarity: Array) -> tuple[float, float]:
    """Clear up to the median of the tissue, and full at its best: the values themselves crowd near the top."""
    tissue = similarity[similarity > 0]
    low, high = np.quantile(tissue, [0.5, 0.99]).tolist() if tissue.size else (0, 1)
    return min(low, high - 0.01), high


def thumbnails(pictures: list[Image], like: Image) -> list[Array]:
    """RGBA bytes. 8-bit colour stays as it is; anything else shows its first three channels in the range of `like`."""
    low, high = robust_range(like)

    def thumbnail(picture: Image) -> Array:
        pixels = picture.with_channel_order(like.channel_names).data[..., :3]
        if pixels.dtype != np.uint8 or picture.n_channels != 3:
            own = (
                (low[:3], high[:3]) if picture.data.dtype == like.data.dtype else np.array(robust_range(picture))[:, :3]
            )
            pixels = np.rint(255 * np.nan_to_num((pixels - own[0]) / (own[1] - own[0])).clip(0, 1)).astype(np.uint8)
        return np.dstack([pixels[..., np.arange(3) % pixels.shape[-1]], np.full(picture.shape, 255, np.uint8)])

    return list(map(thumbnail, pictures))


def sample_picture(crop: Array) -> Array:
    """RGBA bytes of a grey crop from 0 to 1, clear where it is NaN."""
    grey = np.nan_to_num(crop).clip(0, 1)
    return np.rint(255 * np.dstack([grey, grey, grey, ~np.isnan(crop)])).astype(np.uint8)


def matrix_picture(matrix: Array) -> Array:
    """RGBA bytes. The square root keeps rare pairs visible beside the diagonal."""
    level = np.sqrt(matrix / (matrix.max() or 1))
    return np.rint(255 * AVAILABLE_COLORMAPS["viridis"].map(level.ravel())).astype(np.uint8).reshape(*matrix.shape, 4)
