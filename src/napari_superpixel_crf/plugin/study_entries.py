"""Between the dock's documents and a project's entries."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import InputError
from ..image import Image
from ..io.images import read_frames
from ..io.scenes import first_scene
from ..objects.edits import Edits
from ..project import Entry, Marks
from .analysis import Frame
from .axes import UNUSED, in_order, layer_shape, readings
from .channels import channels_loader
from .document import Document


class _Source:
    """The pixels of a document's layers, and whether its file gives the same."""

    def __init__(self, document: Document) -> None:
        assert document.image is not None
        axes, channels = document.axes, document.channel_layers
        count = layer_shape(document.image)[axes.index("T")] if "T" in axes else 1
        self.loaders = [channels_loader(channels, axes, time) for time in range(count)]
        self._path, self._axes, self._file_axes = document.path, axes.replace(UNUSED, ""), document.file_axes

    @cached_property
    def place(self) -> tuple[Path | None, str | None]:
        """The path and axes to read the pixels with. A layer may have been cropped, rescaled or read another way."""
        if self._path is not None:
            shown = self.loaders[0]()
            orders = ["".join(leading) + "YX" for leading in permutations(self._axes[:-2])]
            for axes in (self._file_axes, *orders, "YXC"):
                with suppress(InputError):
                    frames = read_frames(first_scene(self._path), axes)
                    if len(frames) == len(self.loaders) and are_alike(frames[0], shown):
                        return self._path, axes
        return None, self._axes


_sources: WeakKeyDictionary[Frame, _Source] = WeakKeyDictionary()  # a frame lasts as long as its pixels are current


class Capture:
    """A document at one moment. Taking it is quick, and any thread may then make the entry."""

    def __init__(self, document: Document, in_use: bool = True) -> None:
        self.document = document
        self._strokes, self._is_series = document.read_strokes(), document.is_series
        self._edits = dict(document.edits_by_time)
        self._entry = Entry(
            document.name, document.path, document.file_axes, frame=document.time, in_use=in_use, units=document.units
        )
        self._source: _Source | None = None
        if document.image is not None and document.axes and not document.borrowed:
            with suppress(InputError):  # an image that the dock refuses, and says why
                frame = (document.examples() or [document.shown_example()])[0].frame
                self._source = _sources[frame] = _sources.get(frame) or _Source(document)

    def entry(self, with_pixels: bool = True) -> Entry:
        frames = () if self._strokes is None else self._strokes if self._is_series else [self._strokes]
        marks = {
            time: Marks(strokes, self._edits.get(time) or Edits())
            for time, strokes in enumerate(frames)
            if self._edits.get(time) or strokes.any()
        }
        entry = replace(self._entry, marks=marks)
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
        """Whether the document's layers start with this frame."""
        return self._source is not None and are_alike(self._source.loaders[0](), image)


def are_alike(first: Image, second: Image) -> bool:
    return np.array_equal(first.data, second.data, equal_nan=True) and np.allclose(first.spacing, second.spacing)


def attach(document: Document, entry: Entry, count: int = 1) -> bool:
    """Give the entry's marks to a document that has none, if they fit. `count` is that of the frames in its file."""
    if document.edits or document.examples():
        return False
    shape = next(iter(entry.marks.values())).strokes.shape
    if document.image is None:
        document.is_series = count > 1
    elif reading := _reading(document, entry, shape):
        axes, count = reading
        if axes != document.axes:
            document.reread(axes)
            document.forget_frames()
            document.find_strokes()  # now, or a layer that was set aside would later take the place of the marks
        document.is_series = "T" in axes
    else:
        return False
    strokes = np.zeros((count, *shape), np.uint8)
    for time, marks in entry.marks.items():
        strokes[time] = marks.strokes
    document.write_strokes(strokes if document.is_series else strokes[0])
    document.declare(entry.units)
    document.edits_by_time = {time: marks.edits for time, marks in entry.marks.items()}
    return True


def _reading(document: Document, entry: Entry, shape: tuple[int, ...]) -> tuple[str, int] | None:
    """The axes with which the layer fits the marks, and its number of frames. The entry's own come first."""
    assert document.image is not None
    sizes, choices = layer_shape(document.image), readings(document.image)
    saved = "".join(axis for axis in "CTZYX" if axis in (entry.axes or "").upper())
    for axes in (saved.rjust(len(sizes), UNUSED), document.axes, *choices):
        if axes in choices and axes == in_order(axes):
            count = sizes[axes.index("T")] if "T" in axes else 1
            if sizes[-2 - ("Z" in axes) :] == shape and max(entry.marks) < count:
                return axes, count
    return None
