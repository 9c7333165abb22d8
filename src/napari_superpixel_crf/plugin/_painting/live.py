"""The loop from strokes to result layers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from napari import layers
from psygnal import Signal

from ...errors import InputError
from ...geometry import PixelSize
from ...image import Array, Image
from ...io.lazy import fits_in_memory, open_frames, try_open
from ...io.scenes import first_scene
from ...io.suv import SuvInputs
from ...labels import PaintClass
from ...project._content import read_corrected
from .._axes import layer_shape
from .._jobs import command
from .._layer_data import LayerData, lazy_layer_data, series_layer_data
from .._results import stroke_colours
from .._source import GEOMETRY, SCENE, SUPPLIED, is_same_image, layer_spacing, whole_name
from .._view import add_images, index_on_show, look_at, pixel_at, show_scene
from .._workspace import Subscription, Workspace
from .open_entry import OpenEntry
from .open_project import OpenProject, Options
from .work import Work

PAUSE = 0.6
"""Seconds of rest after which whatever is slow to draw may follow the mask."""
NO_IMAGE = "Open an image to start."


class Shown(Protocol):
    """What any dock's outcome has."""

    @property
    def image(self) -> Image: ...

    @property
    def summary(self) -> str: ...


Request = TypeVar("Request")
Outcome = TypeVar("Outcome", bound=Shown)


class LoopEvents:
    """Each names what has changed. `paused` comes once the user rests after a new result."""

    entry = Signal()
    entries = Signal()
    strokes = Signal()
    edits = Signal()
    classes = Signal()
    options = Signal()
    objects_painted = Signal()
    requested = Signal()
    result = Signal()
    paused = Signal()


