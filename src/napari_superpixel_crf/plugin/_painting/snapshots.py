"""Between an `OpenEntry` and the `Entry` that a project file holds."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from ...errors import InputError
from ...image import Image
from ...project import Entry
from ...project._content import as_declared, read_corrected
from .._axes import UNUSED, axis_choices, in_order, layer_shape
from .._source import SUPPLIED, channels_loader
from .frames import Frame
from .open_entry import Corrections, OpenEntry


class _Source:
    """The pixels of an open entry's layers, and whether its file gives the same."""

    def __init__(self, open_entry: OpenEntry) -> None:
        assert open_entry.image is not None
        axes = open_entry.axes
        channels = open_entry.channel_layers
        count = layer_shape(open_entry.image)[axes.index("T")] if "T" in axes else 1
        self.loaders = [channels_loader(channels, axes, time) for time in range(count)]
        self._path = open_entry.path
        self._suv = open_entry.image.metadata.get(SUPPLIED)
        self._pixel_size = open_entry.pixel_size
        self._axes = axes.replace(UNUSED, "")
        self._file_axes = open_entry.file_axes

    @cached_property
    def place(self) -> tuple[Path | None, str | None]:
        """The path and axes to read the pixels with. A layer may have been cropped, rescaled or read another way."""
        if self._path is not None:
            shown = self.loaders[0]()
            orders = ["".join(leading) + "YX" for leading in permutations(self._axes[:-2])]
            for axes in (self._file_axes, *orders, "YXC"):
                with suppress(InputError):
                    frames = read_corrected(self._path, axes, self._suv)
                    if len(frames) == len(self.loaders) and are_alike(
                        as_declared(frames[0], None, self._pixel_size), shown
                    ):
                        return self._path, axes
        return None, self._axes


_sources: WeakKeyDictionary[Frame, _Source] = WeakKeyDictionary()  # a frame lasts as long as its pixels are current


class EntrySnapshot:
    """An open entry at one moment. Taking it is quick, and any thread may then make the entry."""

    def __init__(self, open_entry: OpenEntry, in_use: bool = True) -> None:
        self.open_entry = open_entry
        self._entry = Entry(
            open_entry.name,
            open_entry.path,
            open_entry.file_axes,
            open_entry.all_marks(),
            frame=open_entry.time,
            in_use=in_use,
            units=open_entry.units,
            pixel_size=open_entry.pixel_size,
            suv=open_entry.suv,
        )
        self._source: _Source | None = None
        if open_entry.image is not None and open_entry.axes and not (open_entry.borrowed or open_entry.is_too_large):
            with suppress(InputError):  # an image that the dock refuses, and says why
                frame = (open_entry.painted_frames() or [open_entry.shown_frame()])[0].frame
                self._source = _sources[frame] = _sources.get(frame) or _Source(open_entry)

    def entry(self, with_pixels: bool = True) -> Entry:
        entry = self._entry
        if self._source is None:
            return entry
        path, axes = self._source.place
        # A file that has moved since it was opened still says where to look.
        if path is not None or (entry.path is not None and entry.is_missing):
            entry = replace(entry, axes=axes if path else entry.axes)
        else:
            entry = replace(entry, path=None, axes=axes)
        if with_pixels and entry.is_missing:
            entry = replace(entry, pixels=tuple(load() for load in self._source.loaders))
        return entry

    def shows(self, image: Image) -> bool:
        """Whether its layers start with this frame."""
        return self._source is not None and are_alike(self._source.loaders[0](), image)


def are_alike(first: Image, second: Image) -> bool:
    return np.array_equal(first.data, second.data, equal_nan=True) and np.allclose(first.spacing, second.spacing)


def attach(open_entry: OpenEntry, entry: Entry, count: int = 1) -> bool:
    """Give the entry's marks to an open entry that has none, if they fit. `count` is that of the frames in its file."""
    if open_entry.all_marks():
        return False
    shape = next(iter(entry.marks.values())).strokes.shape
    if open_entry.image is None:
        open_entry.is_series = count > 1
    elif reading := _reading(open_entry, entry, shape):
        axes, count = reading
        if axes != open_entry.axes:
            open_entry.reread(axes)
            open_entry.forget_frames()
            open_entry.find_strokes()  # now, or a layer that was set aside would later take the place of the marks
        open_entry.is_series = "T" in axes
    else:
        return False
    strokes = np.zeros((count, *shape), np.uint8)
    for time, marks in entry.marks.items():
        strokes[time] = marks.strokes
    open_entry.write_strokes(strokes if open_entry.is_series else strokes[0])
    open_entry.declare(entry.units, entry.suv if open_entry.path else None)
    if entry.pixel_size:
        open_entry.declare_pixel_size(entry.pixel_size)
    open_entry.corrections_by_time = {
        time: Corrections(own.edits, own.locks, own.numbering, own.lesson) for time, own in entry.marks.items()
    }
    return True


def _reading(open_entry: OpenEntry, entry: Entry, shape: tuple[int, ...]) -> tuple[str, int] | None:
    """The axes with which the layer fits the marks, and its number of frames. The entry's own come first."""
    assert open_entry.image is not None
    sizes = layer_shape(open_entry.image)
    choices = axis_choices(open_entry.image)
    saved = "".join(axis for axis in "CTZYX" if axis in (entry.axes or "").upper())
    for axes in (saved.rjust(len(sizes), UNUSED), open_entry.axes, *choices):
        if axes in choices and axes == in_order(axes):
            count = sizes[axes.index("T")] if "T" in axes else 1
            if sizes[-2 - ("Z" in axes) :] == shape and max(entry.marks) < count:
                return axes, count
    return None
