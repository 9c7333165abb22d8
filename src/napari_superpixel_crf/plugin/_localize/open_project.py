"""The project that is being worked on in a viewer: its entries, each with its strokes, edits and layers."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers
from napari.components import LayerList

from ..._files import safe_name
from ...errors import InputError
from ...image import Array, Image
from ...io._folders import stem
from ...io._memory import MAX_WHOLE_PLANE
from ...io.images import read_image
from ...io.scenes import first_scene
from ...objects.edits import Edits
from ...project import Entry
from ...project._content import as_declared
from .._axes import (
    axis_choices,
    check_axes,
    chosen_axes,
    differ_by_unused_axes,
    in_order,
    layer_shape,
    painted_axes,
    reorder,
)
from .._results import WAITING, ResultLayers
from .._source import SETTINGS, channels_loader, is_same_image, layer_path, whole_name
from .._workspace import Workspace
from .analysis import Frame, Options, PaintedFrame

LOCALIZE = "Localize"


class OpenEntry:
    """An entry that is being worked on: an image layer, or only a file until it is opened.

    A time series has one frame for each time point.
    """

    def __init__(self, stack: LayerList, name: str, path: Path | None = None, file_axes: str | None = None) -> None:
        self.layers = ResultLayers(stack, LOCALIZE, name)
        self.path = path
        self.file_axes = file_axes
        self.channels: list[layers.Image] = []
        """Further layers that are channels of this image."""
        self.borrowed: list[layers.Image] = []
        """The layers that were opened from `path` to work on it, and that leave when the user moves on."""
        self.units: tuple[str, ...] | None = None
        """The unit of each channel as the user declared it, or None to go by the file."""
        self.time = 0
        self.edits_by_time: dict[int, Edits | None] = {}
        self.is_series = "T" in (file_axes or "")
        """Whether the strokes start with a time axis. A layer's axes decide it, once there is one."""
        self._stack = stack
        self._channel_order: list[layers.Image] = []
        self._axes = ""
        self._frames: dict[int, Frame] = {}
        self._set_aside: dict[tuple[int, ...], layers.Labels] = {}
        self._copy: Array | None = None
        self._painted: dict[int, Array] = {}
        self._blank: Array = np.zeros(0, np.uint8)

    @property
    def name(self) -> str:
        return self.layers.name

    @property
    def image(self) -> layers.Image | None:
        return self.layers.image

    @image.setter
    def image(self, image: layers.Image | None) -> None:
        self.layers.image = image

    @property
    def strokes(self) -> layers.Labels:
        return self.layers["strokes"]

    @property
    def edits(self) -> Edits | None:
        """Those of the frame on show."""
        return self.edits_by_time.get(self.time)

    @edits.setter
    def edits(self, edits: Edits | None) -> None:
        self.edits_by_time[self.time] = edits

    @property
    def axes(self) -> str:
        """How the image layer is read, such as "TYX". It is empty if there is no layer, or no way to read it."""
        return chosen_axes(self.image, self._axes)

    @axes.setter
    def axes(self, axes: str) -> None:
        self._axes = axes

    @property
    def channel_layers(self) -> list[layers.Image]:
        """The image and its further channels, in the order that they had in the viewer when they were joined."""
        assert self.image is not None
        return sorted([self.image, *self.channels], key=self._channel_order.index) if self.channels else [self.image]

    def join(self, channels: list[layers.Image]) -> None:
        """Read these layers as further channels. Readers stack a file's in order, whichever the user chose first."""
        assert self.image is not None
        self._channel_order = sorted([self.image, *channels], key=self._stack.index)
        self.channels = channels
        self.units = None

    @property
    def file_stem(self) -> str:
        """The image's name and time point, made safe as the start of a file name."""
        return safe_name(self.name) + f"_t{self.time}" * ("T" in self.axes)

    def frame(self, time: int = 0) -> Frame:
        """The pixels at one time point, for any thread to read."""
        if time not in self._frames:
            if self.image is not None:
                load = channels_loader(self.channel_layers, self.axes, time)
            else:
                assert self.path is not None
                load = partial(_read_frame, self.path, self.file_axes, time)
            units = self.units
            self._frames[time] = Frame(self.name, lambda: as_declared(load(), units))
        return self._frames[time]

    def declare(self, units: tuple[str, ...] | None) -> None:
        if units != self.units:
            self.units = units
            self.forget_frames()

    def forget_frames(self, keep_painted: bool = False) -> None:
        self._frames = {time: frame for time, frame in self._frames.items() if keep_painted and time in self._painted}

    def painted_frames(self) -> list[PaintedFrame]:
        """The frames that have strokes."""
        self.read_strokes()
        return [PaintedFrame(self.frame(time), strokes) for time, strokes in self._painted.items()]

    def shown_frame(self) -> PaintedFrame:
        self.read_strokes()
        return PaintedFrame(self.frame(self.time), self._painted.get(self.time, self._blank))

    def read_strokes(self) -> Array | None:
        """A copy of the strokes, which is the same array for as long as they stay the same. None if there are none."""
        data = self.strokes.data if "strokes" in self.layers else self._copy
        is_series = self.is_series if self.image is None else "T" in self.axes
        if data is None:
            return None
        is_same = self._copy is not None and (data is self._copy or np.array_equal(self._copy, data))
        if not is_same or is_series != self.is_series:
            self.is_series = is_series
            self._remember(np.array(data))
        return self._copy

    def has_class(self, value: int) -> bool:
        """Whether any stroke has this class, under any reading of the axes."""
        kept = (self.read_strokes(), *(layer.data for layer in self._set_aside.values()))
        return any(strokes is not None and value in strokes for strokes in kept)

    def write_strokes(self, strokes: Array) -> None:
        if "strokes" in self.layers:
            self.strokes.data = strokes.copy()
        self._remember(strokes.copy())

    def find_strokes(self) -> None:
        """Make sure of a strokes layer: the one in use, else the viewer's layer of that name, else a new one."""
        assert self.image is not None
        check_axes(self.image, self.axes)
        self.put_in_order()
        shape = layer_shape(self.image)[-len(painted_axes(self.axes)) :]
        name = f"{self.name} strokes"
        if shape[-2] * shape[-1] > MAX_WHOLE_PLANE:
            raise InputError(f'{self.name} is too large to paint on at once; zoom in and press "Work on this view".')
        self.frame(self.time)  # refuses an image that is too large, before strokes of its size are made
        own = self.layers.get("strokes")
        fits = own is not None and own.data.shape == shape
        if fits and own in self._stack:
            return
        if name not in self._stack and own is None:  # the strokes of a whole PET-CT are named after neither channel
            name = f"{whole_name(self.name)} strokes"
        if name in self._stack and isinstance(found := self._stack[name], layers.Labels):
            if differ_by_unused_axes(found.data.shape, shape):
                found.data = found.data.reshape(shape)
            if found.data.shape != shape:
                raise InputError(
                    f"{name} has shape {found.data.shape} and the image {shape}; rename that layer to start afresh."
                )
            self.layers["strokes"] = found
        elif fits:
            return
        elif shape in self._set_aside:
            self.layers["strokes"] = self._set_aside.pop(shape)
        else:
            stored = self._copy if own is None else None
            if stored is not None and stored.shape != shape:
                if stored.any():
                    raise InputError(f"The strokes of {self.name} have shape {stored.shape}; restore that image.")
                stored = None
            data = np.zeros(shape, np.uint8) if stored is None else stored.copy()
            self.layers.disown("strokes")
            self.layers.place("strokes", len(shape), partial(layers.Labels, data))
        self.layers.follow_image()
        self.strokes.brush_size = min(max(4, round(max(shape[-2:]) / 150)), 10)
        self.take_brush()

    def reread(self, axes: str) -> None:
        """Take the layer's axes to be these. Strokes that do not suit them wait for a reading that they suit."""
        assert self.image is not None
        if "C" not in axes + self.axes:
            if "strokes" in self.layers and axes != in_order(axes):
                own = painted_axes(axes)
                self.strokes.data = self.strokes.data.transpose([own.index(axis) for axis in in_order(own)])
        elif "strokes" in self.layers:
            self._set_aside[self.strokes.data.shape] = self.strokes
            self.layers.remove("strokes")
            self._copy = None
            self._painted = {}
        for role in self.layers.roles - {"strokes"}:
            self.layers.remove(role)
        for layer in (self.image, *self.channels):
            reorder(layer, axes)
        self.axes = in_order(axes)
        self.time = 0

    def show_result(self, role: str, picture: Array | None, settings: dict[str, Any] | None = None) -> None:
        """Show the mask or the objects. With no picture the layer is blank, and a new mask's name says so."""
        is_new = not self.layers.is_shown(role)
        name = f"{self.name} {role}"
        if picture is None:
            layer = self.layers.show(role, np.zeros(self.shown_frame().strokes.shape, np.uint8))
            if is_new and role == "mask":
                layer.name = name + WAITING
        else:
            layer = self.layers.show(role, picture.view(np.uint8) if picture.dtype == bool else picture)
            layer.metadata[SETTINGS] = settings
            if layer.name == name + WAITING:
                layer.name = name

    def take_brush(self, mode: str = "paint") -> None:
        """Make the strokes the active layer, bringing them back if they were deleted."""
        self.layers.insert("strokes")
        self.strokes.visible = True
        self._stack.selection.active = self.strokes
        self.strokes.mode = mode

    def release(self) -> None:
        """Let go of the image and its deleted results, but not of its strokes. Set `image` to carry on."""
        self.read_strokes()
        if self.borrowed:
            for role in self.layers.roles:
                self.layers.remove(role)
            for layer in self.borrowed:
                if layer in self._stack:
                    self._stack.remove(layer)
        self.forget_frames(keep_painted=bool(self.borrowed))
        self.image = None
        self.channels = []
        self.borrowed = []
        for role in self.layers.roles - {"strokes"}:
            if not self.layers.is_shown(role):
                self.layers.disown(role)

    def put_in_order(self) -> None:
        """Move the layer's axes to where strokes can lie on them. Layers of its shape and axes go with it."""
        assert self.image is not None
        if self.axes == in_order(self.axes):
            return
        axes = self.axes
        own = (self.image, *self.channels, *map(self.layers.get, self.layers.roles))
        others = [layer for layer in self._stack if isinstance(layer, layers.Image | layers.Labels)]
        alike = [layer for layer in others if layer not in own and layer_shape(layer) == layer_shape(self.image)]
        for layer in alike:
            if isinstance(layer, layers.Labels) or axis_choices(layer)[:1] == [axes]:
                reorder(layer, axes)
        self.reread(axes)
        self.forget_frames()
        self._axes = ""  # its labels now say the same

    def _remember(self, strokes: Array) -> None:
        frames = strokes if self.is_series else strokes[np.newaxis]
        self._copy = strokes
        self._blank = np.zeros(frames.shape[1:], np.uint8)
        self._painted = {time: frame for time, frame in enumerate(frames) if frame.any()}


