"""Nikon ND2 files, through nd2."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...image import Array, Box
from .raster import (
    Place,
    Raster,
    Scene,
    Stored,
    at_place,
    cut_short,
    in_micrometres,
    microscopy_module,
    place_name,
    places,
    shape_of,
)

_IN_A_FRAME = "CYXS"


@contextmanager
def nd2_scenes(path: Path) -> Iterator[list[Scene]]:
    """One for each stage position."""
    with _open(path) as file:
        points = [point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points]
        names = {index: point.name for index, point in enumerate(points)}
        yield [
            Scene(names.get(place.get("P", 0)) or place_name("", place), partial(_raster, path, file, place))
            for place in places(file.sizes, "P")
        ]


def _open(path: Path) -> Any:
    return microscopy_module("nd2").ND2File(path)


def _raster(path: Path, file: Any, place: Place) -> Raster:
    axes, shape = "".join(file.sizes), tuple(file.sizes.values())
    loops = tuple(size for axis, size in file.sizes.items() if axis not in _IN_A_FRAME)
    if file.attributes.sequenceCount < math.prod(loops):  # the reader would give black for the rest
        raise cut_short(path)
    dtype, is_bgr = file.dtype, "S" in axes and not file.is_legacy

    def decode(box: Box) -> Array:
        numbers = np.ravel(np.arange(math.prod(loops)).reshape(loops)[box[: len(loops)]])
        pixels = np.empty((len(numbers), *shape_of(box, shape)[len(loops) :]), dtype)
        with _open(path) as again:
            for target, number in zip(pixels, numbers.tolist(), strict=True):
                frame = again.read_frame(number).reshape(shape[len(loops) :])
                target[:] = (frame[..., ::-1] if is_bgr else frame)[box[len(loops) :]]
        return pixels

    channels = file.metadata.channels or []
    is_calibrated = channels[0].volume.axesCalibrated if channels else (False,) * 3
    steps = {axis: step for axis, step, known in zip("XYZ", file.voxel_size(), is_calibrated, strict=True) if known}
    return Raster(
        [at_place(Stored(path, axes, shape, dtype, decode), place)],
        calibration=in_micrometres(steps),
        channel_names=[channel.channel.name for channel in channels],
    )
