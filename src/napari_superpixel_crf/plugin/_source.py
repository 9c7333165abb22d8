"""From napari's image layers to `Image`: their geometry, pixels and channels."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers

from ..errors import InputError
from ..geometry import PixelSize
from ..image import Image
from ..io._folders import stem
from ..io._formats.raster import COLOURS, real_names
from ..io._memory import check_size
from ..io.lazy import ChannelsLast
from ._axes import UNUSED, layer_shape

GEOMETRY = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")
SOURCE = "superpixel-crf image"
CHANNEL_NAMES = "superpixel-crf channels"
SCENE = "superpixel-crf scene"
SUPPLIED = "superpixel-crf suv inputs"
"""The key, in a layer's metadata, of the user's corrections with which its file was read."""
SETTINGS = "superpixel-crf settings"
"""The key, in a layer's metadata, of the settings that made it."""
LEGEND = "superpixel-crf classes"
"""The key, in a tissue map's metadata, of its classes."""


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


def placed_on(layer: layers.Layer, corner: Sequence[float], downsample: Sequence[float]) -> dict[str, Any]:
    """The geometry of a coarser grid along the layer's last axes. It starts at the outer edge of the pixel `corner`."""
    steps = np.array([1] * (len(corner) - len(downsample)) + list(downsample), float)
    own = geometry(layer, len(corner))
    first = [0] * (layer.ndim - len(corner)) + list(corner + (steps - 1) / 2)
    return own | {
        "scale": own["scale"] * steps,
        "translate": layer.affine.inverse(layer.data_to_world(first))[-len(steps) :],
    }


def layer_path(layer: layers.Image) -> Path | None:
    """The file or scene that the layer was opened from."""
    path = layer.metadata.get(SCENE) or layer.source.path
    return Path(path).resolve() if path else None


def finest(layer: layers.Image | layers.Labels) -> Any:
    """The data at full resolution. `np.asarray` of multiscale data would be the coarsest level."""
    return layer.data[0] if layer.multiscale else layer.data


def layer_pixels(layer: layers.Image, axes: str, time: int, level: int = 0) -> ChannelsLast:
    """One time point, by default at full resolution, of which nothing is read yet."""
    fixed = {"T": slice(time, time + 1), "S": slice(len(COLOURS))}
    return ChannelsLast(layer.data[level] if level else finest(layer), axes + "S" * layer.rgb, fixed)


def stated_names(layer: layers.Image) -> Sequence[str]:
    """The names that the layer's channels have in its file."""
    source = layer.metadata.get(SOURCE)
    return (source.channel_names if source else layer.metadata.get(CHANNEL_NAMES)) or (COLOURS if layer.rgb else ())


def image_loader(
    channels: Sequence[layers.Image], axes: str, time: int, names: Sequence[str] | None = None
) -> Callable[[], Image]:
    """Take what is needed from the layers now, and leave the reading of lazy pixels to whichever thread calls.

    Several layers have `names` if each is one channel.
    """
    layer = channels[0]
    for other in channels:
        if layer_shape(other) != layer_shape(layer):
            raise InputError(f"{other.name} and {layer.name} differ in shape; choose channels of one shape.")
    parts = [layer_pixels(other, axes, time) for other in channels]
    shape = parts[0].shape[:-1]
    check_size(layer.name, shape, sum(part.shape[-1] * part.dtype.itemsize for part in parts))
    spacing, unit = layer_spacing(layer, axes)
    source = layer.metadata.get(SOURCE)
    data = layer.data
    # Metadata outlives the pixels when a layer is cropped, projected or given new data.
    is_whole = source and len(channels) == 1 and len(axes) == len(shape) and shape == source.shape
    if is_whole and isinstance(data, np.ndarray) and np.may_share_memory(data, source.data):
        return lambda: Image(
            source.data,
            -1,
            spacing,
            source.channel_units,
            channel_names=source.channel_names,
            spacing_unit=unit,
            **source.scan_details,
        )
    stated = (names or ()) if len(channels) > 1 else stated_names(layer)

    def load() -> Image:
        pixels = parts[0][:] if len(parts) == 1 else np.concatenate([part[:] for part in parts], axis=-1)
        are_named = len(stated) == pixels.shape[-1]
        return Image(pixels, -1, spacing, channel_names=stated if are_named else None, spacing_unit=unit)

    return load