def _read_frame(path: Path, axes: str | None, time: int) -> Image:
    return read_image(first_scene(path), axes, time)


class OpenProject:
    """Holds the entries and options. It belongs to the viewer, so that they outlive image layers and the dock."""

    @classmethod
    def of(cls, workspace: Workspace) -> "OpenProject":
        return workspace.kept(cls, partial(cls, workspace.viewer.layers))

    def __init__(self, stack: LayerList) -> None:
        self.options = Options()
        self.entries: list[OpenEntry] = []
        """The image layers that have been chosen, and the files that have been added."""
        self.shelf: dict[tuple[Any, ...], OpenEntry] = {}
        """Entries whose layer was deleted. They keep their strokes, but train no model."""
        self.waiting: list[Entry] = []
        """Entries of a project that are not open: the image is missing or was removed."""
        self._stack = stack
        self._added: set[OpenEntry] = set()

    def entry_of(self, image: layers.Image) -> OpenEntry:
        """The image's entry. An image that was deleted and opened again gets its old one back."""
        for entry in self.entries:
            if image in entry.channels or (entry.image is not None and is_same_image(image, entry.image)):
                return entry
        path = layer_path(image)
        waiting = [entry for entry in self.entries if entry.image is None and entry.path == path]
        if waiting:
            entry = waiting[0]
        else:
            entry = self.shelf.pop(_identity(image), OpenEntry(self._stack, image.name, path))
            self.entries.append(entry)
        entry.image = image
        entry.forget_frames()
        return entry

    def add(
        self, path: Path, strokes: Array | None = None, edits: Edits | None = None, axes: str | None = None
    ) -> OpenEntry:
        """Put a file in the project without reading it. A file that is there already keeps what is not given."""
        path = path.resolve()
        entry = next((entry for entry in self.entries if entry.path == path), None)
        if entry is None:
            self.entries.append(entry := OpenEntry(self._stack, stem(path), path, axes))
        self._added.add(entry)
        if strokes is not None:
            entry.write_strokes(strokes)
        if edits is not None:
            entry.edits = edits
        return entry

    def remove(self, entry: OpenEntry) -> None:
        self.entries.remove(entry)
        self._added.discard(entry)
        if entry.borrowed:
            entry.release()

    def painted_with(self, value: int) -> list[str]:
        """The names of the images that have a stroke of this class, in the project or set aside."""
        names = [entry.name for entry in (*self.entries, *self.shelf.values()) if entry.has_class(value)]
        return names + [one.name for one in self.waiting if any(value in own.strokes for own in one.marks.values())]

    def shelve_deleted(self) -> None:
        """Free the memory of images that have left the viewer."""
        for entry in list(self.entries):
            if entry.image is not None and entry.image not in self._stack:
                if entry not in self._added:
                    self.shelf[_identity(entry.image)] = entry
                    self.entries.remove(entry)
                entry.release()
            elif any(layer not in self._stack for layer in entry.channels):
                entry.channels = [layer for layer in entry.channels if layer in self._stack]
                entry.forget_frames()


def _identity(image: layers.Image) -> tuple[Any, ...]:
    return image.name, layer_shape(image), layer_path(image)
