"""Several layers as the channels of one image, with the units and the grid of their files."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from napari import layers

from ..errors import InputError
from ..image import Image
from .conversion import image_loader


def whole_name(name: str, n_channels: int = 2) -> str:
    """The name of a PET-CT, from that of one of its layers."""
    return re.sub(r" (CT|PET)$", "", name) if n_channels == 2 else name


def channels_loader(channels: Sequence[layers.Image], axes: str, time: int) -> Callable[[], Image]:
    """Like `image_loader`. A CT comes first, as in a study folder, whichever layer was chosen first."""
    plain = image_loader(channels, axes, time)
    if len(channels) == 1:
        return plain
    loaders = [(layer.name, image_loader([layer], axes, time)) for layer in channels]

    def load() -> Image:
        parts = [(name, loader()) for name, loader in loaders]
        if any(part.n_channels > 1 for _, part in parts):
            return plain()
        names, images = zip(*sorted(parts, key=lambda part: part[1].channel_units != ("HU",)), strict=True)
        grids, first = [image.geometry for image in images if image.geometry], parts[0][1]
        if not all(grid.matches(grids[0]) for grid in grids):
            raise InputError(f"{' and '.join(names)} lie on different grids; open their folder as one study.")
        units = [(image.channel_units or ("",))[0] for image in images]
        return Image(
            np.concatenate([image.data for image in images], axis=-1),
            -1,
            first.spacing,
            units if any(units) else None,
            channel_names=names,
            spacing_unit=first.spacing_unit,
            geometry=next(iter(grids), None),
        )

    return load