def is_same_image(layer: layers.Image, other: layers.Image) -> bool:
    """Whether both are the same layer, or channels of one opened file."""
    return layer.metadata.get(SOURCE, layer) is other.metadata.get(SOURCE, other)


def set_pixel_size(layer: layers.Layer, size: PixelSize) -> None:
    """Along the layer's last axes."""
    count = len(size.steps)
    scale = (*layer.scale[:-count], *size.steps)
    if layer_spacing(layer, "ZYX"[-count:].rjust(layer.ndim, UNUSED)) != (list(size.steps), size.unit):
        layer.scale = scale
        layer.units = (*layer.units[:-count], *(size.unit or "pixel",) * count)


def layer_spacing(layer: layers.Layer, axes: str) -> tuple[list[float], str | None]:
    """The size of a pixel along Z, Y and X, in the unit of X. An axis that is no length keeps its number."""
    places = [axes.index(axis) for axis in "ZYX" if axis in axes]
    unit = layer.units[places[-1]]
    is_length = unit.is_compatible_with("m")
    steps = [(abs(float(layer.scale[place])), layer.units[place]) for place in places]
    spacing = [(step * own).m_as(unit) if is_length and own.is_compatible_with("m") else step for step, own in steps]
    return spacing, f"{unit:~}" if is_length else None


def whole_name(name: str, n_channels: int = 2) -> str:
    """The name of a PET-CT, from that of one of its layers."""
    return re.sub(r" (CT|PET)$", "", name) if n_channels == 2 else name


def channels_loader(channels: Sequence[layers.Image], axes: str, time: int) -> Callable[[], Image]:
    """Like `image_loader`. A CT comes first, as in a study folder, whichever layer was chosen first."""
    joined = _joined_names(channels)
    plain = image_loader(channels, axes, time, joined)
    if len(channels) == 1:
        return plain
    loaders = [image_loader([layer], axes, time) for layer in channels]
    titles = " and ".join(layer.name for layer in channels)

    def load() -> Image:
        parts = [loader() for loader in loaders]
        if any(part.n_channels > 1 for part in parts):
            return plain()
        order = sorted(range(len(parts)), key=lambda index: parts[index].channel_units != ("HU",))
        images = [parts[index] for index in order]
        grids = [image.geometry for image in images if image.geometry]
        first = parts[0]
        if not all(grid.matches(grids[0]) for grid in grids):
            raise InputError(f"{titles} lie on different grids; open their folder as one study.")
        units = [(image.channel_units or ("",))[0] for image in images]
        return Image(
            np.concatenate([image.data for image in images], axis=-1),
            -1,
            first.spacing,
            units if any(units) else None,
            channel_names=joined and [joined[index] for index in order],
            spacing_unit=first.spacing_unit,
            geometry=next(iter(grids), None),
            pet=next((image.pet for image in images if image.pet), None),
            suv=next((image.suv for image in images if image.suv), None),
        )

    return load


def _joined_names(channels: Sequence[layers.Image]) -> tuple[str, ...] | None:
    """What one file with these channels would call them, or None if the layers do not tell them apart."""
    names = [own[0] for own in map(stated_names, channels) if len(own) == 1]
    if len(set(names)) < len(channels):
        names = list(map(_name_in_title, channels))
    if all(layer.source.path for layer in channels) and not any(names):  # a file for each, as a_dapi and a_gfp
        stems = [stem(path) for path in map(layer_path, channels) if path]
        shared = re.sub(r"[^\W_]*$", "", os.path.commonprefix(stems))  # noqa: RUF071 (these are no paths)
        names = [own.removeprefix(shared) for own in stems]
    return real_names(names, len(channels)) if len(set(names)) == len(channels) else None


def _name_in_title(layer: layers.Image) -> str:
    """Without the file's name that readers put first, and the number that napari gives a second layer of one name."""
    name = re.sub(r" \[\d+\]$", "", layer.name).rpartition(" :: ")[2]
    path = layer_path(layer)
    return re.sub(rf"^{re.escape(stem(path))}( |$)", "", name) if path else name