class PaintLoop(ABC, Generic[Options, Request, Outcome]):
    """Keeps the result layers of the chosen image in step with the project's strokes and the options."""

    work: ClassVar[Work]
    saved_roles: ClassVar[tuple[str, ...]]
    """The layers whose visibility a project keeps."""
    _result_lanes: ClassVar[tuple[str, ...]]
    """The jobs and delayed calls that bring one result."""

    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.workspace = workspace
        self.viewer = workspace.viewer
        self.jobs = workspace.jobs
        self.project = OpenProject.of(workspace, self.work, options)
        self.events = LoopEvents()
        self.entry: OpenEntry | None = None
        self.outcome: Outcome | None = None
        self._brush = _Brush(self.work.first_brush)
        self.requested: Request | None = None
        self._seen_entries: list[OpenEntry] = []
        self._seen_strokes: list[Array | None] = []
        self._layers_are_stale = False
        self._objects_are_painted = False
        self._is_interrupted = False
        self._is_loading = False
        self.is_dragging = False
        workspace.layers_changed.connect(self.refresh)
        workspace.closing.connect(self._leave_image, priority=-1)  # after the other parts have seen it
        workspace.watch("viewer", self._viewer_subscriptions())
        self.refresh()

    @property
    def options(self) -> Options:
        return self.project.options

    @property
    @abstractmethod
    def has_result(self) -> bool:
        """Whether a model's result is on show."""

    @property
    def file_stem(self) -> str:
        """The start of a suggested file name."""
        return self.entry.file_stem if self.entry else ""

    def select(self, image: layers.Image) -> None:
        """Work on this layer, with its own strokes."""
        self.open(self.project.entry_of(image))

    @command
    def open(self, entry: OpenEntry) -> None:
        """Work on this entry. If it has no layer, its file is read first."""
        self.jobs.drop("open")
        if entry.image is not None:
            self._enter(entry)
        elif (path := entry.path) is not None:
            read = partial(_read_layers, path, entry.file_axes, entry.name, entry.suv)
            self.jobs.run("open", lambda _: read(), partial(self._borrow, entry), f"Opening {entry.name}")

    def refresh(self) -> None:
        """Note that the layers or the project's entries may have changed."""
        self._layers_are_stale = True
        self.jobs.soon(self._catch_up)

    def load_libraries_first(self) -> None:
        """Add no layer until another thread has made one. For its first, napari imports libraries for half a second."""

        def receive(_: object) -> None:
            self._is_loading = False
            self.refresh()

        self._is_loading = True
        self.jobs.run("libraries", lambda _: layers.Labels(np.zeros((1, 1), np.uint8)), receive, cancellable=False)

    def input_changed(self) -> None:
        """Note that the strokes, edits or options may have changed."""
        self.jobs.soon(self._catch_up)

    def redo(self) -> None:
        """Ask for the result again, though the input is the same."""
        self._is_interrupted = True
        self.input_changed()

    def update(self) -> None:
        """Start again from the image's pixels, which a script may have changed in place."""
        if self.entry is not None:
            self.entry.forget_frames()
        self._forget_result()
        self.refresh()

    @command
    def choose(self, **choices: Any) -> None:
        """Change fields of `options`."""
        self.set_options(replace(self.options, **choices))

    def set_options(self, new: Options) -> None:
        new.check()
        old = self.options
        self.project.options = new
        self.input_changed()
        if new.classes != old.classes:
            self.events.classes.emit()
        self.events.options.emit()

    @abstractmethod
    def request(self) -> Request:
        """The input at this moment, even if the layers have yet to catch up."""

    @contextmanager
    def dragging(self) -> Iterator[None]:
        """Show no new result meanwhile, as it would replace the layer that the mouse paints in."""
        if any(map(self.jobs.is_pending, ("result", "preview"))):
            self.jobs.drop("result", "preview")
            self._is_interrupted = True
        self.is_dragging = True
        try:
            yield
        finally:
            self.is_dragging = False
            self.input_changed()

    def chosen(self) -> OpenEntry:
        if self.entry is None:
            raise InputError(NO_IMAGE)
        return self.entry

    def paintable(self) -> OpenEntry:
        """The chosen entry, with a strokes layer that fits its image."""
        entry = self.chosen()
        entry.find_strokes()
        self._brush.take_up(entry.strokes, self.options.classes)
        return entry

    def reset_brush(self) -> None:
        """Go back to the class that painting starts with."""
        self._brush = _Brush(self.work.first_brush)

    def _catch_up(self) -> None:
        if self._is_loading:
            return
        if self._layers_are_stale:
            self._follow_layers()
        self._announce_changes()
        if self.entry is None or self.is_dragging:
            return
        if self._objects_are_painted:
            self._objects_are_painted = False
            self.events.objects_painted.emit()
        if (request := self.request()) != self.requested or self._is_interrupted:
            last = self.requested
            self.requested = request
            self._is_interrupted = False
            self.jobs.drop("pause", "preview", "result")
            self._start(request, last)
            self.events.requested.emit()

    @abstractmethod
    def _start(self, request: Request, last: Request | None) -> None:
        """Run it in the lane "result", and give its outcome to `_receive`."""

    @abstractmethod
    def _show(self, entry: OpenEntry, outcome: Outcome) -> None:
        """Update the result layers."""

    @abstractmethod
    def _make_room(self, entry: OpenEntry) -> None:
        """Add blank result layers. napari takes about 0.1 s for each, which is better spent before painting starts."""

    def _announce_changes(self) -> None:
        entries = self._seen_entries
        strokes = self._seen_strokes
        self._seen_entries = list(self.project.entries)
        self._seen_strokes = [entry.read_strokes() for entry in self.project.entries]
        if entries != self._seen_entries:
            self.events.entries.emit()
        if list(map(id, strokes)) != list(map(id, self._seen_strokes)):
            self.events.strokes.emit()

    def _receive(self, outcome: Outcome) -> None:
        entry = self.chosen()  # leaving an image drops its jobs
        self.outcome = outcome
        self._show(entry, outcome)
        self.jobs.say(outcome.summary)
        self.jobs.later("pause", PAUSE, self.events.paused.emit)
        self.events.result.emit()

    def _borrow(self, entry: OpenEntry, answer: tuple[list[LayerData], bool]) -> None:
        if entry in self.project.entries:
            layer_data, is_slide = answer
            added = add_images(self.viewer, layer_data)
            entry.borrowed = [] if is_slide else added  # a slide stays while its views are worked on
            entry.image = added[0]
            try:
                self._enter(entry)
            finally:
                self.viewer.reset_view()

    def _enter(self, entry: OpenEntry) -> None:
        image = entry.image
        assert image is not None
        previous = self.entry
        self._leave_image()
        if previous is not None and previous is not entry:
            previous.learn()
            if previous.borrowed:
                previous.release()
            else:
                previous.layers.hide()
                previous.forget_frames(keep_painted=True)
        self.entry = entry
        show_scene(self.viewer, image)
        image.visible = True
        own = [layer for layer in self.workspace.images if is_same_image(layer, image) or layer in entry.channels]
        entry.layers.reveal(own)
        entry.put_in_order()
        lacks_size = bool(entry.axes) and layer_spacing(image, entry.axes)[1] is None
        if size := entry.pixel_size or (self.options.pixel_size if lacks_size else None):
            entry.declare_pixel_size(size)
        if "Z" in entry.axes:  # each scan lies at its own place, and the slice on show may be another patient's
            *leading, depth, _, _ = pixel_at(self.viewer, image)
            shape = layer_shape(image)[-3:]
            if not 0 <= round(depth) < shape[0]:
                look_at(self.viewer, image, [*leading, *(length // 2 for length in shape)])
        self.jobs.say("Reading the image.")
        self.refresh()
        self.events.entry.emit()
        entry.layers.follow_image()
        self.paintable().take_brush()
        self._make_room(entry)

    def _leave_image(self) -> None:
        self._forget_result()
        self._objects_are_painted = False
        if self.entry is not None:
            self.workspace.watch("entry", [])
            self.entry = None
            self._brush.put_down()
            self.events.entry.emit()
        self.jobs.say(NO_IMAGE)

    def _forget_result(self) -> None:
        self.jobs.drop("pause", *self._result_lanes)
        self.requested = None
        if self.outcome is not None:
            self.outcome = None
            self.events.result.emit()

    def _follow_layers(self) -> None:
        try:
            entry = self.entry
            if entry and (entry.image not in self.viewer.layers or entry not in self.project.entries):
                entry.layers.hide()
                self._leave_image()
            self.project.shelve_deleted()
            image = self.workspace.first_choice(self.workspace.images)
            if self.entry is None and image is not None and not self.jobs.is_pending("open"):
                self._enter(self.project.entry_of(image))
            if self.entry is not None:
                self.entry.layers.follow_image()  # first, as strokes are found by name
                self.paintable()
                self._follow_time()
        finally:
            self._layers_are_stale = False
            self.workspace.watch("entry", self._entry_subscriptions())

    def _follow_time(self) -> None:
        entry = self.entry
        if entry is not None and entry.image is not None and "T" in entry.axes:
            time = index_on_show(self.viewer, entry.image, entry.axes, "T")
            if time != entry.time:
                entry.time = time
                entry.learn()
                entry.shown_objects = None  # until this frame's come, the layer holds another's
                entry.forget_frames(keep_painted=True)
                self._forget_result()
                self.input_changed()

    def _viewer_subscriptions(self) -> list[Subscription]:
        return [
            (self.viewer.layers.selection.events.active, self._brush_changed),
            (self.viewer.dims.events.current_step, self._follow_time),
        ]

    def _entry_subscriptions(self) -> list[Subscription]:
        if self.entry is None or self.entry.image is None:
            return []
        image = self.entry.image.events
        wanted: list[Subscription] = [(image[name], self.refresh) for name in GEOMETRY]
        wanted += [(event, self.update) for event in (image.data, image.axis_labels)]
        wanted += [(event, self._rescaled) for event in (image.scale, image.units)]
        wanted += [(layer.events.data, self.update) for layer in self.entry.channels]
        if "strokes" in self.entry.layers:
            strokes = self.entry.strokes.events
            # Undo and redo fire only set_data.
            wanted += [(event, self.input_changed) for event in (strokes.paint, strokes.set_data, strokes.data)]
            wanted += [(event, self._brush_changed) for event in (strokes.mode, strokes.selected_label)]
            wanted += [(strokes.labels_update, self._still_painting)]
        if "objects" in self.entry.layers:
            objects = self.entry.layers["objects"].events
            wanted += [(event, self._objects_changed) for event in (objects.paint, objects.set_data)]
            wanted += [(objects.mode, self._brush_changed)]
        return wanted

    def _objects_changed(self) -> None:
        self._objects_are_painted = True
        self.input_changed()

    def _rescaled(self) -> None:
        """A size that is set in napari is as much the user's as one that is set in the dock."""
        entry = self.chosen()
        if entry.image is not None and entry.axes:
            steps, unit = layer_spacing(entry.image, entry.axes)
            entry.pixel_size = PixelSize(tuple(steps), unit)
            self.events.options.emit()
        self.update()

    def _still_painting(self) -> None:
        if self.jobs.is_pending("pause"):
            self.jobs.later("pause", PAUSE, self.events.paused.emit)

    def _brush_changed(self) -> None:
        self.jobs.changed.emit()


AnyLoop = PaintLoop[Any, Any, Any]


def _read_layers(path: Path, axes: str | None, name: str, suv: SuvInputs | None) -> tuple[list[LayerData], bool]:
    """A file's layers, and whether it is a slide, of which only what is on show is read."""
    scene = first_scene(path)
    if (header := try_open(scene, axes)) is not None and not fits_in_memory(header):
        layer_data = lazy_layer_data(open_frames(scene, axes), name)
        layer_data[0][1]["metadata"][SCENE] = scene
        return layer_data, True
    frames = read_corrected(scene, axes, suv)
    layer_data = series_layer_data(frames, whole_name(name, frames[0].n_channels))
    for _, options, _ in layer_data if suv else ():
        options["metadata"][SUPPLIED] = suv
    return layer_data, False


class _Brush:
    """Gives a strokes layer the classes' colours, and carries the chosen class from one such layer to the next."""

    def __init__(self, first: int) -> None:
        self._first = first
        self._layer: layers.Labels | None = None
        self._classes: tuple[PaintClass, ...] = ()
        self._value = first

    def take_up(self, layer: layers.Labels, classes: tuple[PaintClass, ...]) -> None:
        is_same = layer is self._layer
        if not is_same or classes != self._classes:
            is_erasing = is_same and not layer.selected_label
            self.put_down()
            self._layer = layer
            self._classes = classes
            layer.colormap = stroke_colours(classes)
            values = [kind.value for kind in classes]
            value = next(value for value in (self._value, self._first, *values) if value in values)
            layer.selected_label = 0 if is_erasing else value

    def put_down(self) -> None:
        if self._layer is not None:
            self._value = int(self._layer.selected_label) or self._value
        self._layer = None
