"""Between napari's image layers and `Image`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from napari import layers

from ..errors import InputError
from ..image import Image

GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
MAX_PIXELS = 2**28
_LENGTHS = ("Å", "pm", "nm", "µm", "mm", "cm", "m", "km", "inch")
_SOURCE = "superpixel-crf image"

LayerData = tuple[Any, dict[str, Any], str]


def geometry(layer: layers.Layer) -> dict[str, Any]:
    """Everything that places a layer in the world."""
    return {name: getattr(layer, name) for name in GEOMETRY} | {"affine": layer.affine.affine_matrix}


def spatial_shape(layer: layers.Image) -> tuple[int, ...]:
    """The shape at full resolution, without colour."""
    return tuple(layer.data.shape[: layer.ndim])


def image_loader(layer: layers.Image) -> Callable[[], Image]:
    """Take what is needed from the layer now, and leave the reading of lazy pixels to whichever thread calls."""
    shape = spatial_shape(layer)
    if len(shape) > 3:
        raise InputError(f"{layer.name} has {len(shape)} axes; split it into layers with 2 or 3 (Split Stack).")
    if math.prod(shape) > MAX_PIXELS:
        raise InputError(f"{layer.name} has {math.prod(shape):,} pixels; crop it to at most {MAX_PIXELS:,}.")
    data, rgb = layer.data[0] if layer.multiscale else layer.data, layer.rgb
    spacing, unit = _spacing(layer)
    source = layer.metadata.get(_SOURCE)
    # Metadata outlives the pixels when a layer is cropped, projected or given new data.
    if source and isinstance(data, np.ndarray) and shape == source.shape and np.may_share_memory(data, source.data):
        return lambda: Image(
            source.data, -1, spacing, source.channel_units, channel_names=source.channel_names, spacing_unit=unit
        )
    return lambda: Image(np.asarray(data)[..., :3] if rgb else data, -1 if rgb else None, spacing, spacing_unit=unit)


def as_layer_data(image: Image, name: str) -> list[LayerData]:
    """One layer for a grey or 8-bit RGB image, or else one for each channel. Each stands for the whole image."""
    unit = image.spacing_unit if image.spacing_unit in _LENGTHS else None  # napari refuses a unit that it does not know
    common = {"scale": image.spacing, "units": unit, "metadata": {_SOURCE: image}}
    if image.n_channels == 1:
        return [(image.data[..., 0], common | {"name": name, "rgb": False}, "image")]
    if image.n_channels == 3 and image.data.dtype == np.uint8:
        return [(image.data, common | {"name": name, "rgb": True}, "image")]
    channels = image.channel_names or range(1, image.n_channels + 1)
    return [(image.data, common | {"name": [f"{name} {channel}" for channel in channels], "channel_axis": -1}, "image")]


def _spacing(layer: layers.Image) -> tuple[list[float], str | None]:
    """The pixel size in the last axis's unit. An axis that is no length, such as time, keeps its number."""
    unit = layer.units[-1]
    is_length = [own.is_compatible_with("m") for own in layer.units]
    spacing = [
        float((abs(step) * own).m_as(unit) if length and is_length[-1] else abs(step))
        for step, own, length in zip(layer.scale, layer.units, is_length, strict=True)
    ]
    return spacing, f"{unit:~}" if is_length[-1] else None
