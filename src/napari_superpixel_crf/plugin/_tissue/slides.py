"""Views of a slide at the chosen resolution, which find their place again when a project is opened."""

import re

import numpy as np
from napari import layers

from ...geometry import PixelSize, millimetres
from ...image import Array
from ...io.tissue import SLIDE_RESOLUTION
from ...project import Entry
from .._axes import chosen_axes
from .._painting.open_entry import OpenEntry
from .._painting.slides import VIEW, Cut, Slide, SlideViews, View
from .._source import layer_spacing, placed_on
from .live import TissueLoop

_VIEW_NAME = re.compile(r"(?P<slide>.*) at (?P<x>\d+), (?P<y>\d+)( \[\d+\])?")


class TissueSlides(SlideViews):
    """A view's name says where it was cut, so neither a project nor an autosave needs more to put it back."""

    _loop: TissueLoop

    def __init__(self, loop: TissueLoop) -> None:
        super().__init__(loop)
        loop.workspace.layers_changed.connect(self._look_soon)
        loop.events.options.connect(self._look_soon)  # as when a project is opened

    def resolution(self, slide: Slide) -> float | None:
        """No finer than the slide itself. The first view fixes it, if the user has not."""
        loop = self._loop
        if not slide.microns:
            return None
        if loop.options.fixed is None and loop.options.resolution is None and not loop.project.painted_frames():
            loop.choose(resolution=max(SLIDE_RESOLUTION, slide.microns))
        wanted = loop.options.active_resolution or (
            loop.outcome and loop.outcome.model and loop.outcome.model.resolution
        )
        return max(wanted or slide.microns, slide.microns)

    def add_view(self, slide: Slide, cut: Cut, name: str = "") -> OpenEntry:
        entry = super().add_view(slide, cut, name)
        assert entry.image is not None
        steps, unit = layer_spacing(entry.image, entry.axes)
        entry.pixel_size = PixelSize(tuple(steps), unit) if unit else None  # an autosave then has its resolution
        return entry

    def share_pixel_size(self) -> None:
        """Give the slide, and its other views, the size that was stated for the chosen view."""
        entry = self._loop.entry
        slide = self.slide
        if slide is None or entry is None or entry.image in (None, slide) or (size := entry.pixel_size) is None:
            return
        assert entry.image is not None
        own = (*size.steps[:-2], *np.divide(size.steps[-2:], entry.image.metadata[VIEW].downsample).tolist())
        self._loop.project.entry_of(slide).declare_pixel_size(PixelSize(own, size.unit))
        for other in self._loop.project.entries:
            view = other.image.metadata.get(VIEW) if other.image else None
            if view and view.slide_id == slide.unique_id:
                _place(other, slide, view)

    def _look_soon(self) -> None:
        self.jobs.soon(self._look_for_views)

    def _look_for_views(self) -> None:
        project = self._loop.project
        for entry in project.entries:
            if entry.image is not None and VIEW not in entry.image.metadata and (found := self._origin(entry.name)):
                slide, corner = found
                downsample = _downsample(entry.pixel_size, slide)
                place = (0,) * (len(slide.axes) - 2) + tuple(np.round(corner / downsample) * downsample)
                if entry.image.ndim == slide.layer.ndim:
                    view = View(slide.layer.unique_id, slide.axes, 0, place, tuple(downsample))
                    entry.image.metadata[VIEW] = view
                    _place(entry, slide.layer, view)
        for waiting in project.waiting:
            is_lost = waiting.in_use and waiting.marks and waiting.is_missing
            if is_lost and (found := self._origin(waiting.name)) and not self.jobs.is_pending(waiting):
                self._cut_again(waiting, *found)

    def _cut_again(self, waiting: Entry, slide: Slide, corner: Array) -> None:
        """An autosave has no pixels. The waiting strokes go to the layer of their name and shape."""
        read = slide.reader()
        downsample = _downsample(waiting.pixel_size, slide)
        stop = corner + downsample * next(iter(waiting.marks.values())).strokes.shape[-2:]
        resolution = slide.microns and slide.microns * float(downsample[-1])

        def receive(cut: Cut) -> None:
            if waiting in self._loop.project.waiting and waiting.name not in self._loop.viewer.layers:
                self._loop.open(self.add_view(slide, cut, waiting.name))

        if waiting.name not in self._loop.viewer.layers:
            self.jobs.run(waiting, lambda _: Cut.of(read(), resolution, list(map(slice, corner, stop))), receive)

    def _origin(self, name: str) -> tuple[Slide, Array] | None:
        """The open 2D slide that a view of this name was cut from, and its corner there."""
        parts = _VIEW_NAME.fullmatch(name)
        for layer in self._loop.workspace.images:
            if parts and layer.name == parts["slide"] and not set(axes := chosen_axes(layer, "")) & set("TZ") and axes:
                return Slide(layer, axes, 0), np.array([int(parts["y"]), int(parts["x"])])
        return None


def _downsample(size: PixelSize | None, slide: Slide) -> Array:
    steps, unit = layer_spacing(slide.layer, slide.axes)
    own, theirs = size and millimetres(size.unit), millimetres(unit)
    return np.divide(size.steps[-2:], steps) * own / theirs if size and own and theirs else np.ones(2)


def _place(entry: OpenEntry, slide: layers.Image, view: View) -> None:
    assert entry.image is not None
    for key, value in placed_on(slide, view.corner, view.downsample).items():
        setattr(entry.image, key, value)
    steps, unit = layer_spacing(entry.image, entry.axes)
    entry.pixel_size = PixelSize(tuple(steps), unit) if unit else None
    entry.forget_frames()
    entry.layers.follow_image()
