"""Zeiss CZI files, through pylibCZIrw."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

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
    scene_indices,
    scene_name,
    shape_of,
    truncation_error,
)

_SEPARATE = "RIHVB"  # rotation, illumination, phase, view and block
_TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}


@contextmanager
def czi_scenes(path: Path) -> Iterator[list[Scene]]:
    """The tiles of a mosaic are put together, each at its place."""
    with _open(path) as czi:
        metadata = ElementTree.fromstring(czi.raw_metadata)
        names = {int(own.get("Index", -1)): own.get("Name", "") for own in metadata.iterfind(".//S/Scenes/Scene")}
        areas = czi.scenes_bounding_rectangle_no_pyramid or {None: czi.total_bounding_rectangle_no_pyramid}
        sizes = {axis: stop - start for axis, (start, stop) in czi.total_bounding_box_no_pyramid.items()}
        yield [
            Scene(
                scene_name(names.get(scene, ""), position), partial(_raster, path, czi, metadata, scene, area, position)
            )
            for scene, area in areas.items()
            for position in scene_indices(sizes, _SEPARATE)
        ]


def _open(path: Path) -> Any:
    return optional_module("pylibCZIrw.czi", "microscopy", "CZI").open_czi(str(path))


def _raster(
    path: Path, czi: Any, metadata: ElementTree.Element, scene: int | None, area: Any, position: SceneIndex
) -> Raster:
    planes = _stored_planes(czi, scene, position)
    indices = [sorted({plane[axis] for plane in planes}) for axis in range(3)]
    # Scenes may differ in depth, but each has all its planes at every time point of the file.
    n_frames, n_channels = (czi.total_bounding_box[axis][1] for axis in "TC")
    if len(planes) < n_frames * len(indices[1]) * n_channels or not planes:
        raise truncation_error(path)
    kinds = [czi.get_channel_pixel_type(channel) for channel in indices[2]]
    shape = (*map(len, indices), area.h, area.w, 3 if any(kind.startswith("Bgr") for kind in kinds) else 1)
    dtype = np.result_type(*(_TYPES[kind] for kind in kinds))

    def decode(box: Box) -> Array:
        rows, columns = range(area.h)[box[3]], range(area.w)[box[4]]
        pixels = np.empty(shape_of(box, shape), dtype)
        if not pixels.size:
            return pixels
        roi = area.x + columns[0], area.y + rows[0], columns[-1] - columns[0] + 1, rows[-1] - rows[0] + 1
        wanted = product(*(own[span] for own, span in zip(indices, box, strict=False)))
        with _open(path) as file:
            for target, plane in zip(pixels.reshape(-1, *pixels.shape[3:]), wanted, strict=True):
                found = file.read(roi, {**position, **dict(zip("TZC", plane, strict=True))}, scene)
                target[:] = found[:: rows.step, :: columns.step, ::-1][..., box[5]]  # colour comes as BGR
        return pixels

    steps = {own.get("Id", ""): float(own.findtext("Value") or 0) for own in metadata.iterfind(".//Scaling//Distance")}
    channels = metadata.iterfind("Metadata/Information/Image/Dimensions/Channels/Channel")
    return Raster(
        [StoredArray(path, "TZCYXS", shape, dtype, decode)],
        calibration=in_micrometres(steps, "m"),
        channel_names=[channel.get("Name", "") for channel in channels],
    )


def _stored_planes(czi: Any, scene: int | None, position: SceneIndex) -> set[tuple[int, ...]]:
    """The (T, Z, C) of every plane that the scene has. The reader would give black for any other."""
    planes = set()

    def note(_: int, block: Any) -> bool:
        at = block.coordinate.to_dict()
        if at.get("S", scene) == scene and all(at.get(axis) == index for axis, index in position.items()):
            planes.add(tuple(at.get(axis, 0) for axis in "TZC"))
        return True

    czi.enumerate_subblocks(note)
    return planes


FORMATS = [Format("CZI", (".czi",), czi_scenes)]
