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
    Format,
    Raster,
    Scene,
    SceneIndex,
    StoredArray,
    in_micrometres,
    optional_module,
    scene_at,
    scene_indices,
    scene_name,
    shape_of,
    truncation_error,
)

_IN_A_FRAME = "CYXS"


@contextmanager
def nd2_scenes(path: Path) -> Iterator[list[Scene]]:
    """One for each stage position."""
    with _open(path) as file:
        points = [point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points]
        names = {index: point.name for index, point in enumerate(points)}
        yield [
            Scene(names.get(position.get("P", 0)) or scene_name("", position), partial(_raster, path, file, position))
            for position in scene_indices(file.sizes, "P")
        ]


def _open(path: Path) -> Any:
    return optional_module("nd2", "microscopy", "ND2").ND2File(path)


def _raster(path: Path, file: Any, position: SceneIndex) -> Raster:
    axes = "".join(file.sizes)
    shape = tuple(file.sizes.values())
    loops = tuple(size for axis, size in file.sizes.items() if axis not in _IN_A_FRAME)
    if file.attributes.sequenceCount < math.prod(loops):  # the reader would give black for the rest
        raise truncation_error(path)
    dtype = file.dtype
    is_bgr = "S" in axes and not file.is_legacy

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
        [scene_at(StoredArray(path, axes, shape, dtype, decode), position)],
        calibration=in_micrometres(steps),
        channel_names=[channel.channel.name for channel in channels],
    )


FORMATS = [Format("ND2", (".nd2",), nd2_scenes)]
