"""Painting on a part of a slide."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..._progress import Progress
from ...errors import InputError
from ...geometry import PixelSize, millimetres
from ...image import Array, Box
from ...io._memory import MAX_WHOLE_PLANE, granted, working_bytes
from ...io.lazy import LazyImage, open_lazily
from ...io.records import PRODUCT
from .._axes import UNUSED, layer_shape
from .._jobs import command
from .._source import (
    CHANNEL_NAMES,
    SCENE,
    layer_path,
    layer_pixels,
    layer_spacing,
    placed_on,
    stated_names,
)
from .._view import pixel_at
from .live import AnyLoop
from .open_entry import OpenEntry

VIEW = "superpixel-crf slide"
_MOST = {2: (2048, 2048), 3: (64, 512, 512)}  # pixels of a view along each axis


class View(NamedTuple):
    """Where a layer was cut from its slide. It is kept in the layer's metadata."""

    slide_id: object
    axes: str
    time: int
    corner: tuple[float, ...]
    downsample: tuple[float, ...]


class Slide(NamedTuple):
    """One time point of a large layer."""

    layer: layers.Image
    axes: str
    time: int

    @property
    def microns(self) -> float | None:
        """The width of a pixel, if its unit is known."""
        steps, unit = layer_spacing(self.layer, self.axes)
        return 1000 * steps[-1] * factor if (factor := millimetres(unit)) else None

    def reader(self, names: Sequence[str] | None = None) -> Callable[[], LazyImage]:
        """For any thread: the layer's file if it gives the same image, as only a file can be resumed, or its array."""
        layer = self.layer
        levels = [layer_pixels(layer, self.axes, self.time, level) for level in range(len(layer.level_shapes))]
        steps, unit = layer_spacing(layer, self.axes)
        names = names or stated_names(layer)
        own = LazyImage(levels, layer.name, channel_names=names if len(names) == levels[0].shape[-1] else None)
        is_ours = layer.source.reader_plugin == PRODUCT or SCENE in layer.metadata
        path = layer_path(layer) if is_ours and not isinstance(layer.data, np.ndarray) else None

        def read() -> LazyImage:
            stored = open_lazily(path, frame=self.time) if path else own
            lazy = stored if stored.levels[0].shape == levels[0].shape else own
            return lazy.with_pixel_size(PixelSize(tuple(steps), unit))

        return read


