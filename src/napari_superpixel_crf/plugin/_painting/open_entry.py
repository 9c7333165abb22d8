"""One image of the open project, with its strokes, corrections, history and layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import layers
from napari.components import LayerList

from ..._files import safe_name
from ...errors import InputError, UnitsError
from ...geometry import PixelSize
from ...image import Array, Image
from ...io._memory import MAX_WHOLE_PLANE
from ...io.images import read_image
from ...io.scenes import first_scene
from ...io.suv import SuvInputs
from ...objects._runs import pixels_of
from ...objects.edits import Edits
from ...objects.locks import Locks
from ...project import Marks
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
from .._source import SETTINGS, SUPPLIED, channels_loader, is_same_image, set_pixel_size, whole_name
from .._view import write_pixels
from .frames import Frame, PaintedFrame
from .history import History, Step
from .work import Work


class Corrections(NamedTuple):
    """A frame's `Marks`, apart from its strokes."""

    edits: Edits = Edits()
    locks: Locks = Locks()
    numbering: Array | None = None
    lesson: Marks | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.edits or self.locks or self.lesson)


_NONE = Corrections()


class OpenEntry:
    """An entry that is being worked on: an image layer, or only a file until it is opened.

    A time series has one frame for each time point.
    """

    def __init__(
        self, stack: LayerList, work: Work, name: str, path: Path | None = None, file_axes: str | None = None
    ) -> None:
        self.layers = ResultLayers(stack, work.dock, name, prefix=work.prefix)
        self.path = path
        self.file_axes = file_axes
        self.channels: list[layers.Image] = []
        """Further layers that are channels of this image."""
        self.borrowed: list[layers.Image] = []
        """The layers that were opened from `path` to work on it, and that leave when the user moves on."""
        self.units: tuple[str, ...] | None = None
        """The unit of each channel as the user declared it, or None to go by the file."""
        self.time = 0
        self.pixel_size: PixelSize | None = None
        """As the user declared it, or None to go by the file."""
        self.suv: SuvInputs | None = None
        """What the user supplied for the SUV of its file's PET."""
        self.corrections_by_time: dict[int, Corrections] = {}
        self.history = History()
        self.shown_objects: Array | None = None
        """What the objects layer was last given. Wherever it differs from this, the user has painted in it."""
        self.is_series = "T" in (file_axes or "")
        """Whether the strokes start with a time axis. A layer's axes decide it, once there is one."""
        self._stack = stack
        self._work = work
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
    def corrections(self) -> Corrections:
        """Those of the frame on show."""
        return self.corrections_by_time.get(self.time, _NONE)

    @property
    def has_corrections(self) -> bool:
        return any(own.has_work for own in self.corrections_by_time.values())

    @property
    def axes(self) -> str:
        """How the image layer is read, such as "TYX". It is empty if there is no layer, or no way to read it."""
        return chosen_axes(self.image, self._axes)

    @axes.setter
    def axes(self, axes: str) -> None:
        self._axes = axes

    @property
    def is_too_large(self) -> bool:
        """Whether its layer is a slide, of which only views can be painted."""
        return self.image is not None and math.prod(layer_shape(self.image)[-2:]) > MAX_WHOLE_PLANE

    @property
    def shows_other_suv(self) -> bool:
        """Whether its layers have yet to follow a correction of SUV. Until then its frame is read from its file."""
        return self.image is not None and self.path is not None and self.image.metadata.get(SUPPLIED) != self.suv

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
            size = None  # a layer has its own
            if self.image is not None and not self.shows_other_suv:
                load = channels_loader(self.channel_layers, self.axes, time)
            else:
                assert self.path is not None
                load = partial(_read_frame, self.path, self.file_axes, time, self.suv)
                size = self.pixel_size
            self._frames[time] = Frame(self.name, partial(_declared, load, self.units, size))
        return self._frames[time]

    def declare(self, units: tuple[str, ...] | None, suv: SuvInputs | None) -> None:
        if (units, suv) != (self.units, self.suv):
            self.units = units
            self.suv = suv
            self.forget_frames()

    def declare_pixel_size(self, size: PixelSize) -> None:
        """State it for every frame, and give it to the layers."""
        self.pixel_size = size
        self.forget_frames()
        if self.image is not None and len(size.steps) == 2 + ("Z" in self.axes):
            alike = (layer for layer in self._stack if is_same_image(layer, self.image))
            for layer in dict.fromkeys([*self.channel_layers, *alike]):
                set_pixel_size(layer, size)
            self.layers.follow_image()

    def forget_frames(self, keep_painted: bool = False) -> None:
        kept = self._teaching_times() if keep_painted else []
        self._frames = {time: frame for time, frame in self._frames.items() if time in kept}
        if keep_painted:
            own = self.corrections_by_time
            self.corrections_by_time = {time: own[time] for time in own if time in self._painted or own[time].has_work}

    def marks(self, time: int | None = None) -> Marks:
        """Those of a frame, by default of the one on show. With no marks, its ids are the model's own."""
        self.read_strokes()
        return self._marks_as_read(self.time if time is None else time)

    def all_marks(self) -> dict[int, Marks]:
        """Those of each frame that has any."""
        self.read_strokes()
        corrected = (time for time, own in self.corrections_by_time.items() if own.has_work)
        return {time: self._marks_as_read(time) for time in sorted({*self._painted, *corrected})}

    def painted_frames(self) -> list[PaintedFrame]:
        """The frames that have strokes or locked objects."""
        self.read_strokes()
        return [PaintedFrame(self.frame(time), self._marks_as_read(time).taught) for time in self._teaching_times()]

    def shown_frame(self) -> PaintedFrame:
        return PaintedFrame(self.frame(self.time), self.marks())

    def change_corrections(self, time: int | None = None, **changes: Any) -> None:
        time = self.time if time is None else time
        self.corrections_by_time[time] = self.corrections_by_time.get(time, _NONE)._replace(**changes)

    def with_imported(self, new: Locks, name: str) -> Locks:
        """The frame's locks with the imported objects of these."""
        shape = self.marks().strokes.shape
        if new.shape != shape:
            raise InputError(f"{name} has shape {new.shape} and the image {shape}; choose this image's masks.")
        if self.corrections.locks.done:
            raise InputError(f'{self.name} is done; press "Image done" again before you import masks.')
        return replace(self.corrections.locks, shape=shape, imported=new.imported)

    def lock(self, locks: Locks, object_classes: Sequence[int], edits: Edits | None = None) -> None:
        """Take these locks as one step. Object strokes go with what was deleted, or they would bring it back."""
        old = self.corrections
        strokes = self.marks().strokes
        where = np.setdiff1d(pixels_of(locks.rejected), pixels_of(old.locks.rejected))
        where = where[np.isin(strokes.take(where), object_classes)]
        erased = strokes.take(where)
        waits = locks.teaches and not (locks.done or old.locks.done)
        lesson = (old.lesson or Marks(strokes, locks=old.locks)) if waits else None
        before = {"locks": old.locks, "edits": old.edits, "lesson": old.lesson}
        after = {"locks": locks, "edits": old.edits if edits is None else edits, "lesson": lesson}
        step = Step(where + self.time * strokes.size, erased, np.zeros_like(erased), self.time, before, after)
        self.history.add(step)
        self._take(step)

    def learn(self) -> None:
        """Let the corrections that have waited train the model."""
        for time in self.corrections_by_time:
            self.change_corrections(time, lesson=None)

    def undo(self) -> None:
        self.read_strokes()  # the last stroke may not have been seen yet
        if not self.history.can_undo:
            raise InputError("There is nothing to undo in this image.")
        self._take(self.history.undo())

    def redo(self) -> None:
        self.read_strokes()
        if not self.history.can_redo:
            raise InputError("There is nothing to redo in this image.")
        self._take(self.history.redo())

    def read_strokes(self) -> Array | None:
        """A copy of the strokes, which is the same array for as long as they stay the same. None if there are none."""
        data = self.strokes.data if "strokes" in self.layers else self._copy
        is_series = self.is_series if self.image is None else "T" in self.axes
        if data is None:
            return None
        is_same = self._copy is not None and (data is self._copy or np.array_equal(self._copy, data))
        if not is_same or is_series != self.is_series:
            if self._copy is not None and self._copy.shape == data.shape and is_series == self.is_series:
                self.history.add(Step.between(self._copy, data))
            else:
                self.history = History()
            self.is_series = is_series
            self.learn()
            self._remember(np.array(data))
        return self._copy

    def has_class(self, value: int) -> bool:
        """Whether any stroke or locked object has this class, under any reading of the axes."""
        kept = (self.read_strokes(), *(layer.data for layer in self._set_aside.values()))
        is_locked = any(value in own.locks.classes.values() for own in self.corrections_by_time.values())
        return is_locked or any(strokes is not None and value in strokes for strokes in kept)

    def write_strokes(self, strokes: Array) -> None:
        if "strokes" in self.layers:
            self.strokes.data = strokes.copy()
        self._remember(strokes.copy())
        self.history = History()

    def find_strokes(self) -> None:
        """Make sure of a strokes layer: the one in use, else the viewer's layer of that name, else a new one."""
        assert self.image is not None
        check_axes(self.image, self.axes)
        self.put_in_order()
        shape = layer_shape(self.image)[-len(painted_axes(self.axes)) :]
        name = self.layers.title("strokes")
        if self.is_too_large:
            raise InputError(f'{self.name} is too large to paint on at once; zoom in and press "Work on this view".')
        self.frame(self.time)  # refuses an image that is too large, before strokes of its size are made
        own = self.layers.get("strokes")
        fits = own is not None and own.data.shape == shape
        if fits and own in self._stack:
            return
        if name not in self._stack and own is None:  # the strokes of a whole PET-CT are named after neither channel
            name = self.layers.title("strokes", whole_name(self.name))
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
            self.layers.place("strokes", len(shape), partial(layers.Labels, data)).opacity = self._work.opacity
        self.layers.follow_image()
        self.strokes.brush_size = self._work.brush_size(max(shape[-2:]))
        self.take_brush()

    def reread(self, axes: str) -> None:
        """Take the layer's axes to be these. Strokes that do not suit them wait for a reading that they suit."""
        assert self.image is not None
        if axes != self.axes and any(own.locks for own in self.corrections_by_time.values()):
            raise InputError('The locked objects lie on the present axes; press "Unlock all" first.')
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
        self.corrections_by_time = {time: Corrections(own.edits) for time, own in self.corrections_by_time.items()}

    def show_result(self, role: str, picture: Array | None, settings: dict[str, Any] | None = None) -> None:
        """Show the mask or the objects. With no picture the layer is blank, and a new mask's name says so."""
        is_new = not self.layers.is_shown(role)
        name = f"{self.name} {role}"
        pixels = (
            np.zeros(self.marks().strokes.shape, np.int32 if role == "objects" else bool)
            if picture is None
            else picture
        )
        if role == "objects":  # the user may paint in it
            layer = self.layers.place(role, pixels.ndim, partial(layers.Labels, pixels.copy()))
            self.shown_objects = pixels
            if not np.array_equal(layer.data, pixels):
                layer.data = pixels.copy()
        else:
            layer = self.layers.show(role, pixels.view(np.uint8))
        if picture is not None:
            layer.metadata[SETTINGS] = settings
            if layer.name == name + WAITING:
                layer.name = name
        elif is_new and role == "mask":
            layer.name = name + WAITING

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

    def _marks_as_read(self, time: int) -> Marks:
        own = self.corrections_by_time.get(time, _NONE)
        return Marks(self._painted.get(time, self._blank), *(own if time in self._painted or own.has_work else _NONE))

    def _teaching_times(self) -> list[int]:
        corrected = self.corrections_by_time
        waiting = {time: own.lesson for time, own in corrected.items() if own.lesson}
        times = {*self._painted, *(time for time, own in corrected.items() if own.locks.teaches), *waiting}
        return sorted(time for time in times if time not in waiting or waiting[time].teaches)

    def _take(self, step: Step) -> None:
        if len(step.where):
            write_pixels(self.strokes, step.where, step.strokes_after)
            self._remember(np.array(self.strokes.data))
        if step.after:
            self.change_corrections(step.time, **step.after)
        else:
            self.learn()

    def _remember(self, strokes: Array) -> None:
        frames = strokes if self.is_series else strokes[np.newaxis]
        self._copy = strokes
        self._blank = np.zeros(frames.shape[1:], np.uint8)
        self._painted = {time: frame for time, frame in enumerate(frames) if frame.any()}


def _read_frame(path: Path, axes: str | None, time: int, suv: SuvInputs | None) -> Image:
    return read_image(first_scene(path), axes, time, suv=suv)


def _declared(load: Callable[[], Image], units: tuple[str, ...] | None, size: PixelSize | None) -> Image:
    image = as_declared(load(), units, size)
    if "SUV" in (units or ()) and image.suv and image.suv.problem:
        raise UnitsError(
            f"These values cannot be SUV, because {image.suv.problem}; "
            'choose "Units: as in the file", or give their true units under "Correct SUV…".'
        )
    return image
