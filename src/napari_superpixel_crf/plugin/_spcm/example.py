"""The one piece of a Shapes or Labels layer that is to be looked for, without drawing anything of a slide's size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from napari import layers

from ...errors import InputError
from ...image import Array, Box
from ...io.lazy import ChannelsLast
from ...regions.drawing import shape_pixels
from .._axes import layer_shape
from .._subject import Region
from .._view import between

_MASK_SIDE = 1024
_STRIP_PIXELS = 2**24

Example = tuple[Box, Array]
"""A box of the image, and a mask to stretch over it."""


def example_loader(region: Region, image: layers.Image, axes: str, time: int) -> Callable[[], Example]:
    """Take what is needed from the layers now, and leave the drawing and reading to whichever thread calls."""
    own = axes.removeprefix("C")[-region.ndim :]
    if own[-2:] != "YX":
        raise InputError(f"{region.name} does not lie in the plane of {image.name}; draw in a new layer.")
    return _labels(region, image, own, time) if isinstance(region, layers.Labels) else _shape(region, image)


def _shape(region: layers.Shapes, image: layers.Image) -> Callable[[], Example]:
    """The selected shape, or else the newest."""
    if not region.nshapes:
        raise _marks_nothing(region.name)
    index = max(region.selected_data, default=region.nshapes - 1)
    name, kind, shape = region.name, region.shape_type[index], layer_shape(image)[-2:]
    corners = np.array([between(region, image, point)[-2:] for point in region.data[index]]) + 0.5
    width = region.edge_width[index] * abs(region.scale[-1] / image.scale[-1]) * (kind in ("line", "path"))

    def draw() -> Example:
        low, high = _bounds(np.vstack([corners - width / 2, corners + width / 2]), shape, name)
        step = max((high - low).max() / _MASK_SIDE, 1)
        mask = np.zeros(np.ceil((high - low) / step).astype(int), bool)
        mask[shape_pixels(mask.shape, kind, (corners - low) / step - 0.5, width / step)] = True
        return tuple(map(slice, low.tolist(), high.tolist())), mask

    return draw


def _labels(region: layers.Labels, image: layers.Image, axes: str, time: int) -> Callable[[], Example]:
    """The largest piece of the selected label or, if that is not painted, of any. The layer may be on another grid."""
    levels = list(region.data) if region.multiscale else [region.data]
    level = next((own for own in levels if math.prod(own.shape[-2:]) <= _STRIP_PIXELS), levels[-1])
    plane = ChannelsLast(level, axes.rjust(region.ndim, "1"), {"T": slice(time, time + 1)})
    height, width = layer_shape(region)[-2:]
    ends = [(*[0] * (region.ndim - 2), y - 0.5, x - 0.5) for y, x in ((0, 0), (height, 0), (0, width))]
    origin, bottom, right = (between(region, image, end)[-2:] + 0.5 for end in ends)
    down, across = bottom - origin, right - origin
    if max(abs(down[1]), abs(across[0])) > 0.5 or min(down[0], across[1]) <= 0:
        raise InputError(f"{region.name} is turned against {image.name}; give it the image's rotation.")
    zoom = np.array([down[0], across[1]]) / plane.shape[:2]
    name, selected, shape = region.name, region.selected_label, layer_shape(image)[-2:]

    def read() -> Example:
        from skimage.measure import label, regionprops

        step = -(-max(plane.shape[:2]) // _MASK_SIDE)
        value, overview = selected, _pooled(plane, step, selected)
        if not overview.any():
            value, overview = 0, _pooled(plane, step, 0)
        if not overview.any():
            raise _marks_nothing(name)
        rough = max(regionprops(label(overview)), key=lambda piece: piece.area).slice
        stride = -(-step * max(span.stop - span.start for span in rough) // _MASK_SIDE)
        near = _pooled(plane, stride, value, tuple(slice(step * span.start, step * span.stop) for span in rough))
        piece = max(regionprops(label(near)), key=lambda piece: piece.area)
        corners = origin + zoom * (
            step * np.array([span.start for span in rough]) + stride * np.reshape(piece.bbox, (2, 2))
        )
        low, high = _bounds(corners, shape, name)
        kept = np.rint((np.array([low, high]) - corners[0]) / (zoom * stride)).astype(int).clip(0)
        return tuple(map(slice, low.tolist(), high.tolist())), piece.image[tuple(map(slice, *kept))]

    return read


def _pooled(plane: Any, step: int, value: int, box: Box = (slice(None), slice(None))) -> Array:
    """The greatest label in each square of `step` pixels, counting only `value` unless it is 0. It reads strips."""
    rows = range(plane.shape[0])[box[0]]
    height = step * max(_STRIP_PIXELS // (step * plane.shape[1]), 1)
    strips = []
    for top in rows[::height]:
        strip = plane[top : min(top + height, rows.stop), box[1]].max(axis=-1)
        strip = strip == value if value else strip
        lines = np.array([strip[at : at + step].max(axis=0) for at in range(0, len(strip), step)])
        strips.append(np.maximum.reduceat(lines, np.arange(0, lines.shape[1], step), axis=1))
    return np.vstack(strips)


def _bounds(corners: Array, shape: tuple[int, ...], name: str) -> tuple[Array, Array]:
    """The first pixel of the image within these corners, and the one past the last."""
    low, high = np.rint([corners.min(axis=0), corners.max(axis=0)]).clip(0, shape).astype(int)
    if (high <= low).any():
        raise _marks_nothing(name)
    return low, high


def _marks_nothing(name: str) -> InputError:
    return InputError(f"{name} marks nothing in this image; draw in it, or choose another region.")
