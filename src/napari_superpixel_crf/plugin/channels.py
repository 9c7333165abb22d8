"""Several layers as the channels of one image, with the units and the grid of their files."""

import os
import re
from collections.abc import Callable, Sequence

import numpy as np
from napari import layers

from ..errors import InputError
from ..image import Image
from ..io._folders import stem
from ..io._formats.raster import real_names
from .conversion import image_loader, layer_path, stated_names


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
        grids, first = [image.geometry for image in images if image.geometry], parts[0]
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
    name, path = re.sub(r" \[\d+\]$", "", layer.name).rpartition(" :: ")[2], layer_path(layer)
    return re.sub(rf"^{re.escape(stem(path))}( |$)", "", name) if path else name
