"""A Labels or Shapes layer as numbered regions on an image's grid."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from napari import layers

from ...errors import InputError
from ...image import Array
from ...io.lazy import ChannelsLast
from ...regions.drawing import shape_pixels
from ..axes import layer_shape
from ..view import between

Region: TypeAlias = layers.Labels | layers.Shapes


def region_loader(region: Region, image: layers.Image, axes: str, time: int) -> Callable[[], Array]:
    """Take what is needed from the layers now, and leave the drawing to whichever thread calls.

    Shapes count from 1, and a later one covers an earlier one. A 2D region runs through every slice of a volume.
    """
    shape = tuple(layer_shape(image)[axes.index(axis)] for axis in "ZYX" if axis in axes)
    own = axes.removeprefix("C")[-region.ndim :]
    name = region.name
    if not set("YX") <= set(own):
        raise InputError(f"{name} does not lie in the plane of {image.name}; draw in a new layer.")
    read = _labels(region, image, own, time) if isinstance(region, layers.Labels) else _shapes(region, image, own, time)

    def load() -> Array:
        numbers = read()
        if not (numbers > 0).any():
            raise InputError(f"{name} marks nothing in this image; draw in it, or choose another region.")
        return np.array(np.broadcast_to(numbers, shape), order="C")

    return load


def _labels(region: layers.Labels, image: layers.Image, axes: str, time: int) -> Callable[[], Array]:
    data, grid = region.data[0] if region.multiscale else region.data, layer_shape(image)[-len(axes) :]
    if tuple(data.shape) != grid:
        raise InputError(f"{region.name} has shape {data.shape} and the image {grid}; choose a region of its shape.")
    for corner in (np.zeros(len(grid)), *np.diag(grid)):
        if not np.allclose(between(region, image, corner)[-len(grid) :], corner, atol=0.5):
            raise InputError(f"{region.name} does not lie on {image.name}; give it the image's scale and position.")
    frame = ChannelsLast(data, axes, {"T": slice(time, time + 1)})
    return lambda: np.asarray(frame[:].max(axis=-1))  # whichever channel it was drawn on


def _shapes(region: layers.Shapes, image: layers.Image, axes: str, time: int) -> Callable[[], Array]:
    zoom, grid = abs(region.scale[-1] / image.scale[-1]), layer_shape(image)[-len(axes) :]
    spatial = [axes.index(axis) for axis in "ZYX" if axis in axes]
    drawn = [
        (kind, np.array([between(region, image, point)[-len(grid) :] for point in corners]), width * zoom)
        for kind, corners, width in zip(region.shape_type, region.data, region.edge_width, strict=True)
    ]

    def draw() -> Array:
        numbers = np.zeros([grid[axis] for axis in spatial], np.int32)
        for number, (kind, corners, width) in enumerate(drawn, 1):
            if "T" not in axes or round(corners[0, axes.index("T")]) == time:
                numbers[shape_pixels(numbers.shape, kind, corners[:, spatial], width)] = number
        return numbers

    return draw
