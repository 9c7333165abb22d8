"""Painting on a part of a slide."""

import math
from itertools import product
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ...errors import InputError
from ...image import Image
from ...io._memory import MAX_WHOLE_PLANE, granted, working_bytes
from ...io._pixel_sizes import size_of
from ...io.lazy import LazyImage, open_lazily
from ...io.records import PRODUCT
from .._axes import UNUSED, layer_shape
from .._jobs import command
from .._source import CHANNEL_NAMES, finest, geometry, layer_path, layer_pixels, stated_names
from .._view import pixel_at
from .live import AnyLoop

_SLIDE = "superpixel-crf slide"
_MOST = {2: (2048, 2048), 3: (64, 512, 512)}  # pixels of a view along each axis


class SlideViews:
    """Commands for a layer that is too large to work on at once. Bad input becomes the message."""

    def __init__(self, loop: AnyLoop) -> None:
        self._loop = loop
        self.jobs = loop.jobs

    @property
    def slide(self) -> layers.Image | None:
        """The chosen image if it is large or multiscale, or the layer that it is a view of."""
        entry = self._loop.entry
        image = entry.image if entry else None
        if image is None:
            return None
        if _SLIDE in image.metadata:
            source = image.metadata[_SLIDE][0]
            return next((layer for layer in self._loop.workspace.images if layer.unique_id == source), None)
        is_large = image.multiscale or math.prod(layer_shape(image)) > MAX_WHOLE_PLANE
        return image if is_large or _outgrows_memory(image, entry.axes if entry else "") else None

    @command
    def work_on_view(self) -> None:
        """Copy what is on show, or the middle of it, to a layer at full resolution, and choose that layer."""
        loop = self._loop
        viewer = self._loop.viewer
        slide, axes, _ = self._chosen()
        box = _box_on_show(slide, axes, viewer)
        corner = [span.start for span in box]
        placement = geometry(slide) | {"translate": slide.affine.inverse(slide.data_to_world(corner))}
        looks = {name: getattr(slide, name) for name in ("rgb", "contrast_limits", "gamma", "colormap")}
        pixels = finest(slide)
        name = f"{slide.name} at {corner[-1]}, {corner[-2]}"
        time = corner[axes.index("T")] if "T" in axes else 0
        metadata = {_SLIDE: (slide.unique_id, axes, time), CHANNEL_NAMES: stated_names(slide)}

        def show(data: Any) -> None:
            view = layers.Image(data, name=name, metadata=metadata, multiscale=False, **placement, **looks)
            viewer.add_layer(view)
            loop.project.entry_of(view).axes = _as_cut(axes, data.shape)
            loop.select(view)
            slide.visible = True

        self.jobs.run("open", lambda _: np.array(pixels[box]), show, "Reading the view")

    def _chosen(self) -> tuple[layers.Image, str, int]:
        """The slide, its axes and the time point."""
        slide = self.slide
        entry = self._loop.entry
        if slide is None or entry is None or entry.image is None or not entry.axes:
            raise InputError("The image is not a slide; choose a large or multiscale image, or a view of one.")
        _, axes, time = entry.image.metadata.get(_SLIDE, (None, entry.axes, entry.time))
        return slide, axes, time


def _outgrows_memory(layer: layers.Image, axes: str) -> bool:
    if not axes:
        return False
    *shape, n_channels = layer_pixels(layer, axes, 0).shape
    needed = working_bytes(math.prod(shape), n_channels)
    return granted(needed) < needed


def _as_cut(axes: str, shape: tuple[int, ...]) -> str:
    return "".join(UNUSED if length == 1 else axis for axis, length in zip(axes, shape, strict=False))


def _box_on_show(layer: layers.Image, axes: str, viewer: ViewerModel) -> tuple[slice, ...]:
    """All channels of the time point on show, within the canvas and around the slice on show."""
    # Not the layer's corner_pixels, which stay as they were when the user zooms in.
    camera = viewer.scene.camera
    across = list(viewer.dims.displayed[-2:])
    points = np.tile(np.array(viewer.dims.point, float), (4, 1))
    reach = np.array(viewer.canvas.size) / (2 * camera.zoom)
    points[:, across] = camera.center[-2:] + reach * list(product((-1, 1), repeat=2))
    corners = np.array([pixel_at(viewer, layer, point) for point in points]) + 0.5
    most = dict(zip("XYZ", _MOST[2 + ("Z" in axes)][::-1], strict=False)) | {"T": 1}
    box = []
    for axis, length, ends in zip(axes, layer_shape(layer), corners.T, strict=True):
        start, stop = np.clip([ends.min(), ends.max()], 0, length)
        is_across = axis in "YX" and stop - start > 1
        width = min(most.get(axis, length), round(stop - start) if is_across else length, length)
        first = math.floor((start + stop - width) / 2 + 0.5)
        first = min(max(first, 0), length - width)
        box.append(slice(first, first + width))
    return tuple(box)


def lazy_image(layer: layers.Image, axes: str, time: int, like: Image) -> LazyImage:
    """The layer's file if that gives the same image, because only a file can be resumed. Otherwise its array."""
    pixels = layer_pixels(layer, axes, time)
    path = layer_path(layer)
    has_all_channels = like.n_channels == pixels.shape[-1]
    lazy = LazyImage([pixels], layer.name, channel_names=like.channel_names if has_all_channels else None)
    if not isinstance(layer.data, np.ndarray) and path and layer.source.reader_plugin == PRODUCT:
        stored = open_lazily(path, frame=time)
        lazy = stored if stored.levels[0].shape == pixels.shape else lazy
    return lazy.with_pixel_size(size_of(like)).with_units(like.channel_units if has_all_channels else None)
