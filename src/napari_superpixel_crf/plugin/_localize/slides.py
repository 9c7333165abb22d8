"""Painting on a part of a slide, and applying the model to all of it."""

import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..._progress import Progress
from ...batch import InTheWayError, check_outputs
from ...cluster import open_pool
from ...errors import InputError
from ...image import Image
from ...io._memory import MAX_WHOLE_PLANE, granted, working_bytes
from ...io._pixel_sizes import size_of
from ...io._tables import write_table
from ...io.lazy import LazyImage, open_lazily
from ...io.records import PRODUCT
from ...labels import object_values
from .._axes import UNUSED, layer_shape
from .._jobs import command
from .._layer_data import lazy_layer_data
from .._source import CHANNEL_NAMES, finest, geometry, layer_path, layer_pixels, stated_names
from .._view import pixel_at
from .live import LiveLoop

ENDING = "_objects.ome.tif"
_SLIDE = "superpixel-crf slide"
_MOST = {2: (2048, 2048), 3: (64, 512, 512)}  # pixels of a view along each axis


class SlideTools:
    """Commands for a layer that is too large to work on at once. Bad input becomes the message."""

    def __init__(self, loop: LiveLoop) -> None:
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

    @command
    def apply(self, path: Path) -> None:
        """Write the slide's objects, mask and table beside `path`, which may be replaced, and show the objects."""
        from ...slides import predict_slide, slide_paths  # Zarr is slow to import

        loop = self._loop
        slide, axes, time = self._chosen()
        if self.jobs.is_pending("slide"):
            raise InputError("A slide is being worked on; wait for it, or press Cancel.")
        request = loop.request()
        stem = path.name.removesuffix(".tif").removesuffix(".ome").removesuffix("_objects")
        with_classes = len(object_values(request.options.classes)) > 1
        mask_path, objects_path, *class_paths = slide_paths(path.parent, stem, with_classes=with_classes)
        table_path = path.parent / f"{stem}_objects.csv"
        if not (path == objects_path and path.exists()):  # the dialog has asked about that name only
            try:
                check_outputs([objects_path, mask_path, *class_paths, table_path])
            except InTheWayError as error:
                raise InputError(f"{error.path.name} exists already; choose another name or folder.") from None

        def work(progress: Progress) -> tuple[Any, int]:
            outcome = request.fitted(progress)
            lazy = _lazy_image(slide, axes, time, outcome.image)
            options = outcome.options
            choices: dict[str, Any] = {"classes": options.classes, **options.switches}
            model = outcome.model.with_assay(options.assay)
            with open_pool() as pool:
                table = predict_slide(model, lazy, path.parent, stem, pool, "tiff", progress, **choices)
            write_table(table_path, table)
            return lazy_layer_data([open_lazily(objects_path)], stem)[0][0], len(table["id"])

        def show(answer: tuple[Any, int]) -> None:
            levels, count = answer
            placement = geometry(slide, 2 + ("Z" in axes))
            loop.viewer.add_labels(levels, name=f"{slide.name} slide objects", **placement)
            self.jobs.say(f"Found {count:,} objects on the slide, and saved them in {path.parent}.")

        self.jobs.run("slide", work, show, outlives_dock=True)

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


def _lazy_image(layer: layers.Image, axes: str, time: int, like: Image) -> LazyImage:
    """The layer's file if that gives the same image, because only a file can be resumed. Otherwise its array."""
    pixels = layer_pixels(layer, axes, time)
    path = layer_path(layer)
    has_all_channels = like.n_channels == pixels.shape[-1]
    lazy = LazyImage([pixels], layer.name, channel_names=like.channel_names if has_all_channels else None)
    if not isinstance(layer.data, np.ndarray) and path and layer.source.reader_plugin == PRODUCT:
        stored = open_lazily(path, frame=time)
        lazy = stored if stored.levels[0].shape == pixels.shape else lazy
    return lazy.with_pixel_size(size_of(like)).with_units(like.channel_units if has_all_channels else None)