class Cut(NamedTuple):
    """The ([z,] y, x, channel) pixels of a part of a slide. The `corner` is in the slide's own pixels."""

    pixels: Array
    corner: tuple[float, ...]
    downsample: tuple[float, ...]

    @property
    def box(self) -> Box:
        """Its rows and columns at its own resolution."""
        start = np.rint(np.divide(self.corner[-2:], self.downsample)).astype(int)
        return tuple(map(slice, start, start + self.pixels.shape[-3:-1]))

    @classmethod
    def of(cls, lazy: LazyImage, resolution: float | None, box: Sequence[slice]) -> "Cut":
        """Read a box of the slide's own pixels, at another resolution."""
        coarse = lazy.at_resolution(resolution)
        steps = np.divide(coarse.spacing, lazy.spacing)
        spans = [
            slice(start := round(span.start / step), start + max(round((span.stop - span.start) / step), 1))
            for span, step in zip(box, steps, strict=True)
        ]
        corner = steps * [span.start for span in spans]
        return cls(np.array(coarse.read(tuple(spans)).data), tuple(corner.tolist()), tuple(steps[-2:].tolist()))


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
        if VIEW in image.metadata:
            source = image.metadata[VIEW].slide_id
            return next((layer for layer in self._loop.workspace.images if layer.unique_id == source), None)
        is_large = image.multiscale or math.prod(layer_shape(image)) > MAX_WHOLE_PLANE
        return image if is_large or _outgrows_memory(image, entry.axes if entry else "") else None

    @command
    def work_on_view(self) -> None:
        """Copy what is on show, or the middle of it, to a layer at the working resolution, and choose that layer."""
        slide = self.chosen()
        resolution = self.resolution(slide)
        downsample = resolution / slide.microns if resolution and slide.microns else 1
        box = _box_on_show(slide.layer, slide.axes, self._loop.viewer, downsample)
        slide = slide._replace(time=box[slide.axes.index("T")].start if "T" in slide.axes else 0)
        read = slide.reader()

        def cut(_: Progress) -> Cut:
            return Cut.of(read(), resolution, [box[slide.axes.index(axis)] for axis in "ZYX" if axis in slide.axes])

        def show(cut: Cut) -> None:
            self._loop.open(self.add_view(slide, cut))
            slide.layer.visible = True

        self.jobs.run("open", cut, show, "Reading the view")

    def resolution(self, slide: Slide) -> float | None:
        """The µm per pixel of its views, or None for its own pixels."""
        return None

    def add_view(self, slide: Slide, cut: Cut, name: str = "") -> OpenEntry:
        layer = slide.layer
        starts = {"T": slide.time} | dict(zip("XYZ", cut.corner[::-1], strict=False))
        corner = tuple(starts.get(axis, 0) for axis in slide.axes)
        *shape, n_channels = cut.pixels.shape
        sizes = {"C": n_channels} | dict(zip("XYZ", shape[::-1], strict=False))
        lengths = [sizes.get(axis, 1) for axis in slide.axes]
        data = cut.pixels.reshape(*lengths, -1) if layer.rgb else np.moveaxis(cut.pixels, -1, 0).reshape(lengths)
        view = layers.Image(
            data,
            name=name or f"{layer.name} at {round(corner[-1])}, {round(corner[-2])}",
            metadata={
                VIEW: View(layer.unique_id, slide.axes, slide.time, corner, cut.downsample),
                CHANNEL_NAMES: stated_names(layer),
            },
            multiscale=False,
            **placed_on(layer, corner, cut.downsample),
            **{look: getattr(layer, look) for look in ("rgb", "contrast_limits", "gamma", "colormap")},
        )
        self._loop.viewer.add_layer(view)
        entry = self._loop.project.entry_of(view)
        entry.axes = _as_cut(slide.axes, data.shape)
        return entry

    def chosen(self) -> Slide:
        slide = self.slide
        entry = self._loop.entry
        if slide is None or entry is None or entry.image is None or not entry.axes:
            raise InputError("The image is not a slide; choose a large or multiscale image, or a view of one.")
        view = entry.image.metadata.get(VIEW)
        return Slide(slide, view.axes, view.time) if view else Slide(slide, entry.axes, entry.time)


def view_side() -> int:
    """The most pixels along a side of a 2D view."""
    return _MOST[2][0]


def _outgrows_memory(layer: layers.Image, axes: str) -> bool:
    if not axes:
        return False
    *shape, n_channels = layer_pixels(layer, axes, 0).shape
    needed = working_bytes(math.prod(shape), n_channels)
    return granted(needed) < needed


def _as_cut(axes: str, shape: tuple[int, ...]) -> str:
    return "".join(UNUSED if length == 1 else axis for axis, length in zip(axes, shape, strict=False))


def _box_on_show(layer: layers.Image, axes: str, viewer: ViewerModel, downsample: float) -> tuple[slice, ...]:
    """All channels of the time point on show, within the canvas and around the slice on show."""
    # Not the layer's corner_pixels, which stay as they were when the user zooms in.
    camera = viewer.scene.camera
    across = list(viewer.dims.displayed[-2:])
    points = np.tile(np.array(viewer.dims.point, float), (4, 1))
    reach = np.array(viewer.canvas.size) / (2 * camera.zoom)
    points[:, across] = camera.center[-2:] + reach * list(product((-1, 1), repeat=2))
    corners = np.array([pixel_at(viewer, layer, point) for point in points]) + 0.5
    most = dict(zip("XYZ", _MOST[2 + ("Z" in axes)][::-1], strict=False)) | {"T": 1}
    most |= {axis: round(most[axis] * downsample) for axis in "YX"}
    box = []
    for axis, length, ends in zip(axes, layer_shape(layer), corners.T, strict=True):
        start, stop = np.clip([ends.min(), ends.max()], 0, length)
        is_across = axis in "YX" and stop - start > 1
        width = min(most.get(axis, length), round(stop - start) if is_across else length, length)
        first = math.floor((start + stop - width) / 2 + 0.5)
        first = min(max(first, 0), length - width)
        box.append(slice(first, first + width))
    return tuple(box)
