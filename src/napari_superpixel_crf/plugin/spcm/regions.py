"""A Labels or Shapes layer as numbered regions on an image's grid."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from napari import layers

from ...errors import InputError
from ...image import Array
from ...regions.drawing import shape_pixels
from ..conversion import layer_shape

Region: TypeAlias = layers.Labels | layers.Shapes


def region_loader(region: Region, image: layers.Image, axes: str, time: int) -> Callable[[], Array]:
    """Take what is needed from the layers now, and leave the drawing to whichever thread calls.

    Shapes count from 1, and a later one covers an earlier one. A 2D region runs through every slice of a volume.
    """
    shape = layer_shape(image)[-(2 + ("Z" in axes)) :]
    span = min(region.ndim, len(axes.removeprefix("C")))
    frame = (time,) if span > len(shape) else ()
    grid = layer_shape(image)[-span:]
    read = _labels(region, image, grid) if isinstance(region, layers.Labels) else _shapes(region, image, grid)
    name = region.name

    def load() -> Array:
        numbers = read(frame)
        if not (numbers > 0).any():
            raise InputError(f"{name} marks nothing in this image; draw in it, or choose another region.")
        return np.array(np.broadcast_to(numbers, shape), order="C")

    return load


def _on_image(point: Array, region: Region, image: layers.Image) -> Array:
    world = region.data_to_world(point)[-image.ndim :]
    return np.asarray(image.world_to_data([0] * (image.ndim - len(world)) + list(world)))


def _labels(region: layers.Labels, image: layers.Image, grid: tuple[int, ...]) -> Callable[[tuple[int, ...]], Array]:
    data = region.data[0] if region.multiscale else region.data
    if tuple(data.shape) != grid:
        raise InputError(f"{region.name} has shape {data.shape} and the image {grid}; choose a region of its shape.")
    for corner in (np.zeros(len(grid)), *np.diag(grid)):
        if not np.allclose(_on_image(corner, region, image)[-len(grid) :], corner, atol=0.5):
            raise InputError(f"{region.name} does not lie on {image.name}; give it the image's scale and position.")
    return lambda frame: np.asarray(data[frame])


def _shapes(region: layers.Shapes, image: layers.Image, grid: tuple[int, ...]) -> Callable[[tuple[int, ...]], Array]:
    zoom = abs(region.scale[-1] / image.scale[-1])
    drawn = [
        (kind, np.array([_on_image(point, region, image)[-len(grid) :] for point in corners]), width * zoom)
        for kind, corners, width in zip(region.shape_type, region.data, region.edge_width, strict=True)
    ]

    def draw(frame: tuple[int, ...]) -> Array:
        numbers = np.zeros(grid[len(frame) :], np.int32)
        for number, (kind, corners, width) in enumerate(drawn, 1):
            if (np.rint(corners[0, : len(frame)]) == frame).all():
                numbers[shape_pixels(numbers.shape, kind, corners[:, len(frame) :], width)] = number
        return numbers

    return draw
