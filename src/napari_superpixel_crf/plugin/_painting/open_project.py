"""The project that is being worked on in a viewer."""

from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from napari import layers
from napari.components import LayerList

from ...image import Array
from ...io._folders import stem
from ...objects.edits import Edits
from ...project import Entry
from .._axes import (
    layer_shape,
)
from .._source import is_same_image, layer_path
from .._workspace import Workspace
from .frames import PaintedFrame
from .open_entry import OpenEntry
from .work import PaintOptions, Work

Options = TypeVar("Options", bound=PaintOptions)


class OpenProject(Generic[Options]):
    """Holds the entries and options. It belongs to the viewer, so that they outlive image layers and the dock."""

    @classmethod
    def of(cls, workspace: Workspace, work: Work, options: Options) -> "OpenProject[Options]":
        """The viewer's project of this kind. A new one starts with these options."""
        return workspace.kept((work.kind, cls), partial(cls, workspace.viewer.layers, work, options))

    def __init__(self, stack: LayerList, work: Work, options: Options) -> None:
        self.options = options
        self._work = work
        self.entries: list[OpenEntry] = []
        """The image layers that have been chosen, and the files that have been added."""
        self.shelf: dict[tuple[Any, ...], OpenEntry] = {}
        """Entries whose layer was deleted. They keep their strokes, but train no model."""
        self.waiting: list[Entry] = []
        """Entries of a project that are not open: the image is missing or was removed."""
        self._stack = stack
        self.scores: list[float] = []
        """The held-out score after each training."""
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
            entry = self.shelf.pop(_identity(image), OpenEntry(self._stack, self._work, image.name, path))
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
            self.entries.append(entry := OpenEntry(self._stack, self._work, stem(path), path, axes))
        self._added.add(entry)
        if strokes is not None:
            entry.write_strokes(strokes)
        if edits is not None:
            entry.change_corrections(edits=edits)
        return entry

    def remove(self, entry: OpenEntry) -> None:
        self.entries.remove(entry)
        self._added.discard(entry)
        if entry.borrowed:
            entry.release()

    def painted_frames(self) -> tuple[PaintedFrame, ...]:
        """Every frame that teaches something."""
        return tuple(frame for entry in self.entries for frame in entry.painted_frames())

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
