"""From napari's image layers to `Image`: their axes, geometry and pixels."""

from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any

import numpy as np
from napari import layers

from ..errors import InputError
from ..image import Array, Image
from ..io.limits import check_size

GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
_FEW_CHANNELS = 16
SOURCE = "superpixel-crf image"
CHANNEL_NAMES = "superpixel-crf channels"


def geometry(layer: layers.Layer, ndim: int | None = None) -> dict[str, Any]:
    """Everything that places a layer in the world, along its last `ndim` axes."""
    start = layer.ndim - (ndim or layer.ndim)
    kept = {name: getattr(layer, name)[start:] for name in ("scale", "translate", "units", "axis_labels")}
    shear = layer.shear
    if start and shear.ndim == 1:  # the upper triangle, row by row
        shear = shear[np.triu_indices(layer.ndim, 1)[0] >= start]
    elif start:
        shear = shear[start:, start:]
    matrices = {"rotate": layer.rotate, "affine": layer.affine.affine_matrix}
    return kept | {"shear": shear} | {name: matrix[start:, start:] for name, matrix in matrices.items()}


def layer_shape(layer: layers.Image) -> tuple[int, ...]:
    """The shape at full resolution, without colour."""
    return tuple(layer.data.shape[: layer.ndim])


def readings(layer: layers.Image) -> list[str]:
    """What the layer's axes could be, as letters. The first is the default: as they are labelled, or else a volume."""
    leading = layer.ndim - 2
    found = ["".join(axes) + "YX" for axes in permutations("ZTC", leading)] if leading <= len("ZTC") else []
    if leading == 1 and layer_shape(layer)[-1] <= _FEW_CHANNELS:
        found.append("YXC")
    labelled = "".join(str(label)[:1].upper() for label in layer.axis_labels)
    return sorted(found, key=lambda axes: (axes != in_order(axes), axes != labelled, "C" in axes))


def in_order(axes: str) -> str:
    """With channels first, strokes and results span the last axes, and napari repeats them along the others."""
    return "".join(sorted(axes, key="CTZYX".index))


def reorder(layer: layers.Image, axes: str) -> None:
    """Put a layer with these axes `in_order`. Its pixels are not copied."""
    order = [axes.index(axis) for axis in in_order(axes)]
    if order != sorted(order):
        moved = {name: [getattr(layer, name)[i] for i in order] for name in ("scale", "translate", "units")}
        order += [layer.ndim] * layer.rgb
        layer.data = (
            [np.transpose(level, order) for level in layer.data]
            if layer.multiscale
            else np.transpose(layer.data, order)
        )
        for name, value in moved.items():
            setattr(layer, name, value)
    layer.axis_labels = tuple(in_order(axes))


def image_loader(channels: Sequence[layers.Image], axes: str, time: int) -> Callable[[], Image]:
    """Take what is needed from the layers now, and leave the reading of lazy pixels to whichever thread calls."""
    layer, ndim = channels[0], 2 + ("Z" in axes)
    shape = layer_shape(layer)[-ndim:]
    for other in channels:
        if layer_shape(other) != layer_shape(layer):
            raise InputError(f"{other.name} and {layer.name} differ in shape; choose channels of one shape.")
    parts = [(other.data[0] if other.multiscale else other.data, other.rgb) for other in channels]
    depth = layer_shape(layer)[axes.index("C")] if "C" in axes else 1
    check_size(layer.name, shape, depth * sum(np.dtype(own.dtype).itemsize * (3 if rgb else 1) for own, rgb in parts))
    spacing, unit = layer_spacing(layer, ndim)
    source, data = layer.metadata.get(SOURCE), parts[0][0]
    # Metadata outlives the pixels when a layer is cropped, projected or given new data.
    is_whole = source and len(channels) == 1 and len(axes) == ndim and shape == source.shape
    if is_whole and isinstance(data, np.ndarray) and np.may_share_memory(data, source.data):
        return lambda: Image(
            source.data,
            -1,
            spacing,
            source.channel_units,
            channel_names=source.channel_names,
            spacing_unit=unit,
            geometry=source.geometry,
        )
    frame = tuple(time if axis == "T" else slice(None) for axis in axes)
    names = [other.name for other in channels] if len(channels) > 1 else layer.metadata.get(CHANNEL_NAMES) or ()

    def load() -> Image:
        planes = [_channels_last(np.asarray(pixels[frame]), rgb, "C" in axes) for pixels, rgb in parts]
        pixels = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=-1)
        are_named = 1 < len(names) == pixels.shape[-1]
        return Image(pixels, -1, spacing, channel_names=names if are_named else None, spacing_unit=unit)

    return load


def is_same_image(layer: layers.Image, other: layers.Image) -> bool:
    """Whether both are the same layer, or channels of one opened file."""
    return layer.metadata.get(SOURCE, layer) is other.metadata.get(SOURCE, other)


def _channels_last(pixels: Array, rgb: bool, has_channel_axis: bool) -> Array:
    pixels = pixels[..., :3] if rgb else pixels[..., np.newaxis]
    return np.concatenate(list(pixels), axis=-1) if has_channel_axis else pixels


def layer_spacing(layer: layers.Layer, ndim: int) -> tuple[list[float], str | None]:
    """The pixel size in the last axis's unit. An axis that is no length, such as time, keeps its number."""
    unit = layer.units[-1]
    is_length = [own.is_compatible_with("m") for own in layer.units]
    spacing = [
        float((abs(step) * own).m_as(unit) if length and is_length[-1] else abs(step))
        for step, own, length in zip(layer.scale, layer.units, is_length, strict=True)
    ]
    return spacing[-ndim:], f"{unit:~}" if is_length[-1] else None
